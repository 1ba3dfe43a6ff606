"""`tf.metrics`."""

from ....namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.metrics", __name__, __file__)
