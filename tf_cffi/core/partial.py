"""A step that is fed and fetched bit by bit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .connection import Connection
from .native import ffi, lib, own
from .plan import Plan


class PartialRun:
    """The handle of one partial run. TensorFlow keeps an unfinished one's values until the session is closed."""

    def __init__(self, connection: Connection, fetches: Sequence[Any], feeds: Sequence[Any]) -> None:
        self.connection = connection
        plan = Plan(connection, fetches, feeds).prepare()
        if plan.is_idle:
            raise ValueError("A partial run needs something to fetch")
        arguments = []
        for elements in (plan.feeds, plan.fetches, plan.targets):
            arguments += [[element._c for element in elements], len(elements)]
        handle = ffi.new("const char**")
        connection.request(lib.TF_SessionPRunSetup, *arguments, handle)
        self._c = own(handle[0], lib.TF_DeletePRunHandle)

    def advance(self, fetches: Sequence[Any], feed_dict: Mapping[Any, Any]) -> list[Any]:
        plan = Plan(self.connection, fetches, list(feed_dict))
        plan.is_idle = False  # feeds alone advance the step too
        return plan.run(feed_dict.values(), plan.special_frame(partial=self._c))
