"""`tf.random`: random tensors and their seeds."""

from ...namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.random", __name__, __file__)
