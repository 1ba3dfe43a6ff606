"""Ops that put elements at indices. Where several are written to one place, the last one gets the gradient."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...dispatch import constant_value
from ..registry import Gradients, RuleTable, Step
from ..sparse import filled_like, value_shape
from .elementwise import unbroadcast
from .sizes import aligned, in_shape_of, numbered, size_along, sum_of_all, widened

RULES = RuleTable()


def _indices_and_policy(op: Step, position: int) -> tuple[Operand, bytes | None]:
    return widened(op.inputs[position]), op.get_attr("bad_indices_policy")


@RULES.register("ScatterNd")
def _scatter(op: Step, grad: Operand) -> Gradients:
    return None, ops.gather_nd(grad, *_indices_and_policy(op, 0)), None


@RULES.register("TensorScatterAdd")
def _scatter_add(op: Step, grad: Operand) -> Gradients:
    return grad, None, lambda: ops.gather_nd(grad, *_indices_and_policy(op, 1))


@RULES.register("TensorScatterSub")
def _scatter_sub(op: Step, grad: Operand) -> Gradients:
    return grad, None, lambda: -ops.gather_nd(grad, *_indices_and_policy(op, 1))


@RULES.register("TensorScatterMax", "TensorScatterMin")
def _scatter_extreme(op: Step, grad: Operand) -> Gradients:
    """The tensor's element and the updates that equal the result share the gradient evenly."""
    (x, _, updates), result = op.inputs, op.outputs[0]
    indices, policy = _indices_and_policy(op, 1)
    kept, taken = ops.equal(x, result), ops.equal(updates, ops.gather_nd(result, indices, policy))
    share = grad / ops.tensor_scatter_add(ops.cast(kept, x.dtype), indices, ops.cast(taken, x.dtype), policy)
    return (
        lambda: ops.select_v2(kept, share, 0),
        None,
        lambda: ops.select_v2(taken, ops.gather_nd(share, indices, policy), 0),
    )


def _for_last_writes(picked: Operand, grad: Operand, indices: Operand, policy: bytes | None = b"") -> Operand:
    """Zeroes the slices picked from `grad` whose coordinates come again later."""
    if indices.static_shape and all(size == 1 for size in indices.static_shape[:-1]):
        return picked
    known = constant_value(indices)
    if known is not None and known.size:
        coordinates = known.reshape(-1, known.shape[-1])
        if len(np.unique(coordinates, axis=0)) == len(coordinates):
            return picked
    turns, _ = numbered(value_shape(indices, dtypes.int64)[:-1])
    places, depth = value_shape(grad, dtypes.int64), size_along(indices, -1)
    places = places[:depth] if isinstance(depth, int) else ops.slice(places, [0], [depth])
    last = ops.tensor_scatter_max(ops.fill(places, np.int64(0)), indices, turns, policy)
    return ops.select_v2(aligned(ops.equal(ops.gather_nd(last, indices, policy), turns), picked), picked, 0)


@RULES.register("TensorScatterUpdate")
def _scatter_update(op: Step, grad: Operand) -> Gradients:
    indices, policy = _indices_and_policy(op, 1)
    picked = ops.gather_nd(grad, indices, policy)
    return (
        lambda: ops.tensor_scatter_update(grad, indices, filled_like(picked, 0), policy),
        None,
        lambda: _for_last_writes(picked, grad, indices, policy),
    )


@RULES.register("SparseToDense")
def _sparse_to_dense(op: Step, grad: Operand) -> Gradients:
    indices, shape, values, default = op.inputs
    if indices.static_shape is None or len(indices.static_shape) != 2:
        indices = ops.reshape(indices, [-1, size_along(shape, 0)])
    picked = ops.gather_nd(grad, indices)

    def for_values() -> Operand:
        written = picked if op.get_attr("validate_indices") else _for_last_writes(picked, grad, indices)
        return unbroadcast(written, values, written)

    def for_default() -> Operand:
        return in_shape_of(sum_of_all(ops.tensor_scatter_update(grad, indices, filled_like(picked, 0))), default)

    return None, None, for_values, for_default


@RULES.register("DynamicPartition")
def _partition(op: Step, *grads: Operand) -> Gradients:
    x, partitions = op.inputs
    positions = ops.cast(numbered(value_shape(partitions, dtypes.int64))[0], dtypes.int32)
    return in_shape_of(ops.dynamic_stitch(ops.dynamic_partition(positions, partitions, len(grads)), grads), x), None


def _are_distinct(indices: Sequence[Operand]) -> bool:
    known = [value.ravel() for value in map(constant_value, indices) if value is not None]
    return len(known) == len(indices) and len(np.unique(np.concatenate(known))) == sum(map(len, known))


@RULES.register("DynamicStitch", "ParallelDynamicStitch")
def _stitch(op: Step, grad: Operand) -> Gradients:
    indices = op.inputs[: len(op.inputs) // 2]
    turns, last = [], None
    if not _are_distinct(indices):
        start = 0
        for part in indices:
            numbers, start = numbered(value_shape(part, dtypes.int64), start)
            turns.append(numbers)
        last = ops.dynamic_stitch(indices, turns)

    def for_part(number: int) -> Operand:
        picked = ops.gather_v2(grad, indices[number], 0)
        if last is None:
            return picked
        is_last = ops.equal(ops.gather_v2(last, indices[number], 0), turns[number])
        return ops.select_v2(aligned(is_last, picked), picked, 0)

    needs = op.needs[len(indices) :]
    return [None] * len(indices) + [for_part(number) if needed else None for number, needed in enumerate(needs)]
