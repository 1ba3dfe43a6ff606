"""Reductions along axes."""

from __future__ import annotations

import math

from ... import ops
from ...api.casting import at_least_single, cast
from ...core import dtypes, shapes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import constant_value
from ..registry import Gradients, RuleTable, Step
from ..sparse import value_shape
from .elementwise import conj
from .sizes import in_shape_of

RULES = RuleTable()


def _static_axes(op: Step) -> list[int] | None:
    """The reduced axes, ascending and not negative, if they and the rank are known."""
    shape, axes = op.inputs[0].static_shape, constant_value(op.inputs[1])
    return None if shape is None or axes is None else sorted({int(axis) % len(shape) for axis in axes.flat})


def _computed_axes(op: Step) -> tuple[Operand, Operand]:
    """The reduced axes and all axes of the input, as int32 vectors."""
    x, axes = op.inputs
    rank = ops.rank(x)
    return ops.reshape(cast(axes, dtypes.int32), [-1]) % rank, ops.range(0, rank, 1)


def _aligned(op: Step, reduced: Operand) -> Operand:
    """A value of the output's shape, made to broadcast against the input."""
    x, axis = op.inputs
    if reduced.static_shape == () or op.get_attr("keep_dims"):
        return reduced
    axes = _static_axes(op)
    if axes is None or x.static_shape is None:
        if axis.static_shape in ((), (1,)):
            return ops.expand_dims(reduced, axis)
        listed, every = _computed_axes(op)
        is_reduced = ops.any(ops.equal(ops.expand_dims(listed, 1), every), 0)
        return ops.reshape(reduced, ops.select_v2(is_reduced, 1, ops.shape(x, dtypes.int64)))
    if axes == list(range(len(axes))):
        return reduced
    sizes = [1 if position in axes else size for position, size in enumerate(x.static_shape)]
    if sizes.count(None) <= 1 and 0 not in sizes:
        return ops.reshape(reduced, shapes.to_dims(tuple(sizes)))
    for position in axes:
        reduced = ops.expand_dims(reduced, position)
    return reduced


@RULES.register("Sum")
def _sum(op: Step, grad: Operand) -> Gradients:
    return ops.broadcast_to(_aligned(op, grad), value_shape(op.inputs[0])), None


@RULES.register("Mean")
def _mean(op: Step, grad: Operand) -> Gradients:
    x, axes, wide = op.inputs[0], _static_axes(op), at_least_single(grad)
    sizes = None if axes is None or x.static_shape is None else tuple(x.static_shape[axis] for axis in axes)
    count: TensorLike
    if shapes.is_known(sizes):
        count = math.prod(sizes)
    else:
        count = ops.cast(ops.size(x, dtypes.int64), wide.dtype)
        if grad.static_shape != ():
            count = count / ops.cast(ops.size(grad, dtypes.int64), wide.dtype)
    return _sum(op, cast(wide / count, grad.dtype))


@RULES.register("Max", "Min")
def _extreme(op: Step, grad: Operand) -> Gradients:
    """Elements that tie share the gradient equally."""
    x, axes = op.inputs
    wide = at_least_single(grad)
    chosen = ops.cast(ops.equal(x, _aligned(op, op.outputs[0])), wide.dtype)
    return cast(chosen * (_aligned(op, wide) / ops.sum(chosen, axes, True)), grad.dtype), None


@RULES.register("EuclideanNorm")
def _euclidean_norm(op: Step, grad: Operand) -> Gradients:
    if grad.dtype.is_complex:  # the norm is real, whatever its dtype
        grad = (grad + conj(grad)) * 0.5
    return op.inputs[0] * _aligned(op, ops.div_no_nan(grad, op.outputs[0])), None


def _product_of_others(x: Operand, axis: TensorLike) -> Operand:
    """For each element, the product of the rest of its line. There is no division, so zeros do no harm."""
    return ops.cumprod(x, axis, exclusive=True) * ops.cumprod(x, axis, exclusive=True, reverse=True)


@RULES.register("Prod")
def _prod(op: Step, grad: Operand) -> Gradients:
    x, axis = op.inputs
    axes = _static_axes(op)
    if axes is not None and len(axes) == 1:
        others = _product_of_others(x, axes[0])
    elif axis.static_shape == ():
        others = _product_of_others(x, cast(axis, dtypes.int32))
    elif axes is not None and len(axes) == len(x.static_shape or ()):
        others = in_shape_of(_product_of_others(ops.reshape(x, [-1]), 0), x)
    else:
        listed, every = _computed_axes(op)
        order = ops.concat_v2([listed, ops.list_diff(every, listed)[0]], 0)
        moved = ops.transpose(x, order)
        lines = ops.reshape(moved, [ops.prod(ops.gather_v2(ops.shape(x), listed, 0), 0), ops.size(grad)])
        others = ops.transpose(in_shape_of(_product_of_others(lines, 0), moved), ops.invert_permutation(order))
    return _aligned(op, grad) * conj(others), None
