"""Inverses, determinants, linear systems and least squares."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .. import ops
from ..api.arguments import size_of
from ..api.axis_sizes import require_rank
from ..api.casting import cast
from ..api.linear_algebra import matmul
from ..control.branches import cond
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import convert, convert_all

_T = TypeVar("_T")

det = ops.matrix_determinant
inv = ops.matrix_inverse
slogdet = ops.log_matrix_determinant
solve = ops.matrix_solve
triangular_solve = ops.matrix_triangular_solve


def logdet(matrix: TensorLike, name: str | None = None) -> Operand:
    """The logarithm of the determinant of positive definite matrices."""
    magnitude: Operand = ops.log_matrix_determinant(matrix, name)[1]
    return magnitude


def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Operand:
    """The solution of `a @ x = rhs`, given `chol = cholesky(a)`."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


def lstsq(
    matrix: TensorLike, rhs: TensorLike, l2_regularizer: TensorLike = 0.0, fast: bool = True, name: str | None = None
) -> Operand:
    """The `x` that minimizes `|matrix @ x - rhs|² + l2_regularizer * |x|²`, and the shortest of several.

    `fast` solves the normal equations, which needs a well-conditioned matrix of full rank or a regularizer.
    Without it, any matrix will do and the regularizer is ignored.
    """
    a, b = convert_all(matrix, rhs)
    if not fast:
        return ops.matrix_solve_ls(a, b, convert(0, dtypes.float64, near=(a,)), False, name)

    def tall() -> Operand:
        return solve_normal(a, l2_regularizer, matmul(a, b, adjoint_a=True), True, name)

    def wide() -> Operand:
        return matmul(a, solve_normal(a, l2_regularizer, b, False), adjoint_a=True, name=name)

    result = by_form(require_rank(a, 2, "the matrix"), tall, wide)
    if result.static_shape is not None and a.static_shape is not None:
        result.set_shape([*result.static_shape[:-2], a.static_shape[-1], None])
    return result


def by_form(matrix: Operand, tall: Callable[[], _T], wide: Callable[[], _T]) -> _T:
    """`wide()` for a matrix with more columns than rows, and otherwise `tall()`."""
    is_wide = size_of(matrix, -2) < size_of(matrix, -1)
    result: _T = cond(is_wide, wide, tall) if isinstance(is_wide, Operand) else wide() if is_wide else tall()
    return result


def solve_normal(a: Operand, regularizer: TensorLike, rhs: Operand, is_tall: bool, name: str | None = None) -> Operand:
    """Solves with the products of a tall matrix's columns or a wide one's rows, plus `regularizer` on the diagonal."""
    gram = matmul(a, a, adjoint_a=is_tall, adjoint_b=not is_tall)
    if isinstance(regularizer, Operand) or regularizer != 0:
        shift = cast(regularizer, a.dtype) if isinstance(regularizer, Operand) else float(regularizer)
        gram = ops.matrix_set_diag_v3(gram, ops.matrix_diag_part_v3(gram, 0, 0) + shift, 0)
    return cholesky_solve(ops.cholesky(gram), rhs, name)
