"""Products and norms."""

from __future__ import annotations

from ....api import linear_algebra
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike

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
