"""Matrix decompositions, and what follows from singular values."""

from __future__ import annotations

from typing import Literal, overload

import numpy as np

from .. import ops
from ..api.arguments import as_operand, size_of
from ..api.axis_sizes import larger
from ..api.casting import cast
from ..api.creation import preferring
from ..api.linear_algebra import matmul
from ..api.math.elementwise import real
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import Results, convert

cholesky = ops.cholesky
lu = ops.lu
qr = ops.qr


def eig(tensor: TensorLike, name: str | None = None) -> tuple[Operand, Operand]:
    """The complex eigenvalues of square matrices, and the eigenvectors as columns of length 1."""
    values, vectors = _eig(as_operand(tensor), True, name)
    return values, vectors


def eigvals(tensor: TensorLike, name: str | None = None) -> Operand:
    """The complex eigenvalues of square matrices."""
    values: Operand = _eig(as_operand(tensor), False, name)[0]
    return values


def _eig(x: Operand, compute_v: bool, name: str | None) -> Results:
    return ops.eig(x, dtypes.complex128 if x.dtype.real_dtype is dtypes.float64 else dtypes.complex64, compute_v, name)


def eigh(tensor: TensorLike, name: str | None = None) -> tuple[Operand, Operand]:
    """The rising eigenvalues and the eigenvectors of Hermitian matrices, of which the lower triangle is read."""
    values, vectors = ops.self_adjoint_eig_v2(tensor, True, name)
    return values, vectors


def eigvalsh(tensor: TensorLike, name: str | None = None) -> Operand:
    """The eigenvalues that `eigh` gives."""
    values: Operand = ops.self_adjoint_eig_v2(tensor, False, name)[0]
    return values


@overload
def svd(
    tensor: TensorLike, full_matrices: bool = ..., compute_uv: Literal[True] = ..., name: str | None = ...
) -> tuple[Operand, Operand, Operand]: ...
@overload
def svd(
    tensor: TensorLike, full_matrices: bool = ..., *, compute_uv: Literal[False], name: str | None = ...
) -> Operand: ...
@overload
def svd(
    tensor: TensorLike, full_matrices: bool = ..., compute_uv: bool = ..., name: str | None = ...
) -> Operand | tuple[Operand, Operand, Operand]: ...
def svd(
    tensor: TensorLike, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Operand | tuple[Operand, Operand, Operand]:
    """`s, u, v` such that `tensor = u @ diag(s) @ adjoint(v)`, or just the falling singular values `s`."""
    values, u, v = ops.svd(tensor, compute_uv, full_matrices, name)
    return (real(values), u, v) if compute_uv else real(values)


def matrix_rank(
    a: TensorLike, tol: TensorLike | None = None, validate_args: bool = False, name: str | None = None
) -> Operand:
    """How many singular values exceed `tol`, by default `eps * max(rows, columns)` times the largest.

    The arguments are checked whatever `validate_args` says.
    """
    a = _real_matrix(preferring(a, dtypes.float32, tol), "matrix_rank")
    values = svd(a, compute_uv=False)
    if tol is None:
        tol = _rounding_error(a) * ops.max(values, -1, keep_dims=True)
    return ops.sum(ops.cast(values > tol, dtypes.int32), -1, name=name)


def pinv(
    a: TensorLike, rcond: TensorLike | None = None, validate_args: bool = False, name: str | None = None
) -> Operand:
    """The pseudo-inverse, in which singular values up to `rcond` times the largest count as zero.

    `rcond` defaults to `10 * eps * max(rows, columns)`. The arguments are checked whatever `validate_args` says.
    """
    a = _real_matrix(convert(a, near=(rcond,)), "pinv")
    values, u, v = svd(a)
    cutoff = ops.max(values, -1) * (10 * _rounding_error(a) if rcond is None else rcond)
    kept = ops.select_v2(values > ops.expand_dims(cutoff, -1), values, np.inf)
    result = matmul(v / ops.expand_dims(kept, -2), u, adjoint_b=True, name=name)
    if a.static_shape is not None:
        result.set_shape([*a.static_shape[:-2], a.static_shape[-1], a.static_shape[-2]])
    return result


def _real_matrix(a: Operand, purpose: str) -> Operand:
    if not a.dtype.is_floating:
        raise TypeError(f"{purpose} needs real floating-point numbers, not {a.dtype.name}")
    return a


def _rounding_error(a: Operand) -> float | Operand:
    """That of the singular values, relative to the largest."""
    size, dtype = larger(size_of(a, -2), size_of(a, -1)), a.dtype
    return (size if isinstance(size, int) else cast(size, dtype)) * float(np.finfo(dtype.numpy).eps)
