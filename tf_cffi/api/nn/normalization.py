"""Batch statistics, batch normalisation and dropout."""

from __future__ import annotations

from ... import ops
from ...core.native.bindings import as_name
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import is_known
from ...dispatch import beside, convert, target_of
from ..arguments import as_operand, either, named, without_gradient
from ..casting import at_least_single, cast
from ..math.reductions import reduce_mean, reduce_sum
from ..random.distributions import random_uniform
from ..random.seeds import seeds

l2_loss = ops.l2_loss
local_response_normalization = lrn = ops.lrn


def moments(
    x: TensorLike,
    axes: TensorLike | None,
    shift: TensorLike | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Operand, Operand]:
    """The mean and the variance along `axes`, or along all axes for None. `shift` has no effect."""
    keepdims = bool(either("keepdims", keepdims, "keep_dims", keep_dims))
    x = convert(x, near=(axes,))
    precise = at_least_single(x)
    mean = reduce_mean(precise, axes, True)
    # A shift does not change the variance, so that path would only add zeros to its gradient.
    deviations = precise - without_gradient(mean)
    # The rounding error of a large mean is also the mean of the deviations, which takes it out again.
    variance = reduce_mean(ops.square(deviations), axes, keepdims) - ops.square(reduce_mean(deviations, axes, keepdims))
    variance = ops.maximum(variance, 0)
    if not keepdims:
        mean = reduce_sum(mean, axes)
    scope = name and as_name(name)
    return cast(mean, x.dtype, scope and f"{scope}/mean"), cast(variance, x.dtype, scope and f"{scope}/variance")


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike | None,
    scale: TensorLike | None,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Operand:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`; `scale` and `offset` may be None."""
    x = as_operand(x, mean, variance, offset, scale)
    if not isinstance(variance, Operand):
        variance = convert(variance, x.dtype, near=(x,))
    # Folding the statistics first leaves one multiplication and one addition at the size of x.
    factor = ops.rsqrt(variance + variance_epsilon)
    if scale is not None:
        factor = factor * scale
    shift = -(factor * mean) if offset is None else ops.sub(offset, factor * mean)
    return ops.add_v2(x * cast(factor, x.dtype), cast(shift, x.dtype), name)


def dropout(
    x: TensorLike,
    keep_prob: TensorLike = None,
    noise_shape: TensorLike = None,
    seed: int | None = None,
    name: str | None = None,
    rate: TensorLike = None,
) -> Operand:
    """Zeroes each element with probability `rate`, or `1 - keep_prob`, and scales the rest to keep the mean.

    One choice is made for each element of `noise_shape`, which broadcasts to `x`; None in it is the size in `x`.
    """
    if (keep_prob is None) == (rate is None):
        raise ValueError("dropout needs either rate or keep_prob")
    if rate is None:
        rate = 1 - keep_prob
    x = convert(x, near=(rate, noise_shape))
    if not x.dtype.is_floating:
        raise TypeError(f"dropout needs floating-point numbers, not {x.dtype.name}")
    if isinstance(rate, Operand):
        if rate.static_shape:
            raise ValueError(f"the dropout rate must be a scalar, not of shape {rate.static_shape}")
    else:
        if not 0 <= rate < 1:
            raise ValueError(f"the dropout rate must be at least 0 and less than 1, not {rate}")
        if rate == 0:
            seeds(target_of((x,)), seed)  # so that later ops draw the same numbers at any rate
            return named(x, name)
    if noise_shape is None:
        noise_shape = x.static_shape if is_known(x.static_shape) else ops.shape(x)
    elif isinstance(noise_shape, (list, tuple)) and any(size is None for size in noise_shape):
        sizes = x.static_shape if is_known(x.static_shape) else ops.shape(x)
        noise_shape = [
            sizes[axis] if size is None else size for axis, size in enumerate(noise_shape, -len(noise_shape))
        ]
    with beside(x):
        kept = random_uniform(noise_shape, dtype=x.dtype, seed=seed) >= rate
    result = ops.select_v2(kept, x / (1 - rate), 0, name)
    result.set_shape(x.static_shape)
    return result
