"""Finds the files that a graph reads, and makes them the assets of a SavedModel."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Container, Iterable, Mapping

from ...checkpoint.atomic_writes import files_under, set_mode
from ...core import dtypes
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation, Output
from ...core.native import protos
from ...core.native.paths import local_path
from ...core.native.protos import Message
from ...core.opdefs import attrs
from ...dispatch import peek_constant
from ...graphdef.edges import source_name
from ...graphdef.exporting import NodeAdder
from ..pinned_assets import as_loaded

# The positions of the inputs that name a file.
_FILE_INPUTS = {
    "InitializeTableFromTextFile": (1,),
    "InitializeTableFromTextFileV2": (1,),
    "GenerateVocabRemapping": (0, 1),
    "ReadFile": (0,),
}


def file_inputs(op: Operation) -> list[Output]:
    """Where the names of the files that this op reads come from."""
    edges = []
    for position in _FILE_INPUTS.get(op.type, ()):
        edge = op.inputs[position]
        while edge.op.type == "Identity":
            edge = edge.op.inputs[0]
        edges.append(edge)
    return edges


def find_assets(ops: Collection[Operation], listed: Iterable[Output]) -> dict[str, str]:
    """The file or folder for each constant among `ops` that is listed as an asset or is read as a file's name."""
    assets = {}
    for edge in (*listed, *[edge for op in ops for edge in file_inputs(op)]):
        if edge.op in ops and edge.dtype is dtypes.string and edge.static_shape == ():
            value = peek_constant(edge)
            if value is None or re.match(rb"[A-Za-z][\w.+-]*://", value.item()):
                continue
            path = os.fsdecode(value.item())
            if not os.path.exists(as_loaded(edge.graph, path)):
                raise FileNotFoundError(f"Cannot save the asset {edge.op.name!r}: there is no file {path}")
            assets[edge.op.name] = meant = local_path(os.path.join(os.getcwd(), path) if path[0] == "~" else path)
            if (read := os.path.abspath(path)) != meant and os.path.exists(read) and not os.path.samefile(read, meant):
                raise ValueError(
                    f"Cannot save the asset {path}: it is {meant}, but TensorFlow's ops drop `..` with the link before "
                    f"it and read {read}. Give the op one of these paths."
                )
    return assets


def copy_assets(
    graph: Graph, sources: Iterable[str], staged: str, final: str, replaceable: Container[str]
) -> dict[str, str]:
    """Copies files to the folder `staged`, which will be merged into `final`, and gives each one's name there.

    A file that is in `final` keeps its name, because a model that was loaded from there still uses it.
    """
    names: dict[str, str] = {}
    places = {
        source: os.path.join(os.path.realpath(os.path.dirname(source)), os.path.basename(source)) for source in sources
    }
    for source in sorted(places, key=lambda source: not places[source].startswith(final + os.sep)):
        if places[source].startswith(final + os.sep):
            name = os.path.relpath(places[source], final)
        else:
            name = _free_name(source, staged, final, replaceable)
        target = os.path.join(staged, name)
        if not os.path.isdir(source):
            copy_file(as_loaded(graph, source), target)
        elif (final + os.sep).startswith(os.path.join(os.path.realpath(source), "")):
            raise ValueError(f"Cannot save a model inside its own asset {source}")
        else:
            for inner in files_under(source):
                copy_file(os.path.join(source, inner), os.path.join(target, inner))
        names[source] = name
    return names


def copy_file(source: str, target: str) -> None:
    """As with `cp`, the copy is open to nobody who is kept from the original."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.copyfile(source, target)
    set_mode(target, os.stat(target).st_mode & (os.stat(source).st_mode | 0o700))


def _free_name(source: str, staged: str, final: str, replaceable: Container[str]) -> str:
    def is_taken(name: str) -> bool:
        present = os.path.join(final, name)
        may_replace = name in replaceable and os.path.isdir(present) == os.path.isdir(source)
        return os.path.lexists(os.path.join(staged, name)) or (os.path.lexists(present) and not may_replace)

    name, number = os.path.basename(source), 0
    stem, suffix = os.path.splitext(name)
    while is_taken(name):
        number += 1
        name = f"{stem}_{number}{suffix}"
    return name


def record_assets(
    meta_graph: Message, files: Mapping[str, str], serving: Container[str], setup: Container[str], init: Message
) -> None:
    """Lists the file name for each asset's node. The signatures run the nodes in `serving`, `init` those in `setup`."""
    adder = NodeAdder(meta_graph.graph_def)
    setup_nodes = [node for name, node in adder.nodes.items() if name in setup]
    for name, file in files.items():
        node = adder.nodes[name]
        users = [user for user in setup_nodes if name in map(source_name, user.input)]
        if name in serving and not any(user.name in serving for user in users):
            node = _pass_through_variable(adder, node, init)
            for user in users:
                user.input[:] = [
                    ref.replace(name, node.name) if source_name(ref) == name else ref for ref in user.input
                ]
        if node.name not in serving:
            node.attr["value"].CopyFrom(attrs.encode("tensor", os.fsencode(file), name))
        meta_graph.asset_file_def.add(filename=file).tensor_info.name = f"{node.name}:0"


def _pass_through_variable(adder: NodeAdder, node: Message, init: Message) -> Message:
    """Official loaders give an asset's path only to the init op, so that has to leave it where signatures find it."""
    path = adder.add(f"{node.name}/path", "Const", dtype=dtypes.string)
    variable = adder.add(f"{node.name}/variable", "VarHandleOp", dtype=dtypes.string)
    variable.attr["shape"].shape.SetInParent()
    variable.attr["shared_name"].s = variable.name.encode()
    assign = adder.add(f"{node.name}/assign", "AssignVariableOp", [variable.name, path.name], dtype=dtypes.string)
    init.input.append(f"^{assign.name}")
    node.CopyFrom(protos.NodeDef(name=node.name, op="ReadVariableOp", input=[variable.name]))
    node.attr["dtype"].type = dtypes.string.enum
    return path
