"""`tensorflow.core`: a `_pb2` module for each file of protocol buffers that tf_cffi knows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from ...core.native import protos
from ...namespaces import missing
from .views import view


def _members(file: Any) -> Iterator[tuple[str, object]]:
    for each in (file, *file.public_dependencies):
        yield from ((name, getattr(protos, name)) for name in each.message_types_by_name)
        for name, enum in each.enum_types_by_name.items():
            yield name, EnumTypeWrapper(enum)
            yield from ((value.name, value.number) for value in enum.values)


def _package(folder: str, stems: str) -> Any:
    files = {
        f"{stem}_pb2": protos.POOL.FindFileByName(f"tensorflow/core/{folder}/{stem}.proto") for stem in stems.split()
    }
    modules = {name: view(f"core.{folder}.{name}", **dict(_members(file))) for name, file in files.items()}
    return view(f"core.{folder}", **modules)


example = _package("example", "example feature")
framework = _package(
    "framework",
    "attr_value function graph node_def op_def step_stats summary tensor tensor_shape types variable versions",
)
protobuf = _package("protobuf", "cluster config meta_graph rewriter_config saved_model saver tensorflow_server")
util = _package("util", "event")
__getattr__ = missing("tf.compat.v1.core")
