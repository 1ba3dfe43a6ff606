"""Special functions: Bessel, gamma, beta, zeta and the inverse error functions."""

from __future__ import annotations

import math

from ... import ops
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert

bessel_i0 = ops.bessel_i0
bessel_i0e = ops.bessel_i0e
bessel_i1 = ops.bessel_i1
bessel_i1e = ops.bessel_i1e
betainc = ops.betainc
erfinv = ops.erfinv
igamma = ops.igamma
igammac = ops.igammac
ndtri = ops.ndtri
polygamma = ops.polygamma
zeta = ops.zeta


def erfcinv(x: TensorLike, name: str | None = None) -> Operand:
    """The inverse of `erfc`. Unlike `erfinv(1 - x)`, it stays precise near 0."""
    return ops.mul(ops.ndtri(ops.mul(x, 0.5)), -math.sqrt(0.5), name)


def lbeta(x: TensorLike, name: str | None = None) -> Operand:
    """The logarithm of the absolute value of the beta function, whose arguments lie along the last axis."""
    x = convert(x)
    return ops.sub(ops.sum(ops.lgamma(x), -1), ops.lgamma(ops.sum(x, -1)), name)
