"""Learning rates and the like, as inputs of ops."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .. import ops
from ..core.arrays import as_array
from ..core.dtypes import DType
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike, shape_of
from ..dispatch import constant, convert

# A number, a scalar tensor or variable, or a function without arguments that gives one.
Setting = TensorLike | Callable[[], TensorLike]


def in_dtype(value: TensorLike, dtype: DType) -> Operand:
    """A Python float passes through float32 first, as in the official package, so that float64 results agree too."""
    if type(value) is float and dtype.is_floating:  # in this form, an eager step finds its tensor ready
        return convert(float(np.float32(value)), dtype)
    if not isinstance(value, Operand):
        return constant(as_array(value)[0].astype(dtype.numpy), dtype)
    operand = convert(value)
    return operand if operand.dtype is dtype else ops.cast(operand, dtype)


def current_value(setting: Setting, name: str) -> TensorLike:
    """What a setting stands for now: a function's result, or a read of a variable."""
    given = setting
    while callable(given):  # a function may give a schedule, which for an eager step is a function too
        given = given()
    if type(given) in (int, float):
        return float(given)
    if given is None or isinstance(given, str | bytes):
        raise TypeError(f"{name} has to be a number, not {given!r}")
    value = convert(given) if isinstance(given, Operand) else as_array(given)[0]
    if shape_of(value):
        raise ValueError(f"{name} has to be a scalar, but has the shape {shape_of(value)}")
    return value
