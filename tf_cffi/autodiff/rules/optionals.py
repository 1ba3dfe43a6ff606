"""Optionals. The gradient of one is an optional that holds the gradients of its values."""

from __future__ import annotations

from ... import ops
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step

RULES = RuleTable()


@RULES.register("OptionalFromValue")
def _wrap(op: Step, grad: Operand) -> Gradients:
    return ops.optional_get_value(grad, [x.dtype for x in op.inputs], [x.static_shape for x in op.inputs])


@RULES.register("OptionalGetValue")
def _unwrap(op: Step, *grads: Operand) -> Gradients:
    return ops.optional_from_value(grads)
