"""Works out what kind of model a path holds, and reads it. Nothing here needs the C library."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterable
from typing import NamedTuple

from ..checkpoint import checkpoint_files
from ..checkpoint.pinned_files import PinnedFiles, one_version
from ..checkpoint.proto_files import parse_binary, parse_text, read_file, read_meta_graph
from ..core.native import protos
from ..core.native.paths import local_path
from ..core.native.protos import Message
from ..graphdef import inspection

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_TEXT_SUFFIXES = (".pbtxt", ".txt", ".prototxt", ".textproto")
_KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", *_KERAS_SUFFIXES, ".tflite", ".onnx")
_MAX_PINNED_ASSETS = 32  # a process may have few files open


class StoredModel(NamedTuple):
    """A model as it is stored. A bare GraphDef comes as a MetaGraphDef that holds nothing else."""

    kind: str  # "SavedModel", "GraphDef" or "checkpoint"
    path: str  # the file with the graph
    meta_graphs: list[Message]
    files: PinnedFiles
    variables: str | None = None  # the checkpoint's prefix
    assets: str | None = None
    keras_file: str | None = None  # what the SavedModel was converted from
    allows_code: bool = False

    def choose(self, tags: Iterable[str] | None) -> Message:
        """The graph with exactly these tags. Without tags: the only one, or else the one tagged just `serve`."""
        if tags is None and len(self.meta_graphs) == 1:
            return self.meta_graphs[0]
        wanted = {"serve"} if tags is None else set(tags.split(",") if isinstance(tags, str) else tags)
        for meta_graph in self.meta_graphs:
            if set(meta_graph.meta_info_def.tags) == wanted:
                return meta_graph
        problem = "holds several graphs: choose by `tags`" if tags is None else f"has no graph tagged {sorted(wanted)}"
        present = ", ".join(str(sorted(meta_graph.meta_info_def.tags)) for meta_graph in self.meta_graphs)
        raise ValueError(f"{self.path} {problem}. Its tag sets are: {present}")


def read_model(path: str | os.PathLike[str], allow_code: bool = False) -> StoredModel:
    """One whole version of the model, even while it is being saved again. A Keras file comes as its SavedModel."""
    path = local_path(path)
    if is_keras_file(path):
        return _read_keras_file(path, allow_code)
    stored = one_version(functools.partial(_find, path))
    if stored.kind != "checkpoint":
        return stored
    # This comes last, as a run that writes its graph once may save faster than the graph is parsed.
    files, path = stored.files, stored.path
    meta_graph = files.read(lambda: read_meta_graph(path, files.lasting_name(path) if files.were_replaced else None))
    return _checked(stored._replace(meta_graphs=[meta_graph]))


def is_keras_file(path: str) -> bool:
    """By its first bytes, as people name these files freely. An archive may have been packed again in any order."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(64)
    is_archive = head.startswith(b"PK\x03\x04")
    is_model = path.lower().endswith(_KERAS_SUFFIXES) or head[30:].startswith(b"metadata.json")
    return head.startswith(b"\x89HDF") or (is_archive and is_model)


def _read_keras_file(path: str, allow_code: bool) -> StoredModel:
    from .keras.conversion import saved_model_for

    while True:
        folder = saved_model_for(path, allow_code)
        try:
            stored = one_version(functools.partial(_find_in_folder, folder))
        except FileNotFoundError:
            if os.path.isdir(folder):  # or else the cache has dropped it just now
                raise
        else:
            return stored._replace(keras_file=path, allows_code=allow_code)


def _find(path: str, files: PinnedFiles) -> StoredModel:
    if os.path.isdir(path):
        return _find_in_folder(path, files)
    folder, name = os.path.split(path)
    if name.lower() in SAVED_MODEL_FILES:
        return _read_graph_file(path, files, protos.SavedModel, protos.GraphDef)
    if name == checkpoint_files.STATE_FILE and os.path.isfile(path):
        return _find_in_folder(folder, files)
    prefix = checkpoint_files.prefix_of(path)
    if path.lower().endswith(".meta") and os.path.isfile(path):
        return _find_checkpoint(checkpoint_files.values_for_graph(prefix), files, path)
    if os.path.isfile(f"{prefix}.index") or (os.path.isfile(f"{prefix}.meta") and os.path.isfile(prefix)):
        return _find_checkpoint(prefix, files)
    if os.path.isfile(f"{prefix}.meta"):
        return _find(f"{prefix}.meta", files)
    return _read_graph_file(path, files, protos.GraphDef, protos.SavedModel, protos.MetaGraphDef)


