"""`tf.lookup`: tables that map keys, such as words, to values."""

from ...namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.lookup", __name__, __file__)
