"""Keeps a number of forked worker processes alive, until SIGTERM or Ctrl-C."""

from __future__ import annotations

import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

_logger = logging.getLogger(__name__)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_RESTART_SECONDS = 1.0
_TICK_SECONDS = 0.1


class Workers:
    """Each runs `work`, which calls its argument once it is ready, and has `grace` seconds to return after SIGTERM."""

    def __init__(self, work: Callable[[Callable[[], None]], None], count: int, grace: float) -> None:
        self._work, self._count, self._grace = work, count, grace
        self._processes: dict[Connection, BaseProcess] = {}  # by the pipe that each reports on
        self._signals = 0
        # Only this process holds the pipe open, so the workers see its end however this process ends.
        self._lifeline, self._lifeline_holder = multiprocessing.Pipe(duplex=False)

    def run(self, on_ready: Callable[[], None], on_stop: Callable[[], None]) -> None:
        """Raises if a worker fails before all were ready. Later, one that ends is replaced."""
        previous = {number: signal.signal(number, self._count_signal) for number in _STOP_SIGNALS}
        gc.freeze()  # a collection in a worker would write to the pages that it shares
        try:
            self._supervise(on_ready)
        finally:
            on_stop()
            self._stop()
            for number, handler in previous.items():
                signal.signal(number, handler)
        if self._signals > 1:
            raise KeyboardInterrupt

    def _count_signal(self, number: int, frame: object) -> None:
        self._signals = self._signals + 1 if number == signal.SIGINT else max(self._signals, 1)

    def _supervise(self, on_ready: Callable[[], None]) -> None:
        ready, next_start = 0, 0.0
        while not self._signals:
            if len(self._processes) < self._count and time.monotonic() >= next_start:
                while len(self._processes) < self._count:
                    self._start()
                next_start = time.monotonic() + _RESTART_SECONDS
            spoken = wait(list(self._processes), _TICK_SECONDS)
            for reports in [reports for reports in self._processes if reports in spoken]:
                failure = self._failure(reports)
                if failure is None:
                    ready += 1
                    if ready == self._count:
                        on_ready()
                elif not self._signals:  # a terminal signals the workers too
                    if ready < self._count:
                        raise RuntimeError(failure)
                    _logger.error("%s. Starting another worker", failure.rstrip("."))

    def _failure(self, reports: Connection) -> str | None:
        """Why a worker has ended, or None if it says that it is ready."""
        reason = ""
        with contextlib.suppress(EOFError):
            if (reason := reports.recv()) is None:
                return None
        process = self._processes.pop(reports)
        process.kill()  # it has nothing left to do
        process.join()
        reports.close()
        return reason or f"The worker {process.pid} ended with status {process.exitcode}"

    def _start(self) -> None:
        reports, reporter = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=self._in_worker, args=(reporter,))
        with reporter:
            process.start()
        self._processes[reports] = process

    def _in_worker(self, reporter: Connection) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        self._lifeline_holder.close()
        threading.Thread(target=self._follow_parent, daemon=True).start()
        try:
            self._work(lambda: reporter.send(None))
        except Exception as error:
            reporter.send(str(error) or type(error).__name__)
            sys.exit(1)

    def _follow_parent(self) -> None:
        self._lifeline.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(self._grace)
        os._exit(1)

    def _stop(self) -> None:
        self._lifeline_holder.close()
        deadline = time.monotonic() + self._grace
        for process in self._processes.values():
            while process.is_alive() and self._signals < 2 and time.monotonic() < deadline:
                process.join(_TICK_SECONDS)
            process.kill()
            process.join()
