"""The surfaces of other TensorFlow releases."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat", __name__, __file__)
