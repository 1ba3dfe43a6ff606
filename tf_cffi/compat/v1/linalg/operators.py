"""Batches of matrices whose structure makes solving and determinants cheap."""

from __future__ import annotations

from .... import linalg, ops
from ....api.arguments import named
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike


class LinearOperatorLowerTriangular:
    """The lower triangles of `tril`. The `is_...` arguments are hints, which change no result."""

    def __init__(
        self,
        tril: TensorLike,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        if is_square is False:
            raise ValueError("A triangular operator is square")
        self._matrices = linalg.band_part(tril, -1, 0)
        self.name, self.dtype, self.shape = name, self._matrices.dtype, self._matrices.shape
        self.is_non_singular, self.is_self_adjoint = is_non_singular, is_self_adjoint
        self.is_positive_definite, self.is_square = is_positive_definite, True

    def to_dense(self, name: str = "to_dense") -> Operand:
        return named(self._matrices, name)

    def diag_part(self, name: str = "diag_part") -> Operand:
        return linalg.diag_part(self._matrices, name)

    def determinant(self, name: str = "det") -> Operand:
        return ops.prod(self.diag_part(), -1, name=name)

    def log_abs_determinant(self, name: str = "log_abs_det") -> Operand:
        return ops.sum(ops.log(abs(self.diag_part())), -1, name=name)

    def matmul(self, x: TensorLike, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Operand:
        return linalg.matmul(self._matrices, x, adjoint_a=adjoint, adjoint_b=adjoint_arg, name=name)

    def matvec(self, x: TensorLike, adjoint: bool = False, name: str = "matvec") -> Operand:
        return linalg.matvec(self._matrices, x, adjoint_a=adjoint, name=name)

    def solve(self, rhs: TensorLike, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Operand:
        return linalg.triangular_solve(self._matrices, linalg.adjoint(rhs) if adjoint_arg else rhs, True, adjoint, name)

    def solvevec(self, rhs: TensorLike, adjoint: bool = False, name: str = "solve") -> Operand:
        return ops.squeeze(self.solve(ops.expand_dims(rhs, -1), adjoint), [-1], name)
