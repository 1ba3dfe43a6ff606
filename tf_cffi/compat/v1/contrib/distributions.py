"""The older place of `tf.distributions`."""

from typing import TYPE_CHECKING

from ....namespaces import missing
from ..distributions import Bernoulli, Beta, Categorical, Normal, Uniform, kl_divergence

__all__ = ["Bernoulli", "Beta", "Categorical", "Normal", "Uniform", "kl_divergence"]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.compat.v1.contrib.distributions")
