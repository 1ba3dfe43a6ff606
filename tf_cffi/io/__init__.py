"""`tf.io`: files, records, and the formats that are read from them."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.io", __name__, __file__)
