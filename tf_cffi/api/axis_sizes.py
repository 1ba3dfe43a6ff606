"""Reading and changing the sizes of axes. A size is an int where it is known, so that no node computes it."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TypeAlias

from .. import ops
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import constant_value
from .arguments import rank_of, size_of
from .assertions import checked
from .casting import cast

Size: TypeAlias = int | Operand
_LARGEST = 2**31 - 1


def as_size(value: TensorLike, what: str, least: int = 0) -> Size:
    """An argument as an int, or as an int32 scalar that the run checks."""
    if isinstance(value, Operand):
        if not value.dtype.is_integer:
            raise TypeError(f"{what} must be an integer, not {value.dtype.name}")
        if value.static_shape:
            raise ValueError(f"{what} must be a scalar, but has shape {value.static_shape}")
        if (known := constant_value(value)) is None:
            value = cast(ops.ensure_shape(value, ()), dtypes.int64)
            fits = (value >= least) & (value <= _LARGEST)
            return cast(checked(value, fits, f"{what} must be from {least} to {_LARGEST}, not", value), dtypes.int32)
        value = known
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {value!r}") from None
    if not least <= size <= _LARGEST:
        raise ValueError(f"{what} must be from {least} to {_LARGEST}, not {size}")
    return size


def static_size(size: Size) -> int | None:
    return size if isinstance(size, int) else None


def larger(first: Size, second: Size) -> Size:
    return max(first, second) if isinstance(first, int) and isinstance(second, int) else ops.maximum(first, second)


def smaller(first: Size, second: Size) -> Size:
    return min(first, second) if isinstance(first, int) and isinstance(second, int) else ops.minimum(first, second)


def require_rank(x: Operand, least: int, what: str) -> Operand:
    if x.static_shape is not None and len(x.static_shape) < least:
        raise ValueError(f"{what} must have rank {least} or more, but has shape {x.static_shape}")
    return x


def sizes_of(x: Operand, start: Size | None, stop: Size | None) -> list[int] | Operand:
    """The shape of `x` from axis `start` up to axis `stop`."""
    if x.static_shape is not None and not isinstance(start, Operand) and not isinstance(stop, Operand):
        sizes = x.static_shape[start:stop]
        if None not in sizes:
            return [size or 0 for size in sizes]
    return ops.shape(x)[start:stop]


def product(sizes: list[int] | Operand) -> Size:
    return math.prod(sizes) if isinstance(sizes, list) else ops.prod(sizes, 0)


def reshaped(x: Operand, *parts: Sequence[Size] | Operand, name: str | None = None) -> Operand:
    """`x` in the shape that these lists and vectors of sizes make up."""
    lists = [part for part in parts if not isinstance(part, Operand)]
    if len(lists) == len(parts):
        return ops.reshape(x, [size for part in lists for size in part], name)
    vectors = [part if isinstance(part, Operand) else list(part) for part in parts if isinstance(part, Operand) or part]
    return ops.reshape(x, ops.concat_v2(vectors, 0) if len(vectors) > 1 else vectors[0], name)


def cropped(x: Operand, axis: Size, size: Size) -> Operand:
    """The first `size` elements along an axis that has at least so many."""
    if isinstance(size, int) and size == _static_size_of(x, axis):
        return x
    sizes = _per_axis(x, axis, size, -1)
    begin = [0] * len(sizes) if isinstance(sizes, list) else ops.zeros_like(sizes)
    return _declared(ops.slice(x, begin, sizes), x, axis, size)


def padded(x: Operand, axis: Size, least: Size, fill: TensorLike | None = None) -> Operand:
    """`x` with zeros, or else `fill`, appended to an axis until it has `least` elements."""
    missing = larger(least - size_of(x, axis), 0)
    if isinstance(missing, int) and not missing:
        return x
    after = _per_axis(x, axis, missing, 0)
    widths = [[0, size] for size in after] if isinstance(after, list) else ops.pack([after * 0, after], 1)
    result = ops.pad(x, widths) if fill is None else ops.pad_v2(x, widths, fill)
    return result if isinstance(missing, int) else _declared(result, x, axis, missing)


def resized(x: Operand, axis: Size, size: Size, fill: TensorLike | None = None) -> Operand:
    """`x` cropped or padded at the end of an axis."""
    return cropped(padded(x, axis, size, fill), axis, size)


def _static_size_of(x: Operand, axis: Size) -> int | None:
    return x.static_shape[axis] if x.static_shape is not None and isinstance(axis, int) else None


def _per_axis(x: Operand, axis: Size, value: Size, others: int) -> list[Size] | Operand:
    """A number for each axis of `x`."""
    rank = rank_of(x)
    if not (isinstance(rank, int) and isinstance(axis, int)):
        return ops.one_hot(axis % rank, rank, value, others)
    values: list[Size] = [others] * rank
    values[axis] = value
    return values


def _declared(result: Operand, x: Operand, axis: Size, size: Size) -> Operand:
    """Shape inference forgets the other axes if the size of one is computed."""
    if not result.is_tensor and x.static_shape is not None and isinstance(axis, int):
        shape = list(x.static_shape)
        shape[axis] = static_size(size)
        result.set_shape(shape)
    return result
