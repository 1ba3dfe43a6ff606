"""Matrix and cross products."""

from __future__ import annotations

from ... import ops
from ...api.casting import cast
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from .elementwise import conj, unbroadcast

RULES = RuleTable()


@RULES.register("MatMul")
def _mat_mul(op: Step, grad: Operand) -> Gradients:
    a, b = op.inputs
    flip_a, flip_b = op.get_attr("transpose_a"), op.get_attr("transpose_b")
    return (
        lambda: ops.mat_mul(conj(b), grad, flip_b, True) if flip_a else ops.mat_mul(grad, conj(b), False, not flip_b),
        lambda: ops.mat_mul(grad, conj(a), True, flip_a) if flip_b else ops.mat_mul(conj(a), grad, not flip_a, False),
    )


def _is_matrix(x: Operand) -> bool:
    return x.static_shape is not None and len(x.static_shape) == 2


@RULES.register("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batch_mat_mul(op: Step, grad: Operand) -> Gradients:
    a, b = op.inputs
    flip_a, flip_b = op.get_attr("adj_x"), op.get_attr("adj_y")
    product = ops.batch_mat_mul_v2

    def fitted(gradient: Operand, x: Operand, other: Operand) -> Operand:
        if op.type != "BatchMatMul" and x is not other and not _is_matrix(other):
            gradient = unbroadcast(gradient, x, gradient)
        return cast(gradient, x.dtype)

    def for_a() -> Operand:
        right = cast(b, grad.dtype)
        return fitted(product(right, grad, flip_b, True) if flip_a else product(grad, right, False, not flip_b), a, b)

    def for_b() -> Operand:
        left, right = cast(a, grad.dtype), grad
        if b.static_shape and _is_matrix(b) and all(b.static_shape) and not flip_a and not _is_matrix(a):
            # One product over all rows of the batch, in place of a matrix for each member and their sum.
            inner, outer = reversed(b.static_shape) if flip_b else b.static_shape
            left, right = ops.reshape(left, [-1, inner]), ops.reshape(right, [-1, outer])
        return fitted(product(right, left, True, flip_a) if flip_b else product(left, right, not flip_a, False), b, a)

    return for_a, for_b


@RULES.register("Cross")
def _cross(op: Step, grad: Operand) -> Gradients:
    a, b = op.inputs
    return lambda: ops.cross(b, grad), lambda: ops.cross(grad, a)
