"""With few channels, oneDNN's kernel for the gradient of a strided 1 x 1 filter writes outside its buffer."""

from __future__ import annotations

from collections.abc import Callable

from ...core.shapes import Shape
from ..flat_graph import FlatGraph, Node


def pick_pixels_first(graph: FlatGraph, shape_of_result: Callable[[Node], Shape]) -> bool:
    """Gives such a stored op just the pixels that its filter saw, and a stride of 1. Says whether there was one."""
    found = [
        node
        for node in graph.of_type("Conv2DBackpropFilter")
        if max(node.get("strides"), default=1) > 1 and node.get("padding") != b"EXPLICIT"
        if (shape_of_result(node) or ())[:2] == (1, 1)
    ]
    for node in found:
        images = node.inputs[0]
        waits = [graph.nodes[images.node].control]  # a constant has to be in the loop or branch of its reader
        zeros = graph.add_constant(f"{node.name}/whole", [0] * 4, waits).output
        strides = graph.add_constant(f"{node.name}/strides", node.get("strides"), waits).output
        attributes = {"T": node.attr["T"], "Index": "int32", "begin_mask": 15, "end_mask": 15}
        picked = graph.add(f"{node.name}/pixels", "StridedSlice", [images, zeros, zeros, strides], **attributes)
        graph.set_input(node, 0, picked.output)
        graph.replace(node, node.op, node.inputs, **{**node.attr, "strides": [1] * 4})
    return bool(found)
