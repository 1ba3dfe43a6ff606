"""The choice between the calling thread and the pool, on made-up times."""

import pytest

from tf_cffi.core.session.thread_choice import ThreadChoice


def places(thread_choice, runs, pool_ms, caller_ms):
    """For each run, whether it was made on the calling thread."""
    chosen = []
    for _ in range(runs):
        chosen.append(thread_choice.on_caller)
        thread_choice.observe(thread_choice.on_caller, int((caller_ms if thread_choice.on_caller else pool_ms) * 1e6))
    return chosen


@pytest.mark.parametrize(
    ("pool_ms", "caller_ms", "on_caller"), [(0.05, 0.01, True), (1, 0.7, True), (1, 0.99, False), (10, 20, False)]
)
def test_it_settles_on_the_faster_place(pool_ms, caller_ms, on_caller):
    assert set(places(ThreadChoice(), 100, pool_ms, caller_ms)[30:]) == {on_caller}


def test_a_much_slower_calling_thread_is_tried_once_and_a_long_step_never():
    assert sum(places(ThreadChoice(), 100, 10, 20)) == 1
    assert not any(places(ThreadChoice(), 1000, 300, 1))


def test_it_notices_when_the_work_has_changed():
    thread_choice = ThreadChoice()
    assert places(thread_choice, 100, 1, 0.7)[-1]
    assert not any(places(thread_choice, 300, 1, 1.4)[-100:])


def test_a_long_loop_is_still_tried_on_the_calling_thread():
    assert places(ThreadChoice(has_loop=True), 100, 300, 200)[-1]
    assert sum(places(ThreadChoice(has_loop=True), 100, 300, 600)) == 1
