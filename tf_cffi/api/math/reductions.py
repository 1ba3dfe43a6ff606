"""Reductions and running totals along axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert
from ..arguments import as_operand, either, required
from ..casting import cast
from . import elementwise

_Kernel = Callable[[Operand, TensorLike, bool, str | None], Operand]


class Reduction(Protocol):
    """The signature that all `reduce_*` functions share."""

    def __call__(
        self,
        input_tensor: TensorLike,
        axis: TensorLike | None = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: TensorLike | None = None,
        keep_dims: bool | None = None,
    ) -> Operand: ...


def _reduction(function_name: str, result: str, kernel: _Kernel) -> Reduction:
    def reduce(
        input_tensor: TensorLike,
        axis: TensorLike | None = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: TensorLike | None = None,
        keep_dims: bool | None = None,
    ) -> Operand:
        axis = either("axis", axis, "reduction_indices", reduction_indices)
        keepdims = bool(either("keepdims", keepdims, "keep_dims", keep_dims))
        x = as_operand(input_tensor, axis)
        if axis is None:
            if x.static_shape is not None:
                axis = [*range(len(x.static_shape))]
            elif keepdims:
                axis = ops.range(0, ops.rank(x), 1)
            else:  # flattening lets shape inference see that the result is a scalar
                x, axis = ops.reshape(x, [-1]), 0
        return kernel(x, axis, keepdims, name)

    reduce.__name__ = reduce.__qualname__ = function_name
    reduce.__doc__ = f"{result} along `axis`, by default along all axes. `keepdims` keeps them with length 1."
    return reduce


def _logsumexp(x: Operand, axis: TensorLike, keepdims: bool, name: str | None) -> Operand:
    x = convert(x)
    # Any finite shift gives the same result, so it needs no gradient; the largest element avoids overflow.
    largest = ops.stop_gradient(ops.max(x, axis, True))
    shift = ops.select_v2(ops.is_finite(largest), largest, 0)
    logarithm = ops.log(ops.sum(ops.exp(x - shift), axis, keepdims))
    return ops.add_v2(logarithm, shift if keepdims else ops.sum(shift, axis), name)


def _variance(x: Operand, axis: TensorLike, keepdims: bool, name: str | None) -> Operand:
    if not (x.dtype.is_floating or x.dtype.is_complex):
        raise TypeError(f"a variance needs real or complex numbers, not {x.dtype.name}: cast them first")
    x = convert(x)
    return ops.mean(elementwise.real(ops.squared_difference(x, ops.mean(x, axis, True))), axis, keepdims, name)


def _deviation(x: Operand, axis: TensorLike, keepdims: bool, name: str | None) -> Operand:
    return ops.sqrt(_variance(x, axis, keepdims, None), name)


reduce_sum = _reduction("reduce_sum", "The sum", ops.sum)
reduce_mean = _reduction("reduce_mean", "The mean", ops.mean)
reduce_prod = _reduction("reduce_prod", "The product", ops.prod)
reduce_max = _reduction("reduce_max", "The largest element", ops.max)
reduce_min = _reduction("reduce_min", "The smallest element", ops.min)
reduce_all = _reduction("reduce_all", "Whether all elements are true", ops.all)
reduce_any = _reduction("reduce_any", "Whether any element is true", ops.any)
reduce_logsumexp = _reduction("reduce_logsumexp", "`log(sum(exp(x)))`, without overflow,", _logsumexp)
reduce_variance = _reduction("reduce_variance", "The population variance", _variance)
reduce_std = _reduction("reduce_std", "The population standard deviation", _deviation)
_euclidean_norm = _reduction("reduce_euclidean_norm", "The Euclidean norm", ops.euclidean_norm)


def reduce_euclidean_norm(
    input_tensor: TensorLike, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
) -> Operand:
    """The root of the sum of squares along `axis`, by default along all axes. `keepdims` keeps them with length 1."""
    return _euclidean_norm(input_tensor, axis, keepdims, name)


def count_nonzero(
    input_tensor: TensorLike | None = None,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
    reduction_indices: TensorLike | None = None,
    keep_dims: bool | None = None,
    input: TensorLike | None = None,
) -> Operand:
    """The number of elements along `axis` that are not zero, false or the empty string."""
    axis = either("axis", axis, "reduction_indices", reduction_indices)
    x = as_operand(required("input_tensor", either("input_tensor", input_tensor, "input", input)), axis)
    nonzero = x if x.dtype.is_bool else ops.not_equal(x, b"" if x.dtype is dtypes.string else 0)
    count = reduce_sum(ops.cast(nonzero, dtypes.int64), axis, keepdims, keep_dims=keep_dims)
    return cast(count, dtype, name)


def zero_fraction(value: TensorLike, name: str | None = None) -> Operand:
    """The share of the elements that are zero, as float32. It is NaN if there are none at all."""
    value = as_operand(value)
    size = ops.size(value, dtypes.int64)
    zeros = size - count_nonzero(value)
    return ops.real_div(ops.cast(zeros, dtypes.float32), ops.cast(size, dtypes.float32), name)


def argmax(
    input: TensorLike,
    axis: TensorLike | None = None,
    name: str | None = None,
    dimension: TensorLike | None = None,
    output_type: DTypeLike = dtypes.int64,
) -> Operand:
    """The position of the largest element along `axis`, by default the first axis."""
    axis = either("axis", axis, "dimension", dimension)
    return ops.arg_max(input, 0 if axis is None else axis, output_type, name)


def argmin(
    input: TensorLike,
    axis: TensorLike | None = None,
    name: str | None = None,
    dimension: TensorLike | None = None,
    output_type: DTypeLike = dtypes.int64,
) -> Operand:
    """The position of the smallest element along `axis`, by default the first axis."""
    axis = either("axis", axis, "dimension", dimension)
    return ops.arg_min(input, 0 if axis is None else axis, output_type, name)


def cumsum(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Operand:
    """Running sums along `axis`. With `exclusive`, each leaves out its own element."""
    return ops.cumsum(x, axis, exclusive, reverse, name)


def cumprod(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Operand:
    """Running products along `axis`. With `exclusive`, each leaves out its own element."""
    return ops.cumprod(x, axis, exclusive, reverse, name)


def cumulative_logsumexp(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Operand:
    """`log(cumsum(exp(x)))`, without overflow."""
    return ops.cumulative_logsumexp(x, axis, exclusive, reverse, name)
