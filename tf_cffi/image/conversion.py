"""Changing the dtype of an image. Floats run from 0 to 1, and integers from 0 to the largest value of their dtype."""

from __future__ import annotations

from .. import ops
from ..api.arguments import as_operand, named
from ..api.casting import cast, saturate_cast
from ..core import dtypes
from ..core.dtypes import DType, DTypeLike, as_dtype
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike


def convert_image_dtype(
    image: TensorLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None
) -> Operand:
    """The image rescaled to the range of another dtype. `saturate` clips the values that would overflow an integer."""
    image, dtype = as_operand(image), as_dtype(dtype)
    source, to_integer = image.dtype, saturate_cast if saturate else cast
    if not (dtype.is_floating or dtype.is_integer):
        raise AttributeError(f"An image's dtype must be a float or an integer, not {dtype.name}")  # as is official
    if source is dtype or not (source.is_integer or dtype.is_integer):
        return cast(image, dtype, name)
    if dtype.is_floating:
        scaled = ops.mul(ops.cast(image, _wide_enough(dtype, source)), 1 / source.max)
        return named(cast(scaled, dtype), name)
    if source.is_floating:
        # With the half, 1.0 becomes the largest value even after rounding errors.
        return to_integer(ops.mul(cast(image, _wide_enough(source, dtype)), dtype.max + 0.5), dtype, name)
    if source.max > dtype.max:
        return to_integer(ops.floor_div(image, (source.max + 1) // (dtype.max + 1)), dtype, name)
    return ops.mul(to_integer(image, dtype), (dtype.max + 1) // (source.max + 1), name)


def _wide_enough(floats: DType, integers: DType) -> DType:
    """In float16, the brightest values of uint16 and of wider integers would be infinite."""
    return dtypes.float32 if floats is dtypes.float16 and integers.max > 2**15 else floats
