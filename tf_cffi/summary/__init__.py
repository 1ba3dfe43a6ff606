"""`tf.summary`: numbers, histograms, images and text for TensorBoard."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.summary", __name__, __file__)
