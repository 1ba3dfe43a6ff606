"""What a run may do, whatever it is fed."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ...core.function_calls import close_over, referenced_names
from ...core.opdefs import traits
from ...core.opdefs.definitions import op_def
from ...core.traversal import reachable
from ..edges import Edge
from ..flat_graph import FlatGraph, Node
from . import op_kinds

_ONLY_READS = traits.Family(
    "|".join([*traits.KEEPS_NO_STATE, *traits.VARIABLES, *traits.MUTABLE_TABLES, *op_kinds.CONSTANT_TABLES])
    + " LookupTable(Find|Size|Export).* VarIsInitializedOp TensorArray.* Stack(Push|Pop)?V2"
)
_HIDDEN_EFFECTS = (traits.WRITES_STATE, traits.WORKS_IN_PLACE, traits.FOLDABLE_IO, traits.RUNS_FOREIGN_CODE)


class Conduct(NamedTuple):
    is_pure: bool  # it changes no state and draws no random numbers, so it can be run again
    is_bounded: bool  # the sizes of its inputs limit its work, whatever their values
    may_never_end: bool  # it has a loop, or waits for something


def conduct_of(graph: FlatGraph, feeds: Collection[Edge]) -> Conduct:
    """For a graph whose calls are inlined."""
    names = {node.op for node in graph}
    for node in graph:
        if graph.definition(node).function_attrs:
            names.update(referenced_names(node.proto))
    op_types = close_over(names, graph.functions) - graph.functions.keys()
    is_pure = all(name in _ONLY_READS for name in op_types if op_def(name).is_stateful) and all(
        kind.isdisjoint(op_types) for kind in _HIDDEN_EFFECTS
    )
    is_bounded = names <= op_kinds.BOUNDED and not _values_decide_sizes(graph, feeds)
    return Conduct(is_pure, is_bounded, not (traits.LOOPS.isdisjoint(op_types) and traits.WAITS.isdisjoint(op_types)))


def pin_bin_counts(graph: FlatGraph) -> None:
    """`bincount` writes a fixed number of bins as `minimum(n, maximum(n, x))`, which only seems to depend on `x`."""
    for count in graph.of_type("DenseBincount"):
        node = graph.producer(count, 1, past_roots=True)
        inner = graph.producer(node, 1, past_roots=True)
        if (node.op, inner.op) == ("Minimum", "Maximum"):
            most, least = (graph.value(each.inputs[0], past_roots=True) for each in (node, inner))
            if most is not None and least is not None and most.shape == least.shape == () and most <= least:
                graph.set_input(count, 1, node.inputs[0])


def _values_decide_sizes(graph: FlatGraph, feeds: Collection[Edge]) -> bool:
    def passes_on(node: Node) -> list[Node]:
        users = [user for user in graph.users(node) if user.op not in op_kinds.SHAPES]
        return [user for user in users if any(edge.node == node.name for edge in user.inputs)]

    fed = {node.name for node in reachable([graph.nodes[e.node] for e in feeds if e.node in graph.nodes], passes_on)}
    return any(node.inputs[at].node in fed for node in graph for at in op_kinds.SIZE_INPUTS.get(node.op, ()))
