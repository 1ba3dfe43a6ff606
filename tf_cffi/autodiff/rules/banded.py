"""Tridiagonal and banded matrices. Each is stored as its diagonals, with an element for each row of the matrix."""

from __future__ import annotations

from ... import ops
from ...api.arguments import size_of
from ...api.axis_sizes import Size, padded
from ...core.operands.operand import Operand
from ...dispatch import beside
from ..registry import Gradients, RuleTable, Step
from .elementwise import conj, unbroadcast

RULES = RuleTable()


def _bands_of_product(left: Operand, right: Operand, highest: Size, count: Size) -> Operand:
    """`count` diagonals of `left @ adjoint(right)`, from the `highest` down, without the rest of that product."""
    size = size_of(right, -2)
    with beside(right):
        columns = ops.range(0, size, 1) + ops.expand_dims(highest - ops.range(0, count, 1), 1)
    rows = ops.gather_v2(
        padded(conj(right), -2, size + 1), ops.select_v2(columns < 0, size, ops.minimum(columns, size)), -2
    )
    return ops.sum(ops.expand_dims(left, -3) * rows, -1)


def _adjoint_bands(above: Operand, main: Operand, below: Operand) -> tuple[Operand, Operand, Operand]:
    """The two elements outside the matrix roll into each other's places."""
    return conj(ops.roll(below, -1, -1)), conj(main), conj(ops.roll(above, 1, -1))


@RULES.register("TridiagonalMatMul")
def _tridiagonal_product(op: Step, grad: Operand) -> Gradients:
    *bands, rhs = op.inputs
    for_bands = ops.split(-2, _bands_of_product(grad, rhs, 1, 3), 3)
    return *for_bands, lambda: ops.tridiagonal_mat_mul(*_adjoint_bands(*bands), grad)


@RULES.register("TridiagonalSolve")
def _tridiagonal_solve(op: Step, grad: Operand) -> Gradients:
    bands = ops.concat_v2(list(_adjoint_bands(*ops.split(-2, op.inputs[0], 3))), -2)
    for_rhs = ops.tridiagonal_solve(bands, grad, **op.attrs("partial_pivoting", "perturb_singular"))
    return lambda: -_bands_of_product(for_rhs, op.outputs[0], 1, 3), for_rhs


@RULES.register("BandedTriangularSolve")
def _banded_solve(op: Step, grad: Operand) -> Gradients:
    bands, rhs = op.inputs
    lower, adjoint = op.get_attr("lower"), op.get_attr("adjoint")
    for_rhs = ops.banded_triangular_solve(bands, grad, lower, not adjoint)

    def for_bands() -> Operand:
        left, right = (op.outputs[0], for_rhs) if adjoint else (for_rhs, op.outputs[0])
        count = size_of(bands, -2)
        full = -_bands_of_product(left, right, 0 if lower else count - 1, count)
        return unbroadcast(full, bands, full)

    return for_bands, lambda: unbroadcast(for_rhs, rhs, for_rhs)
