import gc
import json

import pytest
from mistakes import MISTAKES
from support import run_python

import tf_cffi as tf


@pytest.fixture(scope="module")
def problems():
    """What went wrong with each mistake. One child makes them all; after a crash, a new one takes the rest."""
    found = {}
    while pending := [name for name in MISTAKES if name not in found]:
        process = run_python("import sys, mistakes; mistakes.report(sys.argv[1:])", *pending, check=False)
        outcomes = [json.loads(line) for line in process.stdout.splitlines()]
        found.update(zip(pending, outcomes, strict=False))
        if process.returncode != 0 or len(outcomes) < len(pending):
            culprit = pending[min(len(outcomes), len(pending) - 1)]
            found[culprit] = f"ended the process with status {process.returncode}: {process.stderr[-1000:]}"
    return found


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_raises_and_leaves_graph_and_session_usable(problems, name):
    assert problems[name] is None, problems[name]


def test_builder_keeps_its_graph_alive():
    builder = tf.OpBuilder(tf.Graph(), "NoOp", "late")
    gc.collect()
    assert [op.name for op in builder.build().graph.get_operations()] == ["late"]


def test_handles_without_a_shared_name_are_different_variables(session):
    handles = [tf.ops.var_handle_op(dtype=tf.int32, shape=[]) for _ in range(2)]
    session.run([tf.ops.assign_variable_op(handle, value) for value, handle in enumerate(handles)])
    assert session.run([tf.ops.read_variable_op(handle, dtype=tf.int32) for handle in handles]) == [0, 1]


def test_op_without_a_kernel_fails_only_the_runs_that_need_it(session):
    matrix = tf.placeholder(tf.uint8, [1, 1])
    product, copy = tf.ops.mat_mul(matrix, matrix), tf.identity(matrix)
    with pytest.raises(tf.errors.OpError, match="MatMul"):
        session.run(product, {matrix: [[2]]})
    assert session.run(copy, {matrix: [[2]]}).tolist() == [[2]]


@pytest.mark.parametrize("device", ["/device:GPU:99", "/job:absent"])
def test_op_on_an_absent_device_fails_only_the_runs_that_need_it(session, device):
    variable = tf.Variable(1)
    session.run(variable.initializer)
    with tf.device(device):
        misplaced = -tf.constant(1)
    with pytest.raises(tf.errors.OpError, match=device):
        session.run(misplaced)
    assert session.run(variable + 1) == 2
