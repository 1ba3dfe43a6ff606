"""Functions that tell `get_variable` in how many parts to keep a variable."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...api.partitioned_variables import Partitioner
from ...api.variable_scopes import get_variable, get_variable_scope, variable_scope
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.shapes import ShapeLike
from ...variables import Variable


def _along(axis: int, string_bytes: int, count: Callable[[int, int], int]) -> Partitioner:
    """`count` gets the length of the axis and the bytes of the whole variable."""

    def partitioner(shape: Sequence[int], dtype: DTypeLike = dtypes.float32) -> list[int]:
        sizes, dtype = [int(size) for size in shape], dtypes.as_dtype(dtype)
        if axis >= len(sizes):
            raise ValueError(f"A variable of shape {sizes} has no axis {axis} to be split along")
        total = math.prod(sizes) * (string_bytes if dtype is dtypes.string else dtype.size)
        counts = [1] * len(sizes)
        counts[axis] = max(1, min(count(sizes[axis], total), sizes[axis]))
        return counts

    return partitioner


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    return _along(axis, 0, lambda length, total: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, bytes_per_string_element: int = 16, max_shards: int | None = None
) -> Partitioner:
    """As few parts as keep each within `max_shard_bytes`."""
    if max_shard_bytes < 1 or bytes_per_string_element < 1 or (max_shards or 1) < 1:
        raise ValueError("max_shard_bytes, bytes_per_string_element and max_shards must be positive")

    def count(length: int, total: int) -> int:
        per_part = max(1, max_shard_bytes * length // max(total, 1))
        return min(math.ceil(length / per_part), max_shards or length)

    return _along(axis, bytes_per_string_element, count)


def min_max_variable_partitioner(
    max_partitions: int = 1, axis: int = 0, min_slice_size: int = 256 << 10, bytes_per_string_element: int = 16
) -> Partitioner:
    """Parts of about `min_slice_size` bytes, but at most `max_partitions` of them."""
    return _along(axis, bytes_per_string_element, lambda _, total: min(max_partitions, -(-total // min_slice_size)))


def create_partitioned_variables(
    shape: ShapeLike,
    slicing: Sequence[int],
    initializer: Any,
    dtype: DTypeLike = dtypes.float32,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    name: str | None = None,
    reuse: bool | None = None,
) -> list[Variable]:
    """The parts of a new variable, with `slicing` as their number along each axis."""
    outer = get_variable_scope()
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as own:
        name = own.name.removeprefix(outer.full_name(""))
    with variable_scope(outer, reuse=reuse, partitioner=lambda **_: slicing, auxiliary_name_scope=False):
        parts: Any = get_variable(name, shape, dtype, initializer, trainable=trainable, collections=collections)
    return list(parts)
