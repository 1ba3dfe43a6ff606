"""TensorFlow 1.15's surface, as thin adapters over the main package.

Each namespace has the names in its `__init__.pyi`, and beyond those the names of its namesake in the main package.
"""

import tf_cffi as _base

from ...namespaces import lazy as _lazy
from .node_names import naming_nodes as _naming_nodes

__version__ = "1.15.5"  # programs choose their code by it
_find, __dir__, __all__ = _lazy("tf.compat.v1", __name__, __file__, _base)
_find_named = _naming_nodes(_find, __name__)


def __getattr__(name: str) -> object:
    if name != "Tensor":
        return _find_named(name)
    from .tensors import Tensor  # not kept here, as its meaning follows the mode

    return Tensor.at_present()
