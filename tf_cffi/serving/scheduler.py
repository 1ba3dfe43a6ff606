"""Decides where and with which others each request runs, and keeps the limits on the queue and on time.

Only the event loop touches the queues. A request waits only while all of its signature's threads are busy.
"""

from __future__ import annotations

import asyncio
import collections
import dataclasses
import functools
import logging
import os
import time
import weakref
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from .. import errors
from ..graphdef.rows.conduct import Conduct
from ..models.signature import Signature
from .batching import Arrays, Lane, batch_axes, joined, measure, parted, signature_conduct
from .limits import Limits

if TYPE_CHECKING:
    from .versions import Servable

_MAX_LANES = 256  # of one signature
_BATCH_TIMEOUT = 1.0  # after which a member is taken to have sent a loop on its way for ever

_log = logging.getLogger("tf_cffi.serving")


@dataclasses.dataclass
class Counters:
    """The first two tell of the present, and the others are totals."""

    queued: int = 0  # requests that wait or run
    queued_bytes: int = 0
    inline_calls: int = 0
    thread_calls: int = 0  # batches among them
    batches: int = 0
    batched_requests: int = 0
    failed_batches: int = 0
    refused: int = 0
    expired: int = 0


@dataclasses.dataclass(eq=False)
class _Request:
    servable: Servable  # which keeps the model open
    signature: Signature
    inputs: Arrays
    lane: Lane
    rows: int
    size: int
    deadline: float
    answer: asyncio.Future[Arrays]
    runs_alone: bool = False


@dataclasses.dataclass
class _Queue:
    """That of one signature of one version."""

    conduct: Conduct
    lanes: dict[Hashable, Lane] = dataclasses.field(default_factory=dict)
    waiting: collections.OrderedDict[_Request, None] = dataclasses.field(default_factory=collections.OrderedDict)
    running: int = 0
    is_judging: bool = False

    def lane(self, name: Hashable) -> Lane:
        lane = self.lanes[name] = self.lanes.pop(name) if name in self.lanes else Lane()  # the latest goes last
        if len(self.lanes) > _MAX_LANES:
            del self.lanes[next(iter(self.lanes))]
        return lane


