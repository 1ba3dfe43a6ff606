"""Constants, which cast NumPy values as TensorFlow 1's did."""

from __future__ import annotations

from ...api import creation
from ...core.arrays import forced
from ...core.dtypes import DTypeLike, as_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import ShapeLike


def constant(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    shape: ShapeLike = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Operand:
    value = value if dtype is None else forced(value, as_dtype(dtype))
    return creation.constant(value, dtype, shape, name, verify_shape)


def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
) -> Operand:
    value = value if dtype is None else forced(value, as_dtype(dtype))
    return creation.convert_to_tensor(value, dtype, name, preferred_dtype, dtype_hint)
