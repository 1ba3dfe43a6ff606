"""Keeps Python callbacks out of GraphDefs, so that no file holds one and none reaches one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..function_calls import close_over, referenced_names
from ..native import protos
from ..native.protos import Message
from ..opdefs import traits

_ALL = traits.CALLBACKS | traits.OFFICIAL_CALLBACKS
_LEFT_OUT = b"left out by tf_cffi"  # the token of a node that once was one of ours


def _callback_nodes(graph_def: Message) -> Iterator[Message]:
    bodies = graph_def.node, *[function.node_def for function in graph_def.library.function]
    return (node for nodes in bodies for node in nodes if node.op in _ALL)


def _was_ours(node: Message) -> bool:
    return node.op in traits.CALLBACKS or ("token" in node.attr and node.attr["token"].s == _LEFT_OUT)


def disarmed(graph_def: Message) -> Message:
    """The GraphDef, or a copy whose callbacks call nothing. Ours become `PyFunc`s, which any TensorFlow can import."""
    if not any(_callback_nodes(graph_def)):
        return graph_def
    copy = protos.GraphDef()
    copy.CopyFrom(graph_def)
    for node in _callback_nodes(copy):
        # With the official package in the process, one of its own tokens is easy to guess.
        node.attr["token"].s = _LEFT_OUT if _was_ours(node) else b""
        node.op = "PyFunc" if node.op in traits.CALLBACKS else node.op
    return copy


def refuse_saving(graph_def: Message) -> None:
    for node in filter(_was_ours, _callback_nodes(graph_def)):
        raise cannot_save(node.name)


def cannot_save(name: str) -> ValueError:
    return ValueError(
        f"A Python callback cannot be saved, exported or frozen, and {name!r} is one or calls one: it comes from "
        "numpy_function, py_function or Dataset.from_generator. Use ops in its place, or make its result an input."
    )


def refuse_borrowed(graph_def: Message, functions: Mapping[str, Message]) -> None:
    """Refuses a GraphDef that names one of a graph's own `functions` to reach a callback in it."""
    if traits.CALLBACKS.isdisjoint(node.op for function in functions.values() for node in function.node_def):
        return
    bodies = graph_def.node, *[function.node_def for function in graph_def.library.function]
    names = {name for nodes in bodies for node in nodes for name in referenced_names(node)}
    names.update(pair.gradient_func for pair in graph_def.library.gradient)
    if not traits.CALLBACKS.isdisjoint(close_over(names, functions)):
        raise ValueError("Cannot import the graph: it names a function that calls one of this graph's Python callbacks")


def refuse_running(op_types: Iterable[str]) -> None:
    if not traits.OFFICIAL_CALLBACKS.isdisjoint(op_types):
        raise ValueError(
            "This run needs a Python callback (PyFunc) of an imported graph, and a file holds no Python. "
            "Feed its results, or build the graph again with tf.numpy_function."
        )
