"""`tf.sparse`: functions of sparse tensors."""

from ...namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.sparse", __name__, __file__)
