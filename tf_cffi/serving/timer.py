"""The time limit on receiving a request."""

from __future__ import annotations

import asyncio
import sys
import time
import weakref
from typing import Any

from .. import errors

_TICK_SECONDS = 0.05
_running: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, set[Timer]] = weakref.WeakKeyDictionary()


class Timer:
    """Cancels the current task after a time.

    One tick looks at all of a loop's timers, as `wait_for` or `call_later` would be much of a small request's cost.
    """

    def __init__(self, seconds: float) -> None:
        task: Any = asyncio.current_task()
        self._deadline, self._has_expired = time.monotonic() + seconds, False
        self._task, loop = task, task.get_loop()
        if (timers := _running.get(loop)) is None:
            timers = _running[loop] = set()
            loop.call_later(_TICK_SECONDS, Timer._tick, loop, timers)
        self._timers = timers
        timers.add(self)

    def stop(self) -> None:
        self._timers.discard(self)

    @staticmethod
    def _tick(loop: asyncio.AbstractEventLoop, timers: set[Timer]) -> None:
        now = time.monotonic()
        for timer in [timer for timer in timers if timer._deadline <= now]:
            timer.stop()
            timer._has_expired = True
            timer._task.cancel()
        if timers:
            loop.call_later(_TICK_SECONDS, Timer._tick, loop, timers)
        else:
            del _running[loop]

    def raise_if_expired(self) -> None:
        if self._has_expired and (sys.version_info < (3, 11) or not self._task.uncancel()):
            raise errors.DeadlineExceededError("The body did not arrive, or was not read, within the time limit")
