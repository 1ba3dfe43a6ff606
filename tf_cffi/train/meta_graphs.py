"""A whole graph with its collections, as a MetaGraphDef."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Mapping

from ..checkpoint.atomic_writes import replacing
from ..checkpoint.collection_defs import export_collections, import_collections
from ..core import shapes
from ..core.graph import stored_callbacks
from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import get_default_graph
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.bindings import LIBRARY_VERSION
from ..core.native.paths import PathLike, local_path
from ..core.native.protos import Message, serialized
from ..core.opdefs.definitions import op_def
from ..core.operands import scopes
from ..core.operands.target import TensorLike
from ..core.traversal import reachable
from ..graphdef.edges import source_name
from ..graphdef.exporting import graph_def_of
from ..graphdef.importing import import_into
from ..graphdef.library import bodies_of

_MAX_CONSTANT_BYTES = protos.MAX_BYTES - 2**26  # leaves room for the other nodes


def export_meta_graph(
    filename: PathLike | None = None,
    meta_info_def: Message | None = None,
    graph_def: Message | None = None,
    saver_def: Message | None = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
) -> Message:
    """The graph (by default, the default graph) and its collections as a MetaGraphDef, also written to `filename`.

    `graph_def` is written in place of the graph's own nodes.
    """
    refuse_debug_info(save_debug_info)
    if export_scope:
        raise ValueError("export_scope is not supported: export the whole graph, or a part of it with tf.save")
    graph = graph or get_default_graph()
    keys = graph.get_all_collection_keys() if collection_list is None else collection_list
    collections = {key: graph.get_collection(key) for key in keys}
    meta_graph = protos.MetaGraphDef()
    if meta_info_def is not None:
        meta_graph.meta_info_def.CopyFrom(protos.coerce(type(meta_graph.meta_info_def), meta_info_def))
    meta_graph.meta_info_def.tensorflow_version = LIBRARY_VERSION
    if graph_def is None:
        ops = graph.get_operations()
        stand_ins = _oversized_initial_values(graph, ops)
        graph_def = graph_def_of(graph, [op for op in ops if stand_ins.keys().isdisjoint(op.outputs)], stand_ins, False)
    meta_graph.graph_def.CopyFrom(stored_callbacks.disarmed(protos.coerce(protos.GraphDef, graph_def)))
    if saver_def is not None:
        meta_graph.saver_def.CopyFrom(protos.coerce(protos.SaverDef, saver_def))
    if clear_extraneous_savers:
        _drop_other_savers(meta_graph)
        own = meta_graph.saver_def.restore_op_name
        savers = [saver for saver in collections.get(GraphKeys.SAVERS, ()) if hasattr(saver, "saver_def")]
        collections[GraphKeys.SAVERS] = [saver for saver in savers if saver.saver_def.restore_op_name == own]
    export_collections(meta_graph, collections)
    for node in itertools.chain(*bodies_of(meta_graph.graph_def)) if clear_devices else ():
        node.ClearField("device")
    if strip_default_attrs:
        _strip_default_attrs(meta_graph)
    if filename is not None:
        stored_callbacks.refuse_saving(meta_graph.graph_def)
        with replacing(local_path(filename)) as file:
            file.write(str(meta_graph).encode() if as_text else serialized(meta_graph))
    return meta_graph


def refuse_debug_info(is_asked_for: bool) -> None:
    if is_asked_for:
        raise ValueError("save_debug_info is not supported: ops keep no stack traces to write")


def _drop_other_savers(meta_graph: Message) -> None:
    """A saver's nodes are those in the name scope of its `restore_all`, unless something else uses them."""
    nodes = {node.name: node for node in meta_graph.graph_def.node}
    others = [name for name in nodes if name.endswith("/restore_all") and name != meta_graph.saver_def.restore_op_name]
    their_scopes = tuple(name.removesuffix("restore_all") for name in others)
    ours = [name for name in nodes if not name.startswith(their_scopes)]
    used = set(reachable(ours, lambda name: filter(nodes.__contains__, map(source_name, nodes[name].input))))
    kept = protos.GraphDef(node=[node for name, node in nodes.items() if name in used])
    meta_graph.graph_def.ClearField("node")
    meta_graph.graph_def.MergeFrom(kept)


def _strip_default_attrs(meta_graph: Message) -> None:
    functions = {function.signature.name for function in meta_graph.graph_def.library.function}
    for node in itertools.chain(*bodies_of(meta_graph.graph_def)):
        for attr in () if node.op in functions else op_def(node.op).proto.attr:
            if attr.HasField("default_value") and node.attr.get(attr.name) == attr.default_value:
                del node.attr[attr.name]
    meta_graph.meta_info_def.stripped_default_attrs = True


def _oversized_initial_values(graph: Graph, ops: list[Operation]) -> dict[Output, str]:
    """The variables' constant initial values, if a file cannot hold them. A restored variable does not need its own."""
    constants = [op.outputs[0] for op in ops if op.type == "Const"]
    if (
        sum(math.prod(e.static_shape) * e.dtype.size for e in constants if shapes.is_known(e.static_shape))
        <= _MAX_CONSTANT_BYTES
    ):
        return {}
    initializers = {variable.initializer for variable in graph.variables.values()}
    return {edge: edge.op.name for edge in constants if (users := edge.consumers()) and initializers.issuperset(users)}


def add_meta_graph(
    graph: Graph,
    meta_graph: Message,
    clear_devices: bool,
    scope: str | None,
    input_map: Mapping[str, TensorLike] | None,
    wants_collection: Callable[[str], bool] | None,
) -> str:
    """Imports the nodes and collections, and gives the prefix of their names."""
    graph_def = protos.GraphDef()
    graph_def.CopyFrom(meta_graph.graph_def)
    with graph.name_scope(scope) if scope else contextlib.nullcontext():
        prefix = scopes.of(graph).prefix
        present = {op.name for op in graph.get_operations()}
        if taken := next((node.name for node in graph_def.node if prefix + node.name in present), None):
            raise ValueError(f"The graph already has an op named {taken!r}: give an `import_scope` or use a new graph")
        for node in itertools.chain(*bodies_of(graph_def)):
            if clear_devices:
                node.ClearField("device")
            if "shared_name" in node.attr and node.attr["shared_name"].s:  # or two imports would share their state
                node.attr["shared_name"].s = prefix.encode() + node.attr["shared_name"].s
        import_into(graph, graph_def, input_map=input_map)
    wanted = filter(wants_collection, meta_graph.collection_def)
    import_collections(graph, {key: meta_graph.collection_def[key] for key in wanted}, prefix)
    return prefix
