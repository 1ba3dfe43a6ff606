"""Making a variable's initial value fit to run before anything else has."""

from __future__ import annotations

from .. import shapes
from ..behaviour import Behaviour
from ..operands.application import apply
from ..operands.operand import Operand
from ..operands.target import TensorLike
from ..shapes import Shape, ShapeLike
from . import dependencies
from .body import Body, outermost
from .operation import Output


def declared_shape(initial: Shape, shape: ShapeLike, must_be_known: bool) -> Shape:
    given = shapes.as_shape(shape)
    if not shapes.compatible(initial, given):
        raise ValueError(f"A variable of shape {given} cannot start with a value of shape {initial}")
    if shape is not None or (Behaviour.is_v1 and not must_be_known):
        return given
    if must_be_known and not shapes.is_known(initial):
        raise ValueError(
            f"A variable's initial value needs a fully known shape, not {initial}, unless validate_shape is False"
        )
    return initial


def out_of_bodies(value: TensorLike) -> TensorLike:
    """The same computation outside the bodies being traced, if it depends on none of their arguments."""
    if not (isinstance(value, Output) and isinstance(body := value.graph, Body)):
        return value
    copies = {
        inner: out_of_bodies(body.captured[inner])
        for op in dependencies.needed_ops([value])
        for inner in op.outputs
        if inner in body.captured
    }
    for op in dependencies.in_order(dependencies.needed_ops([value], copies)):
        if op.type == "Placeholder":
            raise ValueError("A variable's initial value cannot depend on the arguments of a loop or a function")
        if op.outputs:
            copies.update(
                zip(op.outputs, outermost(body).copy_node(op.node_def, [copies[x] for x in op.inputs]), strict=True)
            )
    return copies[value]


def reading_initial_values(initial: Output) -> Operand:
    """`initial`, rebuilt so that the variables that it reads need not be initialized before it."""
    graph = initial.graph
    if initial.op.type == "Const" or len(graph.variables) < 2:
        return initial
    replaced: dict[Output, Output] = {}
    for op in dependencies.in_order(dependencies.needed_ops([initial])):
        source = graph.variables.get(op.inputs[0].name) if op.type in ("ReadVariableOp", "ResourceGather") else None
        if source is not None and not op.control_inputs:
            value = source.initialized_value()
            if op.type == "ResourceGather":
                rows, batch = replaced.get(op.inputs[1], op.inputs[1]), op.get_attr("batch_dims")
                value = apply("GatherV2", (value, rows, batch), {"batch_dims": batch})
            replaced[op.outputs[0]] = value
        elif any(edge in replaced for edge in op.inputs):
            copy = graph.copy_node(op.node_def, [replaced.get(edge, edge) for edge in op.inputs], op.control_inputs)
            replaced.update(zip(op.outputs, copy, strict=True))
    for original in replaced:
        graph.rely_on(original)
    return replaced.get(initial, initial)
