"""Where requests run, which share a call, and the limits on the queue and on time."""

import asyncio
import gc
import threading
import types
import weakref

import numpy as np
import pytest
from helpers.support import PATIENCE

import tf_cffi as tf
from tf_cffi.models.signature import Signature
from tf_cffi.serving import batching, scheduler
from tf_cffi.serving.limits import Limits
from tf_cffi.serving.scheduler import Scheduler


class Watched(Signature):
    """Records its calls, which wait while `gate` is closed."""

    def __init__(self, session, build):
        x = tf.placeholder(tf.float32, [None, None])
        super().__init__("test", session, {"x": x}, {"y": build(x)})
        self.calls, self.threads, self.gate = [], [], threading.Event()
        self.gate.set()

    def __call__(self, **inputs):
        self.calls.append(len(inputs["x"]))
        self.threads.append(threading.current_thread())
        assert self.gate.wait(PATIENCE)
        return super().__call__(**inputs)


class Bench:
    def __init__(self, session, build, batching=None, **limits):
        self.signature, self.scheduler = Watched(session, build), Scheduler(Limits(**limits), batching, threads=1)
        self.counters = self.scheduler.counters
        self.scheduler.prepare(types.SimpleNamespace(signatures={"test": self.signature}))

    def send(self, rows, timeout=None, servable=None):
        inputs = {"x": np.array(rows, np.float32)}
        return asyncio.ensure_future(self.scheduler.run(servable, self.signature, inputs, timeout))

    async def at_once(self, *requests):
        return await asyncio.gather(*map(self.send, requests), return_exceptions=True)

    async def until(self, condition):
        for _ in range(PATIENCE * 1000):
            if condition():
                return
            await asyncio.sleep(0.001)
        pytest.fail("It did not happen")

    async def settle(self):
        """Has requests queue up, which starts the analysis of their rows, and waits for that."""
        await self.at_once(*[[[1, 1]]] * 4)
        await self.until(lambda: not any(queue.is_judging for queue in self.scheduler._queues.values()))
        self.signature.calls.clear()


