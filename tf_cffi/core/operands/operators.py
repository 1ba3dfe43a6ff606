"""The operators that choose an op by their inputs. Either side may be a Python or NumPy value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import dtypes
from ..dtypes import DType
from .application import apply
from .conversion import Fallback, convert_together, dtype_of, no_fallback
from .target import Input, TensorLike

if TYPE_CHECKING:
    from .operand import Operand


def add(x: TensorLike, y: TensorLike, name: str | None, fallback: Fallback = no_fallback) -> Operand:
    dtype = x.dtype if isinstance(x, Input) else dtype_of(x, y)
    return apply("Add" if dtype is dtypes.string else "AddV2", (x, y), {}, name or "Add", fallback)


def truediv(x: TensorLike, y: TensorLike, name: str | None, fallback: Fallback = no_fallback) -> Operand:
    return apply("RealDiv", as_fractions(x, y, fallback), {}, name, fallback)


def as_fractions(x: TensorLike, y: TensorLike, fallback: Fallback) -> tuple[TensorLike, TensorLike]:
    """The two sides of a division. Integers of up to 16 bits become float32, and wider ones float64."""
    if dtype_of(x, y).is_integer:
        x, y = convert_together((x, y), fallback)
        if x.dtype.is_integer:
            dtype = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
            return cast(x, dtype), cast(y, dtype)
    return x, y


def cast(x: Operand, dtype: DType) -> Operand:
    return x if x.dtype is dtype else apply("Cast", (x,), {"DstT": dtype})


def absolute(x: Input, name: str | None = None) -> Operand:
    if x.dtype.is_complex:
        return apply("ComplexAbs", (x,), {"Tout": x.dtype.real_dtype}, name)
    return apply("Abs", (x,), {}, name)


def matmul(a: TensorLike, b: TensorLike, name: str | None) -> Operand:
    if not (isinstance(a, Input) and isinstance(b, Input)):
        a, b = convert_together((a, b))
    return apply("MatMul" if are_matrices(a, b) else "BatchMatMulV2", (a, b), {}, name)


def are_matrices(a: Input, b: Input) -> bool:
    return len(a.static_shape or ()) == len(b.static_shape or ()) == 2
