"""Applies a signature's ops to the values of a graph, a trace or a tape."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import cast

from ... import errors, ops
from ...checkpoint.saveables import table_node
from ...control.replay import replay
from ...control.traces import Trace
from ...core import dtypes, shapes
from ...core.graph import dependencies
from ...core.graph.body import Body, outermost
from ...core.graph.collections import GraphKeys
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation, Output
from ...core.native import protos
from ...core.native.protos import Message
from ...core.opdefs import crash_checks, traits
from ...core.operands import scopes
from ...core.operands.operand import Operand
from ...core.operands.target import Target, TensorLike
from ...core.session.effects import is_handle
from ...core.session.session import Session
from ...core.tensor import EAGER
from ...dispatch import convert, target_of
from ...graphdef.edges import Edge
from ...graphdef.exporting import graph_def_of
from ...graphdef.flat_graph import FlatGraph
from ...graphdef.function_names import give_unique_names
from ...graphdef.importing import import_graph_def
from ...graphdef.library import functions_of
from ...graphdef.rewrites.ref_variables import use_handles, use_values
from ..exporting.assets import file_inputs
from ..guard import refuse_io_in_gradients
from .lent_state import state_of, unobserved


class Application:
    """Like a prepared run, but it takes and gives operands. The model's state and files are inputs of its ops too."""

    def __init__(
        self, session: Session, fetches: Sequence[Output | Operation], feeds: Sequence[Output], labels: Sequence[str]
    ) -> None:
        connection, self._graph = session.connection, session.graph
        self._state, self._feeds, self._labels = state_of(session), feeds, labels
        self._outputs = [fetch for fetch in fetches if isinstance(fetch, Output)]
        self._targets = [fetch for fetch in fetches if isinstance(fetch, Operation)]
        needed = dependencies.needed_ops(fetches, set(feeds))
        self._graph.require_feedable(feeds, needed)
        crash_checks.check_ops(needed)
        if connection.guard:
            connection.guard(needed, dependencies.op_types(needed), list(feeds))
            refuse_io_in_gradients(needed)  # they will run where no session's guard sees them
        held = {op.outputs[0]: op for op in needed if _is_resource(op)} | _assets_among(self._graph, needed)
        self._ops = dependencies.needed_ops(fetches, {*feeds, *held, *[edge.op for edge in held]})
        used = {*self._outputs, *[edge for op in self._ops for edge in op.inputs]} - set(feeds)
        self._held = {edge: op for edge, op in held.items() if edge in used}
        if unfed := [op.name for op in self._ops if op.type in traits.PLACEHOLDERS]:
            raise ValueError(f"The signature depends on placeholders that are not its inputs: {', '.join(unfed)}")
        self._refs = {edge for edge in self._held if edge.op.type in traits.REF_VARIABLES}
        self._changes_refs = any(op.type in traits.WRITES_STATE and _takes_ref(op) for op in self._ops)
        op_types = dependencies.op_types(self._ops)
        self._hidden_state = sorted(op_types & (traits.VARIABLES | traits.TABLES))
        self._can_inline = traits.WRITES_STATE.isdisjoint(op_types) and traits.SWITCHES.isdisjoint(op_types)
        self._traces: dict[bool, Trace] = {}

    def __call__(self, values: Collection[TensorLike], settings: object = None) -> list[Operand]:
        target = target_of(values, EAGER)
        if not (self._outputs or target.is_eager or target.is_traced):
            raise ValueError("A signature without outputs cannot be a part of a graph: call it inside a tf.function")
        with target.as_default():
            arguments = list(map(functools.partial(_fitted, target), values, self._feeds, self._labels))
            if target is self._graph:
                given = dict(zip(self._feeds, arguments, strict=True)) | {edge: edge for edge in self._held}
                return self._import(*self._flattened(False), given)
            if self._hidden_state and outermost(target) is not self._graph:
                raise ValueError(
                    f"A function of the model makes its own {self._hidden_state[0]}, which cannot be copied: "
                    "call the model in `model.graph`"
                )
            handles = [self._stand_in(edge, target) for edge in self._held]
            self._state.bring_to_eager()
            arguments += map(convert, handles)
            is_recorded = bool(scopes.recorders.get())
            if is_recorded not in self._traces:
                self._traces[is_recorded] = self._trace(is_recorded)
            return list(self._traces[is_recorded].call(target, arguments, is_recorded))[: len(self._outputs)]

    def _stand_in(self, edge: Output, target: Target) -> Operand:
        op, is_at_home = self._held[edge], outermost(target) is self._graph
        if is_at_home and (_is_old_table(edge) or (edge in self._refs and self._changes_refs)):
            raise ValueError(
                f"{op.type} {op.name!r} is of TensorFlow 1's oldest kind, which a branch, loop or function of the "
                "model's own graph cannot take. Call the model outside it, or in another graph."
            )
        if is_at_home:
            return edge
        if not (op.type == "Const" or op.type in traits.VARIABLES or table_node(op)):
            raise ValueError(f"The state of {op.type} {op.name!r} cannot be copied: call the model in `model.graph`")
        handle = self._state.handle_of(op)
        is_read = edge in self._refs and not self._changes_refs
        return ops.read_variable_op(handle, edge.dtype) if is_read else handle

    def _flattened(self, is_elsewhere: bool) -> tuple[FlatGraph, Message, dict[Output, Edge]]:
        """The ops, their GraphDef, and where each edge that they take or give is. They take placeholders."""
        names = {edge: f"{edge.op.name}/given_{edge.index}" for edge in (*self._feeds, *self._held)}
        graph_def = graph_def_of(self._graph, self._ops, names, clear_devices=True)
        if is_elsewhere:
            give_unique_names(graph_def)
        flat = FlatGraph(graph_def.node, functions_of(graph_def))
        places = {edge: Edge(edge.op.name, edge.index) for edge in self._outputs}
        places |= {edge: Edge(name) for edge, name in names.items()}
        for op in self._ops:
            node = flat.nodes[op.name]
            inputs = [places.get(edge, own) for edge, own in zip(op.inputs, node.inputs, strict=True)]
            flat.connect(node, inputs, [control for control in node.controls if control.node in flat.nodes])
            node.drop_attrs("_class")
        # Only an op's inputs are replaced in an import, and a ref variable's value takes an op to read it.
        for edge in dict.fromkeys(self._outputs):
            result = flat.add(f"{edge.op.name}/result", "Identity", [places[edge]], T=edge.dtype)
            flat.connect(result, controls=[flat.nodes[op.name].control for op in self._targets])
            flat.add_roots([result.output])
        if not self._outputs:
            flat.add_roots([flat.add_constant("done", 0, [flat.nodes[op.name].control for op in self._targets]).output])
        return flat, graph_def, places

    def _results_in(self, flat: FlatGraph) -> list[Edge]:
        results = dict(zip(dict.fromkeys(self._outputs), flat.roots, strict=False))
        return [results[edge] for edge in self._outputs] or flat.roots

    def _import(
        self, flat: FlatGraph, graph_def: Message, places: Mapping[Output, Edge], given: Mapping[Output, Operand]
    ) -> list[Operand]:
        """Keeps the nodes as they are, with their control edges and cycles."""
        graph, imported = cast(Graph, target_of(())), protos.GraphDef(versions=graph_def.versions)
        for edge in given:  # nothing will read these, and a function may hold no placeholder
            flat.make_constant(flat.nodes[places[edge].node], 0)
        for node in flat.of_type("Enter", "RefEnter"):  # two copies of a loop cannot share a frame
            node.attr["frame_name"].s += b"_%d" % graph.version
        flat.write(imported.node)
        if graph is not self._graph:
            imported.library.CopyFrom(graph_def.library)
        mapped = {f"{places[edge].node}:0": value for edge, value in given.items()}
        wanted = [f"{name}:{port}" for name, port in self._results_in(flat)]
        return self._shaped(import_graph_def(imported, mapped, wanted, "model"))

    def _shaped(self, results: Sequence[Operand]) -> list[Operand]:
        for result, stored in zip(results, self._outputs, strict=False):
            if shapes.compatible(result.static_shape, stored.static_shape):
                result.set_shape(stored.static_shape)
        return list(results)

    def _trace(self, is_recorded: bool) -> Trace:
        """It captures nothing, so it serves every place."""
        flat, graph_def, places = self._flattened(True)
        if self._changes_refs:
            use_handles(flat, {places[edge]: edge.dtype for edge in self._refs})
        else:
            use_values(flat)
        body = Body(EAGER, "model")
        with unobserved(EAGER), body.tracing():
            given = {edge: self._argument(body, edge) for edge in (*self._feeds, *self._held)}
            if is_recorded and self._can_inline:
                results = self._inline(flat, {places[edge].node: [value] for edge, value in given.items()})
            else:
                inner = Body(body, "signature")
                with inner.tracing():
                    taken = {edge: convert(value) for edge, value in given.items()}
                    found = cast("list[Output]", self._import(flat, graph_def, places, taken))
                name = inner.define(list(inner.captures.values()), found)
                results = ops.stateful_partitioned_call(list(inner.captures), [edge.dtype for edge in found], name)
        return Trace(body, list(given.values()), cast("list[Output]", self._shaped(results)))

    def _inline(self, flat: FlatGraph, values: dict[str, Sequence[Operand]]) -> Sequence[Operand]:
        """Applies the ops one by one, so that a gradient has their values and need not compute them again."""
        for node in flat.in_order():
            if node.name not in values:
                node.proto.op = node.op
                inputs = [values[name][port] for name, port in node.inputs]
                values[node.name] = replay(node.proto, inputs, flat.functions)
        return [values[name][port] for name, port in self._results_in(flat)]

    def _argument(self, body: Body, edge: Output) -> Output:
        if _is_old_table(edge) or (edge in self._refs and self._changes_refs):
            return body.argument(dtypes.resource, (), self._state.handle_of(edge.op))
        return body.argument(edge.dtype, () if edge.dtype is dtypes.resource else edge.static_shape, edge)


