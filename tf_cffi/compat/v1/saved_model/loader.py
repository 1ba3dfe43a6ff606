"""Loads a SavedModel into a session that the program has made."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from ....core.native.paths import PathLike, local_path
from ....core.native.protos import Message
from ....core.session.session import Session
from ....graphdef.inspection import asset_files
from ....models.stored_model import read_model, saved_model_file
from ....train.saver import import_meta_graph
from . import constants


def maybe_saved_model_directory(export_dir: PathLike) -> bool:
    return os.path.isdir(folder := local_path(export_dir)) and saved_model_file(folder) is not None


contains_saved_model = maybe_saved_model_directory


def _init_ops(meta_graph: Message) -> list[str]:
    if signature := meta_graph.signature_def.get("__saved_model_init_op"):
        return [info.name for info in signature.outputs.values()]
    listed = map(meta_graph.collection_def.get, (constants.MAIN_OP_KEY, constants.LEGACY_INIT_OP_KEY))
    return next((list(collection.node_list.value) for collection in listed if collection), [])


def load(
    sess: Session, tags: Iterable[str], export_dir: PathLike, import_scope: str | None = None, **saver_kwargs: Any
) -> Message:
    """Imports the graph with these tags, restores its variables, runs its init op, and gives its MetaGraphDef."""
    if not maybe_saved_model_directory(folder := local_path(export_dir)):
        raise OSError(f"There is no SavedModel in {folder}")
    try:
        stored = read_model(folder)
    except ValueError as error:
        raise OSError(str(error)) from None
    try:
        meta_graph = stored.choose(tags)
    except ValueError as error:
        raise RuntimeError(str(error)) from None
    with sess.graph.as_default():
        if saver := import_meta_graph(meta_graph, import_scope=import_scope, **saver_kwargs):
            saver.restore(sess, os.path.join(folder, constants.VARIABLES_DIRECTORY, constants.VARIABLES_FILENAME))
    prefix = f"{import_scope}/" if import_scope else ""
    assets = {
        prefix + asset.tensor_info.name: os.path.join(folder, constants.ASSETS_DIRECTORY, asset.filename)
        for asset in asset_files(meta_graph)
    }
    if init_ops := _init_ops(meta_graph):
        sess.run([prefix + name for name in init_ops], assets)
    return meta_graph
