"""Decides where and with which others each request runs, and keeps the limits on the queue and on time.

Only the event loop touches the queues. A request waits only while all of its signature's threads are busy,
or, if it is quick and follows hard on another, for the rest of the loop's turn. No timer ever holds one back.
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
_BUSY_SECONDS = 0.0003  # a request that follows a call so soon was probably there before it ended
_SCALARS = bytes, np.generic

_log = logging.getLogger("tf_cffi.serving")


@dataclasses.dataclass
class Counters:
    """The first two tell of the present, and the others are totals."""

    queued: int = 0  # requests that wait or run
    queued_bytes: int = 0
    inline_calls: int = 0  # a batch is one call
    thread_calls: int = 0
    batches: int = 0
    batched_requests: int = 0
    failed_batches: int = 0
    refused: int = 0
    expired: int = 0


@dataclasses.dataclass(eq=False, slots=True)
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


_Waiting = collections.OrderedDict[_Request, None]
_Outcome = list[Arrays] | Exception


@dataclasses.dataclass
class _Queue:
    """That of one signature of one version."""

    conduct: Conduct
    lanes: dict[Hashable, Lane] = dataclasses.field(default_factory=dict)
    waiting: _Waiting = dataclasses.field(default_factory=collections.OrderedDict)  # for a thread
    this_turn: _Waiting = dataclasses.field(default_factory=collections.OrderedDict)  # for the loop's turn to end
    last_inline: float = 0.0  # when a call on the loop last ended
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
        is_quick = queue.conduct.is_bounded and size <= lane.quick_size
        if is_quick and not self._expects_company(queue, lane, rows):
            counters.inline_calls += 1
            start = time.perf_counter()
            results = _call(signature, inputs, None)
            queue.last_inline = time.perf_counter()
            lane.record_alone(queue.last_inline - start, rows, size)
            return results

        loop = asyncio.get_running_loop()
        deadline = time.monotonic() + seconds
        request = _Request(servable, signature, inputs, lane, rows, size, deadline, loop.create_future())
        if is_quick:
            if not queue.this_turn:
                loop.call_soon(self._run_turn, queue)
            queue.this_turn[request] = None
            try:
                return await request.answer
            finally:
                del request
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
            members = [first, *self._companions(queue, queue.waiting, first)]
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

    def _may_batch(self, queue: _Queue, lane: Lane, rows: int) -> bool:
        is_allowed = self._batching is not False and queue.conduct.is_pure
        return is_allowed and rows > 0 and lane.alone > 0 and (lane.axes is not None or not lane.is_judged)

    def _expects_company(self, queue: _Queue, lane: Lane, rows: int) -> bool:
        """Whether a quick request lets the others that the loop has already read catch up. On an idle server, no."""
        if not self._may_batch(queue, lane, rows):
            return False
        is_busy = time.perf_counter() - queue.last_inline < _BUSY_SECONDS
        return bool(queue.this_turn) or (is_busy and lane.takes_the_chance())

    def _run_turn(self, queue: _Queue) -> None:
        while queue.this_turn:
            first, _ = queue.this_turn.popitem(last=False)
            if self._is_wanted(first):
                members = [first, *self._companions(queue, queue.this_turn, first)]
                self.counters.inline_calls += 1
                self._answer(queue.this_turn, members, *_timed_call(members, None))
        queue.last_inline = time.perf_counter()

    def _companions(self, queue: _Queue, waiting: _Waiting, first: _Request) -> list[_Request]:
        """Takes out those that are to share its call."""
        lane, rows, size = first.lane, first.rows, first.size
        if first.runs_alone or not (waiting and self._may_batch(queue, lane, rows) and lane.has_room(rows + 1, size)):
            return []
        if not lane.is_judged:
            if not queue.is_judging and any(other.lane is lane for other in waiting):
                self._judge(queue, first)
            return []
        if waiting is queue.waiting and not lane.takes_the_chance():  # quick requests took theirs as they came
            return []
        found = []
        for other in waiting:
            if other.lane is lane and not other.runs_alone and self._is_wanted(other):
                rows, size = rows + other.rows, size + other.size
                if not lane.has_room(rows, size):
                    break
                found.append(other)
        for other in found:
            del waiting[other]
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

        queue.is_judging = True
        self._pool.submit(analyse)

    def _finish(self, queue: _Queue, members: list[_Request], call: asyncio.Future[tuple[_Outcome, float]]) -> None:
        queue.running -= 1
        self._answer(queue.waiting, members, *call.result())
        for member in members:
            if member not in queue.waiting:
                self._release(member)
        self._start_calls(queue)

    def _answer(self, waiting: _Waiting, members: list[_Request], outcome: _Outcome, seconds: float) -> None:
        """The members of a batch that failed go back to the front, as its error may quote another's input."""
        first, has_failed = members[0], isinstance(outcome, Exception)
        if len(members) > 1:
            self.counters.batches += 1
            self.counters.batched_requests += len(members)
            self.counters.failed_batches += has_failed
            rows = sum(member.rows for member in members)
            first.lane.record_batch(seconds + has_failed * rows * first.lane.alone, rows)
        elif not has_failed:
            first.lane.record_alone(seconds, first.rows, first.size)
        if not isinstance(outcome, Exception):
            for member, results in zip(members, outcome, strict=True):
                if not member.answer.done():
                    member.answer.set_result(results)
        elif len(members) > 1:
            for member in filter(self._is_wanted, reversed(members)):
                member.runs_alone, waiting[member] = True, None
                waiting.move_to_end(member, last=False)
        elif self._is_wanted(first):
            first.answer.set_exception(outcome)


def _timed_call(members: list[_Request], timeout: float | None) -> tuple[_Outcome, float]:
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
        if isinstance(value, _SCALARS):
            results[key] = np.array(value, object if isinstance(value, bytes) else None)
    return results


def _shutting_down() -> errors.OpError:
    return errors.UnavailableError("The server is shutting down")
