"""What `tf.nn` shares with `tf.math` and `tf.random`."""

from ....api import random
from ..math import comparing
from ..random import sampling

fixed_unigram_candidate_sampler = sampling.fixed_unigram_candidate_sampler
learned_unigram_candidate_sampler = sampling.learned_unigram_candidate_sampler
top_k = comparing.top_k
uniform_candidate_sampler = random.uniform_candidate_sampler
