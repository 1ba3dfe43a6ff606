"""Opens a model file as a ready session."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .. import errors
from ..core import dtypes, protos
from ..core.graph import Graph, GraphKeys
from ..core.graph_defs import drop_unused_functions, source_name
from ..core.importing import import_into
from ..core.op_defs import all_op_types
from ..core.operation import Operation
from ..core.protos import Message
from ..core.session import Session
from . import checkpoint_files, survey
from .files import StoredModel, read_model
from .guard import refuse_io
from .model import Model
from .signature import Signature
from .table_fillers import FILLER_OPS, table_fillers

if TYPE_CHECKING:
    from ..variables import Variable

MAIN_OP = "saved_model_main_op"


def load(
    path: str | os.PathLike[str],
    *,
    tags: Iterable[str] | None = None,
    freeze: bool = False,
    allow_io: bool = False,
    **session_options: Any,
) -> Model:
    """Opens a SavedModel, a GraphDef or a checkpoint, with its variables restored and its tables filled.

    Unless `allow_io` is set, the model's ops that write files or open connections are refused before they run.
    `freeze` turns the variables into constants, which lets TensorFlow optimize further.
    The other keywords are those of `Session`.
    """
    stored = read_model(path)
    meta_graph = stored.choose(tags)
    graph = Graph()
    assets = _point_at_assets(meta_graph, stored)
    _import(graph, meta_graph.graph_def, stored.path)
    session = Session(graph, **{"allow_soft_placement": True, **session_options})
    if not allow_io:
        session._connection.guard = refuse_io
    try:
        variable_nodes = [node.name for node in meta_graph.graph_def.node if node.op in survey.VARIABLE_OPS]
        init_ops = _init_ops(graph, meta_graph)
        graph._fill_collections = variables = _collection_filler(graph, meta_graph, variable_nodes, assets, init_ops)
        _restore(session, stored, meta_graph.saver_def, bool(variable_nodes))
        if init_ops:
            session.run(init_ops)
        signatures = {
            name: Signature.from_proto(name, session, meta_graph.signature_def[name])
            for name in sorted(meta_graph.signature_def)
            if name not in survey.PSEUDO_SIGNATURES
        }
    except BaseException as error:
        session.close()
        if isinstance(error, KeyError | errors.OpError) and not isinstance(error, errors.PermissionDeniedError):
            raise ValueError(f"Cannot load {stored.path}: {error.args[0]}") from error
        raise
    model = Model(session, signatures, variables)
    if not freeze:
        return model
    from .freezing import frozen_model

    with model:
        return frozen_model(model)


def _import(graph: Graph, graph_def: Message, path: str) -> None:
    drop_unused_functions(graph_def)
    try:
        import_into(graph, graph_def)
    except ValueError as error:
        functions = graph_def.library.function
        used = {node.op for nodes in (graph_def.node, *[function.node_def for function in functions]) for node in nodes}
        missing = sorted(used - {*all_op_types(), *[function.signature.name for function in functions]})
        if missing:
            raise ValueError(
                f"{path} needs ops that this TensorFlow lacks: {', '.join(missing)}. "
                "If they are custom ops, load their library first with tf.load_op_library."
            ) from None
        raise ValueError(f"{path} is damaged, or is too new for this TensorFlow. {error}") from None


def _point_at_assets(meta_graph: Message, stored: StoredModel) -> list[str]:
    """Makes each asset's node a constant with the file's present path, and returns the names of those nodes."""
    files = {source_name(asset.tensor_info.name): asset.filename for asset in survey.asset_files(meta_graph)}
    if not files or stored.assets is None:
        return []
    nodes = [node for node in meta_graph.graph_def.node if node.name in files]
    for node in nodes:
        node.CopyFrom(protos.NodeDef(name=node.name, op="Const"))
        node.attr["dtype"].type = node.attr["value"].tensor.dtype = dtypes.string.enum
        node.attr["value"].tensor.string_val.append(os.fsencode(os.path.join(stored.assets, files[node.name])))
    return [node.name for node in nodes]


def _init_ops(graph: Graph, meta_graph: Message) -> list[Operation]:
    """What has to run after the variables are restored. Each era of TensorFlow records it in another place."""
    if survey.INIT_SIGNATURE in meta_graph.signature_def:
        names = [info.name for info in meta_graph.signature_def[survey.INIT_SIGNATURE].outputs.values()]
    else:
        keys = [
            key for key in (MAIN_OP, "legacy_init_op", GraphKeys.TABLE_INITIALIZERS) if key in meta_graph.collection_def
        ]
        names = list(meta_graph.collection_def[keys[0]].node_list.value) if keys else []
    if names:
        return [graph._as_operation(name) for name in names]
    return table_fillers(
        graph._named(node.name) for node in meta_graph.graph_def.node if node.op.startswith(FILLER_OPS)
    )


def _restore(session: Session, stored: StoredModel, saver_def: Message, has_variables: bool) -> None:
    prefix = stored.variables
    if prefix is None or not saver_def.restore_op_name:
        return
    if not checkpoint_files.has_values(prefix):
        if has_variables:
            raise FileNotFoundError(f"The variables of {stored.path} are missing: there is no {prefix}.index")
        return
    try:
        with checkpoint_files.literal(prefix) as pattern:
            restore_op = session.graph._as_operation(saver_def.restore_op_name)
            session.run(restore_op, {saver_def.filename_tensor_name: os.fsencode(pattern)})
    except errors.PermissionDeniedError:
        raise
    except errors.OpError as error:
        checkpoint_files.refuse_foreign_parts(prefix)
        raise ValueError(f"Cannot restore the variables from {prefix}, which may be truncated: {error}") from error


def _collection_filler(
    graph: Graph, meta_graph: Message, variable_nodes: list[str], assets: list[str], init_ops: list[Operation]
) -> Any:
    """A function that fills the graph's collections once and gives the variables. Serving never needs either."""
    kept = protos.MetaGraphDef(saver_def=meta_graph.saver_def)  # a copy, so that the GraphDef can be freed
    kept.object_graph_def.CopyFrom(meta_graph.object_graph_def)
    for key in meta_graph.collection_def.keys() - {MAIN_OP, "legacy_init_op", "saved_model_assets"}:
        kept.collection_def[key].CopyFrom(meta_graph.collection_def[key])
    kept.collection_def[MAIN_OP].node_list.value[:] = [op.name for op in init_ops]
    if assets:
        kept.collection_def[GraphKeys.ASSET_FILEPATHS].node_list.value[:] = [f"{name}:0" for name in assets]

    @functools.cache
    def fill() -> dict[str, Variable]:
        from .collections import adopt_variables

        graph._fill_collections = None
        return adopt_variables(graph, kept, variable_nodes)

    return fill
