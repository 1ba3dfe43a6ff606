"""Older names of the functions of `tf.linalg`."""

from .... import linalg, ops
from ....train import clipping

cholesky = linalg.cholesky
cholesky_solve = linalg.cholesky_solve
cross = linalg.cross
global_norm = clipping.global_norm
logm = ops.matrix_logarithm
matrix_band_part = linalg.band_part
matrix_determinant = linalg.det
matrix_diag = linalg.diag
matrix_diag_part = linalg.diag_part
matrix_inverse = linalg.inv
matrix_set_diag = linalg.set_diag
matrix_solve = linalg.solve
matrix_solve_ls = linalg.lstsq
matrix_square_root = linalg.sqrtm
matrix_transpose = transpose = linalg.matrix_transpose
matrix_triangular_solve = linalg.triangular_solve
qr = linalg.qr
self_adjoint_eig = linalg.eigh
self_adjoint_eigvals = linalg.eigvalsh
svd = linalg.svd
tensor_diag = ops.diag
tensor_diag_part = ops.diag_part
trace = linalg.trace
