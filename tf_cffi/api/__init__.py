"""The everyday functions, written on top of `ops`.

A namespace such as `tf.nn` is a folder whose `__init__.pyi` lists its names, or a single module with an `__all__`.
The other modules hold what appears only at the top level, and what the namespaces share.
"""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.api", __name__, __file__)
