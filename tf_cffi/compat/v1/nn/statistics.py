"""Batch statistics, and normalizing with them."""

from __future__ import annotations

from collections.abc import Sequence

from .... import ops
from ....api import math, nn
from ....api.arguments import either
from ....api.casting import cast
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert

_LEAST_EPSILON = 1.001e-5  # cuDNN's limit, which TensorFlow applies on every device


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike = None,
    variance: TensorLike = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Operand, Operand, Operand]:
    """The normalized images, with the batch's mean and unbiased variance in training, or else the given ones."""
    if (mean is None) != is_training or (variance is None) != is_training:
        raise ValueError("fused_batch_norm takes a mean and a variance if, and only if, is_training is False")
    if is_training:
        mean = variance = []
    y, mean, variance, *_ = ops.fused_batch_norm_v3(
        x,
        scale,
        offset,
        mean,
        variance,
        epsilon=max(epsilon, _LEAST_EPSILON),
        data_format=data_format,
        is_training=is_training,
        name=name,
    )
    return y, mean, variance


def moments(
    x: TensorLike,
    axes: TensorLike,
    shift: TensorLike = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Operand, Operand]:
    """The results have 1.15's names, which checkpoints hold in the names of their moving averages."""
    keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "moments", [x]):
        with name_scope("inner"):  # or its Mean would take the name "mean"
            mean, variance = nn.moments(x, axes, keepdims=keepdims)
        if keepdims:
            return ops.identity(mean, "mean"), ops.identity(variance, "variance")
        return ops.identity(mean, "Squeeze"), ops.identity(variance, "Squeeze")


def batch_norm_with_global_normalization(
    t: TensorLike = None,
    m: TensorLike = None,
    v: TensorLike = None,
    beta: TensorLike = None,
    gamma: TensorLike = None,
    variance_epsilon: TensorLike = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: TensorLike = None,
    mean: TensorLike = None,
    variance: TensorLike = None,
) -> Operand:
    t, m, v = either("input", input, "t", t), either("mean", mean, "m", m), either("variance", variance, "v", v)
    return nn.batch_normalization(t, m, v, beta, gamma if scale_after_normalization else None, variance_epsilon, name)


def sufficient_statistics(
    x: TensorLike,
    axes: Sequence[int],
    shift: TensorLike = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Operand, Operand, Operand, Operand | None]:
    """The count, the sum and the sum of squares of `x - shift` along `axes`, and the shift."""
    x, keepdims = convert(x), either("keepdims", keepdims, "keep_dims", keep_dims)
    count = cast(ops.prod(ops.gather_v2(ops.shape(x), convert(axes, near=[x]) % ops.rank(x), 0), 0), x.dtype)
    if shift is not None:
        shift = convert(shift, x.dtype, near=[x])
        x = x - shift
    return count, math.reduce_sum(x, axes, keepdims), math.reduce_sum(ops.square(x), axes, keepdims), shift


def normalize_moments(
    counts: TensorLike, mean_ss: TensorLike, variance_ss: TensorLike, shift: TensorLike, name: str | None = None
) -> tuple[Operand, Operand]:
    """The mean and the variance, from what `sufficient_statistics` gives."""
    mean = ops.real_div(mean_ss, counts)
    return mean if shift is None else mean + shift, ops.real_div(variance_ss, counts) - ops.square(mean)


def weighted_moments(
    x: TensorLike,
    axes: TensorLike,
    frequency_weights: TensorLike,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Operand, Operand]:
    x, keepdims = convert(x), either("keepdims", keepdims, "keep_dims", keep_dims)
    weights = cast(convert(frequency_weights, near=[x]), x.dtype) + ops.zeros_like(x)
    shares = weights / math.reduce_sum(weights, axes, True)
    deviations = x - math.reduce_sum(shares * x, axes, True)
    return math.reduce_sum(shares * x, axes, keepdims), math.reduce_sum(shares * ops.square(deviations), axes, keepdims)
