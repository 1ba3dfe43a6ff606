"""`hessians`."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..control.map_and_scan import map_fn
from ..core.operands.operand import Operand
from ..dispatch import convert, graph_of
from .symbolic import gradients


def hessians(
    ys: Operand | Sequence[Operand],
    xs: Operand | Sequence[Operand],
    gate_gradients: bool = False,
    aggregation_method: object = None,
    name: str | None = "hessians",
) -> list[Operand]:
    """For each of `xs`, the second derivatives of the sum of `ys`, in a tensor that has the shape of that `x` twice.

    Like `gradients`, it is for graphs and traced functions. `aggregation_method` has no effect.
    """
    sources = list(xs) if isinstance(xs, Sequence) else [xs]
    slopes = gradients(ys, sources, name=name, gate_gradients=gate_gradients, unconnected_gradients="zero")
    with graph_of(*slopes).name_scope(name or "hessians"):
        return [_hessian(convert(slope), x) for slope, x in zip(slopes, sources, strict=True)]


def _hessian(slope: Operand, x: Operand) -> Operand:
    flat, sizes = ops.reshape(slope, [-1]), ops.shape(slope)

    def row(index: Operand) -> Operand:
        (found,) = gradients(flat[index], x, unconnected_gradients="zero")
        return convert(found)

    matrix = ops.reshape(map_fn(row, ops.range(0, ops.size(flat), 1)), ops.concat_v2([sizes, sizes], 0))
    matrix.set_shape(x.static_shape and x.static_shape * 2)
    return matrix
