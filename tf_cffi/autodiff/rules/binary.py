"""Elementwise functions of several arguments, which broadcast."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ... import ops
from ...core.graph.operation import Output
from ...core.operands.operand import Operand
from ...dispatch import peek_constant
from ..registry import Gradients, RuleTable, Step
from .elementwise import conj, unbroadcast, unbroadcast_each

RULES = RuleTable()


@RULES.register("AddN", takes_sparse=True)
def _add_n(op: Step, grad: Operand) -> Gradients:
    return [grad] * len(op.inputs)


@RULES.register("Add", "AddV2")
def _add(op: Step, grad: Operand) -> Gradients:
    return unbroadcast_each(op, lambda: grad, lambda: grad)


@RULES.register("Sub")
def _sub(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return lambda: unbroadcast(grad, x, y), lambda: -unbroadcast(grad, y, x)


@RULES.register("Mul")
def _mul(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    if x is y:
        return grad * conj(x + x), None
    return unbroadcast_each(op, lambda: grad * conj(y), lambda: grad * conj(x))


@RULES.register("MulNoNan")
def _mul_no_nan(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return unbroadcast_each(op, lambda: ops.mul_no_nan(grad, conj(y)), lambda: ops.mul_no_nan(conj(x), grad))


@RULES.register("Div", "RealDiv", "DivNoNan")
def _div(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    divided = (ops.div_no_nan if op.type == "DivNoNan" else ops.real_div)(grad, conj(y))
    return lambda: unbroadcast(divided, x, y), lambda: -unbroadcast(divided * conj(op.outputs[0]), y, x)


@RULES.register("FloorMod")
def _floor_mod(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return unbroadcast_each(op, lambda: grad, lambda: -grad * ops.floor_div(x, y))


@RULES.register("TruncateMod")
def _truncate_mod(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return unbroadcast_each(op, lambda: grad, lambda: -grad * ops.truncate_div(x, y))


@RULES.register("SquaredDifference")
def _squared_difference(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    # The op computes `|x - y|²`, so only the real part of a complex gradient counts.
    scaled = (grad + conj(grad)) * (x - y)
    return lambda: unbroadcast(scaled, x, y), lambda: -unbroadcast(scaled, y, x)


def _both_zero(x: Operand, y: Operand) -> Operand:
    return ops.equal(x, 0) & ops.equal(y, 0)


@RULES.register("Pow")
def _pow(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs

    def for_base() -> Operand:
        exponent = y - 1
        if y.static_shape != () or not peek_constant(y):  # `x ** 0` is flat also at 0, where `0 * x ** -1` is NaN
            exponent = ops.select_v2(_both_zero(x, y), 0, exponent)
        elif isinstance(y, Output):  # a constant, which may yet be fed a zero
            exponent = ops.select_v2(ops.equal(y, 0), 0, exponent)
        return grad * conj(y * ops.pow(x, exponent))

    def for_exponent() -> Operand:
        has_logarithm = ops.not_equal(x, 0) if x.dtype.is_complex else x > 0
        return grad * conj(ops.mul_no_nan(op.outputs[0], ops.log(ops.select_v2(has_logarithm, x, 1))))

    return unbroadcast_each(op, for_base, for_exponent)


@RULES.register("Xlogy")
def _xlogy(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return unbroadcast_each(op, lambda: grad * conj(ops.log(y)), lambda: grad * conj(ops.xdivy(x, y)))


@RULES.register("Xlog1py")
def _xlog1py(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return unbroadcast_each(op, lambda: grad * conj(ops.log1p(y)), lambda: grad * conj(ops.xdivy(x, y + 1)))


@RULES.register("Xdivy")
def _xdivy(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return unbroadcast_each(
        op,
        lambda: grad * conj(ops.xdivy(ops.cast(~_both_zero(x, y), x.dtype), y)),
        lambda: -grad * conj(ops.xdivy(op.outputs[0], y)),
    )


@RULES.register("Atan2")
def _atan2(op: Step, grad: Operand) -> Gradients:
    y, x = op.inputs
    scaled = grad / (ops.square(x) + ops.square(y))
    return unbroadcast_each(op, lambda: scaled * x, lambda: -scaled * y)


@RULES.register("NextAfter")
def _next_after(op: Step, grad: Operand) -> Gradients:
    return unbroadcast_each(op, lambda: grad, lambda: ops.zeros_like(grad))


@RULES.register("Polygamma")
def _polygamma(op: Step, grad: Operand) -> Gradients:
    order, x = op.inputs
    return unbroadcast_each(op, None, lambda: grad * ops.polygamma(order + 1, x))


def _routed(condition: Operand, grad: Operand) -> list[Callable[[], Operand]]:
    """Formulas for the input that is chosen where the condition holds, and for the one chosen elsewhere."""
    return [functools.partial(ops.select_v2, condition, *sides) for sides in ((grad, 0), (0, grad))]


@RULES.register("Maximum", "Minimum")
def _extreme(op: Step, grad: Operand) -> Gradients:
    x, y = op.inputs
    return unbroadcast_each(op, *_routed(x >= y if op.type == "Maximum" else x <= y, grad))


@RULES.register("SelectV2")
def _select_v2(op: Step, grad: Operand) -> Gradients:
    return unbroadcast_each(op, None, *_routed(op.inputs[0], grad))


@RULES.register("Select")
def _select(op: Step, grad: Operand) -> Gradients:
    condition, zeros = op.inputs[0], ops.zeros_like(grad)
    return None, lambda: ops.select(condition, grad, zeros), lambda: ops.select(condition, zeros, grad)


@RULES.register("ClipByValue")
def _clip_by_value(op: Step, grad: Operand) -> Gradients:
    x, low, high = op.inputs
    below, above = x < low, x > high
    return (
        lambda: ops.select_v2(below | above, 0, grad),
        lambda: unbroadcast(ops.select_v2(below, grad, 0), low, x),
        lambda: unbroadcast(ops.select_v2(above, grad, 0), high, x),
    )
