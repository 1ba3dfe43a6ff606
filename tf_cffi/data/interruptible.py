"""Waiting for the elements of a dataset that calls Python, which may take any time."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import TypeVar

from ..core.item_source import Source
from ..core.native.forking import claim_threads
from ..core.opdefs.definitions import Call
from ..core.session.background import ends_soon, in_background
from ..core.tensor import Tensor

T = TypeVar("T")


class InterruptibleSource(Source):
    """The main thread leaves the op to another, and waits in Python, where Ctrl-C works and loses no element."""

    def __init__(self, call: Call, resource: Tensor) -> None:
        super().__init__(call, resource)
        self._ready: list[list[Tensor] | BaseException] = []  # the next outcome, once it has been fetched
        self._lock = threading.RLock()

    def take(self, deliver: Callable[[list[Tensor]], T]) -> T:
        claim_threads()  # a forked child has lost the background threads
        while True:
            if threading.current_thread() is threading.main_thread():
                fetch = in_background(self._fetch)
                while not ends_soon(fetch, math.inf):
                    pass
            else:
                self._fetch()
            with self._lock:
                if not self._ready:  # another thread was quicker
                    continue
                if isinstance(self._ready[0], BaseException):
                    raise self._ready.pop()  # type: ignore[misc]
                element = deliver(self._ready[0])
                del self._ready[0]
                return element

    def _fetch(self) -> None:
        """Does nothing if an outcome is waiting, as it is after a wait that was given up."""
        with self._lock:
            try:
                if not self._ready:
                    self._ready.append(super().take(list))
            except BaseException as error:
                self._ready.append(error)
