"""Works out what kind of model a path holds, and reads it."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ..core import protos
from ..core.protos import Message


class ModelFile(NamedTuple):
    """A model as it is stored. A bare GraphDef comes as a MetaGraphDef that holds nothing else."""

    path: str
    meta_graphs: list[Message]
    variables: str | None = None  # the checkpoint's prefix
    assets: str | None = None


def read_model(path: str | os.PathLike[str]) -> ModelFile:
    path = os.path.abspath(path)
    if os.path.isdir(path):
        saved = _parse(os.path.join(path, "saved_model.pb"), protos.SavedModel)
        if not saved.meta_graphs:
            raise ValueError(f"{path} holds no graph")
        variables = os.path.join(path, "variables", "variables")
        return ModelFile(path, list(saved.meta_graphs), variables, os.path.join(path, "assets"))
    graph_def = _parse(path, protos.GraphDef)
    if not graph_def.node:
        raise ValueError(f"{path} holds no graph")
    return ModelFile(path, [protos.MetaGraphDef(graph_def=graph_def)])


def _parse(path: str, message_class: Any) -> Message:
    with open(path, "rb") as file:
        try:
            return message_class.FromString(file.read())
        except DecodeError:
            raise ValueError(f"{path} is truncated, or is not a {message_class.DESCRIPTOR.name}") from None
