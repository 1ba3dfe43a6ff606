"""Bessel functions, and the incomplete gamma and beta functions and their kin."""

from __future__ import annotations

from collections.abc import Callable

from ... import ops
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from .elementwise import unbroadcast, unbroadcast_each

RULES = RuleTable()


def _over_x(y: Operand, x: Operand) -> Operand:
    """`y / x` for a Bessel function of the first kind and order 1, with its limit at 0."""
    is_zero = ops.equal(x, 0)
    return ops.select_v2(is_zero, 0.5, y / ops.select_v2(is_zero, 1, x))


# The derivative from the input and the output. A name that ends in "e" is scaled by `exp(-|x|)` or `exp(x)`.
_BESSEL: dict[str, Callable[[Operand, Operand], Operand]] = {
    "BesselI0": lambda x, y: ops.bessel_i1(x),
    "BesselI0e": lambda x, y: ops.bessel_i1e(x) - ops.sign(x) * y,
    "BesselI1": lambda x, y: ops.bessel_i0(x) - _over_x(y, x),
    "BesselI1e": lambda x, y: ops.bessel_i0e(x) - _over_x(y, x) - ops.sign(x) * y,
    "BesselJ0": lambda x, y: -ops.bessel_j1(x),
    "BesselJ1": lambda x, y: ops.bessel_j0(x) - _over_x(y, x),
    "BesselK0": lambda x, y: -ops.bessel_k1(x),
    "BesselK0e": lambda x, y: y - ops.bessel_k1e(x),
    "BesselK1": lambda x, y: -ops.bessel_k0(x) - y / x,
    "BesselK1e": lambda x, y: y - y / x - ops.bessel_k0e(x),
    "BesselY0": lambda x, y: -ops.bessel_y1(x),
    "BesselY1": lambda x, y: ops.bessel_y0(x) - y / x,
}


@RULES.register(*_BESSEL)
def _bessel(op: Step, grad: Operand) -> Gradients:
    return grad * _BESSEL[op.type](op.inputs[0], op.outputs[0])


@RULES.register("Igamma", "Igammac")
def _incomplete_gamma(op: Step, grad: Operand) -> Gradients:
    a, x = op.inputs
    signed = grad if op.type == "Igamma" else -grad
    return unbroadcast_each(
        op,
        lambda: signed * ops.igamma_grad_a(a, x),
        lambda: signed * ops.exp(ops.xlogy(a - 1, x) - x - ops.lgamma(a)),
    )


@RULES.register("Betainc")
def _incomplete_beta(op: Step, grad: Operand) -> Gradients:
    """No kernel gives the derivatives for `a` and `b`."""
    a, b, x = op.inputs

    def for_x() -> Operand:
        log_beta = ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b)
        return unbroadcast(grad * ops.exp(ops.xlog1py(b - 1, -x) + ops.xlogy(a - 1, x) - log_beta), x, a, b)

    return None, None, for_x


@RULES.register("Zeta")
def _zeta(op: Step, grad: Operand) -> Gradients:
    x, q = op.inputs
    return unbroadcast_each(op, None, lambda: -grad * x * ops.zeta(x + 1, q))
