"""`tf.contrib.slim`, which also has the names of `tf.contrib.layers` and `tf.contrib.framework`."""

from .....namespaces import lazy as _lazy
from .. import framework as _framework
from .. import layers as _layers

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.contrib.slim", __name__, __file__, _layers, _framework)
