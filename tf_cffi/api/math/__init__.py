"""`tf.math`: arithmetic and reductions."""

from ...namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.math", __name__, __file__)
