"""Reductions over the rows that share a segment id."""

from __future__ import annotations

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ..arguments import along, as_indices, as_operand, rank_of
from ..casting import cast
from .elementwise import truediv

segment_max = ops.segment_max
segment_mean = ops.segment_mean
segment_min = ops.segment_min
segment_prod = ops.segment_prod
segment_sum = ops.segment_sum
unsorted_segment_max = ops.unsorted_segment_max
unsorted_segment_min = ops.unsorted_segment_min
unsorted_segment_prod = ops.unsorted_segment_prod
unsorted_segment_sum = ops.unsorted_segment_sum


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Operand:
    """The mean of each segment, or 0 if it is empty. Rows with a negative id are left out."""
    return truediv(*_sums_and_sizes(data, segment_ids, num_segments), name)


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Operand:
    """The sum of each segment, divided by the square root of its number of rows."""
    sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
    return ops.real_div(sums, ops.sqrt(sizes), name)


def _sums_and_sizes(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike) -> tuple[Operand, Operand]:
    data = as_operand(data, segment_ids, num_segments)
    ids = as_indices(segment_ids, data)
    sums = ops.unsorted_segment_sum(data, ids, num_segments)
    # Counted in integers, since 16-bit floats stop early.
    sizes = ops.unsorted_segment_sum(ops.ones_like(cast(ids, dtypes.int32)), ids, num_segments)
    sizes = cast(ops.maximum(sizes, 1), sums.dtype)
    rank = rank_of(sums)
    return sums, sizes if isinstance(rank, int) and rank == 1 else along(sizes, 0, rank)
