"""Scaling along an axis, to a sum or a length of 1."""

from __future__ import annotations

from collections.abc import Callable

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import positive_axis
from ...dispatch import beside, convert
from ..arguments import as_operand, either
from ..casting import cast
from .elementwise import squared_magnitude
from .reductions import reduce_sum


def softmax(logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None) -> Operand:
    """`exp(logits)`, scaled to sum to 1 along `axis`, by default the last one."""
    return along_axis(ops.softmax, as_operand(logits), either("axis", axis, "dim", dim), name)


def log_softmax(
    logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Operand:
    """The logarithm of `softmax`, without its underflow."""
    return along_axis(ops.log_softmax, as_operand(logits), either("axis", axis, "dim", dim), name)


def along_axis(function: Callable[..., Operand], x: Operand, axis: int | Operand | None, name: str | None) -> Operand:
    """Applies a function of the last axis to another one."""
    if axis is None or (not isinstance(axis, Operand) and axis == -1):
        return function(x, name)
    if x.static_shape is None or isinstance(axis, Operand):
        with beside(x, axis):
            axes = ops.range(0, ops.rank(x), 1)
            swapped = ops.gather_v2(axes, ops.select_v2(axis < 0, ops.rank(x), 0) + cast(axis, dtypes.int32), 0)
        swap = ops.tensor_scatter_update(axes, [[swapped], [axes[-1]]], [axes[-1], swapped])
        result = ops.transpose(function(ops.transpose(x, swap)), swap, name)
        result.set_shape(x.static_shape)
        return result
    order = list(range(len(x.static_shape)))
    axis = positive_axis(axis, len(order))
    if axis == order[-1]:
        return function(x, name)
    order[axis], order[-1] = order[-1], axis
    return ops.transpose(function(ops.transpose(x, order)), order, name)


def l2_normalize(
    x: TensorLike,
    axis: TensorLike | None = None,
    epsilon: float = 1e-12,
    name: str | None = None,
    dim: TensorLike | None = None,
) -> Operand:
    """`x` divided by its Euclidean norm along `axis`, or by `sqrt(epsilon)` if that is larger."""
    axis = either("axis", axis, "dim", dim)
    x = convert(x, near=(axis,))
    squares = reduce_sum(squared_magnitude(x), axis, keepdims=True)
    return ops.mul(x, cast(ops.rsqrt(ops.maximum(squares, epsilon)), x.dtype), name)
