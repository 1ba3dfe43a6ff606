"""Ops that copy elements to places which are hard to work out. Run on the elements' numbers, they tell those places."""

from __future__ import annotations

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...dispatch import apply, beside, convert
from ..registry import Gradients, RuleTable, Step
from ..sparse import value_shape
from .sizes import in_shape_of, numbered

RULES = RuleTable()


def _numbers(x: Operand) -> Operand:
    """From 1, which leaves 0 for padding."""
    with beside(x):
        return numbered(convert(value_shape(x, dtypes.int64)))[0] + 1


def _returned(grad: Operand, copied_numbers: Operand, x: Operand) -> Operand:
    """Adds each gradient to the element of `x` whose number is in its place. Those below 1 are dropped."""
    return in_shape_of(ops.unsorted_segment_sum(grad, copied_numbers - 1, ops.size(x, dtypes.int64)), x)


@RULES.register("ExtractVolumePatches")
def _volume_patches(op: Step, grad: Operand) -> Gradients:
    x = op.inputs[0]
    return _returned(grad, apply(op.type, (_numbers(x),), op.attrs("ksizes", "strides", "padding")), x)


@RULES.register("RaggedGather", takes_none=True)
def _ragged_gather(op: Step, *grads: Operand) -> Gradients:
    *splits, values, indices = op.inputs
    copied = apply(op.type, (splits, _numbers(values), indices), op.attrs("OUTPUT_RAGGED_RANK"))[-1]
    return *[None] * len(splits), _returned(grads[-1], copied, values), None


@RULES.register("RaggedTensorToTensor")
def _ragged_to_dense(op: Step, grad: Operand) -> Gradients:
    shape, values, default, *partitions = op.inputs
    copied = apply(op.type, (shape, _numbers(values), -_numbers(default), partitions), op.attrs("row_partition_types"))
    return (
        None,
        lambda: _returned(grad, copied, values),
        lambda: _returned(grad, -copied, default),
        *[None] * len(partitions),
    )


@RULES.register("RaggedTensorToSparse")
def _ragged_to_sparse(op: Step, _: None, grad: Operand, __: None) -> Gradients:
    return *[None] * len(op.inputs[1:]), in_shape_of(grad, op.inputs[-1])


@RULES.register("RaggedFillEmptyRows")
def _ragged_fill(op: Step, _: None, grad: Operand, *__: None) -> Gradients:
    for_values, for_default = ops.ragged_fill_empty_rows_grad(op.outputs[3], grad)
    return None, for_values, None, for_default
