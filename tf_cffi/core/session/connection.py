"""The life of a TF_Session."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import itertools
import math
import threading
import time
import weakref
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import TYPE_CHECKING, Any, Final, TypeAlias, TypeVar

from ... import errors
from ..config import making_devices
from ..graph.graph import Graph
from ..graph.operation import Operation, Output
from ..native.bindings import Pointer, c_string, checked, lib, own
from ..native.device_list import Device, read_devices
from ..native.forking import claim_threads
from ..native.protos import Message
from . import placement, run_buffers

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
# Sees the ops, op types and feeds of each run before it is first made, and raises to refuse it.
Guard: TypeAlias = Callable[[list[Operation], set[str], list[Output]], None]
ItemKind: TypeAlias = tuple[
    Hashable, ...
]  # equal for ops that would get the same item; first comes the source's handle
Results: TypeAlias = "Future[list[Any]] | list[Any]"  # those of a run, which may be still to come
Taken: TypeAlias = tuple[Results, list[int] | None]  # with the places of one item among them; None is all of them

write_numbers = itertools.count(1)  # unlike `+= 1`, two threads never get the same


def _delete(handle: Pointer, lib: Pointer = lib) -> None:  # bound early: this may run at interpreter exit
    status = lib.TF_NewStatus()
    lib.TF_DeleteSession(handle, status)
    lib.TF_DeleteStatus(status)


def require_time_left(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise errors.DeadlineExceededError("Timed out waiting for the run's input or for room for its output")


class Connection:
    """What a session's prepared runs share. Each run holds `handle`, which is deleted only after the last of them."""

    def __init__(self, graph: Graph, target: str, config: Message, guard: Guard | None = None) -> None:
        claim_threads(self)
        self.graph = graph
        self.handle: Pointer | None = None
        self._held_back: Pointer | None = None  # the handle, while `_pending` has to come first
        self._pending: Callable[[], None] | None = None
        self.feed_array = run_buffers.feed_array  # converts each value that is fed
        self.is_strict = not config.allow_soft_placement
        # Only the pool enforces a time-out, and only a local session can use the calling thread.
        self.may_run_on_caller = not (target or config.operation_timeout_in_ms)
        self.guard: Final = guard
        self.default_seconds = max(config.operation_timeout_in_ms, 0) / 1000
        self.unclaimed: dict[ItemKind, collections.deque[Taken]] = {}  # the items of runs that were given up
        self.waiting_inside: collections.Counter[Hashable] = collections.Counter()  # the runs blocked in each queue
        self.lock = threading.RLock()  # for those two
        self.writes = 0  # changes after each run that may have changed its variables
        self.writes_by_reach: dict[frozenset[str] | None, int] = {}  # the same, by `effects.variables_in_reach`
        self._dependents: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._version = -1
        self.target, self._config = target, copy.deepcopy(config)
        self._config.allow_soft_placement = True  # see `placement`
        # This round trip through MLIR takes a quarter of each first run, and makes no later one faster.
        self._config.graph_options.rewrite_options.disable_tfg_optimizer = True
        self._open()
        self._stop_counting = weakref.finalize(self, graph.running_on.pop, id(self), None)

    def _open(self) -> None:
        options = own(lib.TF_NewSessionOptions(), lib.TF_DeleteSessionOptions)
        serialized = self._config.SerializeToString()
        checked(lib.TF_SetConfig, options, serialized, len(serialized))
        lib.TF_SetTarget(options, c_string(self.target))
        with contextlib.nullcontext() if self.target else making_devices(self._config):
            self.handle = own(checked(lib.TF_NewSession, self.graph.native, options), _delete)

    def after_fork(self) -> None:
        self.handle = self._held_back = None

    @property
    def is_closed(self) -> bool:
        return self._held_back is None and self.handle is None

    def before_next_run(self, update: Callable[[], None]) -> None:
        """Has `update` called once before the session is next used. Runs notice because `handle` is None till then."""
        with self.graph.lock:
            self._held_back, self._pending = self.require_handle(), update
            self.handle = None

    def _catch_up(self) -> Pointer | None:
        with self.graph.lock:
            update, self._pending = self._pending, None
            if update is not None:
                try:
                    update()
                except BaseException:
                    self._pending = update
                    raise
                self.handle, self._held_back = self._held_back, None
            return self.handle or self._held_back  # the latter for the update's own runs

    def note_write(self) -> int:
        """For a change to any variables that no prepared run has made. Gives the new `writes`."""
        self.writes_by_reach[None] = self.writes = next(write_numbers)
        return self.writes

    def require_handle(self) -> Pointer:
        handle = self.handle or (None if self.is_closed else self._catch_up())
        if handle is None:
            claim_threads()
            raise RuntimeError("The session is closed")
        return handle

    def request(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a function of the session that sets something up, and may have to ask a cluster."""
        return checked(function, self.require_handle(), *arguments)

    def outcome(self, call: Future[T], deadline: float = math.inf) -> T:
        """The result of a call in the background. The wait is in Python, where Ctrl-C works."""
        try:
            self._wait(call, deadline)
            return call.result()
        finally:
            del call  # or its error's traceback would keep the session in a cycle

    def _wait(self, call: Future[T], deadline: float) -> None:
        from .background import ends_soon  # most programs never need it

        while not ends_soon(call, deadline):
            require_time_left(deadline)

    @contextlib.contextmanager
    def counted_as_waiting(self, stores: Collection[Hashable]) -> Iterator[None]:
        with self.lock:
            self.waiting_inside.update(stores)
        try:
            yield
        finally:
            with self.lock:
                self.waiting_inside.subtract(stores)

    def reopen(self) -> None:
        """Starts again without any state."""
        self._version = -1
        self._open()
        self.extend()

    @functools.cached_property
    def devices(self) -> list[Device]:
        return read_devices(self.request(lib.TF_SessionListDevices))

    def extend(self) -> None:
        """Sends the session the graph's new nodes. Doing it here spares each run the look at the graph."""
        graph, options = self.graph, self._config.graph_options
        with graph.lock:
            if self._version == graph.version:
                return
            try:
                self._send_nodes()
            except errors.InvalidArgumentError:
                if self._version >= 0 or options.place_pruned_graph:
                    raise
                options.place_pruned_graph = True  # not the default, as it turns the graph optimizer off
                self._open()
                self._send_nodes()
            self._version = graph.version
            if not options.place_pruned_graph:
                graph.running_on[id(self)] = frozenset(device.device_type for device in self.devices)

    def _send_nodes(self) -> None:
        if not self._config.graph_options.place_pruned_graph:
            with contextlib.suppress(errors.InvalidArgumentError):
                self.request(lib.TF_ExtendSession)
                return
        with placement.without_absent_jobs(self.graph, [device.name for device in self.devices]):
            self.request(lib.TF_ExtendSession)

    def close_with(self, other: Connection) -> None:
        """Makes closing this session close the other too."""
        self._dependents.add(other)
        if self.is_closed:
            other.close()

    def close(self) -> None:
        if self._pending:
            self.note_write()  # for all that will ever be known
        handle = self.handle or self._held_back
        self.handle = self._held_back = self._pending = None
        self._stop_counting()
        for other in list(self._dependents):
            other.close()
        self.unclaimed.clear()
        if handle is not None:
            with contextlib.suppress(errors.OpError):
                checked(lib.TF_CloseSession, handle)