def _takes_ref(op: Operation) -> bool:
    return any(argument.is_ref for argument in op.definition.proto.input_arg) and "Table" not in op.type


def _is_old_table(edge: Output) -> bool:
    return "HashTable" in edge.op.type and edge.dtype is dtypes.string


def _is_resource(op: Operation) -> bool:
    """Whether it gives the handle of something that outlasts a run."""
    is_named = "shared_name" in op.definition.kinds and any(map(is_handle, op.outputs[:1]))
    return is_named or table_node(op) is not None


def _assets_among(graph: Graph, needed: Sequence[Operation]) -> dict[Output, Operation]:
    """For each edge that gives the path of one of the model's files, the constant with that path."""
    paths = [graph.as_graph_element(item) for item in graph.get_collection(GraphKeys.ASSET_FILEPATHS)]
    paths += [edge for op in needed for edge in file_inputs(op)]
    found = {path: path.op for path in paths if isinstance(path, Output) and path.op.type == "Const"}
    for path in list(found):  # the init op may leave it in a variable
        for holder in [op.inputs[0] for op in path.consumers() if op.type == "AssignVariableOp"]:
            found |= {op.outputs[0]: path.op for op in holder.consumers() if op.type == "ReadVariableOp"}
    return found


def _fitted(target: Target, value: TensorLike, edge: Output, label: str) -> Operand:
    try:
        operand = convert(value, edge.dtype)
    except (TypeError, ValueError) as error:
        raise errors.reworded(error, f"Cannot feed {label}: {error}") from None
    if not shapes.compatible(operand.static_shape, edge.static_shape):
        raise ValueError(
            f"Cannot feed a value of shape {operand.static_shape} to {label}, of shape {edge.static_shape}"
        )
    is_sure = shapes.common([operand.static_shape, edge.static_shape]) == edge.static_shape
    return operand if is_sure else ops.ensure_shape(operand, edge.static_shape)
