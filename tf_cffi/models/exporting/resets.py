"""Keeps a TensorFlow 1 model's init op from undoing a restore.

The stock `main_op` runs every variable's initializer after the checkpoint is read, so no saved value would ever count.
"""

from __future__ import annotations

from collections.abc import Container

from ...core.graph.collections import GraphKeys
from ...core.native import protos
from ...core.native.protos import Message
from ...core.traversal import reachable
from ...graphdef import inspection
from ...graphdef.edges import source_name
from ...graphdef.exporting import NodeAdder
from ..loaded_graph import MAIN_OP


def drop_resets(meta_graph: Message, variables: Container[str]) -> bool:
    """Gives the graph an init op without the initializers of these variable nodes. Says whether it ran any."""
    listed = meta_graph.collection_def
    if GraphKeys.GLOBAL_VARIABLES not in listed:
        return False
    described = map(protos.VariableDef.FromString, listed[GraphKeys.GLOBAL_VARIABLES].bytes_list.value)
    initializers = {source_name(v.initializer_name) for v in described if source_name(v.variable_name) in variables}
    assets = {source_name(asset.tensor_info.name) for asset in inspection.asset_files(meta_graph)}
    adder = NodeAdder(meta_graph.graph_def)

    def sources(name: str) -> list[str]:
        return [source_name(reference) for reference in adder.nodes[name].input] if name in adder.nodes else []

    def is_group(name: str) -> bool:
        return name in adder.nodes and adder.nodes[name].op == "NoOp"

    def without_resets(init: str) -> str:
        members = reachable([source_name(init)], lambda name: sources(name) if is_group(name) else [])
        steps = [name for name in members if not is_group(name)]
        # A variable that starts from an asset's path has to follow the model to its new place.
        kept = [name for name in steps if name not in initializers or assets.intersection(reachable([name], sources))]
        return init if kept == steps else str(adder.add("init_restored", "NoOp", [f"^{name}" for name in kept]).name)

    size = len(meta_graph.graph_def.node)
    for key in listed.keys() & {MAIN_OP, "legacy_init_op"}:
        listed[key].node_list.value[:] = map(without_resets, list(listed[key].node_list.value))
    if inspection.INIT_SIGNATURE in meta_graph.signature_def:
        for info in meta_graph.signature_def[inspection.INIT_SIGNATURE].outputs.values():
            info.name = without_resets(info.name)
    return len(meta_graph.graph_def.node) > size
