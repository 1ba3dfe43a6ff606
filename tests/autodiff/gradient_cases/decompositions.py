from functools import partial

import numpy as np
from helpers.gradient_check import case, normal

import tf_cffi as tf
from tf_cffi import ops

TALL, WIDE, SQUARE = normal(2, 4, 2, dtype=complex), normal(2, 4, dtype=complex), normal(3, 3)
TURN = np.array([[3, -4, 0], [4, 3, 0], [0, 0, 3]])  # real, with complex eigenvalues
STATIC, DYNAMIC = {"known": ("shape",)}, {"known": ("nothing",)}


def outer(left, right):
    return ops.batch_mat_mul_v2(left, right, adj_y=True)


def cholesky(x):
    return ops.cholesky(outer(x, x))


def full_qr(x):
    q, r = ops.qr(x, full_matrices=True)
    return q[..., :2], r, outer(q[..., 2:], q[..., 2:])


def eigen(x):
    """Products in which the vectors' phases cancel."""
    values, vectors = ops.self_adjoint_eig_v2(x)
    return values, outer(vectors[..., :1], vectors[..., :1]), ops.self_adjoint_eig_v2(x, compute_v=False)[0]


def general_eigen(x):
    values, vectors = tf.linalg.eig(x)
    return values, outer(vectors[..., :1], vectors[..., :1]), tf.linalg.eigvals(x)


def svd(x, full_matrices=False):
    values, u, v = ops.svd(x, full_matrices=full_matrices)
    return values, outer(u[..., :1], v[..., :1]), outer(u[..., 2:], u[..., 2:]), outer(v[..., 2:], v[..., 2:])


CASES = {
    "Cholesky": [case(cholesky, SQUARE, **STATIC), case(cholesky, normal(2, 3, 4, dtype=complex), **DYNAMIC)],
    "Lu": [case(ops.lu, normal(4, 4), **STATIC), case(ops.lu, normal(2, 3, 3, dtype=complex), **DYNAMIC)],
    "Eig": [case(general_eigen, SQUARE, **STATIC), case(general_eigen, normal(2, 3, 3, dtype=complex), **DYNAMIC)],
    "MatrixSquareRoot": [
        case(ops.matrix_square_root, SQUARE + TURN, **STATIC),
        case(ops.matrix_square_root, normal(2, 3, 3, dtype=complex), **DYNAMIC),
    ],
    "Qr": [
        case(ops.qr, SQUARE, **STATIC),
        case(ops.qr, WIDE, known=("shape", "rank")),
        case(full_qr, TALL, known=("shape", "nothing")),
        case(full_qr, WIDE.real, second=False, **DYNAMIC),
    ],
    "SelfAdjointEigV2": [case(eigen, SQUARE, **STATIC), case(eigen, normal(2, 3, 3, dtype=complex), **DYNAMIC)],
    "Svd": [
        case(lambda x: [tf.square(part) for part in ops.svd(x)], SQUARE, **STATIC),
        case(lambda x: ops.svd(x, compute_uv=False)[0], WIDE, **STATIC),
        case(svd, TALL, **STATIC),
        case(partial(svd, full_matrices=True), WIDE, **STATIC),
        case(partial(svd, full_matrices=True), TALL, **DYNAMIC),
    ],
}
