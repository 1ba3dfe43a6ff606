"""The sizes of images, and sums with them, which are done in Python for as long as the numbers are known."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import ops
from ..api.arguments import as_operand
from ..api.assertions import checked
from ..api.casting import cast
from ..core import dtypes
from ..core.dtypes import DType
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import constant_value, convert

Size: TypeAlias = int | Operand  # an int32 scalar where only a run can tell
Number: TypeAlias = "float | np.floating[Any] | Operand"

HEIGHT, WIDTH = -3, -2
_INT32_LIMIT = 2**31


def as_images(value: TensorLike, *neighbours: object, ranks: Sequence[int] | None = (3, 4)) -> Operand:
    """An image or a batch of them, checked as far as its shape is known. `ranks=None` allows any batch axes."""
    images = as_operand(value, *neighbours)
    shape = images.static_shape
    if shape is not None:
        if len(shape) < 3 if ranks is None else len(shape) not in ranks:
            counts = "3 or more" if ranks is None else " or ".join(map(str, ranks))
            raise ValueError(f"Images must have {counts} dimensions, ending in height, width and channels, not {shape}")
        if 0 in shape[HEIGHT:]:
            raise ValueError(f"An image needs at least one row, column and channel, but the shape is {shape}")
    return images


def ranked_images(value: TensorLike, *neighbours: object, ranks: Sequence[int] = (3, 4)) -> Operand:
    """As `as_images`, where an unknown rank, such as that of `decode_image`, must turn out as the first of `ranks`."""
    images = as_images(value, *neighbours, ranks=ranks)
    return ops.ensure_shape(images, [None] * ranks[0]) if images.static_shape is None else images


def static_sizes(images: Operand) -> tuple[int | None, ...]:
    """The static shape of something whose rank is known."""
    assert images.static_shape is not None
    return images.static_shape


def sizes_of(images: Operand) -> list[Size]:
    """The size of each axis, of which the number is known."""
    shape = static_sizes(images)
    if None not in shape:
        return list(shape)  # type: ignore[arg-type]
    computed = ops.unpack(ops.shape(images), len(shape))
    return [late if size is None else size for size, late in zip(shape, computed, strict=True)]


def product(sizes: Sequence[Size]) -> Size:
    return functools.reduce(operator.mul, sizes) if sizes else 1


def declared(result: Operand, sizes: Sequence[Size | None]) -> Operand:
    """`result`, whose static shape now has those of these sizes that are known."""
    if not result.is_tensor:
        result.set_shape([size if isinstance(size, int) else None for size in sizes])
    return result


def as_size(value: TensorLike, role: str, least: int = 1) -> Size:
    """An integer argument. If only a run can tell it, the op that gets it has to check it."""
    if isinstance(value, Operand):
        if not value.dtype.is_integer or value.static_shape not in ((), None):
            raise TypeError(f"{role} must be an integer, not {value!r}")
        known = constant_value(value)
        if known is None:
            return cast(value, dtypes.int32)
        value = known
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(f"{role} must be an integer, not {value!r}") from None
    if not least <= size < _INT32_LIMIT:
        raise ValueError(f"{role} must be at least {least} and below 2**31, not {size}")
    return size


def as_sizes(value: TensorLike, count: int, role: str, least: int = 1) -> list[Size]:
    """A vector of `count` integers, each as from `as_size`."""
    if isinstance(value, Operand):
        known, shape = constant_value(value), value.static_shape
        if known is None and (shape is None or (len(shape) == 1 and shape[0] in (count, None))):
            value = ops.unpack(value, count)
        elif known is not None:
            value = known
    if not (isinstance(value, (list, tuple)) or np.ndim(value) == 1) or len(value) != count:
        raise ValueError(f"{role} must be a vector of {count} integers, not {value!r}")
    return [as_size(size, role, least) for size in value]


def provided(images: Operand, holds: bool | np.bool_ | Operand, demand: str) -> Operand:
    """`images`, if a condition on sizes holds: a ValueError now where that is known, or else an error of the run."""
    if isinstance(holds, Operand):
        return checked(images, holds, demand)
    if not holds:
        raise ValueError(f"{demand} (the input has the shape {images.static_shape})")
    return images


def as_float(size: Size, dtype: DType = dtypes.float32) -> Number:
    return ops.cast(size, dtype) if isinstance(size, Operand) else dtype.as_numpy_dtype(size)


def truncated(number: Number) -> Size:
    return ops.cast(number, dtypes.int32) if isinstance(number, Operand) else int(number)


def rounded(number: Number) -> Size:
    """The nearest integer, and the even one in a tie."""
    return truncated(ops.round(number)) if isinstance(number, Operand) else round(number)


def quotient(dividend: Number, divisor: Number) -> Number:
    """The graph optimizer would turn RealDiv into a product with the reciprocal, whose rounding can cost a pixel."""
    if isinstance(dividend, Operand) or isinstance(divisor, Operand):
        return ops.div_no_nan(dividend, divisor)
    return dividend / divisor


def larger(first: TensorLike, second: TensorLike) -> TensorLike:
    is_late = isinstance(first, Operand) or isinstance(second, Operand)
    return ops.maximum(first, second) if is_late else max(first, second)


def smaller(first: TensorLike, second: TensorLike) -> TensorLike:
    is_late = isinstance(first, Operand) or isinstance(second, Operand)
    return ops.minimum(first, second) if is_late else min(first, second)


def as_number(value: TensorLike, dtype: DType, near: Operand) -> TensorLike:
    """A factor or an offset as an op's input of this dtype. Python numbers are left to the op, which is quicker."""
    return value if type(value) in (int, float) else cast(convert(value, near=(near,)), dtype)
