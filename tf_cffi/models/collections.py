"""Brings a MetaGraphDef's collections, and so its variables, into the graph that its nodes were imported into."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ..core import protos, reach
from ..core.graph import Graph, GraphKeys
from ..core.protos import Message
from ..variables import Variable
from . import survey

_VARIABLE_COLLECTIONS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.GLOBAL_STEP,
    "metric_variables",
    "moving_average_variables",
)


def import_collections(graph: Graph, collection_defs: Mapping[str, Message], prefix: str = "") -> None:
    """`prefix` is the name scope of the import, with its final "/"."""
    for key, collection in collection_defs.items():
        kind = collection.WhichOneof("kind")
        items: list[Any] = []
        for value in getattr(collection, kind).value if kind else ():
            # Tools that prune a graph leave the names of what they removed in its collections.
            with contextlib.suppress(KeyError):
                if kind == "node_list":
                    items.append(graph.as_graph_element(prefix + value))
                elif kind == "bytes_list" and key in _VARIABLE_COLLECTIONS:
                    items.append(_variable(graph, protos.VariableDef.FromString(value), prefix))
                else:
                    items.append(value)
        graph._collections.setdefault(key, []).extend(items)
    trainable = set(graph.get_collection(GraphKeys.TRAINABLE_VARIABLES))
    for variable in graph.get_collection(GraphKeys.GLOBAL_VARIABLES):
        variable.trainable = variable in trainable


def _variable(graph: Graph, proto: Message, prefix: str) -> Variable:
    variable = Variable.from_handle(graph.get_tensor_by_name(prefix + proto.variable_name), proto.trainable)
    if proto.initializer_name:
        with contextlib.suppress(KeyError):
            variable.initializer = graph._as_operation(prefix + proto.initializer_name)
    return variable


def adopt_variables(graph: Graph, meta_graph: Message, node_names: list[str]) -> dict[str, Variable]:
    """Fills a loaded model's collections, and gives its variables by checkpoint name."""
    import_collections(graph, meta_graph.collection_def)
    restore_op = meta_graph.saver_def.restore_op_name
    ops = reach.needed_ops([graph._as_operation(restore_op)]) if restore_op else []
    restored = {item.node: item for item in survey.restored_variables([op.node_def for op in ops], graph._functions)}
    listed = {*graph.get_collection(GraphKeys.GLOBAL_VARIABLES), *graph.get_collection(GraphKeys.LOCAL_VARIABLES)}
    variables = {}
    for name in node_names:
        variable = Variable.from_handle(graph.get_operation_by_name(name).outputs[0], trainable=False)
        item = restored.get(name)
        if item is None and restore_op:  # a local variable, or the path of an asset
            continue
        if item:
            variable.initializer = None  # so that initializing an optimizer's variables leaves the weights alone
            variable.checkpoint_name = name if item.is_slice else item.key
        variables[variable.checkpoint_name] = variable
        if variable not in listed:
            objects = meta_graph.object_graph_def
            is_marked = survey.is_trainable_object(objects, item.key) if item and objects.nodes else True
            variable.trainable = is_marked and variable.dtype.is_floating
            keys = [GraphKeys.GLOBAL_VARIABLES, *[GraphKeys.TRAINABLE_VARIABLES] * variable.trainable]
            for key in keys:
                graph._collections.setdefault(key, []).append(variable)
    return variables
