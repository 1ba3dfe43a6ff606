"""Ops that pick elements by index. The gradient adds to the places that they came from."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...api.casting import cast
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import constant_value
from ..registry import Gradients, RuleTable, Step
from ..sparse import IndexedSlices, value_shape, value_type
from .sizes import in_shape_of, numbered, reshape_target, widened

RULES = RuleTable()


def rows_of(table: Operand, indices: Operand, grad: Operand) -> IndexedSlices:
    """The gradient of the value or variable `table`, given that of its rows at `indices`."""
    shape, dense_shape = value_type(table)[1], value_shape(table)
    indices = widened(indices)
    if indices.static_shape is None or len(indices.static_shape) != 1:
        indices = ops.reshape(indices, [-1])
        target = reshape_target(shape and (None, *shape[1:]))
        if target is None:
            target = ops.concat_v2([ops.shape(indices), dense_shape[1:]], 0)
        grad = ops.reshape(grad, target)
    if shape:
        grad.set_shape((None, *shape[1:]))
    return IndexedSlices(grad, indices, dense_shape)


def _added_along(table: Operand, indices: Operand, grad: Operand, axis: TensorLike, batch_dims: int) -> Operand:
    """Numbers the slices that follow `axis` and gathers the numbers alike, which tells where each slice came from."""
    shape = value_type(table)[1]
    sizes: TensorLike
    if isinstance(axis, int) and shape:
        axis %= len(shape)
        leading = shape[: axis + 1]
        sizes = value_shape(table, dtypes.int64)[: axis + 1] if None in leading else np.array(leading, np.int64)
    else:
        sizes = value_shape(table, dtypes.int64)
        axis = ops.floor_mod(axis, ops.size(sizes))
        sizes = ops.slice(sizes, [0], [axis + 1])
    numbers, count = numbered(sizes)
    origins = ops.gather_v2(numbers, widened(indices), axis, batch_dims)
    return in_shape_of(ops.unsorted_segment_sum(grad, origins, count), table)


@RULES.register("Gather")
def _gather_rows(op: Step, grad: Operand) -> Gradients:
    return rows_of(op.inputs[0], op.inputs[1], grad), None


@RULES.register("ResourceGather")
def _gather_from_variable(op: Step, grad: Operand) -> Gradients:
    handle, indices = op.inputs
    if batch_dims := op.get_attr("batch_dims"):  # every row takes part, so nothing is sparse
        return _added_along(handle, indices, grad, batch_dims, batch_dims), None
    return rows_of(handle, indices, grad), None


@RULES.register("GatherV2")
def _gather(op: Step, grad: Operand) -> Gradients:
    table, indices, axis = op.inputs
    known = constant_value(axis)
    if known is not None and known.item() in (0, -len(table.static_shape or ())):
        return rows_of(table, indices, grad), None, None
    axis = cast(axis, dtypes.int32) if known is None else known.item()
    return _added_along(table, indices, grad, axis, op.get_attr("batch_dims")), None, None


@RULES.register("GatherNd", "ResourceGatherNd")
def _gather_by_coordinates(op: Step, grad: Operand) -> Gradients:
    table, indices = op.inputs[0], widened(op.inputs[1])
    policy = op.get_attr("bad_indices_policy") if op.type == "GatherNd" else b""
    if indices.static_shape and indices.static_shape[-1] == 0:  # each empty coordinate picks the whole table
        return ops.sum(grad, np.arange(len(indices.static_shape) - 1, dtype=np.int32)), None
    if indices.static_shape and indices.static_shape[-1] == 1 and policy != b"IGNORE":
        return rows_of(table, ops.squeeze(indices, [-1]), grad), None
    if indices.static_shape is None or len(indices.static_shape) == 1:  # ScatterNd does not take a lone coordinate
        indices, grad = ops.expand_dims(indices, 0), ops.expand_dims(grad, 0)
    return ops.scatter_nd(indices, grad, value_shape(table, indices.dtype), policy), None


@RULES.register("TopKV2")
def _top_k(op: Step, grad: Operand, _: None) -> Gradients:
    x = op.inputs[0]
    return _added_along(x, op.outputs[1], grad, -1, len(x.static_shape) - 1 if x.static_shape else -1), None
