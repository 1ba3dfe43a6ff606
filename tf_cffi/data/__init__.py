"""`tf.data`: input pipelines on TensorFlow's own dataset ops."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.data", __name__, __file__)
