"""`tf.math`."""

from .... import math as _base
from ....namespaces import lazy as _lazy
from ..node_names import naming_nodes as _naming_nodes

_find, __dir__, __all__ = _lazy("tf.compat.v1.math", __name__, __file__, _base)
__getattr__ = _naming_nodes(_find, __name__)
