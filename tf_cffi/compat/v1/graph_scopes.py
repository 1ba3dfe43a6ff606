"""Scopes, collections and modes of the default graph."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from ...core.graph.defaults import get_default_graph, name_scope
from ...core.native.protos import Message
from ...core.operands import scopes
from ...core.tensor import EAGER, eager


def get_collection_ref(key: Hashable) -> list[Any]:
    return get_default_graph().get_collection_ref(key)


def container(container_name: str) -> AbstractContextManager[str]:
    return get_default_graph().container(container_name)


def op_scope(
    values: Iterable[object] | None, name: str | None, default_name: str | None = None
) -> AbstractContextManager[str]:
    return name_scope(name, default_name, values)


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """A block whose ops are outside all branches, loops and functions, and wait for nothing."""
    body = scopes.body.get()
    target = get_default_graph().root if body else scopes.block.get() or get_default_graph()
    with scopes.setting(scopes.body, None), target.as_default(), target.control_dependencies(None):
        yield


def enable_eager_execution(config: Message = None, device_policy: object = None, execution_mode: object = None) -> None:
    """From now on this thread's ops run at once, outside the blocks of graphs and sessions."""
    if scopes.block.get() not in (None, EAGER):
        raise ValueError("enable_eager_execution belongs at the start of a program, outside the block of any graph")
    (eager() if config is None else eager(config=config)).__enter__()


def disable_eager_execution() -> None:
    if scopes.block.get() is EAGER:
        scopes.block.set(None)
