"""Checkpoints, optimizers and learning rate schedules."""

from ..namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.train", __name__, __file__)
