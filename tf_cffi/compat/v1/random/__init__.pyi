from .sampling import fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler
from .sampling import get_seed as get_seed
from .sampling import learned_unigram_candidate_sampler as learned_unigram_candidate_sampler
from .sampling import poisson as poisson
from .sampling import stateless_multinomial as stateless_multinomial
