"""Threads that stop together, and hand the first error among them to whoever waits for them."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .... import errors

_logger = logging.getLogger("tensorflow")
_POLL_SECONDS = 0.02


class Coordinator:
    """A stop flag that threads share. An error of one of `clean_stop_exception_types` is a normal end."""

    def __init__(self, clean_stop_exception_types: Iterable[type[BaseException]] | None = None) -> None:
        clean = clean_stop_exception_types
        self._clean_types = (errors.OutOfRangeError,) if clean is None else tuple(clean)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._threads: set[threading.Thread] = set()
        self.joined = False

    def request_stop(self, ex: BaseException | tuple[Any, ...] | None = None) -> None:
        """`ex` is an error or what `sys.exc_info()` gives. `join` raises it, if this is the first request."""
        error = ex[1] if isinstance(ex, tuple) and len(ex) == 3 else ex
        if error is not None and not isinstance(error, BaseException):
            error = ValueError(f"ex must be an exception or what sys.exc_info() gives, not {ex!r}")
        if isinstance(error, self._clean_types):
            error = None
        with self._lock:
            if self.joined and error is not None:
                raise error  # nobody is left to report it
            if not self._stop.is_set():
                self._error = error
                self._stop.set()
                if error is not None:
                    _logger.info("Error reported to Coordinator: %r", error)

    def clear_stop(self) -> None:
        with self._lock:
            self.joined, self._error = False, None
            self._stop.clear()

    def should_stop(self) -> bool:
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        """Has `join` wait for it."""
        with self._lock:
            self._threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits for these and the registered threads, and raises the error that stopped them."""
        with self._lock:
            running = [*self._threads, *(threads or ())]
        while (running := _alive(running)) and not self.should_stop():
            running[0].join(_POLL_SECONDS)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in running:
            thread.join(max(deadline - time.monotonic(), 0))
        with self._lock:
            self.joined, self._threads = True, set()
        self.raise_requested_exception()
        if late := " ".join(sorted({thread.name for thread in _alive(running)})):
            if not ignore_live_threads:
                raise RuntimeError(f"Coordinator stopped with threads still running: {late}")
            _logger.info("Coordinator stopped with threads still running: %s", late)

    def raise_requested_exception(self) -> None:
        if (error := self._error) is not None:
            raise error


def _alive(threads: Iterable[threading.Thread]) -> list[threading.Thread]:
    return [thread for thread in threads if thread.is_alive()]


class LooperThread(threading.Thread):
    """Calls `target`, or else `run_loop`, at an interval until the coordinator stops. None means no pause."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object] | None = None,
        args: Iterable[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"coord must be a Coordinator, not {coord!r}")
        if target is None and (args or kwargs):
            raise ValueError("args and kwargs need a target")
        super().__init__(daemon=True)
        self._coord, self._interval = coord, timer_interval_secs or 0
        self._call = target, tuple(args or ()), dict(kwargs or {})
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Iterable[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
    ) -> LooperThread:
        """Makes one and starts it."""
        thread = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        thread.start()
        return thread

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called before the first round."""

    def stop_loop(self) -> None:
        """Called after the last round."""

    def run_loop(self) -> None:
        target, args, kwargs = self._call
        if target is not None:
            target(*args, **kwargs)
