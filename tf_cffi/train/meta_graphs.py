"""A whole graph with its collections, as a MetaGraphDef."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..core import protos, scopes, shapes
from ..core.defaults import get_default_graph
from ..core.exporting import graph_def_of, serialized
from ..core.graph import Graph
from ..core.importing import import_into
from ..core.native import LIBRARY_VERSION
from ..core.operation import Operation, Output
from ..core.protos import Message
from ..models.checkpoint_files import local_path
from ..models.collections import export_collections, import_collections
from ..models.staging import staging_in

_MAX_CONSTANT_BYTES = protos.MAX_BYTES - 2**26  # leaves room for the other nodes


def export_meta_graph(
    filename: str | os.PathLike[str] | None = None,
    *,
    saver_def: Any = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    clear_devices: bool = False,
) -> Message:
    """The graph (by default, the default graph) and its collections as a MetaGraphDef, also written to `filename`."""
    graph = graph or get_default_graph()
    keys = graph.get_all_collection_keys() if collection_list is None else collection_list
    collections = {key: graph.get_collection(key) for key in keys}
    ops = graph.get_operations()
    stand_ins = _oversized_initial_values(graph, ops)
    kept = [op for op in ops if stand_ins.keys().isdisjoint(op.outputs)]
    meta_graph = protos.MetaGraphDef()
    meta_graph.meta_info_def.tensorflow_version = LIBRARY_VERSION
    meta_graph.graph_def.CopyFrom(graph_def_of(graph, kept, stand_ins, clear_devices))
    if saver_def is not None:
        meta_graph.saver_def.CopyFrom(protos.coerce(protos.SaverDef, saver_def))
    export_collections(meta_graph, collections)
    if filename is not None:
        folder, name = os.path.split(local_path(filename))
        with staging_in(folder) as staging:
            staging.write(name, str(meta_graph).encode() if as_text else serialized(meta_graph))
            staging.publish()
    return meta_graph


def _oversized_initial_values(graph: Graph, ops: list[Operation]) -> dict[Output, str]:
    """The variables' constant initial values, if a file cannot hold them. A restored variable does not need its own."""
    constants = [op.outputs[0] for op in ops if op.type == "Const"]
    if sum(math.prod(e.shape) * e.dtype.size for e in constants if shapes.is_known(e.shape)) <= _MAX_CONSTANT_BYTES:
        return {}
    initializers = {variable.initializer for variable in graph._variables.values()}
    return {edge: edge.op.name for edge in constants if (users := edge.consumers()) and initializers.issuperset(users)}


def add_meta_graph(
    graph: Graph, meta_graph: Message, clear_devices: bool, scope: str | None, input_map: Mapping[str, Any] | None
) -> str:
    """Imports the nodes and collections, and gives the prefix of their names."""
    graph_def = protos.GraphDef()
    graph_def.CopyFrom(meta_graph.graph_def)
    with graph.name_scope(scope) if scope else contextlib.nullcontext():
        prefix = scopes.of(graph).prefix
        present = {op.name for op in graph.get_operations()}
        if taken := next((node.name for node in graph_def.node if prefix + node.name in present), None):
            raise ValueError(f"The graph already has an op named {taken!r}: give an `import_scope` or use a new graph")
        for nodes in (graph_def.node, *[function.node_def for function in graph_def.library.function]):
            for node in nodes:
                if clear_devices:
                    node.ClearField("device")
                if "shared_name" in node.attr and node.attr["shared_name"].s:  # or two imports would share their state
                    node.attr["shared_name"].s = prefix.encode() + node.attr["shared_name"].s
        import_into(graph, graph_def, input_map=input_map)
    import_collections(graph, meta_graph.collection_def, prefix)
    return prefix
