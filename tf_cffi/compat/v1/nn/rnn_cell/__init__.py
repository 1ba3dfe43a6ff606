"""`tf.nn.rnn_cell`."""

from .....namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.compat.v1.nn.rnn_cell", __name__, __file__)
