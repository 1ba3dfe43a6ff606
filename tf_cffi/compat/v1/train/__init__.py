"""`tf.train`."""

from .... import train as _base
from ....namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.train", __name__, __file__, _base)
