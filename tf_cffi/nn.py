"""Building blocks of neural networks: activations, convolutions, pooling, normalisation and losses."""

from .api.activations import gelu, leaky_relu, log_softmax, softmax, swish
from .api.convolutions import avg_pool, bias_add, conv1d, conv2d, conv2d_transpose, depthwise_conv2d, max_pool
from .api.linear_algebra import l2_normalize
from .api.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits,
)
from .api.normalization import batch_normalization, dropout, moments
from .api.sampling import log_uniform_candidate_sampler, nce_loss, sampled_softmax_loss
from .api.selection import embedding_lookup, in_top_k, top_k
from .ops import elu, l2_loss, lrn, relu, relu6, selu, sigmoid, softplus, softsign, tanh

local_response_normalization = lrn
silu = swish

__all__ = [
    "avg_pool",
    "batch_normalization",
    "bias_add",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "depthwise_conv2d",
    "dropout",
    "elu",
    "embedding_lookup",
    "gelu",
    "in_top_k",
    "l2_loss",
    "l2_normalize",
    "leaky_relu",
    "local_response_normalization",
    "log_softmax",
    "log_uniform_candidate_sampler",
    "lrn",
    "max_pool",
    "moments",
    "nce_loss",
    "relu",
    "relu6",
    "sampled_softmax_loss",
    "selu",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "silu",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2",
    "softplus",
    "softsign",
    "sparse_softmax_cross_entropy_with_logits",
    "swish",
    "tanh",
    "top_k",
]
