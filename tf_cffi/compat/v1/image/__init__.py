"""`tf.image`."""

from .... import image as _base
from ....namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.image", __name__, __file__, _base)