def saved_model_file(folder: str) -> str | None:
    names = {name.lower(): name for name in os.listdir(folder) if os.path.exists(os.path.join(folder, name))}
    return next((os.path.join(folder, names[name]) for name in SAVED_MODEL_FILES if name in names), None)


def numbered_versions(folder: str) -> dict[int, str]:
    """The paths of the folders in it whose names are numbers, highest first."""
    names = [name for name in os.listdir(folder) if name.isascii() and name.isdigit()]
    paths = sorted(((int(name), os.path.join(folder, name)) for name in names), reverse=True)
    return {number: path for number, path in paths if os.path.isdir(path)}


def _find_in_folder(folder: str, files: PinnedFiles) -> StoredModel:
    for candidate in (folder, *numbered_versions(folder).values()):
        if file := saved_model_file(candidate):
            return _find(file, files)
    if prefix := checkpoint_files.newest_prefix(folder):
        return _find_checkpoint(prefix, files)
    found = [
        name
        for name in sorted(os.listdir(folder))
        if name.lower().endswith(_MODEL_SUFFIXES) or os.path.isfile(f"{folder}/{name}/saved_model.pb")
    ]
    hint = f". Give the path of one of these in it: {', '.join(found[:10])}" if found else ""
    raise FileNotFoundError(f"{folder} holds no saved_model.pb, numbered versions or checkpoint{hint}")


def _read_graph_file(path: str, files: PinnedFiles, *message_classes: type[Message]) -> StoredModel:
    files.pin(path)
    return parse_graph_file(path, read_file(path), files, *message_classes)


def parse_graph_file(path: str, data: bytes, files: PinnedFiles, *message_classes: type[Message]) -> StoredModel:
    """People name these files freely, so the name only says which kind and encoding to try first."""
    parsers = (parse_text, parse_binary) if path.lower().endswith(_TEXT_SUFFIXES) else (parse_binary, parse_text)
    failures = []
    for parse, message_class in itertools.product(parsers, message_classes):
        try:
            return _checked(_as_stored(path, parse(path, data, message_class), files))
        except ValueError as error:
            failures.append(error)
    raise failures[0]


def _as_stored(path: str, message: Message, files: PinnedFiles) -> StoredModel:
    if isinstance(message, protos.SavedModel):
        folder = os.path.dirname(path)
        files.pin_values(variables := os.path.join(folder, checkpoint_files.SAVED_MODEL_PREFIX))
        assets = os.path.join(os.path.realpath(folder), "assets")  # a link may move on to the next version
        names = {asset.filename for meta_graph in message.meta_graphs for asset in inspection.asset_files(meta_graph)}
        for name in sorted(names)[:_MAX_PINNED_ASSETS]:
            files.pin(os.path.join(assets, name))
        return StoredModel("SavedModel", path, list(message.meta_graphs), files, variables, assets)
    if isinstance(message, protos.MetaGraphDef):
        return StoredModel("GraphDef", path, [message], files)
    meta_graph = protos.MetaGraphDef()
    meta_graph.graph_def.CopyFrom(message)
    return StoredModel("GraphDef", path, [meta_graph], files)


def _find_checkpoint(prefix: str, files: PinnedFiles, meta_file: str | None = None) -> StoredModel:
    files.pin_values(prefix)
    if meta_file is None and not files.has_values(prefix):
        raise FileNotFoundError(f"There is no checkpoint at {prefix}")
    files.pin(meta_file := meta_file or f"{prefix}.meta")
    if meta_file not in files:
        files.pin(meta_file := checkpoint_files.shared_meta_file(prefix))
    if meta_file not in files:
        raise FileNotFoundError(
            f"The checkpoint {prefix} has values but no graph ({meta_file} is missing). "
            "Read the values with tf.train.load_checkpoint."
        )
    return StoredModel("checkpoint", meta_file, [], files, prefix)


def _checked(stored: StoredModel) -> StoredModel:
    """Protocol buffers take almost any bytes, so look for a graph in the result."""
    nodes = [meta_graph.graph_def.node for meta_graph in stored.meta_graphs]
    if not nodes or not all(group and group[0].name and group[0].op.isidentifier() for group in nodes):
        raise ValueError(f"{stored.path} is truncated, or is not a TensorFlow {stored.kind}: it holds no graph")
    return stored
