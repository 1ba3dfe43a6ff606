"""`tf.data.experimental`."""

from .....namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.data.experimental", __name__, __file__)
