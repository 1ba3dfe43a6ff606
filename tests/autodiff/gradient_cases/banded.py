from helpers.gradient_check import case, normal

from tf_cffi import ops

REAL, COMPLEX = normal(3, 4) + 3, normal(2, 3, 4, dtype=complex) + 3
RHS = normal(2, 4, 2, dtype=complex)
STATIC, DYNAMIC = {"known": ("shape",)}, {"known": ("nothing",)}


def banded(bands, rhs):
    return [
        ops.banded_triangular_solve(bands, rhs, lower, adjoint) for lower in (True, False) for adjoint in (True, False)
    ]


CASES = {
    "TridiagonalMatMul": [
        case(ops.tridiagonal_mat_mul, REAL[:1], REAL[1:2], REAL[2:], normal(4, 2), **STATIC),
        case(ops.tridiagonal_mat_mul, COMPLEX[:, :1], COMPLEX[:, 1:2], COMPLEX[:, 2:], RHS, **DYNAMIC),
    ],
    "TridiagonalSolve": [
        case(ops.tridiagonal_solve, REAL, normal(4, 1), **STATIC),
        case(ops.tridiagonal_solve, COMPLEX, RHS, **DYNAMIC),
    ],
    "BandedTriangularSolve": [
        case(banded, COMPLEX, normal(3, 1, 4, 1, dtype=complex), second=False, **STATIC),
        case(ops.banded_triangular_solve, REAL[:2], RHS.real, **DYNAMIC),
    ],
}