class Scheduler:
    """`batching` is None to batch what is proven safe, True to batch all that is not shown unsafe, or False.

    `threads` is the number of calls of one signature that run at once.
    """

    def __init__(self, limits: Limits, batching: bool | None = None, threads: int | None = None) -> None:
        self.counters = Counters()
        self._limits, self._batching, self._threads = limits, batching, threads or max(os.cpu_count() or 0, 2)
        self._queues: weakref.WeakKeyDictionary[Signature, _Queue] = weakref.WeakKeyDictionary()
        # It starts threads as needed. The queues limit them, so that a stuck signature holds up no other.
        self._pool = ThreadPoolExecutor(limits.queue_length, "tf-cffi-call")
        self._is_closed = False

    def prepare(self, servable: Servable) -> None:
        for signature in servable.signatures.values():
            self._queue_of(signature)

    def close(self) -> None:
        """Refuses new requests and those that still wait. Calls that have started run to their end."""
        self._is_closed = True
        self._pool.shutdown(wait=False)

    async def run(
        self, servable: Servable, signature: Signature, inputs: Arrays, timeout: float | None = None
    ) -> Arrays:
        """`timeout` can only shorten the limit."""
        limits, counters, queue = self._limits, self.counters, self._queue_of(signature)
        seconds = limits.timeout if timeout is None else min(timeout, limits.timeout)
        name, rows, size = measure(inputs)
        if self._is_closed:
            raise _shutting_down()
        if counters.queued >= limits.queue_length or counters.queued_bytes + size > limits.queue_bytes:
            counters.refused += 1
            raise errors.UnavailableError("The server's queue is full. Try again later")
        if not seconds > 0:
            raise self._expired()
        lane = queue.lane(name)
        if queue.conduct.is_bounded and size <= lane.quick_size:
            counters.inline_calls += 1
            start = time.perf_counter()
            results = _call(signature, inputs, None)
            lane.record_alone(time.perf_counter() - start, rows, size)
            return results

        loop = asyncio.get_running_loop()
        deadline = time.monotonic() + seconds
        request = _Request(servable, signature, inputs, lane, rows, size, deadline, loop.create_future())
        timer = loop.call_later(seconds, self._expire, request.answer)
        counters.queued += 1
        counters.queued_bytes += size
        queue.waiting[request] = None
        try:
            self._start_calls(queue)
            return await request.answer
        finally:
            timer.cancel()
            if request in queue.waiting:
                del queue.waiting[request]
                self._release(request)
            del request  # or an error's traceback would hold it, and so the model, until the next garbage collection

    def _queue_of(self, signature: Signature) -> _Queue:
        return self._queues.get(signature) or self._queues.setdefault(signature, _Queue(signature_conduct(signature)))

    def _expired(self) -> errors.OpError:
        self.counters.expired += 1
        return errors.DeadlineExceededError("The request took longer than its time limit")

    def _expire(self, answer: asyncio.Future[Arrays]) -> None:
        if not answer.done():
            answer.set_exception(self._expired())

    def _release(self, request: _Request) -> None:
        """Not before its call has ended, as until then its inputs are in memory."""
        self.counters.queued -= 1
        self.counters.queued_bytes -= request.size

    def _start_calls(self, queue: _Queue) -> None:
        while queue.waiting and queue.running < self._threads:
            first, _ = queue.waiting.popitem(last=False)
            if not self._is_wanted(first):
                self._release(first)
                continue
            members = [first, *self._companions(queue, first)]
            queue.running += 1
            self.counters.thread_calls += 1
            timeout = None  # a call with a time-out is slower
            if queue.conduct.may_never_end:
                timeout = max(min(member.deadline for member in members) - time.monotonic(), 0.001)
                timeout = min(timeout / 2, _BATCH_TIMEOUT) if len(members) > 1 else timeout
            call = first.answer.get_loop().run_in_executor(self._pool, _timed_call, members, timeout)
            call.add_done_callback(functools.partial(self._finish, queue, members))

    def _is_wanted(self, request: _Request) -> bool:
        if time.monotonic() >= request.deadline:
            self._expire(request.answer)
        if self._is_closed and not request.answer.done():
            request.answer.set_exception(_shutting_down())
        return not request.answer.done()

    def _companions(self, queue: _Queue, first: _Request) -> list[_Request]:
        """Takes out of the queue those that are to share its call."""
        lane, rows, size = first.lane, first.rows, first.size
        if self._batching is False or first.runs_alone or not (queue.waiting and queue.conduct.is_pure):
            return []
        if not (rows and lane.alone and lane.has_room(rows + 1, size)) or (lane.is_judged and lane.axes is None):
            return []
        found = []
        for other in queue.waiting:
            if other.lane is lane and not other.runs_alone and self._is_wanted(other):
                rows, size = rows + other.rows, size + other.size
                if not lane.has_room(rows, size):
                    break
                found.append(other)
        if found and not lane.is_judged:
            self._judge(queue, first)
        if not found or lane.axes is None or not lane.takes_the_chance():
            return []
        for other in found:
            del queue.waiting[other]
        return found

    def _judge(self, queue: _Queue, request: _Request) -> None:
        """Starts the analysis of a lane's rows. Nothing waits for it: requests run alone until it is done."""

        def analyse() -> None:
            try:
                request.lane.axes = batch_axes(request.signature, request.inputs, bool(self._batching))
            except Exception:
                _log.exception("The signature %r is not batched, as its analysis failed", request.signature.name)
            finally:
                request.lane.is_judged, queue.is_judging = True, False

        if not queue.is_judging:
            queue.is_judging = True
            self._pool.submit(analyse)

    def _finish(
        self, queue: _Queue, members: list[_Request], call: asyncio.Future[tuple[list[Arrays] | Exception, float]]
    ) -> None:
        outcome, seconds = call.result()
        first, counters = members[0], self.counters
        queue.running -= 1
        if len(members) > 1:
            counters.batches += 1
            counters.batched_requests += len(members)
            counters.failed_batches += isinstance(outcome, Exception)
            rows = sum(member.rows for member in members)
            first.lane.record_batch(seconds + (rows * first.lane.alone if isinstance(outcome, Exception) else 0), rows)
        elif not isinstance(outcome, Exception):
            first.lane.record_alone(seconds, first.rows, first.size)
        for index, member in reversed(list(enumerate(members))):
            if not isinstance(outcome, Exception):
                if not member.answer.done():
                    member.answer.set_result(outcome[index])
            elif self._is_wanted(member):
                if len(members) > 1:  # the error may quote another's input, so each finds out alone
                    member.runs_alone, queue.waiting[member] = True, None
                    queue.waiting.move_to_end(member, last=False)
                    continue
                member.answer.set_exception(outcome)
            self._release(member)
        self._start_calls(queue)


def _timed_call(members: list[_Request], timeout: float | None) -> tuple[list[Arrays] | Exception, float]:
    start, first = time.perf_counter(), members[0]
    try:
        if len(members) == 1:
            return [_call(first.signature, first.inputs, timeout)], time.perf_counter() - start
        results = _call(first.signature, joined([member.inputs for member in members]), timeout)
        parts = parted(results, first.lane.axes or (), [member.rows for member in members])
        if parts is None:
            first.lane.axes = None
        return parts or ValueError("The results do not have the rows of the inputs"), time.perf_counter() - start
    except Exception as error:
        error.__context__ = None  # its frames, like the error's own, would keep the inputs and the model
        return error.with_traceback(None), time.perf_counter() - start


def _call(signature: Signature, inputs: Arrays, timeout: float | None) -> Arrays:
    try:
        results = signature(**inputs) if timeout is None else signature.call(inputs, timeout=timeout)
    except (TypeError, ValueError, OverflowError) as error:
        raise errors.InvalidArgumentError(str(error)) from None
    except MemoryError:
        raise errors.ResourceExhaustedError("There is not enough memory for this request") from None
    for key, value in results.items():
        if isinstance(value, bytes | np.generic):
            results[key] = np.array(value, object if isinstance(value, bytes) else None)
    return results


def _shutting_down() -> errors.OpError:
    return errors.UnavailableError("The server is shutting down")
