"""A run, prepared: its fetches and feeds resolved and checked once."""

from __future__ import annotations

import collections
import functools
import weakref
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple, overload

from numpy import ndarray

from ... import errors
from .. import buffers, dtypes
from ..graph import dependencies
from ..graph.error_origins import explained
from ..graph.graph import Graph
from ..graph.operation import Operation, Output
from ..native import protos
from ..native.bindings import NULL, Pointer, error_of, ffi, lib, new_buffer
from ..opdefs import traits
from ..tensor import Tensor
from . import effects, empty_images, grappler_workarounds, placement
from .connection import Connection, write_numbers
from .helper_nodes import Element, Replacements
from .run_buffers import SMALL_BYTES, Feed, RunBuffers
from .small_steps import SmallSteps, may_be_small
from .thread_choice import QUICK_NS, ThreadChoice

_from_buffer, _run = ffi.from_buffer, lib.tfc_run
_NEVER = 2**62
_ON_CALLER = new_buffer(protos.RunOptions(inter_op_thread_pool=-1).SerializeToString())


class RunSettings(NamedTuple):
    """What sets a run apart from the ordinary. Such a run is made in the pool."""

    options: Pointer = NULL
    metadata: Pointer = NULL
    partial_handle: Pointer = NULL
    seconds: float = 0  # the time-out in `options`, if any


@overload
def resolve(graph: Graph, element: object, role: Literal["feed"]) -> Output: ...
@overload
def resolve(graph: Graph, element: object, role: str) -> Element: ...
def resolve(graph: Graph, element: object, role: str) -> Element:
    """The Output or Operation meant by a fetch or a feed key."""
    try:
        resolved: Element = graph.as_graph_element(element, allow_operation=role == "fetch")
    except (KeyError, TypeError, ValueError) as error:
        raise errors.reworded(error, f"Cannot {role} {element!r:.200}: {error.args[0]}") from None
    if role == "feed" and hasattr(element, "read_value"):
        raise TypeError(f"Cannot feed the variable {getattr(element, 'name', element)!r}: use its `assign`")
    if role == "fetch" and not graph.is_fetchable(resolved):
        raise ValueError(f"Cannot fetch {resolved.name!r}: `prevent_fetching` forbids it")
    if role == "fetch" and isinstance(element, str) and isinstance(resolved, Output):
        return graph.value_of(resolved)
    return resolved


def _is_variable(fetch: object, edge: Output) -> bool:
    return hasattr(fetch, "read_value") or not edge.op.inputs or (isinstance(fetch, str) and fetch != edge.name)


