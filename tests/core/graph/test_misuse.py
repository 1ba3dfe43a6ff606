import gc
import json
import re

import numpy as np
import pytest
from helpers.misuse import MISTAKES
from helpers.support import ROOT, run_python

import tf_cffi as tf


@pytest.fixture(scope="module")
def problems():
    """What went wrong with each mistake. One child makes them all; after a crash, a new one takes the rest."""
    found = {}
    while pending := [name for name in MISTAKES if name not in found]:
        process = run_python("import sys, helpers.misuse as m; m.report(sys.argv[1:])", *pending, check=False)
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


def test_functions_that_cannot_be_made_safe_are_never_called():
    unsafe = {
        *("TF_AddGradients", "TF_AddGradientsWithPrefix", "TF_NewWhile", "TF_FinishWhile"),
        *("TF_DeleteServer", "TFE_DeleteContext", "TFE_ContextOptionsSetAsync", "TFE_NewExecutor"),
        *("TF_GraphImportGraphDefWithReturnOutputs", "TFE_OpAddInputList", "TF_SetAttrShape", "TF_SetShape"),
        *("TF_OperationGetAttrMetadata", "TF_OperationGetAttrString", "TF_OperationGetAttrIntList"),
    }
    sources = [ROOT / "include/calls.c", *(ROOT / "tf_cffi").rglob("*.py")]
    used = {name for source in sources for name in re.findall(r"\b(TFE?_\w+)[(,)]", source.read_text())}
    assert "TF_SessionRun" in used
    assert used & unsafe == set()
    # It aborts on a bad index, and open sessions miss the change. See test_library_internals.py.
    assert [source.name for source in sources if "TF_UpdateEdge" in source.read_text()] == ["operation.py"]


def test_an_input_is_replaced_only_by_one_that_fits():
    x = tf.constant(1.0)
    with tf.Graph().as_default():
        foreign = tf.constant(1.0)
    for index, edge in (-1, x), (1, x), (0, tf.constant(1)), (0, foreign):
        with pytest.raises(ValueError, match="cannot be input"):
            tf.negative(x).op.replace_input(index, edge)


def test_gradients_that_crash_the_c_api(session):
    x = tf.constant([1.0, 3.0])
    mean = tf.ops.mean(x, tf.constant(0, tf.int64))
    _, eightfold = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), [0, x])
    found = session.run([*tf.gradients(mean, x), *tf.gradients(eightfold, x)])
    assert [gradient.tolist() for gradient in found] == [[0.5, 0.5], [8, 8]]


def test_any_nonzero_byte_is_true(session):
    odd, fed = np.array([0, 1, 2], np.uint8).view(bool), tf.placeholder(tf.bool)
    for flags in (fed, tf.constant(odd)):
        assert session.run(tf.cast(flags, tf.int32), {fed: odd}).tolist() == [0, 1, 1]
    with tf.eager():
        assert tf.cast(tf.Tensor(odd), tf.int32).numpy().tolist() == [0, 1, 1]


def test_kernels_of_a_session_flush_denormals_to_zero_but_feeds_and_fetches_do_not(session):
    fed, tiny = tf.placeholder(tf.float32), np.float32(1e-40)
    assert session.run([tf.identity(fed), fed + fed], {fed: tiny}) == [tiny, 0]
