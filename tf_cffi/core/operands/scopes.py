"""The `with` blocks that are open. Each thread and each asyncio task has its own."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from ..devices import DeviceName
from ..native import protos
from ..opdefs.definitions import Call
from .target import Target

T = TypeVar("T")


class Node(Protocol):
    """An `Operation`, as a scope holds it."""

    name: str
    native: Any

    @property
    def device(self) -> str: ...

    def colocation_groups(self) -> list[bytes]: ...


class Runner(Protocol):
    """A `Session`, as `eval` uses it."""

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any: ...


class PendingOp(NamedTuple):
    """What a device function is told about the op that it places."""

    name: str
    type: str
    device: str

    @property
    def node_def(self) -> protos.Message:
        """Without its inputs and attributes."""
        return protos.NodeDef(name=self.name, op=self.type, device=self.device)


DeviceRequest: TypeAlias = DeviceName | Callable[[PendingOp], DeviceName | None] | None


class ControlBlock(NamedTuple):
    dependencies: tuple[Node, ...]
    made_inside: set[Node]


class Scope(NamedTuple):
    """What the open blocks of one graph add to each new op."""

    prefix: str = ""
    device: str = ""
    device_functions: tuple[Callable[[PendingOp], DeviceName | None], ...] = ()
    colocated: tuple[Node, ...] = ()
    controls: tuple[ControlBlock, ...] = ()


NO_SCOPE = Scope()
Recorder: TypeAlias = Callable[[Call, Sequence[Any], Any], None]  # given an op, its flat inputs and its outputs


class Process:
    """What holds for all threads."""

    graph: Target | None = None  # the default graph outside all blocks, from its first use on


by_graph: ContextVar[Mapping[Target, Scope]] = ContextVar("scopes", default=MappingProxyType({}))
# The innermost `graph.as_default()` or `tf.eager()` block.
block: ContextVar[Target | None] = ContextVar("block", default=None)
# The function body being traced, which takes every op.
body: ContextVar[Target | None] = ContextVar("body", default=None)
# The names given to the open `tf.name_scope` blocks, before a graph has made them unique.
given_prefix: ContextVar[str] = ContextVar("given_prefix", default="")
# For each graph, the rule by op type that its open `gradient_override_map` blocks ask for.
gradient_overrides: ContextVar[Mapping[Target, Mapping[str, str]]] = ContextVar(
    "gradient_overrides", default=MappingProxyType({})
)
session: ContextVar[Runner | None] = ContextVar("session", default=None)
# Whether TensorFlow is waiting for this code, which a kernel has called.
in_callback: ContextVar[bool] = ContextVar("in_callback", default=False)
# Callbacks that see every applied op: gradient tapes.
recorders: ContextVar[tuple[Recorder, ...]] = ContextVar("recorders", default=())
# Callbacks that are told the name of each variable before it is made: functions being traced.
variable_watchers: ContextVar[tuple[Callable[[str], None], ...]] = ContextVar("variable_watchers", default=())


class setting(Generic[T]):
    """A block in which a context variable has this value. It is a class because generators are slow to enter."""

    __slots__ = ("_previous", "_value", "_variable")

    def __init__(self, variable: ContextVar[T], value: T) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> T:
        self._previous = self._variable.get()
        self._variable.set(self._value)
        return self._value

    def __exit__(self, *exception: object) -> None:
        self._variable.set(self._previous)  # unlike a token, this works when the block ends in another context


def of(graph: Target) -> Scope:
    return by_graph.get().get(graph, NO_SCOPE)


def changed(graph: Target, **changes: Any) -> contextlib.AbstractContextManager[object]:
    return setting(by_graph, {**by_graph.get(), graph: of(graph)._replace(**changes)})


def record(call: Call, inputs: Sequence[Any], outputs: Any) -> None:
    """Tells the open tapes of an op that has been applied."""
    for recorder in recorders.get():
        recorder(call, inputs, outputs)


def runner(given: Runner | None) -> Runner:
    """The given session, or else the default one."""
    found = given or session.get()
    if found is None:
        raise ValueError("There is no default session: pass `session=`, or use `with session.as_default():`")
    return found
