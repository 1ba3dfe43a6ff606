"""Ops whose results depend on the order of the values along an axis."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...api.casting import cast
from ...core import dtypes
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step

RULES = RuleTable()


@RULES.register("NthElement")
def _nth_element(op: Step, grad: Operand) -> Gradients:
    """The elements that equal the result share the gradient evenly."""
    chosen = cast(ops.equal(op.inputs[0], ops.expand_dims(op.outputs[0], -1)), grad.dtype)
    return chosen * ops.expand_dims(grad / ops.sum(chosen, -1), -1), None


@RULES.register("ApproxTopK")
def _approximate_top_k(op: Step, grad: Operand, _: None) -> Gradients:
    x, axis = op.inputs[0], op.get_attr("reduction_dimension")
    shape, count = ops.shape(x, dtypes.int64), ops.size(x, dtypes.int64)
    positions = ops.reshape(ops.range(np.int64(0), count, np.int64(1)), shape)
    stride = ops.cumprod(shape, 0, exclusive=True, reverse=True)[axis]
    chosen = ops.gather_v2(positions, [0], axis) + cast(op.outputs[1], dtypes.int64) * stride
    return ops.reshape(ops.unsorted_segment_sum(grad, chosen, count), shape)


@RULES.register("IsotonicRegression")
def _isotonic_regression(op: Step, grad: Operand, _: None) -> Gradients:
    """Each result is the mean of a run of its row. The second output numbers the runs of each row from 0."""
    shape, count = ops.shape(grad), ops.size(grad)
    positions = ops.reshape(ops.range(0, count, 1), shape)
    runs = positions[..., :1] + cast(op.outputs[1], dtypes.int32)
    sums, lengths = (ops.unsorted_segment_sum(values, runs, count) for values in (grad, ops.ones_like(grad)))
    return cast(ops.gather_v2(sums / ops.maximum(lengths, 1), runs, 0), op.inputs[0].dtype)
