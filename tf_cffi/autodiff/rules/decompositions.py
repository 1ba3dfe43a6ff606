"""Cholesky, LU, QR, eigenvalue and singular value decompositions.

A decomposition leaves some things open: the phase of a complex eigenvector or pair of singular vectors, and the basis
of a repeated value's space or of the columns that `full_matrices` adds. Gradients are those of functions that do not
depend on these choices.
"""

from __future__ import annotations

from ... import ops
from ...api.casting import cast
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...linalg.matrices import adjoint
from ..registry import Gradients, RuleTable, Step
from ..sparse import total
from .elementwise import conj
from .sizes import size_along
from .solving import real_part

RULES = RuleTable()
_product = ops.batch_mat_mul_v2


def _may_exceed(x: Operand, axis: int, other_axis: int) -> bool:
    first, second = (x.static_shape[axis], x.static_shape[other_axis]) if x.static_shape else (None, None)
    return first is None or second is None or first > second


def _lower_half(x: Operand) -> Operand:
    """The lower triangle with half the diagonal. With its adjoint it adds up to `x`, if that is Hermitian."""
    return ops.matrix_band_part(x, -1, 0) - 0.5 * ops.matrix_band_part(x, 0, 0)


def _plus_adjoint(x: Operand) -> Operand:
    return x + adjoint(x)


def _rotation(vectors: Operand, grad: Operand) -> Operand:
    """The gradient for turning orthonormal columns within their span."""
    overlap = _product(vectors, grad, adj_x=True)
    return overlap - adjoint(overlap)


def _leading_columns(vectors: Operand, grad: Operand | None, count: TensorLike) -> tuple[Operand, Operand | None]:
    """The first columns of a unitary matrix and their gradient. The others move just enough to stay orthogonal."""
    leading = vectors[..., :count]
    if grad is None:
        return leading, None
    overlap = _product(grad[..., count:], leading, adj_x=True)
    return leading, grad[..., :count] - _product(vectors[..., count:], overlap)


@RULES.register("Cholesky")
def _cholesky(op: Step, grad: Operand) -> Gradients:
    """The input counts as Hermitian, so its gradient is too, as in official TensorFlow."""
    factor = op.outputs[0]
    half = ops.matrix_triangular_solve(factor, _lower_half(_product(factor, grad, adj_x=True)), adjoint=True)
    return 0.5 * _plus_adjoint(ops.matrix_triangular_solve(factor, adjoint(half), adjoint=True))


@RULES.register("Lu", takes_none=True)
def _lu(op: Step, grad: Operand | None, _: None) -> Gradients:
    """The first output holds both triangles, without the ones on the diagonal of the lower."""
    if grad is None:
        return None
    both, rows = op.outputs
    upper, upper_grad = ops.matrix_band_part(both, 0, -1), ops.matrix_band_part(grad, 0, -1)
    lower = ops.matrix_set_diag(both - upper, ops.ones_like(ops.matrix_diag_part(both)))
    from_lower = _product(lower, grad - upper_grad, adj_x=True)
    inner = from_lower + ops.matrix_band_part(_product(upper_grad, upper, adj_y=True) - from_lower, 0, -1)
    half = ops.matrix_triangular_solve(lower, inner, adjoint=True)
    permutation = cast(ops.one_hot(rows, size_along(both, -1), 1, 0), both.dtype)
    return _product(permutation, ops.matrix_triangular_solve(upper, adjoint(half), lower=False), True, True)


@RULES.register("Qr")
def _qr(op: Step, q_grad: TensorLike, r_grad: Operand) -> Gradients:
    x, (q, r) = op.inputs[0], op.outputs
    if op.get_attr("full_matrices") and _may_exceed(x, -2, -1):
        columns = size_along(x, -1)
        (q, q_grad), r, r_grad = _leading_columns(q, q_grad, columns), r[..., :columns, :], r_grad[..., :columns, :]
    if not _may_exceed(x, -1, -2):
        return _tall_qr(q, r, q_grad, r_grad)
    # The leading square settles q, and the rest of r is the rest of x in that basis.
    rows = size_along(x, -2)
    rest_grad = r_grad[..., rows:]
    q_grad += _product(x[..., rows:], rest_grad, adj_y=True)
    return ops.concat_v2([_tall_qr(q, r[..., :rows], q_grad, r_grad[..., :rows]), _product(q, rest_grad)], -1)


