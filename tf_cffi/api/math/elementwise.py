"""Elementwise arithmetic and comparisons."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.graph.defaults import get_default_graph
from ...core.operands import operators
from ...core.operands.conversion import dtype_of
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import ShapeLike
from ...dispatch import convert, convert_all
from ..arguments import as_dense, as_operand, named, within_shape

acos = ops.acos
acosh = ops.acosh
asin = ops.asin
asinh = ops.asinh
atan = ops.atan
atan2 = ops.atan2
atanh = ops.atanh
ceil = ops.ceil
check_numerics = ops.check_numerics
cos = ops.cos
cosh = ops.cosh
digamma = ops.digamma
erf = ops.erf
erfc = ops.erfc
exp = ops.exp
expm1 = ops.expm1
floor = ops.floor
floordiv = ops.floor_div
floormod = mod = ops.floor_mod
greater = ops.greater
greater_equal = ops.greater_equal
is_finite = ops.is_finite
is_inf = ops.is_inf
is_nan = ops.is_nan
less = ops.less
less_equal = ops.less_equal
lgamma = ops.lgamma
log = ops.log
log1p = ops.log1p
logical_and = ops.logical_and
logical_not = ops.logical_not
logical_or = ops.logical_or
maximum = ops.maximum
minimum = ops.minimum
multiply = ops.mul
multiply_no_nan = ops.mul_no_nan
negative = ops.neg
nextafter = ops.next_after
pow = ops.pow
realdiv = ops.real_div
reciprocal = ops.reciprocal
rint = ops.rint
rsqrt = ops.rsqrt
sigmoid = ops.sigmoid
sign = ops.sign
sin = ops.sin
sinh = ops.sinh
softplus = ops.softplus
softsign = ops.softsign
sqrt = ops.sqrt
square = ops.square
squared_difference = ops.squared_difference
subtract = ops.sub
tan = ops.tan
tanh = ops.tanh
truncatediv = ops.truncate_div
truncatemod = ops.truncate_mod
xdivy = ops.xdivy
xlog1py = ops.xlog1py
xlogy = ops.xlogy


def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Operand:
    """`x + y`. Strings are concatenated."""
    return operators.add(x, y, name, get_default_graph)


def add_n(inputs: Iterable[TensorLike], name: str | None = None) -> Operand:
    """The sum of tensors that have one shape."""
    terms = list(inputs)
    if not terms:
        raise ValueError("add_n needs at least one tensor")
    return named(terms[0], name) if len(terms) == 1 else ops.add_n(terms, name)


def accumulate_n(
    inputs: Iterable[TensorLike],
    shape: ShapeLike = None,
    tensor_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Operand:
    """`add_n`, which also checks the `shape` and the dtype of the terms."""
    total = add_n(inputs, name)
    if tensor_dtype is not None and total.dtype != tensor_dtype:
        raise TypeError(f"tensor_dtype is {dtypes.as_dtype(tensor_dtype).name}, but the terms are {total.dtype.name}")
    if shape is not None:
        total.set_shape(shape)
    return total


def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Operand:
    """`scalar * x`, which keeps `IndexedSlices` sparse."""
    x = as_operand(x, scalar)
    if not isinstance(scalar, (int, float)):
        scalar = convert(scalar, x.dtype, near=(x,))
        if scalar.static_shape != ():
            raise ValueError(f"scalar_mul needs a scalar, not a factor of shape {scalar.static_shape}")
    return x.with_values(lambda values: ops.mul(scalar, values, name))


def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Operand:
    """The polynomial with these coefficients, from the highest power down, at `x`."""
    if not isinstance(coeffs, (list, tuple)):
        raise ValueError(f"coeffs must be a list, not {type(coeffs).__name__}: tf.unstack makes one of a tensor")
    if not coeffs:
        return ops.zeros_like(x, name)
    x, total, *rest = convert_all(x, *coeffs)
    if not rest:
        return ops.add_v2(total, x * 0, name)  # in the shape that both broadcast to
    for coefficient in rest:
        total = ops.add_v2(coefficient, ops.mul(total, x))
    return named(total, name)


def log_sigmoid(x: TensorLike, name: str | None = None) -> Operand:
    """`log(sigmoid(x))`, without its underflow."""
    return ops.neg(ops.softplus(ops.neg(x)), name)


def truediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Operand:
    """`x / y`. Integers of up to 16 bits are divided as float32, and wider ones as float64."""
    return operators.truediv(x, y, name, get_default_graph)


divide = truediv


def div_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Operand:
    """`x / y`, but 0 where `y` is 0."""
    return ops.div_no_nan(*operators.as_fractions(x, y, get_default_graph), name)


divide_no_nan = div_no_nan


def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Operand:
    """`1 / x`, but 0 where `x` is 0."""
    return ops.div_no_nan(1, x, name)


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Operand:
    """`x // y` for integers and `x / y` for everything else."""
    x, y = convert_all(x, y)
    return ops.floor_div(x, y, name) if x.dtype.is_integer else ops.real_div(x, y, name)


def abs(x: TensorLike, name: str | None = None) -> Operand:
    """The absolute value, which is real also for a complex `x`."""
    return operators.absolute(as_operand(x), name)


def round(x: TensorLike, name: str | None = None) -> Operand:
    """The nearest whole number, and the even one of two that are equally near."""
    x = as_operand(x)
    if x.dtype.is_complex:
        raise TypeError(f"cannot round {x.dtype.name}: round the real and the imaginary part")
    return named(x, name) if x.dtype.is_integer else ops.round(x, name)


def equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Operand:
    """Whether the elements are equal."""
    return ops.equal(x, y, name=name)


def not_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Operand:
    """Whether the elements differ."""
    return ops.not_equal(x, y, name=name)


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = None) -> Operand:
    """Whether exactly one of two booleans is true."""
    if not (dtype := dtype_of(x, y)).is_bool:
        raise TypeError(f"logical_xor needs booleans, not {dtype.name}")
    return ops.not_equal(x, y, name=name)


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Operand:
    """`t` limited to an interval. An element that equals a bound keeps its gradient."""

    def clipped(values: Operand) -> Operand:
        low, high = within_shape(clip_value_min, values), within_shape(clip_value_max, values)
        return ops.maximum(ops.minimum(values, high), low, name)

    return as_dense(t, clip_value_min, clip_value_max).with_values(clipped)


def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Operand:
    """Complex numbers from their two parts."""
    real, imag = convert_all(real, imag)
    return ops.complex(real, imag, dtypes.complex128 if real.dtype is dtypes.float64 else dtypes.complex64, name)


def real(input: TensorLike, name: str | None = None) -> Operand:
    """The real part."""
    input = _numbers(input, "real")
    return ops.real(input, input.dtype.real_dtype, name) if input.dtype.is_complex else named(input, name)


def imag(input: TensorLike, name: str | None = None) -> Operand:
    """The imaginary part, which is zero for real numbers."""
    input = as_operand(input)
    return ops.imag(input, input.dtype.real_dtype, name) if input.dtype.is_complex else ops.zeros_like(input, name)


def angle(input: TensorLike, name: str | None = None) -> Operand:
    """The argument of a complex number, in radians. For a real number it is pi below zero, and 0 elsewhere."""
    input = as_operand(input)
    if input.dtype.is_complex:
        return ops.angle(input, input.dtype.real_dtype, name)
    return ops.mul(ops.cast(input < 0, input.dtype), math.pi, name)


def conj(x: TensorLike, name: str | None = None) -> Operand:
    """The complex conjugate, which is `x` itself for real numbers."""
    x = _numbers(x, "conj")
    return ops.conj(x, name) if x.dtype.is_complex else named(x, name)


def _numbers(value: TensorLike, purpose: str) -> Operand:
    x = as_operand(value)
    if x.dtype in (dtypes.bool_, dtypes.string):
        raise TypeError(f"{purpose} needs numbers, not {x.dtype.name}")
    return x


def squared_magnitude(x: Operand) -> Operand:
    return real(x * ops.conj(x)) if x.dtype.is_complex else ops.square(x)
