"""The casts that are named after their dtype."""

from __future__ import annotations

from ...api.casting import cast
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike


def to_float(x: TensorLike, name: str | None = "ToFloat") -> Operand:
    return cast(x, dtypes.float32, name)


def to_double(x: TensorLike, name: str | None = "ToDouble") -> Operand:
    return cast(x, dtypes.float64, name)


def to_bfloat16(x: TensorLike, name: str | None = "ToBFloat16") -> Operand:
    return cast(x, dtypes.bfloat16, name)


def to_int32(x: TensorLike, name: str | None = "ToInt32") -> Operand:
    return cast(x, dtypes.int32, name)


def to_int64(x: TensorLike, name: str | None = "ToInt64") -> Operand:
    return cast(x, dtypes.int64, name)


def to_complex64(x: TensorLike, name: str | None = "ToComplex64") -> Operand:
    return cast(x, dtypes.complex64, name)


def to_complex128(x: TensorLike, name: str | None = "ToComplex128") -> Operand:
    return cast(x, dtypes.complex128, name)
