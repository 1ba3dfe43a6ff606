"""`tf.image`: decoding, resizing, cropping, colours, augmentation and measures of images."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.image", __name__, __file__)
