"""Opens a model file as a ready session."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable
from typing import Any

from .. import errors
from ..core import dtypes
from ..core.graph import dependencies
from ..core.graph.collections import GraphKeys
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation
from ..core.native import protos
from ..core.native.protos import Message
from ..core.opdefs import traits
from ..core.session.session import Session
from ..graphdef import inspection
from ..graphdef.edges import source_name
from ..graphdef.importing import import_into, require_ops
from ..graphdef.library import drop_unused_functions
from .guard import refuse_io, refuse_io_on_import
from .loaded_graph import MAIN_OP, SOURCES, LoadedGraph, Source
from .model import Model
from .optimizing.optimizer import PRECISIONS, Optimizer
from .pinned_assets import Origin, asset_feeds, keep_assets
from .restoring import restore
from .signature import read_signatures
from .stored_model import StoredModel, read_model
from .table_fillers import table_fillers


class _NodesByType(collections.defaultdict[str, list[Message]]):
    """One walk over a graph's nodes, for all the searches of a load."""

    def __init__(self, graph_def: Message) -> None:
        super().__init__(list)
        for node in graph_def.node:
            self[node.op].append(node)

    def starting(self, prefixes: str | tuple[str, ...]) -> list[Message]:
        return [node for op_type, nodes in self.items() if op_type.startswith(prefixes) for node in nodes]


