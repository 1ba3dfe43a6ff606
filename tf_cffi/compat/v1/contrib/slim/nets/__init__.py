"""`tf.contrib.slim.nets`: the networks whose published checkpoints programs start from."""

from ......namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.contrib.slim.nets", __name__, __file__)
