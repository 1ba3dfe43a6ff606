"""Transposes, diagonals, products and norms."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..api import creation, linear_algebra
from ..api.arguments import as_operand
from ..api.axis_sizes import require_rank
from ..api.casting import cast
from ..api.math import normalization
from ..api.math.elementwise import truediv
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import is_known
from ..dispatch import convert, convert_all, peek_constant

band_part = ops.matrix_band_part
cross = ops.cross
eye = creation.eye
l2_normalize = normalization.l2_normalize
matmul = linear_algebra.matmul
tensordot = linear_algebra.tensordot


def matrix_transpose(a: TensorLike, name: str | None = "matrix_transpose", conjugate: bool = False) -> Operand:
    """`a` with its last two axes swapped."""
    a = require_rank(as_operand(a), 2, "a matrix")
    transpose = ops.conjugate_transpose if conjugate and a.dtype.is_complex else ops.transpose
    if a.static_shape is not None:
        rank = len(a.static_shape)
        return transpose(a, [*range(rank - 2), rank - 1, rank - 2], name)
    axes = ops.range(0, ops.rank(a), 1)
    return transpose(a, ops.concat_v2([axes[:-2], [axes[-1], axes[-2]]], 0), name)


def adjoint(matrix: TensorLike, name: str | None = None) -> Operand:
    """The conjugate of the transpose."""
    return matrix_transpose(matrix, name, conjugate=True)


def diag(
    diagonal: TensorLike,
    name: str | None = "diag",
    k: TensorLike = 0,
    num_rows: TensorLike = -1,
    num_cols: TensorLike = -1,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Operand:
    """Matrices with these values on diagonal `k`, or on the diagonals from `k[1]` down to `k[0]`.

    `align` says on which side the shorter diagonals above and below the main one lie in their rows.
    """
    diagonal = as_operand(diagonal, k, num_rows, num_cols, padding_value)
    shape, others = diagonal.static_shape, (k, num_rows, num_cols, _padding(padding_value, diagonal), align, name)
    offsets = None if shape is None or is_known(shape) else peek_constant(k)
    is_band = offsets is not None and len(set(offsets.flat)) > 1
    if shape is None or offsets is None or None not in shape[-2 if is_band else -1 :]:
        return ops.matrix_diag_v3(diagonal, *others)
    # Shape inference would compute with an unknown size as if it were -1.
    result = ops.matrix_diag_v3(ops.placeholder_with_default(diagonal, None), *others)
    sizes = [size if isinstance(size, int) and size >= 0 else None for size in (num_rows, num_cols)]
    result.set_shape([*shape[: -2 if is_band else -1], *sizes])
    return result


def diag_part(
    input: TensorLike,
    name: str | None = "diag_part",
    k: TensorLike = 0,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Operand:
    """Diagonal `k` of each matrix, or several diagonals in the layout that `diag` takes."""
    input = as_operand(input, k, padding_value)
    return ops.matrix_diag_part_v3(input, k, _padding(padding_value, input), align, name)


def _padding(value: TensorLike, x: Operand) -> TensorLike:
    return bool(value) if x.dtype.is_bool and isinstance(value, int) else value


def set_diag(
    input: TensorLike, diagonal: TensorLike, name: str | None = "set_diag", k: TensorLike = 0, align: str = "RIGHT_LEFT"
) -> Operand:
    """The matrices with new values on diagonal `k`, or on several in the layout that `diag` takes."""
    return ops.matrix_set_diag_v3(input, diagonal, k, align, name)


def trace(x: TensorLike, name: str | None = None) -> Operand:
    """The sum of each matrix's main diagonal."""
    return ops.sum(ops.matrix_diag_part_v3(x, 0, 0), -1, name=name)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Operand:
    """The matrices `a` times the vectors `b`; their batch axes broadcast. `*_is_sparse` do nothing."""
    if not (isinstance(a, Operand) and isinstance(b, Operand)):
        a, b = convert_all(a, b)
    return ops.squeeze(matmul(a, ops.expand_dims(b, -1), transpose_a, adjoint_a=adjoint_a), [-1], name)


def norm(
    tensor: TensorLike,
    ord: float | str = "euclidean",
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Operand:
    """The `ord`-norm of all elements, of the vectors along one axis, or of the matrices along a pair of axes."""
    return linear_algebra.norm(tensor, ord, axis, keepdims, name)


def normalize(
    tensor: TensorLike, ord: float | str = "euclidean", axis: int | Sequence[int] | None = None, name: str | None = None
) -> tuple[Operand, Operand]:
    """`tensor` divided by its `norm`, and that norm with the reduced axes kept."""
    x = convert(tensor)
    length = cast(linear_algebra.norm(x, ord, axis, keepdims=True), x.dtype)
    return truediv(x, length, name), length
