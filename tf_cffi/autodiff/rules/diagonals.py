"""Ops on diagonals and bands. The third version of each op can stand for the earlier ones."""

from __future__ import annotations

from ... import ops
from ...core import shapes
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from ..sparse import filled_like
from .sizes import in_shape_of, sum_of_all

RULES = RuleTable()


class _Band:
    """The diagonals that an op works on. The second and third versions name them in the input at `position`."""

    def __init__(self, op: Step, position: int) -> None:
        self._offsets = op.inputs[position] if position < len(op.inputs) else 0
        self._align = op.get_attr("align") if op.type.endswith("V3") else "LEFT_LEFT"

    def read(self, matrices: Operand) -> Operand:
        return ops.matrix_diag_part_v3(matrices, self._offsets, 0, self._align)

    def written(self, matrices: Operand, diagonals: Operand) -> Operand:
        if not (isinstance(self._offsets, int) or shapes.is_known(matrices.static_shape)):
            # Given a rank, shape inference would take the axis of several diagonals for a batch axis, and fail.
            diagonals = ops.placeholder_with_default(diagonals, None)
        return ops.matrix_set_diag_v3(matrices, diagonals, self._offsets, self._align)


@RULES.register("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def _from_diagonals(op: Step, grad: Operand) -> Gradients:
    band = _Band(op, 1)
    diagonals = band.read(grad)

    def for_padding() -> Operand:
        return in_shape_of(sum_of_all(band.written(grad, filled_like(diagonals, 0))), op.inputs[4])

    return (diagonals, None, None, None, for_padding)[: len(op.inputs)]


@RULES.register("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def _to_diagonals(op: Step, grad: Operand) -> Gradients:
    band = _Band(op, 1)
    matrices = band.written(filled_like(op.inputs[0], 0), grad)

    def for_padding() -> Operand:
        return in_shape_of(sum_of_all(grad - band.read(matrices)), op.inputs[2])

    return (matrices, None, for_padding)[: len(op.inputs)]


@RULES.register("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def _set_diagonals(op: Step, grad: Operand) -> Gradients:
    band = _Band(op, 2)
    diagonals = band.read(grad)
    return (lambda: band.written(grad, filled_like(diagonals, 0)), diagonals, None)[: len(op.inputs)]
