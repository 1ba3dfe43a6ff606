"""What a monitored session and its hooks exchange."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from ....core.native.protos import Message
from ....core.session.session import Session
from .coordination import Coordinator


class SessionRunArgs(NamedTuple):
    """What a run is asked for, or what a hook adds to that."""

    fetches: Any
    feed_dict: Mapping[Any, object] | None = None
    options: Message = None


class SessionRunValues(NamedTuple):
    """`results` are those of the hook's own fetches."""

    results: Any
    options: Message
    run_metadata: Message


class SessionRunContext:
    """The run that is under way. `session` runs without hooks."""

    def __init__(self, original_args: SessionRunArgs, session: Session) -> None:
        self.original_args, self.session, self.stop_requested = original_args, session, False

    def request_stop(self) -> None:
        self.stop_requested = True


class SessionRunHook:
    """Takes part in a monitored session."""

    def begin(self) -> None:
        """The last chance to add to the graph."""

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        """Called once the variables have values, and again if the session is replaced."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Gives what to add to the run."""

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called unless the run has failed."""

    def end(self, session: Session) -> None:
        """Called before the session closes, unless an error closes it."""


class SecondOrStepTimer:
    """Says when something that happens every so many seconds or steps is due. It is due at the start."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError("Give either a number of seconds or a number of steps, and not both")
        self._every_secs, self._every_steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        self._last_step: int | None = None
        self._last_time = 0.0

    def should_trigger_for_step(self, step: int) -> bool:
        if self._last_step is None:
            return True
        if self._every_steps is not None:
            return step != self._last_step and step >= self._last_step + self._every_steps
        return step != self._last_step and time.time() >= self._last_time + (self._every_secs or 0)

    def update_last_triggered_step(self, step: int) -> tuple[float, int] | tuple[None, None]:
        """Gives the seconds and the steps since the last time."""
        last_step, last_time = self._last_step, self._last_time
        self._last_step, self._last_time = step, time.time()
        return (None, None) if last_step is None else (self._last_time - last_time, step - last_step)

    def last_triggered_step(self) -> int | None:
        return self._last_step
