"""Inverses, determinants and linear systems."""

from __future__ import annotations

from ... import ops
from ...api.casting import cast
from ...api.math.elementwise import real
from ...core.operands.operand import Operand
from ...dispatch import apply
from ...linalg.matrices import adjoint as adjoint_of
from ...linalg.solving import by_form, solve_normal
from ..registry import Gradients, RuleTable, Step
from ..sparse import total
from .elementwise import conj, unbroadcast
from .sizes import sum_of_all

RULES = RuleTable()


def real_part(x: Operand) -> Operand:
    """`x` with its imaginary part set to zero."""
    return cast(real(x), x.dtype) if x.dtype.is_complex else x


@RULES.register("MatrixInverse")
def _inverse(op: Step, grad: Operand) -> Gradients:
    inverse, adjoint = op.outputs[0], op.get_attr("adjoint")
    right = ops.batch_mat_mul_v2(grad, inverse, adj_x=adjoint, adj_y=not adjoint)
    return -ops.batch_mat_mul_v2(inverse, right, adj_x=not adjoint)


def _through_log_determinant(op: Step, grad: Operand) -> Operand:
    return grad[..., None, None] * ops.matrix_inverse(op.inputs[0], adjoint=True)


@RULES.register("MatrixDeterminant")
def _determinant(op: Step, grad: Operand) -> Gradients:
    return _through_log_determinant(op, grad * conj(op.outputs[0]))


@RULES.register("LogMatrixDeterminant", takes_none=True)
def _log_determinant(op: Step, sign_grad: Operand | None, magnitude_grad: Operand | None) -> Gradients:
    """The outputs are exp(i Im log det) and Re log det."""
    terms = [] if magnitude_grad is None else [real_part(magnitude_grad)]
    if sign_grad is not None and sign_grad.dtype.is_complex:
        turn = sign_grad * ops.conj(op.outputs[0])
        terms.append(turn - real_part(turn))
    return _through_log_determinant(op, total(terms)) if terms else ops.zeros_like(op.inputs[0])


@RULES.register("MatrixSolve", "MatrixTriangularSolve")
def _solve(op: Step, grad: Operand) -> Gradients:
    matrix, rhs = op.inputs
    adjoint = op.get_attr("adjoint")
    triangle = {} if op.type == "MatrixSolve" else {"lower": op.get_attr("lower")}
    for_rhs = apply(op.type, (matrix, grad), {"adjoint": not adjoint, **triangle})

    def for_matrix() -> Operand:
        left, right = (op.outputs[0], for_rhs) if adjoint else (for_rhs, op.outputs[0])
        full = -ops.batch_mat_mul_v2(left, right, adj_y=True)
        if not triangle:
            return full
        return ops.matrix_band_part(unbroadcast(full, matrix, full), *((-1, 0) if triangle["lower"] else (0, -1)))

    return for_matrix, lambda: unbroadcast(for_rhs, rhs, for_rhs) if triangle else for_rhs


@RULES.register("MatrixSolveLs")
def _least_squares(op: Step, grad: Operand) -> Gradients:
    (a, b, regularizer), x = op.inputs, op.outputs[0]
    product = ops.batch_mat_mul_v2
    residual = b - product(a, x)
    if not op.get_attr("fast"):  # the derivative of the pseudo-inverse, as long as the rank stays the same
        transposed = adjoint_of(a)
        for_b = ops.matrix_solve_ls(transposed, grad, regularizer, fast=False)
        left = [residual, ops.matrix_solve_ls(transposed, x, regularizer, fast=False), -for_b]
        right = [ops.matrix_solve_ls(a, for_b, regularizer, fast=False), grad - product(transposed, for_b), x]
        return product(ops.concat_v2(left, -1), ops.concat_v2(right, -1), adj_y=True), for_b, None

    def tall() -> tuple[Operand, Operand, Operand]:
        solved = solve_normal(a, regularizer, grad, True)
        return product(residual, solved, adj_y=True), product(a, solved), sum_of_all(conj(solved) * x)

    def wide() -> tuple[Operand, Operand, Operand]:
        solved, for_b = (solve_normal(a, regularizer, rhs, False) for rhs in (b, product(a, grad)))
        unexplained = grad - product(a, for_b, adj_x=True)
        return product(solved, unexplained, adj_y=True), for_b, sum_of_all(conj(for_b) * solved)

    through_gram, for_b, shrinking = by_form(a, tall, wide)
    return through_gram - product(for_b, x, adj_y=True), for_b, lambda: -cast(real(shrinking), regularizer.dtype)
