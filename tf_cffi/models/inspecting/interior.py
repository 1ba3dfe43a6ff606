"""A part of a loaded graph with its function calls opened, so that a run can reach the tensors within."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterable, Mapping

from ...core.function_calls import close_over, referenced_names
from ...core.graph import dependencies
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation, Output
from ...core.native import protos
from ...core.native.protos import Message
from ...core.opdefs import traits
from ...core.operands import scopes
from ...core.session.helper_nodes import Element
from ...core.session.session import Session
from ...core.traversal import reachable, sorted_after
from ...graphdef import inner_names
from ...graphdef.edges import CONTROL, Edge
from ...graphdef.flat_graph import FlatGraph, Node
from ...graphdef.importing import import_into
from ...graphdef.inlining import inline_calls, stays_a_call
from ...graphdef.library import callee, drop_unused_functions
from ..guard import refuse_io_on_import

_SCOPE = "PartitionedCall_opened"  # like that of any unnamed call, it is no part of the names that are shown


class Interior:
    """What `roots` need. The calls and all that follows them are copied, inlined, into the same graph when first run.

    The copy reads the stored inputs, variables and tables, and its ops count as imported, so the guard checks them.
    """

    def __init__(self, session: Session, roots: Iterable[Element]) -> None:
        self._session, self._graph = session, session.graph
        self.ops = {op.name: op for op in dependencies.needed_ops(roots)}
        self.flat = flat = FlatGraph([op.node_def for op in self.ops.values()], dict(self._graph.functions))
        calls = [node for node in flat if callee(node, flat.functions) is not None]
        self._kept = self.ops.keys() - {node.name for node in reachable(calls, flat.users)}
        for op in self.ops.values():
            flat.add_roots([Edge(op.name, port) for port in range(len(op.outputs))] or [Edge(op.name, CONTROL)])
        inline_calls(flat, self._stays_closed)
        flat.prune()
        self.op_types = {node.name: node.op for node in flat if node.op != "NoOp"}
        self._prefix: str | None = None
        self._larger: dict[frozenset[Operation], Interior] = {}

    def _stays_closed(self, call: Node, function: Message) -> bool:
        used = close_over([function.signature.name], self.flat.functions) if "_XlaMustCompile" in call.attr else ()
        if not any(name.startswith("Xla") for name in used):
            call.drop_attrs("_XlaMustCompile")  # its ops have ordinary kernels too
        return stays_a_call(call, function)

    def find(self, text: str) -> Edge | None:
        """The tensor with this name or ending, or the result of this scope. Raises if it has no single value."""
        name, colon, port = text.partition(":")
        if colon and not port.isdecimal():
            return None
        if found := inner_names.matching(self.op_types, name):
            edges = [Edge(node, int(port or 0)) for node in found]
        elif not (edges := [] if colon else self._results_of_scopes(name)):
            self._refuse_enclosed(name)
            return None
        if len(edges) > 1:
            raise inner_names.ambiguous(text, list(map(str, edges)))
        if edges[0].node in self._in_old_control_flow:
            raise _enclosed(text, "one of TensorFlow 1's loops or branches")
        return edges[0]

    def _results_of_scopes(self, text: str) -> list[Edge]:
        """What the rest of the graph reads of each. Weights, which share their layer's name, come second."""
        flat, edges = self.flat, list[Edge]()
        for names in map(set, inner_names.scopes(self.op_types, text).values()):
            readers = [node for node in flat if node.name not in names]
            edges += dict.fromkeys(edge for node in readers for edge in node.inputs if edge.node in names)
        fed = {node.name for node in reachable(flat.of_type(*traits.ANY_PLACEHOLDERS), flat.users)} if edges else ()
        return [edge for edge in edges if edge.node in fed] or edges

    @functools.cached_property
    def _in_old_control_flow(self) -> set[str]:
        return {op.name for op in within_old_control_flow(list(self.ops.values()))}

    @functools.cached_property
    def enclosed(self) -> dict[str, Node]:
        """The names within loops, branches and closed calls, each with the outermost of those."""
        functions = self.flat.functions
        return {
            inner.name if inner.name.startswith(f"{node.name}/") else f"{node.name}/{inner.name}": node
            for node in self.flat
            for name in sorted(close_over(referenced_names(node.proto), functions) & functions.keys())
            for inner in functions[name].node_def
        }

    def _refuse_enclosed(self, text: str) -> None:
        names = dict.fromkeys(self.enclosed, "")
        in_scopes = (name for members in inner_names.scopes(names, text).values() for name in members)
        for name in inner_names.matching(names, text) or in_scopes:
            node = self.enclosed[name]
            raise _enclosed(text, f"the {kind_of_enclosure(node.op)} {inner_names.shown_name(node.name)!r}")

    def element(self, edge: Edge) -> Element:
        """What a run fetches or feeds for an edge that `find` gave."""
        op = self._operation(edge.node)
        if edge.port >= max(len(op.outputs), 1):
            raise KeyError(f"{inner_names.shown_name(edge.node)!r} has no output {edge.port}: it has {len(op.outputs)}")
        return op.outputs[edge.port] if op.outputs else op

    def counterpart(self, stored: Element) -> Element:
        """The same tensor or op in the copy, so that one run computes everything once."""
        op = stored.op if isinstance(stored, Output) else stored
        if op.name not in self.ops:
            return stored
        op = self._operation(op.name)
        return op.outputs[stored.index] if isinstance(stored, Output) else op

    def covering(self, fetches: Iterable[Element]) -> Interior:
        """This one, or a larger one if some of the fetches lie beyond the roots and follow a call."""
        copied = {self.ops[name] for name in self.ops.keys() - self._kept}
        needs = [dependencies.needed_ops([fetch]) for fetch in fetches]
        beyond = frozenset(ops[0] for ops in needs if ops[0] not in copied and not copied.isdisjoint(ops))
        if beyond and beyond not in self._larger:
            self._larger[beyond] = Interior(self._session, [*self.ops.values(), *beyond])
        return self._larger[beyond] if beyond else self

    def _operation(self, name: str) -> Operation:
        if name in self._kept:
            return self.ops[name]
        with self._graph.lock:
            self._prefix = self._prefix or self._import()
        return self._graph.get_operation_by_name(self._prefix + name)

    def _import(self) -> str:
        """Adds the copy, and gives the prefix of its names."""
        flat = self.flat
        if self._session.connection.guard and flat.of_type(*traits.FOLDABLE_IO):
            whole = protos.GraphDef(library={"function": flat.functions.values()})
            flat.write(whole.node)
            refuse_io_on_import(whole)
        added, input_map = FlatGraph([], flat.functions), dict[str, Element]()
        added.reserved.update(flat.nodes)

        @functools.cache
        def moved(edge: Edge) -> Edge:
            if edge.node not in self._kept:
                return edge
            op = self.ops[edge.node]
            return stand_in(
                added, f"{op.name}/stored", op if edge.port == CONTROL else op.outputs[edge.port], input_map
            )

        for node in flat:
            if node.name not in self._kept:
                twin = copy.copy(node)
                twin.drop_attrs("_class", "_output_shapes")  # recorded shapes may be those of another call
                added.insert(twin, map(moved, node.inputs), map(moved, node.controls))
        return import_beside(self._graph, added, input_map, _SCOPE)


