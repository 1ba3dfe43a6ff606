"""The exponential and the square root of a matrix."""

from __future__ import annotations

import math

from .. import ops
from ..api.arguments import without_gradient
from ..api.axis_sizes import require_rank
from ..api.casting import at_least_single, cast
from ..api.linear_algebra import matmul
from ..control.loops import while_loop
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import convert

sqrtm = ops.matrix_square_root

# The degree of a Padé approximant, and the 1-norm up to which it is exact in this precision. From N. J. Higham,
# "The scaling and squaring method for the matrix exponential revisited", 2005.
_APPROXIMANTS = {dtypes.float32: (7, 3.925724783138660), dtypes.float64: (13, 5.371920351148152)}


def expm(input: TensorLike, name: str | None = None) -> Operand:
    """The exponential of square matrices. That of a matrix with an infinity or a NaN is all NaN."""
    given = require_rank(convert(input), 2, "the matrix")
    if not (given.dtype.is_floating or given.dtype.is_complex):
        raise TypeError(f"expm needs real or complex numbers, not {given.dtype.name}")
    a = at_least_single(given)
    degree, reach = _APPROXIMANTS[a.dtype.real_dtype]
    column_sums = ops.sum(abs(without_gradient(a)), -2, keep_dims=True)
    norms = ops.max(column_sums, -1, keep_dims=True)
    is_finite = ops.all(ops.is_finite(column_sums), -1, keep_dims=True)
    # exp(a) is exp(a / 2) squared, so each matrix is halved until the approximant reaches it.
    halvings = ops.ceil(ops.log(ops.maximum(ops.select_v2(is_finite, norms, 0) / reach, 1)) / math.log(2))
    small = ops.select_v2(is_finite, a, 0) * cast(0.5**halvings, a.dtype)
    most = ops.max(ops.reshape(halvings, [-1]), 0)

    def squared(done: Operand, power: Operand) -> tuple[Operand, Operand]:
        following = ops.select_v2(done < halvings, matmul(power, power), power)
        following.set_shape(power.static_shape)
        return done + 1, following

    start = convert(0, halvings.dtype, near=(a,)), _pade(small, degree)
    power = while_loop(lambda done, _: done < most, squared, start)[1]
    result = cast(ops.select_v2(is_finite, power, math.nan), given.dtype, name)
    result.set_shape(given.static_shape)
    return result


def _pade(a: Operand, degree: int) -> Operand:
    """p(a) / p(-a), for the polynomial of this odd degree that makes it closest to exp(a)."""
    weights = [math.comb(degree, power) / math.perm(2 * degree, power) for power in range(degree + 1)]
    square = matmul(a, a)
    powers = [ops.matrix_diag(ops.ones_like(ops.matrix_diag_part(square))), square]
    while len(powers) <= degree // 2:
        powers.append(matmul(powers[-1], square))
    even, odd = (
        ops.add_n([power * weight for power, weight in zip(powers, weights[first::2], strict=True)]) for first in (0, 1)
    )
    odd = matmul(a, odd)
    return ops.matrix_solve(even - odd, even + odd)
