"""Putting elements at indices, splitting them into groups and joining the groups again."""

from __future__ import annotations

from .. import ops
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike

dynamic_partition = ops.dynamic_partition
dynamic_stitch = ops.dynamic_stitch
scatter_nd = ops.scatter_nd
tensor_scatter_nd_add = ops.tensor_scatter_add
tensor_scatter_nd_max = ops.tensor_scatter_max
tensor_scatter_nd_min = ops.tensor_scatter_min
tensor_scatter_nd_sub = ops.tensor_scatter_sub
unique = ops.unique
unique_with_counts = ops.unique_with_counts


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Operand:
    """`tensor` with `updates` in place of the slices whose coordinates are the rows of `indices`."""
    return ops.tensor_scatter_update(tensor, indices, updates, name=name)
