"""Reads, writes and lists local files."""

from __future__ import annotations

import os

from ..api.file_names import local_name, without_scheme
from ..checkpoint.atomic_writes import replacing
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation
from ..core.graph.stored_callbacks import refuse_saving
from ..core.native import protos
from ..core.native.paths import PathLike, local_path
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import apply, beside

# TensorFlow takes these reads for pure, and would keep the first result for a constant name.
_NEVER_FOLDED = {"_scoped_allocator": ()}


def read_file(filename: TensorLike, name: str | None = None) -> Operand:
    """The bytes of a local file, as one string."""
    return apply("ReadFile", (local_name(filename),), _NEVER_FOLDED, name)


def write_file(filename: TensorLike, contents: TensorLike, name: str | None = None) -> Operation:
    """Writes one string to a local file, and makes the folders that it needs."""
    with beside(filename, contents):
        return apply("WriteFile", (local_name(filename), contents), {}, name)


def matching_files(pattern: TensorLike, name: str | None = None) -> Operand:
    """The sorted names of the local files that fit a glob pattern, or any of a vector of them."""
    return apply("MatchingFiles", (without_scheme(pattern),), _NEVER_FOLDED, name)


def write_graph(graph_or_graph_def: Graph | protos.Message, logdir: PathLike, name: str, as_text: bool = True) -> str:
    """Writes a GraphDef or another message to the file `name` in the folder `logdir`, and gives the file's path."""
    message = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    if not hasattr(message, "SerializeToString"):
        raise TypeError(f"write_graph takes a Graph or a GraphDef, not {type(message).__name__}")
    if hasattr(graph_def := getattr(message, "graph_def", message), "library"):
        refuse_saving(graph_def)
    data = str(message).encode() if as_text else protos.serialized(message)
    path = os.path.join(logdir, name)
    with replacing(os.path.realpath(local_path(path))) as file:
        file.write(data)
    return path
