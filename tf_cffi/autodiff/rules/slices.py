"""Slicing and padding, each of which is the other's gradient."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...core.operands.operand import Operand
from ...dispatch import constant_value
from ..registry import Gradients, RuleTable, Step
from ..sparse import filled_like, value_shape
from .elementwise import unbroadcast
from .sizes import in_shape_of, sum_of_all, widened

RULES = RuleTable()
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@RULES.register("Slice")
def _slice(op: Step, grad: Operand) -> Gradients:
    x, begin, size = op.inputs
    starts, lengths = constant_value(begin), constant_value(size)
    if starts is not None and lengths is not None and x.static_shape is not None:
        rests = [
            0 if length == -1 else None if whole is None else whole - start - length
            for start, length, whole in zip(starts, lengths, x.static_shape, strict=True)
        ]
        if None not in rests:
            return ops.pad(grad, np.array([starts, rests], starts.dtype).T), None, None
    rest = ops.sub(value_shape(x, begin.dtype) - begin, value_shape(grad, begin.dtype))
    return ops.pad(grad, ops.pack([begin, rest], 1)), None, None


@RULES.register("StridedSlice")
def _strided_slice(op: Step, grad: Operand) -> Gradients:
    begin, end, strides = map(widened, op.inputs[1:])
    shape = value_shape(op.inputs[0], begin.dtype)
    return ops.strided_slice_grad(shape, begin, end, strides, grad, **op.attrs(*_MASKS)), None, None, None


@RULES.register("StridedSliceGrad")
def _strided_slice_grad(op: Step, grad: Operand) -> Gradients:
    _, begin, end, strides, _ = op.inputs
    return None, None, None, None, ops.strided_slice(grad, begin, end, strides, **op.attrs(*_MASKS))


@RULES.register("TensorStridedSliceUpdate")
def _strided_slice_update(op: Step, grad: Operand) -> Gradients:
    _, begin, end, strides, value = op.inputs
    masks = op.attrs(*_MASKS)
    replaced = ops.strided_slice(grad, begin, end, strides, **masks)

    def for_tensor() -> Operand:
        return ops.tensor_strided_slice_update(grad, begin, end, strides, filled_like(replaced, 0), **masks)

    def for_value() -> Operand:
        spread = replaced
        if (
            value.static_shape is None
            or spread.static_shape is None
            or len(value.static_shape) > len(spread.static_shape)
        ):
            # The value may have more leading axes of size 1 than the slice.
            spread = ops.broadcast_to(spread, ops.broadcast_args(ops.shape(spread), value_shape(value)))
        return unbroadcast(spread, value, spread)

    return for_tensor, None, None, None, for_value


def _unpadded(grad: Operand, x: Operand, paddings: Operand) -> Operand:
    known = constant_value(paddings)
    if known is None:
        return ops.slice(grad, paddings[:, 0], value_shape(x, paddings.dtype))
    if not known.any():
        return grad
    before, after = known.T
    to_the_end = sum(1 << axis for axis, count in enumerate(after) if not count)
    return ops.strided_slice(grad, before, -after, np.ones_like(after), end_mask=to_the_end)


@RULES.register("Pad")
def _pad(op: Step, grad: Operand) -> Gradients:
    return _unpadded(grad, *op.inputs), None


@RULES.register("PadV2")
def _pad_with_value(op: Step, grad: Operand) -> Gradients:
    x, paddings, value = op.inputs
    inner = _unpadded(grad, x, paddings)
    # Subtracting before the sum keeps a large inside from swamping the border.
    return inner, None, lambda: in_shape_of(sum_of_all(grad - ops.pad(inner, paddings)), value)
