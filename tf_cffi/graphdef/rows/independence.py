"""Finds out whether each row of a graph's results comes from that row of its inputs alone.

TensorFlow infers the shapes for one batch, and rules.py follows the axis of the rows from op to op.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ... import errors
from ...core.dtypes import DType
from ...core.graph.graph import Graph
from ...core.native.protos import Message
from ...core.shapes import Shape
from ..edges import Edge
from ..flat_graph import FlatGraph, Node
from ..shape_inference import drop_stated_shapes, infer_shapes
from . import op_kinds
from .conduct import conduct_of
from .roles import BATCH, SHARED, UNTRACED, Mixed, Role, Rows, Sizes
from .rules import NoRuleError, Step, roles_after

_LARGE_CONSTANT = 1024  # elements, which no shape or list of axes has


class Verdict(NamedTuple):
    rows: Literal["independent", "dependent", "unknown"]
    reason: str = ""
    axes: tuple[int | None, ...] = ()  # of the rows in each result, or None where it is the same for all


def judge(
    graph: FlatGraph, versions: Message, feeds: Mapping[Edge, tuple[DType, tuple[int, ...]]], fetches: Sequence[Edge]
) -> Verdict:
    """`feeds` has each input's dtype and the shape of a row. It changes the graph, whose calls are inlined."""
    if not conduct_of(graph, feeds).is_pure:
        return Verdict("dependent", "It changes state, or draws random numbers")
    fed = {edge: _feed(graph, edge, dtype, (BATCH, *shape)) for edge, (dtype, shape) in feeds.items()}
    fetches = [fed.get(edge, edge) for edge in fetches]
    try:
        trace = _Trace(graph, _inferred(graph, versions), {edge.node: Rows(0) for edge in fed.values()})
    except (ValueError, errors.OpError):
        return Verdict("dependent", "Its shapes do not fit every number of rows")
    for node in graph.in_order([graph.nodes[name] for name in graph.needed(fetches)]):
        trace.visit(node)

    axes: list[int | None] = []
    for edge in fetches:
        role, shape = trace.role(edge), graph.shape(edge)
        if isinstance(role, Mixed | Sizes):
            return Verdict("dependent", role.reason if isinstance(role, Mixed) else f"{edge} tells the number of rows")
        axis = role.axis if isinstance(role, Rows) else None if role is SHARED else 0
        if axis is not None and shape is not None and shape[axis : axis + 1] not in ((BATCH,), (None,)):
            return Verdict("dependent", f"The result {edge} does not have one row for each of the inputs' rows")
        if role is UNTRACED:
            trace.doubts.append(f"The rows of the result {edge} cannot be traced")
        axes.append(axis)
    return Verdict("unknown" if trace.doubts else "independent", "".join(trace.doubts[:1]), tuple(axes))


def _feed(graph: FlatGraph, edge: Edge, dtype: DType, shape: Shape) -> Edge:
    fed = graph.add(f"{edge.node}/batch", "Placeholder", dtype=dtype, shape=shape).output
    for reader in graph.readers(edge):
        graph.connect(reader, [fed if each == edge else each for each in reader.inputs])
    return fed


def _inferred(graph: FlatGraph, versions: Message) -> Graph:
    drop_stated_shapes(graph)
    for node in graph.of_type("Const"):
        if math.prod(size or 0 for size in graph.shape(node.output) or ()) > _LARGE_CONSTANT:  # to copy it takes long
            graph.replace(node, "Placeholder", dtype=node.get("dtype"), shape=graph.shape(node.output))
    # TensorFlow infers no shape for a lookup, so for the moment it becomes an op that has the shape of its keys.
    lookups = {
        node: (node.op, node.proto, node.inputs)
        for node in graph.of_type(*op_kinds.LOOKUPS)
        if graph.producer(node, 0, past_roots=True).op in op_kinds.CONSTANT_TABLES
    }
    for node in lookups:
        keys, values = node.get("Tin"), node.get("Tout")
        shape = graph.add(f"{node.name}/shape", "Shape", [node.inputs[1]], T=keys)
        value = graph.add(f"{node.name}/value", "Placeholder", dtype=values, shape=())
        graph.replace(node, "Fill", [shape.output, value.output], T=values)
    infer_shapes(graph, versions)
    for node, (op, proto, inputs) in lookups.items():
        node.op, node.proto = op, proto
        graph.connect(node, inputs)
    assert graph.inferred is not None
    return graph.inferred


class _Trace:
    """The roles of the tensors so far. Past an op without a rule they are guesses, which can still show dependence."""

    def __init__(self, graph: FlatGraph, inferred: Graph, fed: Mapping[str, Role]) -> None:
        self._graph, self._inferred = graph, inferred
        self._roles: dict[str, Role | list[Role]] = dict(fed)
        self.doubts: list[str] = []

    def role(self, edge: Edge) -> Role:
        found = self._roles.get(edge.node, UNTRACED)
        if isinstance(found, list):
            return found[edge.port] if edge.port < len(found) else UNTRACED
        return found

    def visit(self, node: Node) -> None:
        if node.name not in self._roles:
            self._roles[node.name] = self._roles_after(node, [self.role(edge) for edge in node.inputs])

    def _roles_after(self, node: Node, roles: list[Role]) -> Role | list[Role]:
        if node.op == "Assert":  # its other inputs only make the message, and a batch that fails is run again
            roles = [SHARED if isinstance(roles[0], Mixed) and roles[0].is_every else roles[0]]
        if node.op in ("Identity", "IdentityN"):
            return roles
        if all(role is SHARED for role in roles):
            return SHARED
        for role in roles:
            if isinstance(role, Mixed):
                self.doubts.append(role.reason)  # if it reaches no result, it may still decide whether a run fails
                return Mixed(role.reason)
        try:
            if not any(role is UNTRACED for role in roles):
                return roles_after(Step(node, roles, self._inferred))
        except NoRuleError:
            pass
        self.doubts.append(f"The rows cannot be traced through {node.op} {node.name!r}")
        if node.op in ("While", "StatelessWhile"):
            return [role if isinstance(role, Rows) else UNTRACED for role in roles]
        return [_guess(node, edge.static_shape) for edge in self._inferred.get_operation_by_name(node.name).outputs]


def _guess(node: Node, shape: Shape) -> Role:
    if not shape:
        return UNTRACED
    # Loops forget sizes, so there the one that is not known is likely to be that of the rows.
    size = None if BATCH not in shape and node.op == "TensorListStack" else BATCH
    return Rows(shape.index(size)) if shape.count(size) == 1 else UNTRACED
