"""Random tensors, under the names that they have in `tf.random`."""

from .api.random import categorical, multinomial, set_random_seed, truncated_normal
from .api.random import random_normal as normal
from .api.random import random_shuffle as shuffle
from .api.random import random_uniform as uniform
from .api.sampling import log_uniform_candidate_sampler

__all__ = [
    "categorical",
    "log_uniform_candidate_sampler",
    "multinomial",
    "normal",
    "set_random_seed",
    "shuffle",
    "truncated_normal",
    "uniform",
]
