"""The shapes within a run, once those of its feeds are known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..graph.graph import Graph
from ..graph.operation import Operation, Output
from ..shapes import Shape
from .helper_nodes import add_placeholder


def infer(ops: Iterable[Operation], fed: Mapping[Output, Shape]) -> Iterator[tuple[Output, Shape]]:
    """Each feed and each output with its shape, found by building the ops again. They must be in order."""
    yield from fed.items()
    scratch = Graph()
    copies = {feed: add_placeholder(scratch, feed.dtype, shape) for feed, shape in fed.items()}
    for op in ops:
        try:
            outputs = scratch.copy_node(op.node_def, [copies[source] for source in op.inputs])
        except (KeyError, TypeError, ValueError):  # it is in a loop, or needs a function or a ref variable
            outputs = [add_placeholder(scratch, output.dtype, output.static_shape) for output in op.outputs]
        for edge, copy in zip(op.outputs, outputs, strict=True):
            if edge not in fed:
                copies[edge] = copy
                yield edge, copy.static_shape
