"""Draw the flow of data through a model, folded by name scope. Runs nothing of the model."""

from __future__ import annotations

import argparse

from .options import add_model_options, add_output_options, positive
from .output_files import check_destination, replacing
from .terminal import say

_SOURCES = (".dot", ".gv")
_PICTURES = (".svg", ".png", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("out", metavar="OUT", help="a .dot file or, with Graphviz installed, a .svg, .png or .pdf")
    add_output_options(parser)
    parser.add_argument(
        "--depth", type=positive(int), help="how many levels of scopes to tell apart (default: as many as are readable)"
    )


def execute(arguments: argparse.Namespace) -> None:
    from ..models.inspecting.outline import Outline
    from ..models.stored_model import read_model
    from .diagram import Diagram

    suffix = check_destination(arguments.out, *_SOURCES, *_PICTURES)
    outline = Outline(read_model(arguments.model, arguments.allow_code).choose(arguments.tags))
    diagram = Diagram(outline, arguments.signature, arguments.fetch)
    depth = min(arguments.depth or diagram.readable_depth(), diagram.max_depth)
    source = diagram.to_dot(depth).encode()
    data = source if suffix in _SOURCES else _render(source, suffix)
    with replacing(arguments.out) as file:
        file.write(data)
    say(f"Wrote {arguments.out} at --depth {depth} of {diagram.max_depth}")


def _render(source: bytes, suffix: str) -> bytes:
    import subprocess

    try:
        process = subprocess.run(["dot", f"-T{suffix[1:]}"], input=source, capture_output=True)
    except FileNotFoundError:
        raise FileNotFoundError(f"A {suffix} file needs Graphviz's `dot`: install it, or write a .dot file") from None
    if process.returncode:
        raise RuntimeError(f"Graphviz's `dot` failed: {process.stderr.decode(errors='replace')}")
    return process.stdout
