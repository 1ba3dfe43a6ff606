"""Writes a loaded SavedModel as it came, with its present values."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterable

from ...checkpoint.atomic_writes import Staging, files_under
from ...checkpoint.checkpoint_files import SAVED_MODEL_PREFIX, prefix_of
from ...checkpoint.proto_files import parse_binary, parse_text, read_file
from ...checkpoint.rewriting import rewrite_checkpoint
from ...core.graph.collections import GraphKeys
from ...core.graph.graph import Graph
from ...core.native import protos
from ...core.native.paths import PathLike, local_path
from ...core.session.session import Session
from ...dispatch import peek_constant
from ...variables import Variable
from ..pinned_assets import Origin
from .assets import copy_file, file_inputs
from .destination import replacing_model
from .resets import drop_resets

_SIGNATURES_ONLY = "tf.save(path, model.session, signatures) writes a new SavedModel of the signatures that you give"


def save_model(session: Session, origin: Origin | None, loaded: Iterable[Variable], path: PathLike) -> None:
    session.connection.require_handle()
    path = local_path(path)
    if origin is None:
        raise ValueError(
            "model.save writes a SavedModel as it came, but this model is frozen, or came as a checkpoint or a "
            f"GraphDef. {_SIGNATURES_ONLY}, and tf.train.Saver writes a checkpoint."
        )
    if path.lower().endswith((".keras", ".h5", ".hdf5")) and not os.path.isdir(path):
        raise ValueError(f"Cannot save to {path}: model.save writes a SavedModel, which is a folder, not a Keras file")
    path = os.path.realpath(path)
    with origin.lock:
        with replacing_model(path) as destination:
            staging = destination.staging
            for name in origin.files:
                if prefix_of(name) == SAVED_MODEL_PREFIX:
                    continue
                if path == origin.folder and origin.is_in_place(name):
                    destination.kept.add(name)
                    continue
                with origin.reading(name) as source:
                    copy_file(source, f"{staging.new}/{name}")
            if path != origin.folder:
                _copy_undeclared_vocabularies(session.graph, origin, staging)
            local = set(session.graph.get_collection(GraphKeys.LOCAL_VARIABLES))
            variables = [variable for variable in loaded if variable not in local]
            _write_values(session, origin, variables, f"{staging.new}/{SAVED_MODEL_PREFIX}")
            _mend_init_ops(origin, variables, staging)
            written = {name: os.stat(f"{staging.new}/{name}") for name in files_under(staging.new)}
        if path == origin.folder:
            origin.move_on_to(written)


def _mend_init_ops(origin: Origin, variables: list[Variable], staging: Staging) -> None:
    """Stages another graph file if loading this one would set the variables back."""
    names = {variable.op.name for variable in variables}
    with origin.reading(origin.graph_file) as source:
        data = read_file(source)
    try:
        saved_model, is_text = parse_binary(source, data, protos.SavedModel), False
    except ValueError:
        saved_model, is_text = parse_text(source, data, protos.SavedModel), True
    if sum(drop_resets(meta_graph, names) for meta_graph in saved_model.meta_graphs):
        staging.write(origin.graph_file, str(saved_model).encode() if is_text else protos.serialized(saved_model))


def _write_values(session: Session, origin: Origin, variables: list[Variable], prefix: str) -> None:
    names = [name for name in origin.files if prefix_of(name) == SAVED_MODEL_PREFIX]
    if not names:
        if variables:
            raise ValueError(f"The model came without a checkpoint for its variables. {_SIGNATURES_ONLY}.")
        return
    os.makedirs(os.path.dirname(prefix), exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="tf_cffi-") as links, contextlib.ExitStack() as sources:
        for name in names:
            os.symlink(sources.enter_context(origin.reading(name)), f"{links}/{os.path.basename(name)}")
        old_prefix = f"{links}/{os.path.basename(SAVED_MODEL_PREFIX)}"
        rewrite_checkpoint(session, origin.restore_op, variables, old_prefix, prefix)


def _copy_undeclared_vocabularies(graph: Graph, origin: Origin, staging: Staging) -> None:
    """A load also finds a table's file beside the graph file."""
    for op in graph.get_operations():
        for edge in file_inputs(op) if op.origin is None and op.type.startswith("InitializeTable") else ():
            if (value := peek_constant(edge)) is not None:
                folder, name = os.path.split(source := os.fsdecode(value.item()))
                if os.path.isabs(folder) and os.path.realpath(folder) == origin.folder:
                    copy_file(source, f"{staging.new}/{name}")
