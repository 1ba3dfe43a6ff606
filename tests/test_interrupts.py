"""Ctrl-C during a run. Each case has its own process, to which it sends a real SIGINT."""

import textwrap
import threading

import pytest
from support import Queue, run_python

import tf_cffi as tf
from tf_cffi.core.plan import Plan

PRELUDE = """
import gc, os, signal, threading, time
from support import PATIENCE, Queue, in_thread
import tf_cffi as tf

signal.signal(signal.SIGINT, signal.default_int_handler)
session, entered, gate, weight = tf.Session(), Queue(), Queue(), tf.Variable(5.0)
session.run(weight.initializer)
with tf.control_dependencies([entered.enqueue]):
    blocked = tf.ops.queue_dequeue_v2(gate.handle, component_types=[tf.float32])[0]

def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)

def interrupt(fetch, then=lambda: None, **keywords):
    def press():
        session.run(entered.dequeue)
        ctrl_c()
        then()

    in_thread(press)
    try:
        session.run(fetch, {entered.item: 0}, **keywords)
    except KeyboardInterrupt:
        print("interrupted")
"""


def printed_by(code):
    process = run_python(PRELUDE + textwrap.dedent(code), env={"MALLOC_PERTURB_": 165})
    assert process.stderr == ""
    return process.stdout.split()


def test_blocked_run_is_interrupted_and_can_finish_unattended():
    assert printed_by("""
        with tf.control_dependencies([blocked]):
            finish = tf.ops.queue_enqueue_v2(entered.handle, [7.0])
        for keywords in ({}, dict(options=tf.RunOptions(trace_level="FULL_TRACE"), run_metadata=tf.RunMetadata())):
            interrupt(finish, **keywords)
            gc.collect()
            session.run(gate.enqueue, {gate.item: 1})
            print(session.run(entered.dequeue), session.run(weight))
        interrupt(blocked)
    """) == ["interrupted", "7.0", "5.0"] * 2 + ["interrupted"]


@pytest.mark.parametrize("ending", ["session.close()", ""])
def test_endless_loop_is_interrupted_and_the_exit_is_clean(ending):
    assert printed_by(f"""
        endless = tf.while_loop(lambda value: value >= 0, lambda value: value + 1, [weight + 0])
        threading.Timer(0.5, ctrl_c).start()
        try:
            session.run(endless)
        except KeyboardInterrupt:
            print(session.run(weight))
        {ending}
    """) == ["5.0"]


def test_step_that_writes_variables_ends_first_unless_interrupted_twice():
    assert (
        printed_by("""
        step = weight.assign_add(blocked)
        interrupt(step, then=lambda: (time.sleep(0.3), session.run(gate.enqueue, {gate.item: 1})))
        print(session.run(weight))
        interrupt(step, then=lambda: (time.sleep(0.5), ctrl_c()))
        print(session.run(weight))
    """)
        == ["interrupted", "6.0"] * 2
    )


def test_only_runs_that_may_be_long_leave_the_main_thread(session, monkeypatch):
    on_main, run = [], Plan.run

    def recording(*arguments):
        on_main.append(threading.current_thread() is threading.main_thread())
        return run(*arguments)

    monkeypatch.setattr(Plan, "run", recording)
    monkeypatch.setattr("tf_cffi.core.plan._LONG_SECONDS", 1000)
    queue = Queue()
    loop = tf.while_loop(lambda value: value < 3, lambda value: value + 1, [queue.item])
    for fetch, expected in [(-queue.item, [True, True]), (loop, [False, True]), (queue.enqueue, [False, False])]:
        on_main.clear()
        for _ in expected:
            session.run(fetch, {queue.item: 0})
        assert on_main == expected
