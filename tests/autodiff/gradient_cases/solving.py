from functools import partial

import numpy as np
from helpers.gradient_check import case, normal

from tf_cffi import ops

REAL, COMPLEX = normal(3, 3) + 3 * np.eye(3), normal(2, 3, 3, dtype=complex) + 3 * np.eye(3)
STATIC, DYNAMIC = {"known": ("shape",)}, {"known": ("nothing",)}


def both_ways(kernel):
    return lambda *inputs: [kernel(*inputs, adjoint=adjoint) for adjoint in (False, True)]


def triangular(matrix, rhs):
    return [
        ops.matrix_triangular_solve(matrix, rhs, lower, adjoint) for lower in (True, False) for adjoint in (True, False)
    ]


def of_low_rank(left, right, rhs):
    return ops.matrix_solve_ls(left @ right, rhs, 0.0, fast=False)


CASES = {
    "MatrixSolveLs": [
        case(ops.matrix_solve_ls, normal(2, 4, 2, dtype=complex), normal(2, 4, 3, dtype=complex), 0.3, **STATIC),
        case(ops.matrix_solve_ls, normal(2, 4, dtype=complex), normal(2, 1, dtype=complex), 0.3, **DYNAMIC),
        case(of_low_rank, normal(4, 1), normal(1, 3), normal(4, 2), **STATIC),
        case(partial(ops.matrix_solve_ls, l2_regularizer=0.0, fast=False), COMPLEX[:, :2], COMPLEX[:, 1:], **DYNAMIC),
    ],
    "MatrixInverse": [case(both_ways(ops.matrix_inverse), COMPLEX, **DYNAMIC)],
    "MatrixDeterminant": [
        case(ops.matrix_determinant, REAL, **STATIC),
        case(ops.matrix_determinant, COMPLEX, **DYNAMIC),
    ],
    "LogMatrixDeterminant": [
        case(ops.log_matrix_determinant, -REAL, **STATIC),
        case(ops.log_matrix_determinant, COMPLEX, **DYNAMIC),
    ],
    "MatrixSolve": [case(both_ways(ops.matrix_solve), COMPLEX, normal(2, 3, 2, dtype=complex), **DYNAMIC)],
    "MatrixTriangularSolve": [
        case(triangular, COMPLEX, normal(3, 1, 3, 1, dtype=complex), **STATIC),
        case(ops.matrix_triangular_solve, REAL, normal(2, 3, 2), known=("rank", "nothing")),
    ],
}