def stand_in(added: FlatGraph, name: str, stored: Element, input_map: dict[str, Element]) -> Edge:
    """An edge by which new nodes read a tensor of the graph that they will join, or wait for an op of it."""
    if isinstance(stored, Output):
        edge = added.add(name, "Placeholder", dtype=stored.dtype, shape=stored.static_shape).output
    else:
        edge = added.add(name, "NoOp").control
    input_map[str(edge)] = stored
    return edge


def import_beside(graph: Graph, added: FlatGraph, input_map: Mapping[str, Element], scope: str) -> str:
    """Adds nodes of our own, on which the caller's scopes have no bearing, and gives the prefix of their names."""
    versions = protos.VersionDef.FromString(graph.serialized_versions())
    graph_def = protos.GraphDef(versions=versions, library={"function": added.functions.values()})
    added.write(graph_def.node)
    drop_unused_functions(graph_def)
    first = next(iter(added)).name
    with graph.unfinalized(), scopes.changed(graph, **scopes.NO_SCOPE._asdict()):
        return import_into(graph, graph_def, None, input_map, [first], scope)[0].name.removesuffix(first)


def kind_of_enclosure(op_type: str) -> str:
    if op_type in traits.LOOPS or op_type in ("Exit", "RefExit"):
        return "loop"
    return "branch" if op_type in traits.FUNCTIONAL_CONTROL_FLOW or op_type in ("Merge", "RefMerge") else "call"


def _enclosed(text: str, place: str) -> ValueError:
    return ValueError(
        f"{text!r} is inside {place}, where a tensor may have many values in one run, or none. "
        "Fetch one that goes into it or comes out of it"
    )


def ops_in_order(ops: list[Operation]) -> list[Operation]:
    """Each after its inputs, short of the back edges of old-style loops."""
    return sorted_after(reversed(ops), lambda op: () if op.type in traits.CLOSES_LOOP else _sources(op))


def _sources(op: Operation) -> list[Operation]:
    return [*[edge.op for edge in op.inputs], *op.control_inputs]


def within_old_control_flow(ops: list[Operation]) -> set[Operation]:
    """Those that lie between a Switch and its Merge, or between an Enter and its Exit."""
    depths: dict[Operation, int] = {}
    for op in ops_in_order(ops) if any(op.type in traits.SWITCHES for op in ops) else ():
        depth = max((depths.get(source, 0) for source in _sources(op)), default=0)
        if op.type in traits.SWITCHES or op.type in traits.CLOSES_LOOP:
            depth = depth + 1 if op.type in traits.SWITCHES else 1
        elif op.type in ("Exit", "RefExit"):
            depth -= 2  # for the loop's Enter and its Switch
        elif op.type in ("Merge", "RefMerge"):
            depth -= not any(edge.op.type in traits.CLOSES_LOOP for edge in op.inputs)
        depths[op] = max(depth, 0)
    return {op for op, depth in depths.items() if depth}
