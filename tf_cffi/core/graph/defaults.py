"""The default graph, and the scope and collection functions that act on it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, cast

from ..operands import scopes
from ..operands.target import Input, Target
from .graph import Graph

_lock = threading.Lock()


def _process_graph() -> Graph:
    if scopes.Process.graph is None:
        with _lock:
            scopes.Process.graph = scopes.Process.graph or Graph()
    return cast(Graph, scopes.Process.graph)


def get_default_graph() -> Graph:
    """The body being traced, or else the graph of the innermost `as_default` block, or else the process's own."""
    graph = scopes.body.get() or scopes.block.get()
    return graph if isinstance(graph, Graph) else _process_graph()


def reset_default_graph() -> None:
    """Replaces the process-wide default graph with an empty one."""
    if get_default_graph() is not _process_graph():
        raise RuntimeError("reset_default_graph does not apply inside `with graph.as_default()`: leave the block first")
    scopes.Process.graph = Graph()


def _graph_near(elements: Iterable[object]) -> Target:
    """Where scopes for these elements belong. In the eager context, all but the device do nothing."""
    targets = (getattr(element, "target", None) or getattr(element, "graph", None) for element in elements)
    graphs = (target for target in targets if isinstance(target, Graph))
    return scopes.body.get() or next(graphs, None) or scopes.block.get() or _process_graph()


@contextlib.contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[object] | None = None
) -> Iterator[str]:
    name = default_name if name is None else name
    with _graph_near(values or ()).name_scope(name) as prefix:
        given = f"{scopes.given_prefix.get()}{name}/" if name and prefix != name else prefix
        with scopes.setting(scopes.given_prefix, given):
            yield prefix


def device(device_name_or_function: scopes.DeviceRequest) -> AbstractContextManager[object]:
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: object, ignore_existing: bool = False) -> AbstractContextManager[object]:
    if isinstance(op, Input) and op.target.is_eager:
        return contextlib.nullcontext()  # an op that uses an eager variable runs where that is anyway
    near = _graph_near([op])
    return (near if isinstance(near, Graph) else get_default_graph()).colocate_with(op, ignore_existing)


def control_dependencies(control_inputs: Iterable[object] | None) -> AbstractContextManager[object]:
    if control_inputs is None:
        return get_default_graph().control_dependencies(None)
    control_inputs = list(control_inputs)
    graph = _graph_near(control_inputs)
    if graph.is_traced and graph is not scopes.body.get() and graph is not scopes.block.get():
        raise ValueError("Cannot wait for an op that was made inside a branch, loop or function: wait for its result")
    return graph.control_dependencies(control_inputs)


def add_to_collection(name: Hashable, value: object) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Iterable[Hashable], value: object) -> None:
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Hashable, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)
