"""`tf.signal`: Fourier transforms, frames, windows and mel features."""

from ...namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.signal", __name__, __file__)
