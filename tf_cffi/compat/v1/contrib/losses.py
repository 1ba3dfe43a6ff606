"""`tf.contrib.losses`, which slim has too."""

from .slim.losses import *  # noqa: F403
