"""Adds the nodes of a GraphDef to a graph, with the fences that its kernels need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..core.graph import dependencies
from ..core.graph.defaults import get_default_graph
from ..core.graph.graph import Graph
from ..core.graph.importing import add_graph_def
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.protos import Message
from ..core.opdefs.definitions import all_op_types, op_def
from ..core.operands import scopes
from .library import bodies_of
from .rewrites import fences


def import_graph_def(
    graph_def: Message,
    input_map: Mapping[str, object] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: object = None,
    producer_op_list: Message = None,
) -> Any:
    """Adds a GraphDef (a message or its bytes) to the default graph, under the name scope `name` ("import" if None).

    `input_map` replaces the named tensors, wherever they are used, with existing ones. The result is a list with the
    Output or Operation for each name in `return_elements`, or None without them.

    `producer_op_list` is the OpList of the TensorFlow that wrote the graph. Attributes that this one lacks are dropped
    where they have that list's default. `op_dict` has no effect.
    """
    message = protos.coerce(protos.GraphDef, graph_def)
    if isinstance(return_elements, str):
        raise TypeError("return_elements is a list of names, not a single one")
    serialized = graph_def if isinstance(graph_def, bytes) else None
    if producer_op_list is not None:
        message, serialized = _without_newer_defaults(message, protos.coerce(protos.OpList, producer_op_list)), None
    wanted = list(return_elements or ())
    graph, is_recorded = get_default_graph(), bool(scopes.recorders.get())
    earlier = set(graph.get_operations()) if is_recorded else set()
    found = import_into(graph, message, serialized, input_map or {}, wanted, name)
    if is_recorded:
        for op in dependencies.in_order(op for op in graph.get_operations() if op not in earlier):
            graph.record(op)
    return None if return_elements is None else found


def import_into(
    graph: Graph,
    graph_def: Message,
    serialized: bytes | None = None,
    input_map: Mapping[str, object] | None = None,
    wanted: Iterable[str] = (),
    name: str | None = "",
) -> list[Output | Operation]:
    """As `import_graph_def`. `serialized` saves a step where the message's bytes are at hand."""
    graph.require_not_finalized()
    if graph.gradient_overrides:
        graph_def, serialized = _with_gradients(graph_def, graph.gradient_overrides), None
    safe = fences.fenced(graph_def, _on_trial)
    return add_graph_def(graph, safe, serialized if safe is graph_def else None, input_map or {}, list(wanted), name)


def _with_gradients(graph_def: Message, rule_names: Mapping[str, str]) -> Message:
    result = protos.GraphDef()
    result.CopyFrom(graph_def)
    for nodes in bodies_of(result):
        for node in nodes:
            if node.op in rule_names:
                node.attr["_gradient_op_type"].s = rule_names[node.op].encode()
    return result


def require_ops(op_types: Iterable[str], user: str) -> None:
    if missing := [name for name in op_types if not _exists(name)]:
        raise ValueError(
            f"{user} needs ops that this TensorFlow lacks: {', '.join(sorted(missing))}. "
            "If they are custom ops, load their library first with tf.load_op_library."
        )


def _exists(op_type: str) -> bool:
    try:
        op_def(op_type)
    except ValueError:
        return False
    return True


def _on_trial(graph_def: Message) -> Graph | None:
    try:
        add_graph_def(graph := Graph(), graph_def, None, {}, [], "")
    except ValueError:  # the real import will say what is wrong
        return None
    return graph


def _without_newer_defaults(graph_def: Message, producer_ops: Message) -> Message:
    result = protos.GraphDef()
    result.CopyFrom(graph_def)
    theirs = {op.name: op.attr for op in producer_ops.op}
    known = theirs.keys() & set(all_op_types())
    for nodes in bodies_of(result):
        for node in nodes:
            for attr in theirs[node.op] if node.op in known else ():
                if attr.name not in op_def(node.op).kinds and node.attr.get(attr.name) == attr.default_value:
                    del node.attr[attr.name]
    return result
