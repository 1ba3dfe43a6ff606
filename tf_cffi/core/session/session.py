"""Sessions: they run a graph and hold its variables."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .. import nest
from ..config import make_config
from ..graph.defaults import get_default_graph
from ..graph.graph import Graph
from ..graph.operation import Operation, Output
from ..native import protos
from ..native.bindings import buffer_bytes, empty_buffer, new_buffer
from ..native.device_list import Device
from ..operands import scopes
from .composites import fed_parts, opened, prepare_whole
from .connection import Connection, Guard
from .plan import RunSettings
from .preparing import Runner

if TYPE_CHECKING:
    from .partial import PartialRun, Step
    from .profile import Profile

T = TypeVar("T")
Constructor = TypeVar("Constructor", bound=Callable[..., None])

_MAX_CACHED = 256
_PLAIN_FETCHES = frozenset({Output, Operation, str})
_NO_FEEDS: dict[object, object] = {}
_entered: ContextVar[tuple[contextlib.ExitStack, ...]] = ContextVar("entered", default=())


def graph_may_come_first(constructor: Constructor) -> Constructor:
    """Accepts `Session(graph, target=...)` beside the official order, which no single signature can."""

    @functools.wraps(constructor)
    def construct(self: Session, /, *arguments: object, **keywords: object) -> None:
        if len(arguments) == 1 and isinstance(arguments[0], Graph | None) and "graph" not in keywords:
            constructor(self, graph=arguments[0], **keywords)
        else:
            constructor(self, *arguments, **keywords)

    return cast(Constructor, construct)


class Session:
    """Runs `graph` (by default, the default graph). Runs release the GIL and may come from many threads.

    The keywords are laid over `config`, which is a ConfigProto or its bytes. With a `target` such as
    "grpc://host:port" the graph runs on a cluster, whose tasks may be silent for `grace_period` seconds. The
    graph may also come first: `Session(graph)`. A `guard` sees the ops of each new run, and raises to refuse it.
    """

    @graph_may_come_first
    def __init__(
        self,
        target: str | bytes | Graph | None = "",
        graph: Graph | None = None,
        config: protos.Message = None,
        *,
        grace_period: float = 30,
        intra_op_threads: int | None = None,
        inter_op_threads: int | None = None,
        allow_soft_placement: bool | None = None,
        cpu_devices: int | None = None,
        gpu_memory_growth: bool | None = None,
        jit: bool | None = None,
        guard: Guard | None = None,
    ) -> None:
        if not isinstance(target, str | bytes | None):
            raise TypeError(f"Session takes a target such as 'grpc://host:port', or else a Graph, not {target!r}")
        if not isinstance(graph, Graph | None):
            raise TypeError(f"`graph` must be a Graph, not {graph!r}")
        target = target.decode() if isinstance(target, bytes) else target or ""
        self.config = make_config(
            config,
            intra_op_threads=intra_op_threads,
            inter_op_threads=inter_op_threads,
            allow_soft_placement=allow_soft_placement,
            cpu_devices=cpu_devices,
            gpu_memory_growth=gpu_memory_growth,
            jit=jit,
        )
        graph = graph or get_default_graph()
        if target:
            from .remote import RemoteConnection  # most programs never need it

            self.connection: Connection = RemoteConnection(graph, target, self.config, guard, grace_period)
        else:
            self.connection = Connection(graph, target, self.config, guard)
        self._runners: dict[Hashable, Runner] = {}
        self._steps: dict[Hashable, Step] = {}

    @property
    def graph(self) -> Graph:
        return self.connection.graph

    @property
    def graph_def(self) -> protos.Message:
        return self.graph.as_graph_def(add_shapes=self.config.graph_options.infer_shapes)

    @property
    def sess_str(self) -> str:
        """The target."""
        return self.connection.target

    def run(
        self,
        fetches: object,
        feed_dict: Mapping[Any, object] | None = None,
        options: protos.Message = None,
        run_metadata: protos.Message = None,
        *,
        timeout: float | None = None,
    ) -> Any:
        """Computes `fetches`: outputs, operations, variables or names, in any nesting, which the result has too.

        `feed_dict` gives values for any tensors of the graph. `timeout` is in seconds. `options` is a RunOptions,
        and a RunMetadata given as `run_metadata` receives what those ask for.
        """
        if feed_dict is None:
            feed_dict = _NO_FEEDS
        values: Collection[object]
        is_plain = type(fetches) in _PLAIN_FETCHES
        leaves = fetches if is_plain else tuple(nest.flatten(fetches))
        try:
            run, values = self._runners[leaves, tuple(feed_dict)], feed_dict.values()
        except (KeyError, TypeError, AttributeError):
            run, values = self._new_runner(leaves, feed_dict)
        if timeout is None and options is None and run_metadata is None:
            results = run(values)
        else:
            results = _run_with_options(run, values, options, run_metadata, timeout)
        return results[0] if is_plain else nest.pack(fetches, results)

    def profile(self, fetches: object, feed_dict: Mapping[Any, object] | None = None) -> Profile:
        """Runs `fetches` once, and gives the time that each op took. A first run includes one-time work."""
        from .profile import Profile  # most programs never need it

        metadata = protos.RunMetadata()
        results = self.run(fetches, feed_dict, protos.RunOptions(trace_level="FULL_TRACE"), metadata)
        return Profile(metadata, results)

    def prepare(self, fetches: Sequence[object], feeds: Sequence[object]) -> Runner:
        """What makes each run of these flat fetches and feeds. A subclass may accept more kinds of them."""
        return prepare_whole(self.connection, fetches, feeds)

    def _new_runner(self, leaves: Hashable, feed_dict: Mapping[Any, object]) -> tuple[Runner, Collection[object]]:
        if isinstance(feed_dict, list | tuple) and not feed_dict:
            feed_dict = _NO_FEEDS
        if not isinstance(feed_dict, Mapping):
            raise TypeError(f"feed_dict maps tensors to values; it cannot be {type(feed_dict).__name__}")
        feed_dict = _without_tuple_keys(feed_dict)
        fetches, feeds = leaves if isinstance(leaves, tuple) else [leaves], tuple(feed_dict)
        run = _cached(self._runners, (leaves, feeds), lambda: self.prepare(fetches, feeds))
        return run, feed_dict.values()

    def make_callable(
        self, fetches: object, feed_list: Iterable[object] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function that takes a value for each entry of `feed_list` and runs `fetches`.

        With `accept_options` it also takes the keywords `options`, `run_metadata` and `timeout` of `run`.
        """
        if isinstance(feed_list, Output | str):
            raise TypeError("feed_list is a list of tensors, not a single one")
        feeds = list(feed_list or ())
        run = self.prepare(nest.flatten(fetches), feeds)
        count, is_plain = len(feeds), not nest.is_nested(fetches)
        structure = nest.map_structure(lambda _: None, fetches)  # the caller may change theirs

        def call(*values: object) -> Any:
            if len(values) != count:
                raise _wrong_count(feeds, values)
            return run(values)[0] if is_plain else nest.pack(structure, run(values))

        def call_with_options(
            *values: object,
            options: protos.Message = None,
            run_metadata: protos.Message = None,
            timeout: float | None = None,
        ) -> Any:
            if len(values) != count:
                raise _wrong_count(feeds, values)
            return nest.pack(structure, _run_with_options(run, values, options, run_metadata, timeout))

        return call_with_options if accept_options else call

    def partial_run_setup(self, fetches: object, feeds: object = None) -> PartialRun:
        """Starts a step whose feeds and fetches are given bit by bit, each once, to `partial_run`."""
        from .partial import PartialRun, Step  # most programs never need it

        key = tuple(nest.flatten(opened(fetches))), () if feeds is None else tuple(nest.flatten(opened(feeds)))
        return PartialRun(_cached(self._steps, key, lambda: Step(self.connection, *key)))

    def partial_run(self, handle: PartialRun, fetches: object, feed_dict: Mapping[Any, object] | None = None) -> Any:
        if getattr(handle, "connection", None) is not self.connection:
            raise ValueError("The handle does not come from this session's partial_run_setup")
        feed_dict = _without_tuple_keys(feed_dict or {})
        fetches, feeds = opened(fetches), list(feed_dict)
        values = fed_parts(feeds, feed_dict.values())
        return nest.pack(fetches, handle.run(nest.flatten(fetches), nest.flatten(opened(feeds)), values))

    def list_devices(self) -> list[Device]:
        self.connection.require_handle()
        return list(self.connection.devices)

    def as_default(self) -> AbstractContextManager[Session]:
        """A block in which `Output.eval` and `Operation.run` use this session."""
        return cast("AbstractContextManager[Session]", scopes.setting(scopes.session, self))

    def close(self) -> None:
        """Cancels the runs in flight and frees the session once they have returned. It never raises."""
        self.connection.close()
        self._runners.clear()
        self._steps.clear()

    def __enter__(self) -> Session:
        """Makes the session and its graph the defaults, and closes it at the end."""
        blocks = contextlib.ExitStack()
        blocks.enter_context(self.graph.as_default())
        blocks.enter_context(self.as_default())
        blocks.enter_context(scopes.setting(_entered, (*_entered.get(), blocks)))
        return self

    def __exit__(self, *exception: object) -> None:
        for blocks in _entered.get()[-1:]:
            blocks.close()
        self.close()


