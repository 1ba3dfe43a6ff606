"""The time limit on receiving a request."""

from __future__ import annotations

import asyncio
import sys
from typing import Any

from .. import errors


class Timer:
    """Cancels the current task after a time. `asyncio.wait_for` would cost each request a task of its own."""

    def __init__(self, seconds: float) -> None:
        self._task: Any = asyncio.current_task()
        self._has_expired = False
        self.stop = asyncio.get_running_loop().call_later(seconds, self._expire).cancel

    def _expire(self) -> None:
        self._has_expired = True
        self._task.cancel()

    def raise_if_expired(self) -> None:
        if self._has_expired and (sys.version_info < (3, 11) or not self._task.uncancel()):
            raise errors.DeadlineExceededError("The body did not arrive, or was not read, within the time limit")
