"""Runs that may never return: they wait, loop, or depend on a cluster.

Nothing short of closing the session cancels a step. So that Ctrl-C and time-outs work and cost nothing:
- A run waits for its queues before the step starts (`queue_waits`).
- The main thread hands the step to another, and waits in Python.
- Signal handlers are held back while a step writes variables.
- If the caller gives up a step that has taken items, the session keeps them for the next run that takes one.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import errors
from .. import dtypes
from ..graph import dependencies
from ..graph.operation import Operation, Output
from ..native.callback_failures import is_failure
from ..opdefs import traits
from ..signals import Held
from . import effects, queue_waits
from .background import in_background
from .connection import Connection, ItemKind, Results, Taken
from .helper_nodes import stand_ins
from .plan import Plan, RunSettings

_LONG_SECONDS = 0.05  # beside this, the hand-over to another thread is lost in the noise
_NO_HOLD = contextlib.nullcontext()


class Take(NamedTuple):
    """An op that takes an item, and can run ahead of the rest of its step."""

    op: Operation
    kind: ItemKind
    feeds: list[int]  # the positions of those that it depends on


class InterruptibleRunner:
    """Runs a prepared plan in that way."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._connection = plan, plan.connection
        ops, op_types, fed = plan.ops, plan.op_types, set(plan.feeds)
        self._waits = not traits.WAITS.isdisjoint(op_types) or bool(self._connection.target)
        self._may_be_long = True
        self._writes = not traits.WRITES_STATE.isdisjoint(op_types)
        self._has_effects = self._writes or not traits.PUTS.isdisjoint(op_types)
        self._restarted = [op.inputs[op.type == "MakeIterator"] for op in ops if op.type in traits.RESTARTS_ITERATOR]
        leading = _leading(ops, op_types, fed)
        self._stores = {op: store for op in leading if (store := queue_waits.store_of(op, fed))}
        self._probes: dict[Operation, queue_waits.Probe] = {}
        awaited = {*plan.targets, *[control for op in ops for control in op.control_inputs]} if leading else ()
        self._takes = [take for op in leading if op not in awaited and (take := _as_take(op, plan.feeds))]
        self._take_plans: dict[Operation, Plan] = {}
        others = dependencies.op_types([op for op in ops if all(op is not take.op for take in self._takes)])
        self._can_be_cut_short = not traits.WAITS.isdisjoint(others) or not traits.LOOPS.isdisjoint(others)
        # Once its queues are ready, a step with effects ends whatever the time-out, unless it waits or loops.
        is_sure = self._has_effects and not self._can_be_cut_short and all(t.op in self._stores for t in self._takes)
        self._timeout_loses_items = bool(self._takes) and not is_sure
        # An item that is taken deep inside a step can only be kept with all of the step's results.
        self._is_resumable = not traits.TAKES.isdisjoint(others) and not (self._has_effects or plan.feeds)

    def run(self, values: Collection[object], settings: RunSettings | None = None) -> list[Any]:
        connection, values = self._connection, list(values)
        connection.require_handle()  # a forked child has lost the background threads
        seconds = (settings and settings.seconds) or connection.default_seconds
        on_main = threading.current_thread() is threading.main_thread()
        if self._restarted:
            self._forget_items()
        start = time.monotonic()
        deadline, may_give_up = start + (seconds or math.inf), on_main or bool(seconds)
        hands_over = bool(connection.target) or (on_main and self._may_be_long)
        if may_give_up:
            results = self._run_with_care(values, settings, deadline, hands_over, waits_first=bool(self._stores))
        else:
            with connection.counted_as_waiting(self._stores.values()):
                if hands_over or connection.unclaimed:
                    results = self._run_with_care(values, settings, deadline, hands_over, waits_first=False)
                else:
                    results = self._plan.run(values, settings)
        self._may_be_long = self._waits or time.monotonic() - start > _LONG_SECONDS
        return results

    def _run_with_care(
        self, values: list[object], settings: RunSettings | None, deadline: float, hands_over: bool, waits_first: bool
    ) -> list[Any]:
        with _Claims(self._connection) as claims:
            if self._is_resumable and claims.claim(self._whole):
                return claims.results(self._whole, deadline)
            kinds = {(*_kind(take, values), take.op): take for take in self._takes}
            missing = {kind: take for kind, take in kinds.items() if not claims.claim(kind)}
            if waits_first:
                self._wait_for_queues(
                    {take.op for kind, take in kinds.items() if kind not in missing}, values, deadline
                )
            plan = self._plan
            if len(missing) < len(kinds) or (deadline < math.inf and self._timeout_loses_items):
                for kind, take in missing.items():
                    part = functools.partial(self._take_plan(take).run, [values[index] for index in take.feeds])
                    claims.start({kind: None}, part, hands_over or deadline < math.inf)
                plan = self._rest
                values = values + [item for kind in kinds for item in claims.results(kind, deadline)]
            elif not self._has_effects and (kinds or self._is_resumable):
                plan, places = self._with_items
                kept = {self._whole: None} if self._is_resumable else dict(zip(kinds, places, strict=True))
                call = claims.start(kept, functools.partial(plan.run, values, settings), hands_over)
                return (call if isinstance(call, list) else self._connection.outcome(call))[: len(self._plan.wanted)]
            with Held() if self._writes and hands_over else _NO_HOLD:
                claims.are_used, claims.are_used_despite_timeout = self._has_effects, not self._can_be_cut_short
                if not hands_over:
                    return plan.run(values, settings)
                return self._connection.outcome(in_background(plan.run, values, settings))

    def _wait_for_queues(self, supplied: set[Operation], values: list[object], deadline: float) -> None:
        for op in self._stores.keys() - self._probes.keys():
            self._probes[op] = queue_waits.Probe(self._connection, op, self._stores[op], self._plan.feeds)
        if needed := [self._probes[op] for op in self._stores if op not in supplied]:
            queue_waits.wait_until_ready(self._connection, needed, values, deadline)

    def _take_plan(self, take: Take) -> Plan:
        if take.op not in self._take_plans:
            feeds = [self._plan.feeds[index] for index in take.feeds]
            self._take_plans[take.op] = Plan(self._connection, take.op.outputs, feeds).prepare()
        return self._take_plans[take.op]

    @functools.cached_property
    def _rest(self) -> Plan:
        """The step with its items fed."""
        items = [edge for take in self._takes for edge in take.op.outputs]
        ops = dependencies.needed_ops(self._plan.wanted, {*self._plan.feeds, *items})
        return self._plan.replacing(stand_ins(ops, items), items).prepare()

    @functools.cached_property
    def _with_items(self) -> tuple[Plan, list[list[int]]]:
        """The step with its items fetched too, and where each take's are among the results."""
        plan = self._plan
        places = {element: index for index, element in enumerate(plan.wanted)}
        added = [edge for take in self._takes for edge in take.op.outputs if edge not in places]
        places |= {edge: index for index, edge in enumerate(added, len(plan.wanted))}
        if added and not self._is_resumable:
            plan = Plan(self._connection, [*plan.requested, *added], plan.feeds, plan.labels).prepare()
        return plan, [[places[edge] for edge in take.op.outputs] for take in self._takes]

    @functools.cached_property
    def _whole(self) -> ItemKind:
        """What stands for the kind of an item where a step's results are kept."""
        return None, *[element.name for element in self._plan.wanted], None

    def _forget_items(self) -> None:
        """An iterator that starts again must not first give what it gave before."""
        for kind in list(self._connection.unclaimed):
            if kind[0] is None or any(kind[0] is handle for handle in self._restarted):
                self._connection.unclaimed.pop(kind, None)


