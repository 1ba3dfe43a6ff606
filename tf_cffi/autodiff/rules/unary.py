"""Elementwise functions of one argument."""

from __future__ import annotations

import math
from collections.abc import Callable

from ... import ops
from ...api.casting import at_least_single, cast
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from .elementwise import conj

RULES = RuleTable()
_Formula = Callable[[Operand, Operand], Operand]

# The gradient from the incoming one and the conjugated input.
_FROM_INPUT: dict[str, _Formula] = {
    "Abs": lambda grad, x: grad * ops.sign(x),
    "Acos": lambda grad, x: -grad * ops.rsqrt((1 - x) * (1 + x)),
    "Asin": lambda grad, x: grad * ops.rsqrt((1 - x) * (1 + x)),
    "Atan": lambda grad, x: grad / (1 + ops.square(x)),
    "Atanh": lambda grad, x: grad / ((1 - x) * (1 + x)),
    "Cos": lambda grad, x: -grad * ops.sin(x),
    "Cosh": lambda grad, x: grad * ops.sinh(x),
    "Digamma": lambda grad, x: grad * cast(ops.polygamma(1, at_least_single(x)), x.dtype),
    "Erf": lambda grad, x: grad * (2 / math.sqrt(math.pi)) * ops.exp(-ops.square(x)),
    "Erfc": lambda grad, x: grad * (-2 / math.sqrt(math.pi)) * ops.exp(-ops.square(x)),
    "Expm1": lambda grad, x: grad * ops.exp(x),
    "Lgamma": lambda grad, x: grad * ops.digamma(x),
    "Log": lambda grad, x: grad / x,
    "Log1p": lambda grad, x: grad / (1 + x),
    "Sin": lambda grad, x: grad * ops.cos(x),
    "Sinh": lambda grad, x: grad * ops.cosh(x),
    "Square": lambda grad, x: grad * (x + x),
}

# The gradient from the incoming one and the conjugated output.
_FROM_OUTPUT: dict[str, _Formula] = {
    "Acosh": lambda grad, y: grad / ops.sinh(y),
    "Asinh": lambda grad, y: grad / ops.cosh(y),
    "Erfinv": lambda grad, y: grad * (math.sqrt(math.pi) / 2) * ops.exp(ops.square(y)),
    "Exp": ops.mul,
    "Ndtri": lambda grad, y: grad * math.sqrt(2 * math.pi) * ops.exp(ops.square(y) * 0.5),
    "Sigmoid": lambda grad, y: ops.sigmoid_grad(y, grad),
    "Tan": lambda grad, y: grad * (1 + ops.square(y)),
    "Tanh": lambda grad, y: ops.tanh_grad(y, grad),
}

# Kernels that take the output and the incoming gradient, and conjugate the output themselves.
_CONJUGATING: dict[str, _Formula] = {
    "Inv": ops.reciprocal_grad,
    "Reciprocal": ops.reciprocal_grad,
    "Rsqrt": ops.rsqrt_grad,
    "Sqrt": ops.sqrt_grad,
}


@RULES.register(*_FROM_INPUT)
def _from_input(op: Step, grad: Operand) -> Gradients:
    return _FROM_INPUT[op.type](grad, conj(op.inputs[0]))


@RULES.register(*_FROM_OUTPUT)
def _from_output(op: Step, grad: Operand) -> Gradients:
    return _FROM_OUTPUT[op.type](grad, conj(op.outputs[0]))


@RULES.register(*_CONJUGATING)
def _by_conjugating_kernel(op: Step, grad: Operand) -> Gradients:
    return _CONJUGATING[op.type](op.outputs[0], grad)


@RULES.register("SigmoidGrad")
def _sigmoid_grad(op: Step, grad: Operand) -> Gradients:
    y, dy = conj(op.inputs[0]), op.inputs[1]
    return lambda: grad * conj(dy) * (1 - (y + y)), lambda: ops.sigmoid_grad(y, grad)


@RULES.register("TanhGrad")
def _tanh_grad(op: Step, grad: Operand) -> Gradients:
    y, dy = conj(op.inputs[0]), op.inputs[1]
    return lambda: grad * conj(dy) * (y * -2), lambda: ops.tanh_grad(y, grad)


@RULES.register("ReciprocalGrad")
def _reciprocal_grad(op: Step, grad: Operand) -> Gradients:
    y, dy = conj(op.inputs[0]), op.inputs[1]
    return lambda: conj(grad) * dy * (y * -2), lambda: ops.reciprocal_grad(y, grad)


@RULES.register("RsqrtGrad")
def _rsqrt_grad(op: Step, grad: Operand) -> Gradients:
    y, dy = conj(op.inputs[0]), op.inputs[1]
    return lambda: conj(grad) * dy * (ops.square(y) * -1.5), lambda: ops.rsqrt_grad(y, grad)


@RULES.register("SqrtGrad")
def _sqrt_grad(op: Step, grad: Operand) -> Gradients:
    y = conj(op.inputs[0])
    return lambda: -conj(grad) * op.outputs[0] / y, lambda: ops.sqrt_grad(y, grad)


@RULES.register("Neg")
def _neg(op: Step, grad: Operand) -> Gradients:
    return ops.neg(grad)


@RULES.register("Cast")
def _cast(op: Step, grad: Operand) -> Gradients:
    return cast(grad, op.inputs[0].dtype)


@RULES.register(
    "ArgMax", "ArgMin", "Ceil", "Floor", "FloorDiv", "Range", "Rint", "Round", "TruncateDiv", takes_sparse=True
)
def _steps(op: Step, grad: Operand) -> Gradients:
    return [None] * len(op.inputs)
