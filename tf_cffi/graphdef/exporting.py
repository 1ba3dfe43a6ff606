"""Writes some of a graph's operations as a GraphDef."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..core import dtypes
from ..core.graph import dependencies
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.protos import Message
from ..core.opdefs import attrs
from .edges import unused_name
from .library import bodies_of, drop_unused_functions


def graph_def_of(
    graph: Graph, ops: Iterable[Operation], stand_ins: Mapping[Output, str], clear_devices: bool
) -> Message:
    """These ops with their static shapes and functions. It goes node by node, as the whole graph may exceed 2 GB.

    Each edge in `stand_ins` becomes a placeholder of the given name.
    """
    ops, graph_def = list(ops), protos.GraphDef()
    graph_def.versions.ParseFromString(graph.serialized_versions())
    renamed = {edge.name: name for edge, name in stand_ins.items() if name != edge.op.name}
    for edge, name in stand_ins.items():
        node = graph_def.node.add(name=name, op="Placeholder")
        node.attr["dtype"].type = edge.dtype.enum
        node.attr["shape"].CopyFrom(attrs.encode("shape", edge.static_shape, name))
    for op in ops:
        node = graph_def.node.add()
        node.MergeFromString(op.serialized())
        if renamed:
            node.input[:] = [renamed.get(reference, reference) for reference in node.input]
        if op.outputs:
            node.attr["_output_shapes"].CopyFrom(op.output_shapes_attr())
        if op.type == "Placeholder":  # old graphs wrote an unknown shape as a scalar's
            node.attr["shape"].CopyFrom(attrs.encode("shape", op.outputs[0].static_shape, op.name))
        if op.type == "Const" and op.outputs[0].dtype is dtypes.string:
            # The library packs several strings in a private encoding, which would hide a saver's keys from readers.
            node.attr["value"].CopyFrom(attrs.encode("tensor", op.get_attr("value"), op.name))
    graph_def.library.function.extend(graph.functions.values())
    if "SymbolicGradient" in dependencies.op_types(ops):
        graph_def.library.gradient.extend(graph.as_graph_def().library.gradient)
    drop_unused_functions(graph_def)
    _drop_absent_colocations(graph_def)
    for nodes in bodies_of(graph_def) if clear_devices else ():
        for node in nodes:
            node.ClearField("device")
    return graph_def


def _drop_absent_colocations(graph_def: Message) -> None:
    present = {f"loc:@{node.name}".encode() for node in graph_def.node}
    for node in graph_def.node:
        if "_class" in node.attr:
            groups = node.attr["_class"].list.s
            groups[:] = [group for group in groups if group in present]


class NodeAdder:
    """Adds nodes to a GraphDef under names that it does not have yet."""

    def __init__(self, graph_def: Message) -> None:
        self._graph_def = graph_def
        self.nodes: dict[str, Message] = {node.name: node for node in graph_def.node}

    def add(self, name: str, op_type: str, inputs: Iterable[str] = (), **types: dtypes.DType) -> Message:
        name = unused_name(name, self.nodes)
        node = self.nodes[name] = self._graph_def.node.add(name=name, op=op_type, input=inputs)
        for key, dtype in types.items():
            node.attr[key].type = dtype.enum
        return node
