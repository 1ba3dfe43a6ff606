"""Ops that newer ones have replaced, and that older programs and graphs still hold."""

from __future__ import annotations

from ... import ops
from ...api.casting import cast
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from .sizes import size_along

RULES = RuleTable()


@RULES.register("Print", takes_sparse=True)
def _observed(op: Step, grad: Operand) -> Gradients:
    return grad, *[None] * len(op.inputs[1:])


@RULES.register("Concat")
def _concat(op: Step, grad: Operand) -> Gradients:
    axis, *parts = op.inputs
    return None, *ops.split_v(grad, [size_along(part, axis) for part in parts], axis, len(parts))


@RULES.register("Reverse")
def _reverse(op: Step, grad: Operand) -> Gradients:
    return ops.reverse(grad, op.inputs[1]), None


@RULES.register("ScatterNdNonAliasingAdd")
def _scatter_add(op: Step, grad: Operand) -> Gradients:
    return grad, None, lambda: ops.gather_nd(grad, op.inputs[1], **op.attrs("bad_indices_policy"))


@RULES.register("SparseMatMul")
def _product_of_mostly_zeros(op: Step, grad: Operand) -> Gradients:
    """Either factor may be bfloat16, while the product is float32."""
    (a, b), product = op.inputs, ops.sparse_mat_mul
    flip_a, flip_b = op.get_attr("transpose_a"), op.get_attr("transpose_b")
    return (
        lambda: cast(product(b, grad, flip_b, True) if flip_a else product(grad, b, False, not flip_b), a.dtype),
        lambda: cast(product(grad, a, True, flip_a) if flip_b else product(a, grad, not flip_a, False), b.dtype),
    )
