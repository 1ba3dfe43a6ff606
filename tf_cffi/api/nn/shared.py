"""What `tf.nn` shares with other namespaces. Its stub can name only modules of this folder."""

from ..math import in_top_k as in_top_k
from ..math import l2_normalize as l2_normalize
from ..math import log_softmax as log_softmax
from ..math import softmax as softmax
from ..math import top_k as top_k
from ..math import zero_fraction as zero_fraction
from ..random import log_uniform_candidate_sampler as log_uniform_candidate_sampler
from ..selection import embedding_lookup as embedding_lookup
