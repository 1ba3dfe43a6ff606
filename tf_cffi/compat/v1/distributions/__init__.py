"""`tf.distributions`."""

from ....namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.distributions", __name__, __file__)
