"""`tf.contrib.metrics`, which slim has too."""

from .slim.metrics import *  # noqa: F403
