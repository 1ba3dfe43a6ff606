"""Batches of elements of similar length."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ops
from ..api.assertions import checked
from ..core import dtypes, nest
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import convert
from .padding import for_each, padded_spec
from .size_limits import integer

if TYPE_CHECKING:
    from .datasets import Dataset


def bucket_by_sequence_length(
    self: Dataset,
    element_length_func: Callable[..., TensorLike],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
    name: str | None = None,
) -> Dataset:
    """As `padded_batch`, but the elements of a batch have lengths between the same two boundaries.

    There is a batch size for the lengths below each boundary, and one for the rest. `pad_to_bucket_boundary` pads to
    the longest length that the bucket allows, so all lengths have to be below the last boundary.
    """
    boundaries = np.array(list(map(operator.index, bucket_boundaries)), np.int64)
    sizes = np.array([integer(size, "A bucket's batch size", 1) for size in bucket_batch_sizes], np.int64)
    if len(sizes) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} bucket_boundaries need {len(boundaries) + 1} sizes, not {len(sizes)}")
    if (np.diff(boundaries, prepend=int(pad_to_bucket_boundary)) < 0).any():
        raise ValueError(f"bucket_boundaries are lengths in rising order, not {boundaries.tolist()}")

    def bucket_of(*items: Any) -> Operand:
        length = integer(convert(element_length_func(*items)), "The result of element_length_func")
        bucket = ops.sum(ops.cast(ops.less_equal(boundaries, length), dtypes.int64), 0)
        demand = "With pad_to_bucket_boundary, every length must be below the last of"
        return checked(bucket, bucket < len(boundaries), demand, boundaries) if pad_to_bucket_boundary else bucket

    def size_of(bucket: Operand) -> Operand:
        return ops.gather_v2(sizes, bucket, 0)

    def up_to_boundary(bucket: Operand) -> Any:
        longest = ops.gather_v2(boundaries - 1, bucket, 0)
        specs = map(padded_spec, *for_each(self.element_spec, padded_shapes, "padded_shapes"))
        dims = [[longest if size is None else size for size in spec.static_shape or ()] for spec in specs]
        return nest.pack(self.element_spec, dims)

    def batches(bucket: Operand, members: Dataset) -> Dataset:
        if no_padding:
            return members.batch(size_of(bucket), drop_remainder)
        dims = up_to_boundary(bucket) if pad_to_bucket_boundary else padded_shapes
        return members.padded_batch(size_of(bucket), dims, padding_values, drop_remainder)

    return self.group_by_window(bucket_of, batches, window_size_func=size_of)
