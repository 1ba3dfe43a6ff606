"""Gives a loaded graph's variables their stored values, without adding a node to it."""

from __future__ import annotations

import os

from .. import errors
from ..checkpoint import checkpoint_files
from ..core.dtypes import DType
from ..core.graph.collections import GraphKeys
from ..core.graph.graph import Graph
from ..core.native import protos
from ..core.native.protos import Message
from ..core.operands.target import TensorLike
from ..core.session.session import Session
from .stored_model import StoredModel


def restore(session: Session, stored: StoredModel, meta_graph: Message, has_variables: bool, has_tables: bool) -> None:
    """`has_tables` is for mutable ones, whose contents are stored with the variables."""
    prefix, saver_def = stored.variables, meta_graph.saver_def
    if prefix is None:
        return
    if not stored.files.has_values(prefix):
        if (has_variables or has_tables) and saver_def.restore_op_name:
            raise FileNotFoundError(f"The variables of {stored.path} are missing: there is no {prefix}.index")
        return
    if not saver_def.restore_op_name:
        _adopt_saver(meta_graph)
    name = os.fsencode(stored.files.name_of_values(prefix))
    try:
        if saver_def.restore_op_name:
            session.run(session.graph.as_operation(saver_def.restore_op_name), {saver_def.filename_tensor_name: name})
        elif has_variables:
            _restore_through_initializers(session, meta_graph, name)
    except errors.PermissionDeniedError:
        raise
    except errors.OpError as error:
        checkpoint_files.refuse_foreign_parts(prefix)
        raise ValueError(f"Cannot restore the variables from {prefix}, which may be truncated: {error}") from error


def _adopt_saver(meta_graph: Message) -> None:
    """`export_meta_graph` leaves out the SaverDef, but not the saver's nodes. They know the checkpoint's names."""
    names = [node.name for node in meta_graph.graph_def.node]
    scopes = [name.removesuffix("restore_all") for name in names if name.endswith("/restore_all")]
    if scopes and f"{scopes[-1]}Const" in names:
        meta_graph.saver_def.restore_op_name = f"{scopes[-1]}restore_all"
        meta_graph.saver_def.filename_tensor_name = f"{scopes[-1]}Const:0"


def _restore_through_initializers(session: Session, meta_graph: Message, prefix: bytes) -> None:
    """For a graph without a saver: feeds each stored value in place of its variable's initial one."""
    listed = meta_graph.collection_def[GraphKeys.GLOBAL_VARIABLES].bytes_list.value
    if not listed:
        raise ValueError(f"Cannot restore {os.fsdecode(prefix)}: its graph has no saver and no list of variables")
    variables = [protos.VariableDef.FromString(item) for item in listed]
    assigns = [session.graph.as_operation(variable.initializer_name) for variable in variables]
    values = _stored_values(prefix, variables, [assign.inputs[1].dtype for assign in assigns])
    pending = dict(zip(assigns, values, strict=True))
    while pending:  # variables that share an initial value have to take turns
        turn = {assign.inputs[1]: assign for assign in pending}
        session.run(list(turn.values()), {edge: pending[assign] for edge, assign in turn.items()})
        pending = {assign: value for assign, value in pending.items() if turn[assign.inputs[1]] is not assign}


def _stored_values(prefix: bytes, variables: list[Message], types: list[DType]) -> list[TensorLike]:
    from ..checkpoint.saveables import Entry, entry_of_part, read_values  # a model with a saver needs none of it
    from ..core.graph.body import outside_blocks

    entries = [
        entry_of_part(variable.save_slice_info_def, dtype)
        if variable.save_slice_info_def.full_name
        else Entry(variable.variable_name.partition(":")[0], dtype, None)
        for variable, dtype in zip(variables, types, strict=True)
    ]
    with Session(Graph()) as session, outside_blocks(session.graph):
        return session.run(list(read_values(prefix, entries)))
