"""Changing a tensor's dtype."""

from __future__ import annotations

import functools

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.arrays import Array
from ..core.dtypes import DType, DTypeLike, as_dtype
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from .arguments import as_operand, named

bitcast = ops.bitcast


def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Operand:
    """`x` in another dtype. Floats are truncated towards zero, and complex numbers lose their imaginary part."""
    x, dtype = as_operand(x), as_dtype(dtype)
    if x.dtype is dtype:
        return named(x, name) if x.is_plain else x.with_values(lambda values: named(values, name))
    if dtypes.string in (x.dtype, dtype):
        raise TypeError(f"cannot cast {x.dtype.name} to {dtype.name}: use ops.as_string or ops.string_to_number")
    return x.with_values(lambda values: ops.cast(values, dtype, name=name))


def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Operand:
    """As `cast`, but a value beyond the range of `dtype` becomes the nearest one within it."""
    x, dtype = as_operand(value), as_dtype(dtype)
    if x.dtype.is_complex and not dtype.is_complex:
        x = ops.real(x, x.dtype.real_dtype)
    if (limits := _shared_range(x.dtype.real_dtype, dtype.real_dtype)) is None:
        return cast(x, dtype, name)

    def clipped(part: Operand) -> Operand:
        if part.dtype in (dtypes.uint32, dtypes.uint64):  # which ClipByValue has no kernel for
            return ops.minimum(part, limits[1])
        return ops.clip_by_value(part, *limits)

    if x.dtype.is_complex:
        parts = [clipped(part(x, x.dtype.real_dtype)) for part in (ops.real, ops.imag)]
        return cast(ops.complex(parts[0], parts[1], x.dtype), dtype, name)
    return cast(clipped(x), dtype, name)


@functools.cache
def _shared_range(source: DType, target: DType) -> tuple[Array, Array] | None:
    """The least and the greatest `source` value that `target` can hold, or None if it can hold them all."""
    for dtype in (source, target):
        if not (dtype.is_integer or dtype.is_floating or dtype.is_quantized):
            raise TypeError(f"saturate_cast needs dtypes of numbers, not {dtype.name}")
    # Python compares its ints with its floats exactly, which NumPy does not.
    (low, high), (least, most) = (
        [int(float(limit) if dtype.is_floating else limit) for limit in (dtype.min, dtype.max)]
        for dtype in (source, target)
    )
    if least <= low and high <= most:
        return None

    def inward(limit: int) -> Array:
        rounded = np.array(float(limit) if source.is_floating else limit).astype(source.numpy)
        return rounded if abs(int(rounded)) <= abs(limit) else np.asarray(np.nextafter(rounded, np.zeros_like(rounded)))

    return inward(max(low, least)), inward(min(high, most))


def at_least_single(x: Operand) -> Operand:
    """16-bit floats as float32, because sums of many of them overflow or stall."""
    return cast(x, dtypes.float32) if x.dtype.is_floating and x.dtype.size < 4 else x
