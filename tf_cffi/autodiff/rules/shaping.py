"""Ops that reshape, repeat, join and split."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...api.casting import cast
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import constant_value
from ..registry import Gradients, RuleTable, Step
from ..sparse import value_shape
from .elementwise import unbroadcast
from .sizes import in_shape_of, reshape_target, size_along

RULES = RuleTable()


@RULES.register("Reshape")
def _reshape(op: Step, grad: Operand) -> Gradients:
    return in_shape_of(grad, op.inputs[0]), None


@RULES.register("ExpandDims")
def _expand_dims(op: Step, grad: Operand) -> Gradients:
    axis = constant_value(op.inputs[1])
    return in_shape_of(grad, op.inputs[0]) if axis is None else ops.squeeze(grad, [axis.item()]), None


@RULES.register("Squeeze")
def _squeeze(op: Step, grad: Operand) -> Gradients:
    axes = op.get_attr("squeeze_dims")
    return ops.expand_dims(grad, axes[0]) if len(axes) == 1 else in_shape_of(grad, op.inputs[0])


@RULES.register("Transpose", "ConjugateTranspose")
def _transpose(op: Step, grad: Operand) -> Gradients:
    order = op.inputs[1]
    known = constant_value(order)
    inverse: TensorLike
    if known is None:
        inverse = ops.invert_permutation(ops.floor_mod(order, ops.size(order, order.dtype)))
    else:
        inverse = np.argsort(known % len(known)).astype(np.int32)
    return (ops.transpose if op.type == "Transpose" else ops.conjugate_transpose)(grad, inverse), None


@RULES.register("BroadcastTo")
def _broadcast_to(op: Step, grad: Operand) -> Gradients:
    return unbroadcast(grad, op.inputs[0], op.outputs[0]), None


@RULES.register("Fill")
def _fill(op: Step, grad: Operand) -> Gradients:
    return None, unbroadcast(grad, op.inputs[1], op.outputs[0])


@RULES.register("Tile")
def _tile(op: Step, grad: Operand) -> Gradients:
    """Each axis is split into (copy, position), and the copies are summed."""
    x, multiples = op.inputs
    known = constant_value(multiples)
    if known is not None and x.static_shape is not None:
        sizes: list[int | None] = []
        copies = []
        for count, size in zip(known.tolist(), x.static_shape, strict=True):
            if count != 1:
                copies.append(len(sizes))
                sizes.append(count)
            sizes.append(size)
        if not copies:
            return grad, None
        if len(copies) <= 2 and (target := reshape_target(sizes)) is not None:
            return ops.sum(ops.reshape(grad, target), copies), None
    pairs = ops.reshape(ops.pack([multiples, value_shape(x, multiples.dtype)], 1), [-1])
    # With the copies in front, the second derivative stays within the five groups of axes that broadcasting allows.
    axes = ops.range(0, ops.size(multiples), 1)
    stacked = ops.transpose(ops.reshape(grad, pairs), ops.concat_v2([axes * 2, axes * 2 + 1], 0))
    return ops.sum(stacked, axes), None


@RULES.register("ConcatV2")
def _concat(op: Step, grad: Operand) -> Gradients:
    *parts, given = op.inputs
    known = constant_value(given)
    axis: TensorLike = cast(given, dtypes.int32) if known is None else known.item()
    sizes: TensorLike = [
        None if known is None or part.static_shape is None else part.static_shape[axis] for part in parts
    ]
    if sizes.count(None) > 1:
        sizes = [size_along(part, axis) for part in parts[:-1]] + [None]
    return *ops.split_v(grad, [-1 if size is None else size for size in sizes], axis, len(parts)), None


def _joined(grads: tuple[Operand, ...], axis: Operand) -> Operand:
    return grads[0] if len(grads) == 1 else ops.concat_v2(grads, axis)


@RULES.register("Split")
def _split(op: Step, *grads: Operand) -> Gradients:
    return None, _joined(grads, op.inputs[0])


@RULES.register("SplitV")
def _split_by_sizes(op: Step, *grads: Operand) -> Gradients:
    return _joined(grads, op.inputs[2]), None, None


@RULES.register("Pack")
def _pack(op: Step, grad: Operand) -> Gradients:
    return ops.unpack(grad, len(op.inputs), op.get_attr("axis"))


@RULES.register("Unpack")
def _unpack(op: Step, *grads: Operand) -> Gradients:
    return ops.pack(grads, op.get_attr("axis"))
