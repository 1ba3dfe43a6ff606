"""Writes a SavedModel."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from ...checkpoint import checkpoint_files
from ...checkpoint.collection_defs import export_collections
from ...checkpoint.saveables import SavedVariable, entries_of, run_save, saver_def_for
from ...core.graph import dependencies
from ...core.graph.collections import GraphKeys
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation
from ...core.graph.stored_callbacks import refuse_saving
from ...core.native import protos
from ...core.native.bindings import LIBRARY_VERSION
from ...core.native.paths import PathLike, local_path
from ...core.native.protos import Message, serialized
from ...core.session.session import Session
from ...graphdef.exporting import NodeAdder, graph_def_of
from ..loaded_graph import MAIN_OP
from ..model import Model
from ..signature import Signature
from . import assets
from .destination import Destination, replacing_model
from .selection import Selection, select
from .signature_defs import SignatureLike, add_signature_defs, as_signature

if TYPE_CHECKING:
    from ...control.functions import Function

_GRAPH_FILE = "saved_model.pb"


def save(
    path: PathLike,
    session: Session | Function | Mapping[str, Function] | None,
    signatures: Mapping[str, SignatureLike | Function] | None = None,
) -> None:
    """Writes what the signatures need of the session's graph, variables, tables and files as a SavedModel.

    `signatures` maps each name to a Signature or to `(inputs, outputs)`: dicts of Outputs, or of sparse or
    ragged tensors. A SavedModel at `path` is replaced in one step, unless another program wrote
    it and some of it would be lost: `Model.save` keeps such a model whole. Any other folder must be empty.

    In place of both, it takes a `tf.function` or a dict of them by name, whose variables are saved as they are now.
    """
    if session is None or (signatures is None and not isinstance(session, Session | Model)):
        from .function_export import session_of  # it needs the op module, which saving a session does not

        functions = signatures if session is None else session
        with session_of(functions if isinstance(functions, Mapping) else {"serving_default": functions}) as made:
            return save(path, *made)
    if not isinstance(session, Session):
        raise TypeError(f"save takes a path, a Session and the signatures; {session!r:.200} is not a Session")
    if not isinstance(signatures, Mapping):
        raise TypeError(f"signatures maps names to (inputs, outputs), and cannot be {type(signatures).__name__}")
    if not signatures:
        raise ValueError('save needs a signature, such as {"serving_default": (inputs, outputs)}')
    session.connection.require_handle()
    checked = {name: as_signature(session, name, signature) for name, signature in signatures.items()}
    selection = select(session.graph, checked)
    path = os.path.realpath(local_path(path))
    with replacing_model(path) as destination:
        _write(destination, path, session, checked, selection)


def _write(
    destination: Destination, path: str, session: Session, signatures: Mapping[str, Signature], selection: Selection
) -> None:
    graph, staging = session.graph, destination.staging
    setup = dict.fromkeys(dependencies.needed_ops(selection.init_ops))
    ops = selection.serving | setup
    listed = [graph.as_graph_element(item) for item in graph.get_collection(GraphKeys.ASSET_FILEPATHS)]
    sources = assets.find_assets(ops, listed)
    names = assets.copy_assets(
        graph, sources.values(), f"{staging.new}/assets", f"{path}/assets", destination.old_assets
    )
    destination.refuse_losses([entry.key for entry in entries_of(selection.saveables)], names.values())

    saved_model = protos.SavedModel(saved_model_schema_version=1)
    meta_graph = saved_model.meta_graphs.add()
    meta_graph.meta_info_def.tags.append("serve")
    meta_graph.meta_info_def.tensorflow_version = LIBRARY_VERSION
    if selection.saveables:
        meta_graph.saver_def.CopyFrom(saver_def := saver_def_for(graph, selection.saveables))
        run_save(session, saver_def, f"{staging.new}/{checkpoint_files.SAVED_MODEL_PREFIX}")
        roots = map(graph.as_graph_element, (saver_def.save_tensor_name, saver_def.restore_op_name))
        ops |= dict.fromkeys(dependencies.needed_ops(roots))
    init = _fill_graph(meta_graph, graph, ops, selection)
    if files := {node: names[source] for node, source in sources.items()}:
        assets.record_assets(meta_graph, files, {op.name for op in selection.serving}, {op.name for op in setup}, init)
    add_signature_defs(meta_graph, signatures, selection.stand_ins)
    staging.write(_GRAPH_FILE, serialized(saved_model))


def _fill_graph(meta_graph: Message, graph: Graph, ops: Collection[Operation], selection: Selection) -> Message:
    """Writes the nodes and the collections, and gives the node of the init op."""
    steps = [step for op in selection.init_ops for step in (op.control_inputs if op.type == "NoOp" else [op])]
    waited_for = {control for op in ops for control in op.control_inputs}
    groups = {op for op in selection.init_ops if op.type == "NoOp"} - waited_for  # or each save would add a level
    nodes = [op for op in graph.get_operations() if op in ops and op not in groups]
    meta_graph.graph_def.CopyFrom(graph_def_of(graph, nodes, selection.stand_ins, clear_devices=True))
    refuse_saving(meta_graph.graph_def)
    init = NodeAdder(meta_graph.graph_def).add(MAIN_OP, "NoOp", [f"^{step.name}" for step in dict.fromkeys(steps)])
    meta_graph.collection_def[MAIN_OP].node_list.value.append(init.name)
    variables = [saveable.variable for saveable in selection.saveables if isinstance(saveable, SavedVariable)]
    trainable = [variable for variable in variables if variable.trainable]
    export_collections(meta_graph, {GraphKeys.GLOBAL_VARIABLES: variables, GraphKeys.TRAINABLE_VARIABLES: trainable})
    return init