class Plan:
    """Runs a fixed list of fetches on a fixed list of feeds, from any number of threads."""

    def __init__(
        self, connection: Connection, fetches: Sequence[object], feeds: Sequence[object], labels: Sequence[str] = ()
    ) -> None:
        """`labels` say what errors call each feed, where its name would mean little to the user."""
        graph = connection.graph
        self.connection, self._feed_array = connection, connection.feed_array
        self.feeds = [resolve(graph, feed, "feed") for feed in feeds]
        self.labels = labels or [repr(edge.name) for edge in self.feeds]
        if len(set(self.feeds)) < len(self.feeds):
            raise ValueError(f"{collections.Counter(self.feeds).most_common(1)[0][0].name!r} is fed twice")
        self.requested = list(fetches)  # as they were given, which tells a variable from its value
        self.wanted = [resolve(graph, fetch, "fetch") for fetch in fetches]
        self._arrange({})
        self._reads: Plan | None = None  # of the variables that are fetched beside their updates
        self.takes_empty_feeds = True
        self._may_write = True
        self._reach: frozenset[str] | None = None
        self._borrow_from = _NEVER
        self._small_steps: SmallSteps | None = None
        self._frames: list[RunBuffers] = []
        self._frames_with_settings: list[RunBuffers] = []
        self._thread_choices: dict[int, ThreadChoice] = collections.defaultdict(ThreadChoice)
        for edge in self.feeds:
            graph.plans_feeding.setdefault(edge, weakref.WeakSet()).add(self)

    def _arrange(self, late: dict[int, Output]) -> None:
        """`late` has the fetches, by position, that are left to a second run, whose results follow this one's."""
        fed = {edge: ~index for index, edge in enumerate(self.feeds)}
        unique = dict.fromkeys(element for index, element in enumerate(self.wanted) if index not in late)
        self.fetches = [edge for edge in unique if isinstance(edge, Output) and edge not in fed]
        self.targets = [op for op in unique if isinstance(op, Operation)]
        self.is_idle = not (self.fetches or self.targets)
        # Where each wanted value is: a position among the results, the feeds (as ~position), or nowhere.
        places: dict[Element, int] = {edge: index for index, edge in enumerate(self.fetches)}
        places.update(fed.items())
        late_places = {index: place for place, index in enumerate(late, len(self.fetches))}
        sources = [late_places.get(index, places.get(element)) for index, element in enumerate(self.wanted)]
        self._sources = None if len(sources) == len(self.fetches) else sources

    @functools.cached_property
    def ops(self) -> list[Operation]:
        """Those that a run executes."""
        return dependencies.needed_ops([*self.fetches, *self.targets], set(self.feeds))

    @functools.cached_property
    def op_types(self) -> set[str]:
        return dependencies.op_types(self.ops)

    def replacing(self, replaced: Replacements, more_feeds: Sequence[Output] = ()) -> Plan:
        """The same run on stand-ins."""
        fetches = [replaced.get(*pair) for pair in zip(self.wanted, self.requested, strict=True)]
        labels = [*self.labels, *[repr(edge.name) for edge in more_feeds]]
        return Plan(self.connection, fetches, list(map(replaced.of, [*self.feeds, *more_feeds])), labels)

    def prepare(self) -> Plan:
        """Brings the session up to date with the graph, and fits the run to its ops. `preparing` checks those."""
        connection, ops, op_types = self.connection, self.ops, self.op_types
        connection.require_handle()
        try:
            connection.extend()
            if connection.is_strict:
                placement.require_devices(ops, [device.name for device in connection.devices])
        except errors.OpError as error:
            raise explained(connection.graph, error) from None
        if effects.only_reads_inputs(op_types) and not any(edge.dtype.is_opaque for edge in self.fetches):
            self._borrow_from = SMALL_BYTES
        if not traits.LOOPS.isdisjoint(op_types):
            self._thread_choices = collections.defaultdict(lambda: ThreadChoice(has_loop=True))
        self._may_write = effects.may_write_variables(op_types)
        self._reach = effects.variables_in_reach(ops) if self._may_write else None
        if self._may_write and may_be_small(ops, op_types, self.feeds):
            self._small_steps = SmallSteps(ops, self.feeds)
        if len(self.wanted) > 1 and self._may_write:
            self._put_reads_last()
        if "LogicalNot" in op_types and traits.SWITCHES.isdisjoint(op_types):
            self.targets += grappler_workarounds.negated_comparisons(ops)
        return self

    def _put_reads_last(self) -> None:
        """Nothing orders a variable's read after its update within a step, so the read gets a run of its own."""
        fed = set(self.feeds)
        reads = {
            index: edge
            for index, edge in enumerate(self.wanted)
            if isinstance(edge, Output) and effects.is_plain_read(edge.op) and fed.isdisjoint((edge, *edge.op.inputs))
        }
        if not 0 < len(reads) < len(self.wanted):
            return
        used = set(dependencies.needed_ops([item for index, item in enumerate(self.wanted) if index not in reads], fed))
        # A read that the step uses is a tensor like any other, unless it was asked for as the variable.
        late = {i: edge for i, edge in reads.items() if edge.op not in used or _is_variable(self.requested[i], edge)}
        if late:
            self._arrange(late)
            self._reads = Plan(self.connection, list(late.values()), ())

    def forget_shapes(self) -> None:
        self._frames, self._frames_with_settings = [], []

    def run(self, values: Collection[object], settings: RunSettings | None = None) -> list[Any]:
        """A value for each fetch."""
        handle = self.connection.handle or self.connection.require_handle()
        frames = self._frames if settings is None else self._frames_with_settings
        try:
            frame = frames.pop()
        except IndexError:
            frame = self._new_frame(settings is None and self.connection.may_run_on_caller)
        if settings is not None:
            frame.c.options, frame.c.metadata, frame.c.partial_handle, _ = settings
        try:
            data = []
            for feed, value in zip(frame.feeds, values):  # noqa: B905 (callers have checked the count)
                if type(value) is ndarray and value.dtype is feed.dtype and value.shape == feed.shape:
                    try:
                        data.append(_from_buffer(value))
                        continue
                    except ValueError:  # not contiguous
                        pass
                data.append(self._convert(frame, feed, value, values))
            flags = 0 if self.is_idle else _run(handle, frame.c, data)
            results = self._finish(frame, flags, values) if flags else [read() for read in frame.readers]
        finally:
            frames.append(frame)
            if self._may_write:
                self.connection.writes_by_reach[self._reach] = self.connection.writes = next(write_numbers)
        return results if self._sources is None else self._spread(self._sources, results, values)

    def _new_frame(self, chooses_thread: bool) -> RunBuffers:
        frame = RunBuffers(self.feeds, self.labels, self.fetches, self.targets)
        frame.c.borrow_from, frame.c.report_ns = self._borrow_from, _NEVER
        if chooses_thread:
            self._choose_threads(frame)
        return frame

    def _choose_threads(self, frame: RunBuffers) -> None:
        """For the shapes that the frame's feeds have now."""
        frame.thread_choice = self._thread_choices[frame.feed_bytes.bit_length()]
        if self._small_steps and self._small_steps.includes([feed.shape for feed in frame.feeds]):
            frame.c.options, frame.c.report_ns, frame.c.single_threaded = _ON_CALLER, _NEVER, True
        else:
            frame.c.single_threaded = False
            self._follow_thread_choice(frame)

    @staticmethod
    def _follow_thread_choice(frame: RunBuffers) -> None:
        if frame.thread_choice:
            frame.on_caller = frame.thread_choice.on_caller
            frame.c.options, frame.c.report_ns = (_ON_CALLER, QUICK_NS) if frame.on_caller else (NULL, 0)

    def _convert(self, frame: RunBuffers, feed: Feed, value: object, values: Collection[object]) -> Pointer:
        if feed.dtype is None:
            if not (isinstance(value, Tensor) and value.dtype is feed.edge.dtype is dtypes.variant):
                raise TypeError(f"Cannot feed {feed.label}: of handles, only a fetched variant can be fed")
            return value.resolve()
        if type(value) is ndarray and value.dtype is feed.dtype and value.flags.c_contiguous:
            array = value
        else:
            array = self._feed_array(feed.edge, value, feed.label, keeps_text=True)
        if array.shape != feed.shape:
            if not (array.size or self.takes_empty_feeds):
                raise errors.InvalidArgumentError(f"This run takes no empty value for {feed.label}")
            if not (array.size or traits.ABORTS_IF_EMPTY.isdisjoint(self.op_types)):
                fed = {
                    other.edge: () if other.dtype is None else self._feed_array(other.edge, given, other.label).shape
                    for other, given in zip(frame.feeds, values, strict=True)
                }
                empty_images.refuse(self.ops, fed, feed.edge, feed.label)
            size_before = feed.c.size
            feed.accept_shape(array)
            frame.feed_bytes += array.nbytes - size_before
            if frame.thread_choice:
                self._choose_threads(frame)
        return _from_buffer(array)

    def _finish(self, frame: RunBuffers, flags: int, values: Collection[object]) -> list[Any]:
        if flags & lib.TFC_FAILED:
            raise explained(self.connection.graph, error_of(frame.c.status))
        if flags & lib.TFC_BAD_FEED:
            for feed, value in zip(frame.feeds, values, strict=True):
                if feed.edge.dtype is dtypes.string:
                    self._feed_array(feed.edge, value, feed.label)  # raises for the element that is no string
            raise MemoryError("Cannot allocate the feeds")
        if flags & lib.TFC_TIMED and frame.thread_choice:
            frame.thread_choice.observe(frame.on_caller, frame.c.elapsed_ns)
            if frame.on_caller != frame.thread_choice.on_caller:
                self._follow_thread_choice(frame)
        return frame.take_results() if flags & lib.TFC_UNREAD else [read() for read in frame.readers]

    def _spread(self, sources: list[int | None], results: list[Any], values: Collection[object]) -> list[Any]:
        """Adds variables, the Nones of operations, the feeds that were fetched, and copies of duplicates."""
        if self._reads:
            results += self._reads.run(())
        spread: list[Any] = []
        used = set()
        for source in sources:
            if source is None:
                spread.append(None)
            elif source < 0:
                edge, value = self.feeds[~source], list(values)[~source]
                spread.append(
                    value if edge.dtype.is_opaque else buffers.unwrap_scalar(self._feed_array(edge, value).copy())
                )
            elif source in used and isinstance(results[source], ndarray):
                spread.append(results[source].copy())
            else:
                used.add(source)
                spread.append(results[source])
        return spread
