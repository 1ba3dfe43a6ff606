"""Serves a model to TensorFlow Serving's clients. It needs the extra `serve`."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.serving", __name__, __file__)
