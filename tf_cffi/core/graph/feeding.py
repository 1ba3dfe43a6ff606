"""Which static shapes follow from the value of an edge, and would be wrong if it were fed another."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .. import dtypes, shapes
from ..native.bindings import ffi, lib, new_status, own
from ..opdefs import traits
from ..opdefs.definitions import op_def
from ..shapes import Shape
from ..tensor import Tensor
from .operation import Operation, Output

if TYPE_CHECKING:
    from .graph import Graph

# Shape inference sees through these, even if only some of their inputs are known.
_PARTLY_KNOWN = frozenset({"Pack", "ConcatV2", "StridedSlice", "Cast", "Identity"})
_MAX_ELEMENTS = 2**16


def shaped_by(edge: Output, scratch: Graph) -> set[Output]:
    """The edges whose static shapes may rest on the value of this one. Trial ops go to `scratch`."""
    carriers, deciding = [edge] if inferred_value(edge) is not None else [], []
    seen = set(carriers)
    for carrier in carriers:
        for op in carrier.consumers():
            if op.definition.function_attrs or op.type in op.graph.functions:
                continue
            if (carrier.dtype.is_integer or op.type == "Range") and _decides_shapes(carrier, op, scratch):
                deciding.append(op)
            for output in op.outputs:
                if output not in seen and (_is_partly_known(output) or inferred_value(output) is not None):
                    seen.add(output)
                    carriers.append(output)
    found: set[Output] = set()
    for op in deciding:
        for output in op.outputs:
            if output not in found:
                found.add(output)
                deciding += output.consumers()
    return found


def _is_partly_known(edge: Output) -> bool:
    return edge.op.type in _PARTLY_KNOWN and edge.dtype.is_integer and len(edge._inferred_shape() or ()) <= 1


def inferred_value(edge: Output) -> Tensor | None:
    """What shape inference takes the edge's value to be, if it is numeric and of modest size."""
    if edge.op.type in traits.ANY_PLACEHOLDERS or edge.dtype.is_opaque or edge.dtype is dtypes.string:
        return None
    if not shapes.is_known(shape := edge._inferred_shape()) or math.prod(shape) > _MAX_ELEMENTS:
        return None
    found = ffi.new("TF_Tensor**")
    with edge.graph.lock:
        is_known = lib.TF_TryEvaluateConstant(edge.graph.native, edge.native, found, new_status())
    return Tensor.adopt(own(found[0], lib.TF_DeleteTensor)) if is_known and found[0] else None


def _decides_shapes(edge: Output, op: Operation, scratch: Graph) -> bool:
    """Whether the op's shapes come out otherwise if the value of this input is hidden."""

    def stand_in(source: Output, hidden: Output | None, depth: int = 8) -> Output:
        if source is not hidden:
            if (value := inferred_value(source)) is not None:
                return scratch.take(value)
            if depth and _is_partly_known(source):
                inputs = [stand_in(inner, hidden, depth - 1) for inner in source.op.inputs]
                return scratch.copy_node(source.op.node_def, inputs)[0]
        call = op_def("Placeholder").bind((), None, {"dtype": source.dtype, "shape": source._inferred_shape()})
        return scratch.add_operation(call, (), None).outputs[0]

    def shapes_with(hidden: Output | None) -> list[Shape]:
        return [
            output.static_shape for output in scratch.copy_node(op.node_def, [stand_in(x, hidden) for x in op.inputs])
        ]

    try:
        return shapes_with(None) != shapes_with(edge)
    except ValueError:  # it needs a ref variable, and such ops have the shape of that
        return False