def _tall_qr(q: Operand, r: Operand, q_grad: Operand, r_grad: Operand) -> Operand:
    mismatch = _product(r, r_grad, adj_y=True) - _product(q_grad, q, adj_x=True)
    scaled = q_grad + _product(q, _plus_adjoint(_lower_half(mismatch)))
    return adjoint(ops.matrix_triangular_solve(r, adjoint(scaled), lower=False))


@RULES.register("SelfAdjointEigV2", takes_none=True)
def _eigenvalues(op: Step, values_grad: Operand | None, vectors_grad: Operand | None) -> Gradients:
    values, vectors = op.outputs
    if not op.get_attr("compute_v"):
        vectors, vectors_grad = ops.self_adjoint_eig_v2(op.inputs[0])[1], None
    terms = [] if values_grad is None else [ops.matrix_diag(real_part(values_grad))]
    if vectors_grad is not None:
        gaps = ops.expand_dims(values, -2) - ops.expand_dims(values, -1)
        terms.append(ops.div_no_nan(_rotation(vectors, vectors_grad), 2 * gaps))
    if not terms:
        return None
    # The kernel reads the lower triangle alone, where each element also stands for its mirror image.
    return 2 * _lower_half(_product(_product(vectors, total(terms)), vectors, adj_y=True))


@RULES.register("Eig", takes_none=True)
def _general_eigenvalues(op: Step, values_grad: Operand | None, vectors_grad: Operand | None) -> Gradients:
    x, (values, vectors) = op.inputs[0], op.outputs
    if not op.get_attr("compute_v"):
        vectors, vectors_grad = ops.eig(x, values.dtype)[1], None
    terms = [] if values_grad is None else [ops.matrix_diag(values_grad)]
    if vectors_grad is not None:
        # The vectors keep their length of 1, so what would stretch them is taken out.
        along = real_part(ops.sum(conj(vectors) * vectors_grad, -2, keep_dims=True))
        gaps = ops.expand_dims(values, -2) - ops.expand_dims(values, -1)
        terms.append(ops.div_no_nan(_product(vectors, vectors_grad - vectors * along, adj_x=True), conj(gaps)))
    if not terms:
        return None
    gradient = ops.matrix_solve(vectors, _product(total(terms), vectors, adj_y=True), adjoint=True)
    return gradient if x.dtype.is_complex else ops.real(gradient, x.dtype)


@RULES.register("MatrixSquareRoot")
def _square_root(op: Step, grad: Operand) -> Gradients:
    """The root of [[a, e], [0, a]] has the derivative of a's root in the direction e as its corner."""
    x, size = adjoint(op.inputs[0]), size_along(grad, -1)
    blocks = ops.concat_v2([ops.concat_v2([x, grad], -1), ops.concat_v2([ops.zeros_like(x), x], -1)], -2)
    return ops.matrix_square_root(blocks)[..., :size, size:]


@RULES.register("Svd", takes_none=True)
def _svd(op: Step, values_grad: Operand | None, u_grad: Operand | None, v_grad: Operand | None) -> Gradients:
    x, (values, u, v) = op.inputs[0], op.outputs
    is_tall, is_wide = _may_exceed(x, -2, -1), _may_exceed(x, -1, -2)
    if not op.get_attr("compute_uv"):
        (_, u, v), u_grad, v_grad = ops.svd(x), None, None
    elif op.get_attr("full_matrices"):
        count = size_along(values, -1)
        u, u_grad = _leading_columns(u, u_grad, count) if is_tall else (u, u_grad)
        v, v_grad = _leading_columns(v, v_grad, count) if is_wide else (v, v_grad)
    inner = [] if values_grad is None else [ops.matrix_diag(real_part(values_grad))]
    outer = []
    for vectors, partners, grad, sign, is_long in ((u, v, u_grad, 1, is_tall), (v, u, v_grad, -1, is_wide)):
        if grad is None:
            continue
        row, column = ops.expand_dims(values, -2), ops.expand_dims(values, -1)
        rotation = 0.5 * _rotation(vectors, grad)
        inner += [ops.div_no_nan(rotation, row - column), ops.div_no_nan(rotation, sign * (row + column))]
        if is_long:  # these vectors can also leave their span
            leaving = ops.div_no_nan(grad - _product(vectors, _product(vectors, grad, adj_x=True)), row)
            left, right = (leaving, partners) if sign > 0 else (partners, leaving)
            outer.append(_product(left, right, adj_y=True))
    return total([_product(_product(u, total(inner)), v, adj_y=True), *outer]) if inner else None
