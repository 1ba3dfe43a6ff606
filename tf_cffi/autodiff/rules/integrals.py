"""Special functions that are defined as integrals, so that the integrand is the slope."""

from __future__ import annotations

import math

from ... import ops
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step

RULES = RuleTable()


@RULES.register("Dawsn")
def _dawson(op: Step, grad: Operand) -> Gradients:
    return grad * (1 - 2 * op.inputs[0] * op.outputs[0])


@RULES.register("Expint")
def _exponential(op: Step, grad: Operand) -> Gradients:
    return grad * ops.exp(op.inputs[0]) / op.inputs[0]


@RULES.register("FresnelCos", "FresnelSin")
def _fresnel(op: Step, grad: Operand) -> Gradients:
    wave = ops.cos if op.type == "FresnelCos" else ops.sin
    return grad * wave(math.pi / 2 * ops.square(op.inputs[0]))


@RULES.register("Spence")
def _dilogarithm(op: Step, grad: Operand) -> Gradients:
    x = op.inputs[0]
    is_one = ops.equal(x, 1)
    elsewhere = ops.select_v2(is_one, 2, x)
    return grad * ops.select_v2(is_one, (x - 3) / 2, ops.log(elsewhere) / (1 - elsewhere))  # at 1, the tangent
