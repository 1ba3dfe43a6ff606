"""Checks a run once, and chooses how it is made."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from ..behaviour import Behaviour
from ..graph import stored_callbacks
from ..graph.graph import Graph
from ..graph.operation import Output
from ..opdefs import crash_checks, traits
from . import grappler_workarounds
from .connection import Connection
from .helper_nodes import stand_ins
from .late_reads import with_late_reads
from .plan import Plan, RunSettings


class Runner(Protocol):
    """Makes a prepared run, given a value for each feed, and gives a value for each fetch."""

    def __call__(self, values: Collection[object], settings: RunSettings | None = None) -> list[Any]: ...


def prepare(
    connection: Connection, fetches: Sequence[object], feeds: Sequence[object], labels: Sequence[str] = ()
) -> Runner:
    """Raises if the run must not be made. `labels` say what errors call each feed."""
    if handles := {
        at: handle for at, feed in enumerate(feeds) if (handle := _variable_in(connection.graph, feed)) is not None
    }:
        from .fed_variables import plan_feeding  # most programs never need it

        plan = plan_feeding(connection, fetches, feeds, labels, handles)
    else:
        plan = Plan(connection, fetches, feeds, labels)
    connection.require_handle()
    if supplied := connection.graph.supplied:
        wanted = [op.outputs[0] for op in plan.ops if op.type == "Placeholder" and op.outputs[0] in supplied]
        if wanted:
            named = [*plan.labels, *[repr(edge.name) for edge in wanted]]
            run = prepare(connection, fetches, [*feeds, *wanted], named)
            return lambda values, settings=None: run([*values, *[supplied[edge]() for edge in wanted]], settings)
    connection.graph.require_feedable(plan.feeds, plan.ops)
    crash_checks.check_ops(plan.ops)
    stored_callbacks.refuse_running(plan.op_types)
    if connection.guard:
        connection.guard(plan.ops, plan.op_types, plan.feeds)
    if Behaviour.is_v1:
        plan = with_late_reads(plan)
    if connection.graph.inlined_calls:
        from .inlined_calls import without_repeats  # only a program that trains a stored model needs it

        plan = without_repeats(plan)
    return runner_of(plan)


def _variable_in(graph: Graph, feed: object) -> Output | None:
    """The handle, if the feed is a variable or has the name of one or of its "read"."""
    if hasattr(feed, "read_value"):
        handle = getattr(feed, "handle", None)
        return handle if isinstance(handle, Output) and handle.graph is graph else None
    name = feed.name if isinstance(feed, Output) and feed.graph is graph else feed
    variable = graph.variables.get(name.replace("/read:0", ":0")) if isinstance(name, str) else None
    return variable.handle if variable is not None and variable.is_resource else None


def runner_of(plan: Plan) -> Runner:
    """For a plan whose ops have been checked. Only one that may never return pays for being interruptible."""
    if ignored := grappler_workarounds.ignored_feeds(plan.feeds):
        plan = plan.replacing(stand_ins(plan.ops, ignored))
    plan.prepare()
    reasons = traits.WAITS, traits.LOOPS, traits.RESTARTS_ITERATOR, traits.CALLBACKS
    if not plan.connection.target and all(trait.isdisjoint(plan.op_types) for trait in reasons):
        return plan.run
    from .interruptible import InterruptibleRunner  # most programs never need it

    return InterruptibleRunner(plan).run