def get_default_session() -> Session | None:
    return cast("Session | None", scopes.session.get())


def session_or_default(session: Session | None) -> Session:
    return cast(Session, scopes.runner(session))


def _cached(cache: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    with contextlib.suppress(KeyError, TypeError):  # a bad fetch may be unhashable: `make` names it
        return cache[key]
    made = make()
    if len(cache) >= _MAX_CACHED:
        cache.clear()
    cache[key] = made
    return made


def _wrong_count(feeds: list[object], values: tuple[object, ...]) -> TypeError:
    return TypeError(
        f"Expected {len(feeds)} values ({[getattr(feed, 'name', feed) for feed in feeds]}), not {len(values)}"
    )


def _run_with_options(
    run: Runner,
    values: Collection[object],
    options: protos.Message,
    run_metadata: protos.Message,
    timeout: float | None,
) -> list[Any]:
    serialized = b"" if options is None else protos.coerce(protos.RunOptions, options).SerializeToString()
    if run_metadata is None:
        return run(values, run_settings(serialized, timeout))
    if not hasattr(run_metadata, "step_stats"):
        raise TypeError(f"run_metadata is a RunMetadata to fill, not {type(run_metadata).__name__}")
    run_metadata.Clear()  # also if the run fails
    report = empty_buffer()
    results = run(values, run_settings(serialized, timeout)._replace(metadata=report))
    run_metadata.ParseFromString(buffer_bytes(report))
    return results


@functools.lru_cache(maxsize=16)
def run_settings(serialized: bytes, timeout: float | None) -> RunSettings:
    if timeout is not None:  # of two values for a field, the later counts
        serialized += protos.RunOptions(timeout_in_ms=_milliseconds(timeout)).SerializeToString()
    seconds = max(protos.RunOptions.FromString(serialized).timeout_in_ms, 0) / 1000
    return RunSettings(options=new_buffer(serialized), seconds=seconds)


def _milliseconds(timeout: float) -> int:
    if not timeout > 0:
        raise ValueError(f"timeout is a positive number of seconds, not {timeout}")
    return math.ceil(min(timeout, 1e9) * 1000)


def _without_tuple_keys(feed_dict: Mapping[Any, object]) -> Mapping[Any, object]:
    """Spreads entries such as `(x, y): (1, 2)`."""
    flat = {}
    for key, value in feed_dict.items():
        if not isinstance(key, tuple):
            flat[key] = value
        elif isinstance(value, list | tuple) and len(key) == len(value):
            flat.update(_without_tuple_keys(dict(zip(key, value, strict=True))))
        else:
            raise ValueError(f"The feed for {key!r} must be a sequence of {len(key)} values")
    return flat
