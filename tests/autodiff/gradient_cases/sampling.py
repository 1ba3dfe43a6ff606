"""Samplers reject and redraw, so differences of their samples say nothing. But a sample's quantile must stand still.

So each function here is constant, and its gradient is 0 only if the sample's cancels that of the distribution function.
"""

import numpy as np
from helpers.gradient_check import case, uniform

from tf_cffi import ops

ALPHA, SEED = uniform(0.5, 4, 3), np.array([1, 2], np.int32)


def held(quantiles):
    return quantiles - ops.stop_gradient(quantiles)


def gamma(sample):
    return [case(lambda alpha: held(ops.igamma(alpha, sample(alpha))), ALPHA, second=False)]


def truncated_normal(mean, stddev, low, high):
    samples = ops.stateless_parameterized_truncated_normal([4, 3], SEED, mean, stddev, low, high)
    low, high, samples = (ops.erf((x - mean) / stddev * 0.5**0.5) for x in (low, high, samples))
    return held((samples - low) / (high - low))


CASES = {
    "RandomGamma": gamma(lambda alpha: ops.random_gamma([2, 2], alpha, 1, 2)),
    "StatelessRandomGammaV2": gamma(lambda alpha: ops.stateless_random_gamma_v2([2, 3], SEED, alpha)),
    "StatelessRandomGammaV3": gamma(
        lambda alpha: ops.stateless_random_gamma_v3([2, 3], np.uint64([1]), np.uint64([2, 3]), 1, alpha)
    ),
    "StatelessParameterizedTruncatedNormal": [
        case(
            truncated_normal, [0.0, 1.0, -2.0], 1.5, [-1.0, -2.0, 0.5], [2.0], second=False, known=("shape", "nothing")
        )
    ],
}
