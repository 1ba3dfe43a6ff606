"""TensorFlow for Python through its C API.

`__init__.pyi` lists the names. Each loads on first use, so a program pays only for the layers that it touches.
"""

from .namespaces import lazy as _lazy

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = _lazy("tf", __name__, __file__)
