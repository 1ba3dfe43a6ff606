"""Constants, which cast NumPy values as TensorFlow 1's did."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ...api import creation
from ...core.arrays import forced
from ...core.dtypes import DTypeLike, as_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import ShapeLike


def _casting(make: Callable[..., Operand], value: TensorLike, dtype: DTypeLike | None, *rest: object) -> Operand:
    if dtype is not None:
        with contextlib.suppress(TypeError):
            return make(value, dtype, *rest)
        value = forced(value, as_dtype(dtype))
    return make(value, dtype, *rest)


def constant(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    shape: ShapeLike = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Operand:
    return _casting(creation.constant, value, dtype, shape, name, verify_shape)


def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
) -> Operand:
    return _casting(creation.convert_to_tensor, value, dtype, name, preferred_dtype, dtype_hint)
