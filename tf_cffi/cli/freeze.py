"""Write a model as one GraphDef, with its variables as constants and only what its outputs need."""

from __future__ import annotations

import argparse
import os

from .options import add_load_options, add_model_options, add_output_options
from .output_files import check_destination, replacing
from .terminal import say, say_table, shape_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("out", metavar="OUT.pb", help="the file to write; in text format if it ends in .pbtxt")
    add_output_options(parser)
    add_load_options(parser)


def execute(arguments: argparse.Namespace) -> None:
    from google.protobuf import text_format

    from ..core import nest
    from ..core.graph import dependencies
    from ..core.graph.operation import Output
    from ..models.freezing import freeze
    from .model_calls import chosen_signature, load_model

    suffix = check_destination(arguments.out, ".pb", ".pbtxt")
    _refuse_source(arguments.model, arguments.out, arguments.allow_code)
    with load_model(arguments) as model:
        signature = chosen_signature(model, arguments)
        if ops := [key for key, edges in signature.outputs.items() if not isinstance(edges, Output | tuple)]:
            raise ValueError(f"Cannot freeze {ops[0]!r}: that op has no output")
        outputs = nest.flatten(signature.outputs)
        needed = set(dependencies.needed_ops(outputs))
        inputs = [edge for edge in nest.flatten(signature.inputs) if edge.op in needed]
        graph = freeze(model.session, outputs, inputs)
    graph_def = graph.as_graph_def()
    del graph  # each of these has its own copy of the weights
    data = graph_def.SerializeToString() if suffix == ".pb" else text_format.MessageToString(graph_def).encode()
    with replacing(arguments.out) as file:
        file.write(data)
    kept = {node.name for node in graph_def.node}
    say(f"Wrote {arguments.out}: {len(kept):,} nodes, {len(data):,} bytes")
    rows = [
        (role, key, edge.dtype.name, shape_text(edge.static_shape), edge.name)
        for role, side in (("input", signature.inputs), ("output", signature.outputs))
        for key, edges in side.items()
        for edge in nest.flatten(edges)
        if edge.op.name in kept
    ]
    say_table(rows, "  ")


def _refuse_source(model: str, out: str, allow_code: bool) -> None:
    from ..models.stored_model import SAVED_MODEL_FILES, read_model

    stored = read_model(model, allow_code)
    source = stored.keras_file or stored.path
    if os.path.exists(out) and os.path.samefile(source, out):
        raise ValueError(f"{out} is the model itself: choose another name")
    if os.path.basename(os.path.realpath(out)).lower() in SAVED_MODEL_FILES:
        raise ValueError(f"{out} has the name of a SavedModel's own file: choose another name")