class _Claims:
    """The items that one run has got or is getting, each under its kind with one more entry that tells twins apart."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._taken: dict[ItemKind, Taken] = {}
        self.are_used = self.are_used_despite_timeout = False

    def claim(self, key: ItemKind) -> bool:
        """Gets an item that an earlier run left, if there is one."""
        unclaimed = self._connection.unclaimed
        if not unclaimed:
            return False
        with Held(), self._connection.lock:
            if left := unclaimed.get(key[:-1]):
                self._taken[key] = left.popleft()
                if not left:
                    del unclaimed[key[:-1]]
        return key in self._taken

    def start(
        self, kept: Mapping[ItemKind, list[int] | None], run: Callable[[], list[Any]], hands_over: bool
    ) -> Results:
        """Makes a run or starts it. `kept` says where each item is among its results."""
        with Held():
            results = in_background(run) if hands_over else run()
            for key, places in kept.items():
                self._taken[key] = results, places
        return results

    def results(self, key: ItemKind, deadline: float) -> list[Any]:
        results, places = self._taken[key]
        if not isinstance(results, list):
            results = self._connection.outcome(results, deadline)
        return results if places is None else [results[place] for place in places]

    def __enter__(self) -> _Claims:
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        """Keeps the items of a run that was given up. One that failed might fail again on them."""
        if isinstance(error, errors.DeadlineExceededError):
            if not (self.are_used and self.are_used_despite_timeout):
                self._put_back()
        elif error is not None and not (self.are_used or is_failure(error)):
            self._put_back()
        self._taken.clear()

    def _put_back(self) -> None:
        with Held(), self._connection.lock:
            for key, taken in reversed(self._taken.items()):
                results = taken[0]
                if isinstance(results, list) or not (results.done() and results.exception()):
                    self._connection.unclaimed.setdefault(key[:-1], collections.deque()).appendleft(taken)


def _leading(ops: list[Operation], op_types: set[str], fed: set[Output]) -> list[Operation]:
    """The ops that put or take items, and that the whole step can wait for without holding up what they wait for."""

    def can_lead(op: Operation, blockers: Sequence[traits.Family | frozenset[str]]) -> bool:
        before = dependencies.op_types(dependencies.needed_ops([*op.inputs, *op.control_inputs], fed))
        return all(trait.isdisjoint(before) for trait in (traits.SWITCHES, *blockers))

    puts = [op for op in ops if op.type in traits.PUTS]
    callers = [op for op in ops if op.definition.function_attrs or op.type in op.graph.functions]
    puts += [op for op in callers if not traits.PUTS.isdisjoint(dependencies.op_types([op]))]
    if traits.TAKES.isdisjoint(op_types):
        return [op for op in puts if can_lead(op, [traits.PUTS])]
    before_puts = [set(dependencies.needed_ops([put], fed)) for put in puts]
    blockers = traits.PUTS, traits.TAKES, traits.WRITES_STATE, traits.RESTARTS_ITERATOR
    takes = [op for op in ops if op.type in traits.TAKES and traits.RESTARTS_ITERATOR.isdisjoint(op_types)]
    return [op for op in takes if all(op in before for before in before_puts) and can_lead(op, blockers)]


def _as_take(op: Operation, feeds: Sequence[Output]) -> Take | None:
    fed = {edge: index for index, edge in enumerate(feeds)}
    before = dependencies.needed_ops([*op.inputs, *op.control_inputs], fed)
    # What comes before the op may run again with the rest of the step.
    is_fixed = all(
        effects.is_repeatable(other) or not other.definition.is_stateful or "FromStringHandle" in other.type
        for other in before
    )
    if not (is_fixed and op.outputs) or any(edge in fed or edge.dtype is dtypes.resource for edge in op.outputs):
        return None
    used = sorted({fed[edge] for other in (op, *before) for edge in other.inputs if edge in fed})
    source = op.inputs[0] if op.inputs and effects.is_handle(op.inputs[0]) else None
    if source is None:
        return Take(op, (op,), used)
    details = [edge.op.get_attr("value").tobytes() if edge.op.type == "Const" else edge.name for edge in op.inputs[1:]]
    is_lasting = effects.is_repeatable(source.op)
    return Take(op, (source if is_lasting else None, source.name, op.type, *details), used)


def _kind(take: Take, values: list[object]) -> ItemKind:
    return *take.kind, *[repr(np.asarray(values[index]).tolist()) for index in take.feeds]