@pytest.fixture
def bench(session, monkeypatch):
    """Nothing depends on the clock here: no call counts as quick, and every batch as a gain."""
    monkeypatch.setattr(batching, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(batching, "MAX_SECONDS", 1e9)
    monkeypatch.setattr(batching, "_GAIN", 1e9)
    return lambda *arguments, **options: Bench(session, *arguments, **options)


def double(x):
    return x * 2


def counting_up(x):
    return tf.while_loop(lambda i, y: tf.reduce_any(y < 1), lambda i, y: (i, tf.where(y < 1, y + 1, y)), (0, x))[1]


def cross(x):
    return tf.ops.cross(tf.pad(x, [[0, 0], [0, 1]]), tf.pad(x, [[0, 0], [1, 0]]))


def on_a_loop(test):
    def run(bench):
        asyncio.run(test(bench))

    return run


@on_a_loop
async def test_the_first_starts_at_once_and_those_behind_it_share_a_call(bench):
    served = bench(double)
    await served.settle()
    requests = [[[1, 2]], [[3, np.nan]], [[1, 2, 3]], [[5, 6], [7, 8]], [[np.inf, 0]]]
    for request, answer in zip(requests, await served.at_once(*requests), strict=True):
        np.testing.assert_array_equal(answer["y"], np.multiply(request, 2))
        assert answer["y"].flags.c_contiguous
    assert served.signature.calls == [1, 4, 1]
    assert served.counters.queued == served.counters.queued_bytes == 0


@on_a_loop
async def test_a_batch_has_a_bounded_size(bench):
    served = bench(double)
    await served.settle()
    await served.at_once(*[[[1, 1]] * 100] * 6)
    assert served.signature.calls == [100, 200, 200, 100]


@pytest.mark.parametrize(
    ("build", "choice", "calls"),
    [
        (double, False, [1, 1, 1]),
        (cross, None, [1, 1, 1]),
        (cross, True, [1, 2]),
        (lambda x: x - tf.reduce_mean(x, 0), True, [1, 1, 1]),
        (lambda x: x + tf.random.uniform([]), True, [1, 1, 1]),
    ],
)
def test_what_is_batched(bench, build, choice, calls):
    served = bench(build, choice)

    async def main():
        await served.settle()
        await served.at_once(*[[[1, 2]]] * 3)

    asyncio.run(main())
    assert served.signature.calls == calls


@on_a_loop
async def test_a_bad_input_fails_only_its_own_request(bench):
    served = bench(lambda x: tf.gather([10, 11], tf.cast(x, tf.int32)))
    await served.settle()
    _, first, good, second = await served.at_once([[0, 0]], [[777, 0]], [[1, 0]], [[0, 888]])
    assert served.counters.failed_batches == 1
    assert good["y"].tolist() == [[11, 10]]
    assert isinstance(first, tf.errors.InvalidArgumentError)
    assert [("= 777" in str(error), "= 888" in str(error)) for error in (first, second)] == [(1, 0), (0, 1)]


@on_a_loop
async def test_an_endless_loop_is_stopped_and_fails_no_other_member(bench):
    served = bench(counting_up, True)
    await served.settle()
    first, good, endless = served.send([[0, 0]]), served.send([[-2, 5]]), served.send([[-np.inf, 0]], timeout=1)
    with pytest.raises(tf.errors.DeadlineExceededError):
        await endless
    assert [(await answer)["y"].tolist() for answer in (first, good)] == [[[1, 1]], [[1, 5]]]
    await served.until(lambda: not served.counters.queued)
    assert served.counters.failed_batches == 1


@pytest.mark.parametrize("limit", [{"queue_length": 2}, {"queue_bytes": 20}])
def test_a_full_queue_refuses_at_once(bench, limit):
    served = bench(double, **limit)

    async def main():
        served.signature.gate.clear()
        held = [served.send([[1, 2]]) for _ in range(2)]
        with pytest.raises(tf.errors.UnavailableError, match="queue is full"):
            await served.send([[1, 2]])
        served.signature.gate.set()
        await asyncio.gather(*held)
        assert (await served.send([[1, 2]]))["y"].tolist() == [[2, 4]]

    asyncio.run(main())


@on_a_loop
async def test_a_late_request_is_answered_while_its_call_runs_and_one_that_is_given_up_never_starts(bench):
    served = bench(double)
    served.signature.gate.clear()
    running, waiting, cancelled = served.send([[1, 2]], 0.2), served.send([[1, 2]], 0.01), served.send([[1, 2]])
    for request in waiting, running:
        with pytest.raises(tf.errors.DeadlineExceededError):
            await request
    cancelled.cancel()
    await served.until(lambda: served.counters.queued == 1)
    served.signature.gate.set()
    await served.until(lambda: not served.counters.queued)
    assert served.signature.calls == [1]


@pytest.mark.parametrize(
    ("build", "is_inline"), [(double, True), (lambda x: tf.range(tf.cast(x[0, 0], tf.int32)), False)]
)
def test_only_a_bounded_call_of_a_size_that_was_quick_runs_on_the_loop(bench, monkeypatch, build, is_inline):
    monkeypatch.setattr(batching, "_QUICK_SECONDS", PATIENCE)
    served = bench(build)

    async def main():
        for rows in [[1, 2]], [[1, 2]], [[1, 2]] * 2, [[1, 2, 3]]:
            await served.send(rows)

    asyncio.run(main())
    on_loop = [thread is threading.current_thread() for thread in served.signature.threads]
    assert on_loop == [False, is_inline, False, False]


def test_quick_requests_of_one_turn_share_a_call_on_the_loop(bench, monkeypatch):
    served = bench(lambda x: tf.gather([10, 11], tf.cast(x, tf.int32)))

    async def main():
        await served.settle()
        monkeypatch.setattr(batching, "_QUICK_SECONDS", PATIENCE)
        await served.send([[0, 0]])
        for busy_seconds, calls in (0, [1, 1, 1]), (PATIENCE, [3]):
            monkeypatch.setattr(scheduler, "_BUSY_SECONDS", busy_seconds)
            served.signature.calls.clear()
            served.signature.threads.clear()
            answers = await served.at_once([[0, 1]], [[1, 1]], [[1, 0]])
            assert [answer["y"].tolist() for answer in answers] == [[[10, 11]], [[11, 11]], [[11, 10]]]
            assert (served.signature.calls, set(served.signature.threads)) == (calls, {threading.current_thread()})
        bad, good = await served.at_once([[0, 9]], [[1, 1]])
        assert isinstance(bad, tf.errors.InvalidArgumentError)
        assert (good["y"].tolist(), served.counters.failed_batches, served.counters.queued) == ([[11, 11]], 1, 0)

    asyncio.run(main())


def test_a_lane_follows_its_measurements():
    lane = batching.Lane()
    lane.record_alone(1e-5, 1, 100)
    for _ in range(3):
        assert lane.quick_size == 100
        lane.record_alone(0.01, 1, 100)
    assert lane.quick_size < 0
    lane.record_batch(lane.alone * 4, 4)
    assert sum(lane.takes_the_chance() for _ in range(64)) == 2
    lane.record_batch(lane.alone, 4)
    assert sum(lane.takes_the_chance() for _ in range(64)) == 62


@on_a_loop
async def test_an_error_does_not_keep_the_model(bench):
    served, servable = bench(lambda x: tf.gather([1], tf.cast(x, tf.int32))), threading.Event()
    reference = weakref.ref(servable)
    gc.disable()
    try:
        for rows in [[5, 5]], [5]:
            with pytest.raises(tf.errors.InvalidArgumentError):
                await served.scheduler.run(servable, served.signature, {"x": np.array(rows, np.float32)})
        del servable
        await served.until(lambda: reference() is None)
    finally:
        gc.enable()


@on_a_loop
async def test_closing_finishes_what_runs_and_refuses_the_rest(bench):
    served = bench(double)
    running, waiting = served.send([[1, 2]]), served.send([[1, 2]])
    await asyncio.sleep(0)
    served.scheduler.close()
    assert (await running)["y"].tolist() == [[2, 4]]
    for request in waiting, served.send([[1, 2]]):
        with pytest.raises(tf.errors.UnavailableError, match="shutting down"):
            await request
