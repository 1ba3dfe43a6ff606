"""Nodes that a session needs for itself. A session can run only its graph's nodes, so they have to go there."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias, TypeVar, cast

from ..dtypes import DType
from ..graph.graph import Graph
from ..graph.operation import Operation, Output
from ..opdefs import traits
from ..opdefs.definitions import op_def
from ..operands import scopes
from ..shapes import Shape
from ..traversal import sorted_after

Element: TypeAlias = Output | Operation
E = TypeVar("E", bound=Element)


class Replacements(dict[Element, Element]):
    """For some edges and ops, the ones that stand in for them."""

    def of(self, element: E) -> E:
        return cast(E, self.get(element, element))


@contextlib.contextmanager
def adding_helpers(graph: Graph) -> Iterator[None]:
    """A block in which new nodes get nothing from the caller's blocks, and a finalized graph takes them too."""
    with graph.unfinalized(), scopes.changed(graph, **scopes.NO_SCOPE._asdict()):
        yield


def add_helper(
    graph: Graph,
    op_type: str,
    inputs: Sequence[Output],
    attrs: Mapping[str, object],
    controls: Sequence[Operation] = (),
) -> Operation:
    with adding_helpers(graph):
        return graph.add_operation(op_def(op_type).bind(inputs, None, attrs), inputs, f"Session/{op_type}", controls)


def add_placeholder(graph: Graph, dtype: DType, shape: Shape = None) -> Output:
    return add_helper(graph, "Placeholder", (), {"dtype": dtype, "shape": shape}).outputs[0]


def forward_sources(op: Operation) -> list[Operation]:
    """What the op waits for, without the edges that close a TensorFlow 1 loop."""
    return [*op.control_inputs, *[edge.op for edge in op.inputs if edge.op.type not in traits.CLOSES_LOOP]]


def stand_ins(ops: Sequence[Operation], known: Collection[Output], done: Collection[Operation] = ()) -> Replacements:
    """A placeholder for each known edge, and copies of the ops and outputs that depend on those or on what is done.

    To feed the edges themselves is not enough: TensorFlow's optimizer looks through a fed op, and may run it again.
    """
    replaced = Replacements({edge: add_placeholder(edge.graph, edge.dtype, edge.static_shape) for edge in known})
    return copy_dependents(ops, replaced, done)


def copy_dependents(ops: Sequence[Operation], replaced: Replacements, done: Collection[Operation] = ()) -> Replacements:
    """Adds copies of the ops that depend on what is replaced or done. An edge that stands for itself stays."""
    ops = sorted_after(ops, forward_sources)
    stale: set[Element] = {*[old for old, new in replaced.items() if new is not old], *done}
    count = 0
    while count < len(stale):  # again, for the edges that close loops
        count = len(stale)
        for op in ops:
            if not stale.isdisjoint((*op.inputs, *op.control_inputs)):
                stale.update((op,), [edge for edge in op.outputs if replaced.get(edge) is not edge])
    if stale_ops := [op for op in ops if op in stale and op not in replaced]:
        with adding_helpers(stale_ops[0].graph):  # whose lock keeps sessions from seeing a loop that is still open
            _copy(stale_ops, replaced, done)
    return replaced


def _copy(ops: Sequence[Operation], replaced: Replacements, done: Collection[Operation]) -> None:
    graph = ops[0].graph
    for op in ops:
        node, inputs = op.node_def, list(map(replaced.of, op.inputs))
        controls = [replaced.of(control) for control in op.control_inputs if control not in done]
        with graph.device(node.device):
            copy = graph.add_operation(op.definition.call_like(node, inputs), inputs, f"{op.name}/Copy", controls)
        replaced[op], copy.origin = copy, op.origin
        replaced.update([pair for pair in zip(op.outputs, copy.outputs, strict=True) if pair[0] not in replaced])
    # A cycle can only be closed by changing an edge. Its dtype is the original's, and no session has the copy yet.
    for op in ops:
        for index, edge in enumerate(op.inputs):
            if edge.op.type in traits.CLOSES_LOOP and edge in replaced:
                replaced.of(op).replace_input(index, replaced.of(edge))
