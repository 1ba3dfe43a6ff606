"""Repeating elements, and grids of coordinates."""

from __future__ import annotations

import math

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import is_known, positive_axis
from ..dispatch import beside, constant_value, convert
from .arguments import along, are_ints, as_indices, as_operand, size_of
from .casting import cast

_NO_WEIGHTS = np.zeros(0, np.int64)
_MOST_TILED_AXES = 7


def repeat(input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None) -> Operand:
    """Each slice along `axis` several times: `repeats` is one count or a count for each. No `axis` means flattened."""
    x = as_operand(input, repeats)
    if axis is None or x.static_shape == ():
        x, axis = ops.reshape(x, [-1]), axis or 0
    shape = x.static_shape
    if shape is None:  # it may yet be a scalar, which counts as a vector
        x = ops.reshape(x, ops.concat_v2([ops.shape(x), [1]], 0)[: ops.maximum(ops.rank(x), 1)])
    else:
        axis = positive_axis(axis, len(shape))
    if type(repeats) is not int:
        repeats = as_indices(repeats, x)
        if not repeats.dtype.is_integer:
            raise TypeError(f"repeats must be integers, not {repeats.dtype.name}")
        if len(repeats.static_shape or ()) > 1:
            raise ValueError(f"repeats must be a scalar or a vector, but has shape {repeats.static_shape}")
    is_uniform = type(repeats) is int or repeats.static_shape in ((), (1,))
    if is_uniform and shape is not None and len(shape) <= _MOST_TILED_AXES:
        return _tiled(x, shape, repeats, axis, name)
    with beside(x, repeats):
        counts = ops.broadcast_to(ops.maximum(cast(repeats, dtypes.int64), 0), [size_of(x, axis)])
        # The index of the source goes up by one wherever a run of copies ends.
        steps = ops.dense_bincount(ops.cumsum(counts, 0), ops.sum(counts, 0), _NO_WEIGHTS)
        result = ops.gather_v2(x, ops.cumsum(steps, 0), axis, name=name)
    if shape is not None and not result.is_tensor:
        known, size = constant_value(repeats), shape[axis]
        total = None if known is None or is_uniform else int(known.clip(0).sum())
        result.set_shape((*shape[:axis], 0 if size == 0 else total, *shape[axis + 1 :]))
    return result


def _tiled(x: Operand, shape: tuple[int | None, ...], count: TensorLike, axis: int, name: str | None) -> Operand:
    if isinstance(count, Operand):
        known = constant_value(count)
        count = ops.reshape(cast(count, dtypes.int64), np.zeros(0, np.int32)) if known is None else known.item()
    if isinstance(count, int) and count < 0:
        raise ValueError(f"repeats cannot be negative, but is {count}")
    copies = ops.tile(ops.expand_dims(x, axis + 1), [1] * (axis + 1) + [count] + [1] * (len(shape) - axis - 1))
    sizes = [size_of(x, place) for place in range(len(shape))]
    if isinstance(count, Operand):
        sizes = [cast(size, dtypes.int64) if isinstance(size, Operand) else size for size in sizes]
    sizes[axis] *= count
    return ops.reshape(copies, sizes, name)


def meshgrid(*args: TensorLike, indexing: str = "xy", name: str | None = None) -> list[Operand]:
    """For each of N vectors, a tensor of rank N that has it along one axis. With "xy", the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = [*range(len(args))]
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    vectors = [convert(vector, near=args) for vector in args]
    counts = [math.prod(x.static_shape) if is_known(x.static_shape) else ops.size(x) for x in vectors]
    sizes: TensorLike = [counts[axis] for axis in axes]
    if not are_ints(sizes):
        sizes = convert(sizes)
    return [
        ops.broadcast_to(along(vector, axis, len(axes)), sizes, name)
        for vector, axis in zip(vectors, axes, strict=True)
    ]
