"""Namespaces that began in `tf.contrib`, and are the same as their successors."""

from .. import distributions as distributions
from ..data import experimental

data = experimental
