"""`tf.linalg`: matrices and batches of them. It lies above `control`, because some functions branch or loop."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.linalg", __name__, __file__)
