"""What the Python operators of outputs, tensors and variables do. Either side may be a Python or NumPy value."""

from __future__ import annotations

from .. import ops
from ..core.operand import Operand, TensorLike
from . import linear_algebra, math, slicing
from .arguments import dtype_of

add = math.add
subtract = math.subtract
multiply = math.multiply
truediv = math.truediv
floordiv = math.floordiv
mod = math.mod
power = math.pow
matmul = linear_algebra.matmul
negative = math.negative
absolute = math.abs
less = math.less
less_equal = math.less_equal
greater = math.greater
greater_equal = math.greater_equal
equal = math.equal
not_equal = math.not_equal
getitem = slicing.getitem


def invert(x: Operand) -> Operand:
    """`~x`: logical for booleans, bitwise for integers, like the three operators below."""
    return ops.logical_not(x) if x.dtype.is_bool else ops.invert(x)


def and_(x: TensorLike, y: TensorLike) -> Operand:
    return ops.logical_and(x, y) if dtype_of(x, y).is_bool else ops.bitwise_and(x, y)


def or_(x: TensorLike, y: TensorLike) -> Operand:
    return ops.logical_or(x, y) if dtype_of(x, y).is_bool else ops.bitwise_or(x, y)


def xor(x: TensorLike, y: TensorLike) -> Operand:
    return ops.not_equal(x, y) if dtype_of(x, y).is_bool else ops.bitwise_xor(x, y)