def load(
    path: str | os.PathLike[str],
    *,
    tags: Iterable[str] | None = None,
    optimize: bool = True,
    precision: str = "float32",
    freeze: bool = False,
    allow_io: bool = False,
    allow_code: bool = False,
    **session_options: Any,
) -> Model:
    """Opens a SavedModel, a Keras file, a GraphDef or a checkpoint, with its variables restored and its tables filled.

    Unless `allow_io` is set, the model's ops that write files or open connections are refused before they run.
    Unless `allow_code` is set, so is a Keras file that holds Python code.
    Each signature is optimized at its first call, unless `optimize` is false. A `precision` of "bfloat16" lets its
    products round more, where that is faster. `freeze` turns the variables into constants for good.
    The other keywords are those of `Session`.
    """
    if precision not in PRECISIONS:
        raise ValueError(f"precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
    if precision != "float32" and not optimize:
        raise ValueError(f"precision={precision!r} needs optimize=True, as the stored graph fixes its own precision")
    options = {"allow_soft_placement": True, **session_options}
    model, tags = None, tags if tags is None or isinstance(tags, str) else list(tags)
    given = {"tags": tags, "optimize": optimize, "precision": precision, "freeze": freeze, **session_options}
    while model is None:
        stored = read_model(path, allow_code)
        source = Source(load, stored, {**given, "allow_io": allow_io, "allow_code": allow_code})
        model = _open(stored, tags, precision if optimize else None, freeze, allow_io, options)
    if stored.files.were_replaced:
        source.stamps = dict.fromkeys(source.stamps)
    SOURCES[model.session], source.writes = source, model.session.connection.writes
    return model


def _open(
    stored: StoredModel,
    tags: Iterable[str] | None,
    precision: str | None,
    freeze: bool,
    allow_io: bool,
    options: dict[str, Any],
) -> Model | None:
    """None if a save has replaced assets that cannot be read in any other way. No precision means no optimizer."""
    meta_graph, graph, files = stored.choose(tags), LoadedGraph(), stored.files
    assets = _point_at_assets(meta_graph, stored)
    nodes = _NodesByType(meta_graph.graph_def)
    if meta_graph.HasField("object_graph_def") and len(nodes.get("AssignVariableOp", ())) > len(assets):
        from ..graphdef.twin_variables import merge_twins  # in other models, only assets have initializers

        merge_twins(meta_graph)
        nodes = _NodesByType(meta_graph.graph_def)
    _find_moved_vocabularies(nodes, os.path.dirname(stored.path))
    if meta_graph.HasField("object_graph_def"):
        _name_anonymous_tables(nodes)
    if meta_graph.graph_def.library.registered_gradients:
        from ..graphdef import saved_gradients  # few models have any

        saved_gradients.attach(meta_graph)
    _import(graph, meta_graph.graph_def, nodes, stored.path, allow_io)
    variable_nodes = [node.name for op_type in sorted(traits.VARIABLES) for node in nodes.get(op_type, ())]
    # A frozen graph reads its assets again by their paths, and another machine has no use for this one's /proc.
    pins_assets = bool(assets) and not (freeze or options.get("target"))

    def start() -> Model | None:
        if files.were_replaced and not all(pins_assets and path in files for path in assets.values()):
            return None
        session = Session(graph, guard=None if allow_io else refuse_io, **options)
        try:
            init_ops = _init_ops(graph, meta_graph, nodes)
            restore(session, stored, meta_graph, bool(variable_nodes), not traits.MUTABLE_TABLES.isdisjoint(nodes))
            graph.defer_collections(_collections_of(meta_graph, list(assets), init_ops), variable_nodes)
            # Many an init op is empty, and a run takes milliseconds to set up.
            if any(op.type != "NoOp" for op in dependencies.needed_ops(init_ops)):
                session.run(init_ops, asset_feeds(graph, assets, files, meta_graph) if pins_assets else None)
            optimizer = Optimizer(session, precision) if precision else None
            model = Model(session, read_signatures(session, meta_graph, optimizer), optimizer)
        except BaseException as error:
            session.close()
            if isinstance(error, KeyError | errors.OpError) and not isinstance(error, errors.PermissionDeniedError):
                raise ValueError(f"Cannot load {stored.path}: {error.args[0]}") from error
            raise
        if not freeze:
            return model
        from .freezing import frozen_model

        with model:
            return frozen_model(model)

    origin = Origin(stored) if stored.kind == "SavedModel" and not freeze else None
    loaded = files.read(start)
    if loaded is not None and origin is not None:
        loaded.origin, origin.restore_op = origin, meta_graph.saver_def.restore_op_name
    if loaded is not None and pins_assets:
        keep_assets(loaded.session, assets.values(), files)
    return loaded


def _import(graph: Graph, graph_def: Message, op_types: Iterable[str], path: str, allow_io: bool) -> None:
    drop_unused_functions(graph_def)
    # TensorFlow would notice an unknown op inside a function only when a run calls it.
    functions = graph_def.library.function
    used = {node.op for function in functions for node in function.node_def}.union(op_types)
    require_ops(used - {function.signature.name for function in functions}, path)
    if not allow_io:
        refuse_io_on_import(graph_def)
    try:
        import_into(graph, graph_def)
    except ValueError as error:
        raise ValueError(f"{path} is damaged, or is too new for this TensorFlow. {error}") from None


def _point_at_assets(meta_graph: Message, stored: StoredModel) -> dict[str, str]:
    """Makes each asset's node a constant with the file's present path, and returns those paths by node."""
    files = {source_name(asset.tensor_info.name): asset.filename for asset in inspection.asset_files(meta_graph)}
    if not files or stored.assets is None:
        return {}
    nodes = [node for node in meta_graph.graph_def.node if node.name in files]
    paths = {node.name: os.path.join(stored.assets, files[node.name]) for node in nodes}
    for node in nodes:
        node.CopyFrom(protos.NodeDef(name=node.name, op="Const"))
        node.attr["dtype"].type = node.attr["value"].tensor.dtype = dtypes.string.enum
        node.attr["value"].tensor.string_val.append(os.fsencode(paths[node.name]))
    return paths


def _find_moved_vocabularies(nodes: _NodesByType, folder: str) -> None:
    """A table's file that is no declared asset is recorded by its path at export. If that is gone, look nearby."""
    readers = nodes.starting("InitializeTableFromTextFile")
    names = {source_name(reference) for node in readers for reference in node.input[1:2]}
    for node in nodes.get("Const", ()) if names else ():
        paths = node.attr["value"].tensor.string_val if node.name in names else []
        if len(paths) == 1 and not os.path.isfile(paths[0]):
            name = paths[0].replace(b"\\", b"/").rpartition(b"/")[2]
            nearby = [os.path.join(os.fsencode(folder), place, name) for place in (b"assets", b"")]
            paths[0] = next(filter(os.path.isfile, nearby), paths[0])


def _name_anonymous_tables(nodes: _NodesByType) -> None:
    """An object holds on to its anonymous table, whereas a session would make an empty one for each run."""
    for node in nodes.starting(("AnonymousHashTable", "AnonymousMutable")):
        node.op = f"{node.op.removeprefix('Anonymous')}V2"
        node.attr["use_node_name_sharing"].b = True


def _init_ops(graph: Graph, meta_graph: Message, nodes: _NodesByType) -> list[Operation]:
    """What has to run after the variables are restored. Each era of TensorFlow records it in another place."""
    listed = meta_graph.collection_def
    if inspection.INIT_SIGNATURE in meta_graph.signature_def:
        infos = meta_graph.signature_def[inspection.INIT_SIGNATURE].outputs.values()
        return [graph.as_operation(info.name) for info in infos]
    for key in (MAIN_OP, "legacy_init_op"):
        if key in listed and listed[key].node_list.value:
            return [graph.as_operation(name) for name in listed[key].node_list.value]
    if GraphKeys.TABLE_INITIALIZERS not in listed:
        return table_fillers(
            graph.get_operation_by_name(node.name)
            for op_type in nodes
            if op_type in traits.FILLS_TABLE
            for node in nodes[op_type]
        )
    present = {node.name for node in meta_graph.graph_def.node}  # pruning leaves stale names in collections
    names = [name for name in listed[GraphKeys.TABLE_INITIALIZERS].node_list.value if source_name(name) in present]
    return [  # one that has to be fed is for the user to run
        op
        for op in map(graph.as_operation, names)
        if not any(source.type in traits.PLACEHOLDERS for source in dependencies.needed_ops([op]))
    ]


def _collections_of(meta_graph: Message, assets: list[str], init_ops: list[Operation]) -> Message:
    """A copy of just what describes the collections and variables, so that the GraphDef can be freed."""
    kept = protos.MetaGraphDef(saver_def=meta_graph.saver_def)
    kept.object_graph_def.CopyFrom(meta_graph.object_graph_def)
    for key in meta_graph.collection_def.keys() - {MAIN_OP, "legacy_init_op", "saved_model_assets"}:
        kept.collection_def[key].CopyFrom(meta_graph.collection_def[key])
    kept.collection_def[MAIN_OP].node_list.value[:] = [op.name for op in init_ops]
    if assets:
        kept.collection_def[GraphKeys.ASSET_FILEPATHS].node_list.value[:] = [f"{name}:0" for name in assets]
    return kept
