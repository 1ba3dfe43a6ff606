"""Writes whole graphs, with their collections and variables, as a SavedModel."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from typing import Any

from ....api.static_values import get_static_value
from ....core.graph.collections import GraphKeys
from ....core.graph.defaults import get_default_graph
from ....core.graph.graph import Graph
from ....core.graph.stored_callbacks import refuse_saving
from ....core.native import protos
from ....core.native.paths import PathLike, local_path
from ....core.native.protos import Message
from ....core.session.session import Session
from ....graphdef.edges import unused_name
from ....io.files import write_graph
from ....train.saver import Saver
from . import constants
from .signature_constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from .signature_def_utils import predict_signature_def
from .tag_constants import SERVING


class SavedModelBuilder:
    """Attributes with default values are always left out, since TensorFlow 1 refuses those that came after it."""

    def __init__(self, export_dir: PathLike) -> None:
        self._folder = local_path(export_dir)
        if os.path.isdir(self._folder) and os.listdir(self._folder):
            raise AssertionError(f"{self._folder} is not empty: export to another folder")
        os.makedirs(self._folder, exist_ok=True)
        self._model = protos.SavedModel(saved_model_schema_version=constants.SAVED_MODEL_SCHEMA_VERSION)
        self._assets: dict[str, str] = {}  # the copy's name for each file

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Message] | None = None,
        assets_collection: Iterable[Any] | None = None,
        legacy_init_op: Any = None,
        clear_devices: bool = False,
        main_op: Any = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        if self._model.meta_graphs:
            raise AssertionError("The variables are already saved: add further graphs with add_meta_graph")
        with sess.graph.as_default():
            saver = saver or Saver(allow_empty=True)
            init_op = legacy_init_op if main_op is None else main_op
            meta_graph = self._export(saver, tags, signature_def_map, assets_collection, init_op, clear_devices)
            os.makedirs(folder := os.path.join(self._folder, constants.VARIABLES_DIRECTORY), exist_ok=True)
            prefix = os.path.join(folder, constants.VARIABLES_FILENAME)
            saver.save(sess, prefix, write_meta_graph=False, write_state=False)
        self._model.meta_graphs.append(meta_graph)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Message] | None = None,
        assets_collection: Iterable[Any] | None = None,
        legacy_init_op: Any = None,
        clear_devices: bool = False,
        main_op: Any = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Adds the default graph, which shares the variables of the first one."""
        if not self._model.meta_graphs:
            raise AssertionError("Call add_meta_graph_and_variables first")
        saver, init_op = saver or Saver(allow_empty=True), legacy_init_op if main_op is None else main_op
        self._model.meta_graphs.append(
            self._export(saver, tags, signature_def_map, assets_collection, init_op, clear_devices)
        )

    def _export(
        self,
        saver: Saver,
        tags: Iterable[str],
        signatures: Mapping[str, Message] | None,
        assets: Iterable[Any] | None,
        init_op: Any,
        clear_devices: bool,
    ) -> Message:
        graph: Graph = get_default_graph()
        meta_graph = saver.export_meta_graph(clear_devices=clear_devices, strip_default_attrs=True)
        meta_graph.meta_info_def.tags.extend(tags)
        for name, signature in (signatures or {}).items():
            meta_graph.signature_def[name].CopyFrom(signature)
        if init_op is not None:
            meta_graph.collection_def[constants.MAIN_OP_KEY].node_list.value[:] = [graph.as_operation(init_op).name]
        meta_graph.collection_def.pop(constants.ASSETS_KEY, None)  # those of a model that was loaded
        for tensor in assets or ():
            asset = protos.AssetFileDef(tensor_info={"name": tensor.name}, filename=self._copy(tensor))
            meta_graph.collection_def[constants.ASSETS_KEY].any_list.value.add().Pack(asset)
        return meta_graph

    def _copy(self, tensor: Any) -> str:
        if (value := get_static_value(tensor)) is None:
            raise TypeError(f"An asset is a constant with a file's name, unlike {tensor!r}")
        source = os.fsdecode(value if isinstance(value, bytes) else value.item())
        if source not in self._assets:
            name = unused_name(os.path.basename(source), set(self._assets.values()))
            os.makedirs(folder := os.path.join(self._folder, constants.ASSETS_DIRECTORY), exist_ok=True)
            shutil.copyfile(source, os.path.join(folder, name))
            self._assets[source] = name
        return self._assets[source]

    def save(self, as_text: bool = False) -> bytes:
        """Writes the graphs, and gives their file's path."""
        for meta_graph in self._model.meta_graphs:
            refuse_saving(meta_graph.graph_def)
        name = constants.SAVED_MODEL_FILENAME_PBTXT if as_text else constants.SAVED_MODEL_FILENAME_PB
        return os.fsencode(write_graph(self._model, self._folder, name, as_text))


Builder = SavedModelBuilder


def simple_save(
    session: Session,
    export_dir: PathLike,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Any = None,
) -> None:
    signatures = {DEFAULT_SERVING_SIGNATURE_DEF_KEY: predict_signature_def(inputs, outputs)}
    assets = session.graph.get_collection(GraphKeys.ASSET_FILEPATHS)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(session, [SERVING], signatures, assets, legacy_init_op, clear_devices=True)
    builder.save()
