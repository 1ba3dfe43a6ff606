"""`tf.contrib.rnn`."""

from .....namespaces import lazy as _lazy
from ...nn import rnn_cell as _base

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.contrib.rnn", __name__, __file__, _base)
