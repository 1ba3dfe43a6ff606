"""Imports into a graph that has some of the names already, as when a program builds its model and then imports it."""

from __future__ import annotations

from ....checkpoint.collection_defs import VARIABLE_COLLECTIONS
from ....core.graph.graph import Graph
from ....core.native import protos
from ....core.native.protos import Message
from ....graphdef.edges import source_name, unused_name


def beside_present_ops(meta_graph: Message, graph: Graph) -> Message:
    """A copy whose nodes have free names. Its saver and collections keep theirs, and so mean the graph's own ops."""
    present = {op.name for op in graph.get_operations()}
    stored = {node.name for node in meta_graph.graph_def.node}
    if present.isdisjoint(stored):
        return meta_graph
    renamed = {}
    for name in sorted(present & stored):
        renamed[name] = unused_name(name, present, stored)
        stored.add(renamed[name])

    def moved(reference: str) -> str:
        name = source_name(reference)
        return reference.replace(name, renamed.get(name, name), 1)

    copy = protos.MetaGraphDef()
    copy.CopyFrom(meta_graph)
    for node in copy.graph_def.node:
        if "shared_name" in node.attr and node.attr["shared_name"].s == node.name.encode():
            node.attr["shared_name"].s = moved(node.name).encode()
        node.name, node.input[:] = moved(node.name), [moved(reference) for reference in node.input]
        if "_class" in node.attr:
            places = node.attr["_class"].list.s
            places[:] = [f"loc:@{moved(place.decode().removeprefix('loc:@'))}".encode() for place in places]
    for key in set(VARIABLE_COLLECTIONS) & set(copy.collection_def):
        if listed := copy.collection_def[key].bytes_list.value:
            listed[:] = [
                v for v in listed if source_name(protos.VariableDef.FromString(v).variable_name) not in present
            ]
    _follow_own_saver(copy.saver_def, present)
    return copy


def _follow_own_saver(saver_def: Message, present: set[str]) -> None:
    """TensorFlow's savers and ours name only their restore ops alike."""
    if saver_def.restore_op_name in present:
        scope = saver_def.restore_op_name.rpartition("/")[0]
        if f"{scope}/saved" in present:
            saver_def.filename_tensor_name, saver_def.save_tensor_name = f"{scope}/filename:0", f"{scope}/saved:0"
