"""Keeps TensorFlow's optimizer from fusing stored ops that one of its sets of CPU kernels then gets wrong.

A fence is an EnsureShape between two such ops. It copies nothing, and the optimizer does not look through it.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...core.graph.graph import Graph
from ...core.native import protos
from ...core.native.protos import Message
from ...core.shapes import Shape
from ..edges import Edge
from ..flat_graph import IDENTITIES, FlatGraph, Node
from ..function_body import FunctionBody
from ..library import functions_of
from .strided_gradients import pick_pixels_first

_CONVOLUTIONS = frozenset({"Conv2D", "Conv3D", "DepthwiseConv2dNative"})
_NORMALIZATIONS = frozenset({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"})
_SUMS = frozenset({"Add", "AddN", "AddV2", "BiasAdd", *_NORMALIZATIONS})
_PASSERS = IDENTITIES | {"StopGradient"}
_WEIGHTS = frozenset({"Const", "ReadVariableOp", "VariableV2"})
_FENCE = "EnsureShape"
_SMALL_ELEMENTS = 64  # a larger constant is no shape, so inference does not need its value

_Inferred = Callable[[], Graph | None] | None  # what gives a graph to ask for shapes. A function has none.


class _Fence(NamedTuple):
    reader: Node
    position: int
    rank: int
    typed_like: Node


def fenced(graph_def: Message, imported: Callable[[Message], Graph | None]) -> Message:
    """The GraphDef itself if it needs no fence, or else a copy. `imported` gives a graph to ask for shapes.

    Nodes that cannot be read are left as they are, for the import or the run to report.
    """
    graph, bodies, functions = None, {}, functions_of(graph_def)
    with contextlib.suppress(ValueError):
        inferred = functools.cache(lambda: imported(_without_weights(graph_def)))
        if _may_need_fences(graph_def.node) and _fence_for_kernels(flat := FlatGraph(graph_def.node), inferred):
            graph = flat
    for index, function in enumerate(graph_def.library.function):
        with contextlib.suppress(ValueError, LookupError, TypeError):
            if _may_need_fences(function.node_def) and _fence_for_kernels(body := FunctionBody(function, functions)):
                bodies[index] = body
    if graph is None and not bodies:
        return graph_def
    result = protos.GraphDef(versions=graph_def.versions, library=graph_def.library)
    if graph_def.HasField("debug_info"):
        result.debug_info.CopyFrom(graph_def.debug_info)
    if graph is None:
        result.node.extend(graph_def.node)
    else:
        graph.write(result.node)
    for index, body in bodies.items():
        body.write_function(result.library.function[index])
    return result


def lift_fences(graph: FlatGraph) -> None:
    """Lets our rewrites see past those after a convolution or its bias. `restore_fences` or an import follows."""
    for node in graph.of_type(_FENCE):
        source = graph.producer(node, 0)
        source = graph.producer(source, 0) if source.op == "BiasAdd" else source
        is_idle = source.op in _CONVOLUTIONS and node.get("shape") == (None,) * _rank(source)
        if is_idle and not (node.controls or graph.is_root(node)):
            graph.replace_readers(node.output, node.inputs[0])
    graph.prune()


def restore_fences(graph: FlatGraph) -> None:
    """For a graph with inferred shapes."""
    _fence_for_kernels(graph, lambda: None)


def fence_factors(graph: FlatGraph) -> None:
    """Stops a factor from going into constant weights, as it would even where their dtype cannot hold the product."""
    fences = [
        _Fence(node, position, _rank(source), node)
        for node in graph.of_type("Mul")
        for position in (0, 1)
        if (source := _producer(graph, node, position)).op in _CONVOLUTIONS
    ]
    _insert(graph, fences)


def fence_roots(graph: FlatGraph) -> None:
    """With oneDNN, a batch normalization between a convolution and a swish is fused away even if it is fetched."""
    fences = [
        _Fence(node, 0, _rank(convolution), node)
        for node in graph.of_type("Sigmoid")
        if (source := _producer(graph, node, 0)).op in _NORMALIZATIONS and graph.is_root(source)
        if (convolution := _producer(graph, source, 0)).op in _CONVOLUTIONS
    ]
    _insert(graph, fences)


def _producer(graph: FlatGraph, node: Node, position: int) -> Node:
    """What the optimizer takes an input to come from."""
    return graph.producer(node, position, _PASSERS, past_roots=True)


def _input_shape(graph: FlatGraph, node: Node, position: int, inferred: _Inferred) -> Shape:
    if position < len(node.inputs) and (stated := graph.shape(node.inputs[position])) is not None:
        return stated
    imported = inferred and inferred()
    return imported.get_operation_by_name(node.name).inputs[position].static_shape if imported else None


def _may_need_fences(node_defs: Iterable[Message]) -> bool:
    return any(node.op in _CONVOLUTIONS or (node.op == "BiasAdd" and _channels(node) == 1) for node in node_defs)


def _without_weights(graph_def: Message) -> Message:
    outline = protos.GraphDef(versions=graph_def.versions, library=graph_def.library)
    for node in graph_def.node:
        tensor = node.attr["value"].tensor if node.op == "Const" and "value" in node.attr else None
        if tensor is None or math.prod(dim.size for dim in tensor.tensor_shape.dim) <= _SMALL_ELEMENTS:
            outline.node.append(node)
        else:
            stand_in = outline.node.add(name=node.name, op="Placeholder", input=node.input)
            stand_in.attr["dtype"].type = tensor.dtype
            stand_in.attr["shape"].shape.CopyFrom(tensor.tensor_shape)
    return outline


def _insert(graph: FlatGraph, fences: Iterable[_Fence]) -> bool:
    made: dict[Edge, Node] = {}
    for reader, position, rank, typed_like in fences:
        edge = reader.inputs[position]
        if edge not in made:
            made[edge] = graph.add(f"{edge.node}/unfused", _FENCE, [edge], reader.proto.device, shape=[None] * rank)
            made[edge].attr["T"].type = typed_like.attr["T"].type if "T" in typed_like.attr else 0
        graph.set_input(reader, position, made[edge].output)
    return bool(made)


def _fence_for_kernels(graph: FlatGraph, inferred: _Inferred = None) -> bool:
    """Whether any fence was needed."""
    unfusable = [node for node in graph.of_type(*_CONVOLUTIONS) if _runs_only_unfused(graph, node, inferred)]
    fences = [
        _Fence(reader, position, _rank(node), node)
        for node in unfusable
        for reader in graph.readers(node.output)
        for position, edge in enumerate(reader.inputs)
        if edge == node.output and reader.op != _FENCE
    ]
    padded = [node for node in graph.of_type("Conv2D", "Conv3D") if _would_lose_padding(graph, node)]
    fences += [_Fence(node, 0, _rank(node), node) for node in padded]
    fences += _before_residual_sums(graph)
    if any(_channels(node) == 1 for node in graph.of_type(*_CONVOLUTIONS, *_SUMS)):
        fences += _between_layouts(graph, set(unfusable), inferred)
    has_fences = _insert(graph, {fence[:2]: fence for fence in fences}.values())
    return pick_pixels_first(graph, lambda node: _filter_shape(graph, node, inferred)) or has_fences


def _filter_shape(graph: FlatGraph, gradient: Node, inferred: _Inferred) -> Shape:
    if (sizes := graph.value(gradient.inputs[1], past_roots=True)) is not None:
        return tuple(sizes.ravel().tolist())
    shaped = inferred and inferred()
    return shaped.get_tensor_by_name(f"{gradient.name}:0").static_shape if shaped else None


def _between_layouts(graph: FlatGraph, unfusable: set[Node], inferred: _Inferred) -> Iterator[_Fence]:
    for node in graph.of_type(*_SUMS):
        for position in range(len(node.inputs)):
            source = _producer(graph, node, position)
            if source not in unfusable and source.op != _FENCE and _mixes_layouts(source, node, position):
                is_convolved = source.op in _CONVOLUTIONS
                if rank := _rank(source) if is_convolved else len(_input_shape(graph, node, position, inferred) or ()):
                    yield _Fence(node, position, rank, node)


def _runs_only_unfused(graph: FlatGraph, node: Node, inferred: _Inferred) -> bool:
    if node.op == "DepthwiseConv2dNative":  # oneDNN aborts the process
        return bool(node.get("padding") == b"EXPLICIT")
    if node.op != "Conv2D":
        return False
    images, weights = _input_shape(graph, node, 0, inferred), _input_shape(graph, node, 1, inferred)
    # With oneDNN, this and its bias fail in a process that has run a depthwise convolution of the same sizes.
    if weights and weights[2:] == (1, 1):
        return True
    # Without oneDNN, a fused convolution cannot have groups.
    given = images[_channels(node)] if images and len(images) == 4 else None
    taken = weights[2] if weights and len(weights) == 4 else None
    if given is None or taken is None:
        return inferred is not None  # a function often states no shapes, and most convolutions gain by fusing
    return given != taken


def _would_lose_padding(graph: FlatGraph, convolution: Node) -> bool:
    """oneDNN's convolution takes over the padding of its input, and forgets that of the batch and the channels."""
    pad = _producer(graph, convolution, 0)
    if pad.op != "Pad":
        return False
    amounts = _producer(graph, pad, 1).output
    value = graph.value(amounts, past_roots=True) if graph.shape(amounts) == (_rank(convolution), 2) else None
    return value is None or bool(value[[0, _channels(convolution)]].any())


def _before_residual_sums(graph: FlatGraph) -> Iterator[_Fence]:
    """A convolution fused with its bias and a sum can crash in concurrent runs, and drops a leaky ReLU's slope."""
    for node in graph.of_type("Add", "AddN", "AddV2"):
        terms = [_producer(graph, node, position) for position in range(len(node.inputs))]
        for position, term in enumerate(terms if all(term.op not in _WEIGHTS for term in terms) else ()):
            if term.op == "BiasAdd" and (source := _producer(graph, term, 0)).op in ("Conv2D", "Conv3D"):
                yield _Fence(node, position, _rank(source), node)


def _mixes_layouts(source: Node, reader: Node, position: int) -> bool:
    """Sums are reordered and fused as if all had their channels on one axis."""
    if source.op == "BiasAdd" or (source.op in _CONVOLUTIONS and not reader.op.startswith("Add")):
        return _channels(source) != _channels(reader)
    return reader.op == "BiasAdd" and position == 0 and _channels(reader) == 1


def _channels(node: Node | Message) -> int:
    return 1 if "data_format" in node.attr and node.attr["data_format"].s.startswith(b"NC") else -1


def _rank(convolution: Node) -> int:
    return 5 if convolution.op == "Conv3D" else 4
