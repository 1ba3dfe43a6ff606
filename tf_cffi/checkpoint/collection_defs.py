"""Moves collections, and so variables, between a graph and a MetaGraphDef."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from types import UnionType
from typing import Any

from ..core.graph import dependencies
from ..core.graph.collections import GraphKeys
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.protos import Message
from ..core.opdefs import traits
from ..graphdef import inspection
from ..graphdef.exporting import NodeAdder
from ..variables import Variable

VARIABLE_COLLECTIONS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.GLOBAL_STEP,
    "metric_variables",
    GraphKeys.MOVING_AVERAGE_VARIABLES,
)
# These hold messages that name nodes, which an import under a name scope makes wrong.
_NAMING_COLLECTIONS = ("cond_context", "while_context", "savers", "queue_runners")


def import_collections(graph: Graph, collection_defs: Mapping[str, Message], prefix: str = "") -> None:
    """`prefix` is the name scope of the import, with its final "/"."""
    for key, collection in collection_defs.items():
        if prefix and key in _NAMING_COLLECTIONS:
            continue
        kind = collection.WhichOneof("kind")
        items: list[object] = []
        for value in getattr(collection, kind).value if kind else ():
            # Tools that prune a graph leave the names of what they removed in its collections.
            with contextlib.suppress(KeyError):
                if kind == "node_list":
                    element = graph.as_graph_element(prefix + value)
                    is_handle = isinstance(element, Output) and element.op.type in traits.VARIABLES
                    items.append(Variable.from_handle(element, trainable=False) if is_handle else element)
                elif kind == "bytes_list" and key in VARIABLE_COLLECTIONS:
                    items.append(_variable(graph, protos.VariableDef.FromString(value), prefix))
                else:
                    items.append(value)
        graph.collections.setdefault(key, []).extend(items)
    trainable = set(graph.get_collection(GraphKeys.TRAINABLE_VARIABLES))
    for variable in graph.get_collection(GraphKeys.GLOBAL_VARIABLES):
        variable.trainable = variable in trainable


def _variable(graph: Graph, proto: Message, prefix: str) -> Variable:
    variable = Variable.from_handle(graph.get_tensor_by_name(prefix + proto.variable_name), proto.trainable)
    if proto.initializer_name:
        with contextlib.suppress(KeyError):
            initializer = graph.as_operation(prefix + proto.initializer_name)
            variable.initializer = initializer if initializer.inputs or initializer.control_inputs else None
    if proto.HasField("save_slice_info_def"):
        proto.save_slice_info_def.full_name = prefix + proto.save_slice_info_def.full_name
        variable.slice_info = proto.save_slice_info_def
    return variable


def export_collections(meta_graph: Message, collections: Mapping[str, list[Any]]) -> None:
    """Records collections in a MetaGraphDef that holds their nodes. Those of other Python objects are left out."""
    variables = {item: None for items in collections.values() for item in items if isinstance(item, Variable)}
    described = dict(zip(variables, _variable_defs(meta_graph.graph_def, variables), strict=True))
    for key, items in collections.items():
        if not isinstance(key, str) or not items:
            continue
        if key in _NAMING_COLLECTIONS:
            items = [item.to_proto().SerializeToString() if hasattr(item, "to_proto") else item for item in items]
        if key in VARIABLE_COLLECTIONS and _all_are(items, Variable):
            meta_graph.collection_def[key].bytes_list.value.extend(described[item] for item in items)
        elif _all_are(items, Variable | Output | Operation):
            meta_graph.collection_def[key].node_list.value.extend(item.name for item in items)
        elif _all_are(items, bytes | str):
            encoded = [item.encode() if isinstance(item, str) else item for item in items]
            meta_graph.collection_def[key].bytes_list.value.extend(encoded)
        elif _all_are(items, int):
            meta_graph.collection_def[key].int64_list.value.extend(map(int, items))
        elif _all_are(items, int | float):
            meta_graph.collection_def[key].float_list.value.extend(items)


def _all_are(items: Iterable[object], kinds: type | UnionType) -> bool:
    return all(isinstance(item, kinds) for item in items)


def _variable_defs(graph_def: Message, variables: Iterable[Variable]) -> Iterator[bytes]:
    """The official package insists on an initializer and a read for each variable, so missing ones are added."""
    adder = NodeAdder(graph_def)
    idle = None
    for variable in variables:
        proto = protos.VariableDef(
            variable_name=variable.name,
            trainable=variable.trainable,
            is_resource=variable.is_resource,
            save_slice_info_def=variable.slice_info,
        )
        if variable.initializer is not None and variable.initializer.name in adder.nodes:
            proto.initializer_name = variable.initializer.name
            if len(variable.initializer.inputs) == 2:
                proto.initial_value_name = variable.initializer.inputs[1].name
        else:
            proto.initializer_name = idle = idle or adder.add("keep_restored_values", "NoOp").name
        read_type, attr = ("ReadVariableOp", "dtype") if variable.is_resource else ("Identity", "T")
        reads = [op for op in variable.op.outputs[0].consumers() if op.type == read_type and not op.control_inputs]
        read = min((op.name for op in reads if op.name in adder.nodes), key=lambda name: (len(name), name), default="")
        read = read or adder.add(f"{variable.op.name}/Read", read_type, [variable.name], **{attr: variable.dtype}).name
        proto.snapshot_name = f"{read}:0"
        yield proto.SerializeToString()


def restored_by(graph: Graph, restore_op: str) -> list[inspection.RestoredVariable]:
    ops = dependencies.needed_ops([graph.as_operation(restore_op)])
    return inspection.restored_variables([op.node_def for op in ops], graph.functions)


def adopt_variables(graph: Graph, meta_graph: Message, node_names: list[str]) -> dict[str, Variable]:
    """Fills a loaded model's collections, and gives its variables by checkpoint name."""
    import_collections(graph, meta_graph.collection_def)
    restore_op = meta_graph.saver_def.restore_op_name
    restored = {item.node: item for item in restored_by(graph, restore_op)} if restore_op else {}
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
            is_marked = inspection.is_trainable_object(objects, item.key) if item and objects.nodes else True
            variable.trainable = is_marked and variable.dtype.is_floating
            keys = [GraphKeys.GLOBAL_VARIABLES, *[GraphKeys.TRAINABLE_VARIABLES] * variable.trainable]
            for key in keys:
                graph.collections.setdefault(key, []).append(variable)
    return variables
