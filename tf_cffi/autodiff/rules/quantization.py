"""Simulated quantization. The gradient passes straight through the rounding, as if there were none."""

from __future__ import annotations

from ... import ops
from ...core.operands.operand import Operand
from ...dispatch import apply
from ..registry import Gradients, RuleTable, Step

RULES = RuleTable()


@RULES.register("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def _fake_quantization(op: Step, grad: Operand) -> Gradients:
    limits = op.attrs("min", "max") if len(op.inputs) == 1 else {}
    found: Gradients = apply(f"{op.type}Gradient", (grad, *op.inputs), op.attrs("num_bits", "narrow_range") | limits)
    return found


@RULES.register("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3")
def _through_the_clipping_too(op: Step, grad: Operand) -> Gradients:
    """That is what sets these versions apart from the fourth."""
    return grad, *[None] * len(op.inputs[1:])


@RULES.register("QuantizeAndDequantizeV4")
def _within_the_range(op: Step, grad: Operand) -> Gradients:
    if not op.get_attr("range_given"):  # the limits that it is given mean nothing
        return grad, *map(ops.zeros_like, op.inputs[1:])
    x, low, high = op.inputs
    return ops.quantize_and_dequantize_v4_grad(grad, x, low, high, op.get_attr("axis"))


@RULES.register("QuantizeAndDequantizeV4Grad")
def _within_the_range_again(op: Step, grad: Operand, *for_limits: Operand) -> Gradients:
    _, x, low, high = op.inputs
    return ops.quantize_and_dequantize_v4_grad(grad, x, low, high, op.get_attr("axis"))[0], None, None, None
