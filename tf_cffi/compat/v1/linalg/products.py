"""Products and norms."""

from __future__ import annotations

from .... import ops
from ....api import linear_algebra
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert

einsum = linear_algebra.einsum
norm = linear_algebra.norm


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Operand:
    return linear_algebra.matmul(
        a, b, transpose_a, transpose_b, adjoint_a, adjoint_b, a_is_sparse, b_is_sparse, name=name
    )


def clip_by_average_norm(t: TensorLike, clip_norm: TensorLike, name: str | None = None) -> Operand:
    """Limits the norm of `t`, divided by the number of its elements."""
    t = convert(t)
    return linear_algebra.clip_by_norm(t, ops.cast(ops.size(t), t.dtype) * clip_norm, name=name)
