"""What the recordings of recurrent networks do not show: the ops used, odd sizes, errors and second derivatives."""

import numpy as np
import pytest

import tf_cffi.compat.v1 as tf

cells = tf.nn.rnn_cell
KINDS = [cells.BasicRNNCell, cells.GRUCell, cells.LSTMCell]


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as default:
        yield default


def run(fetches, feeds=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feeds)


def stepwise(kind):
    return type(kind.__name__, (kind,), {})


@pytest.mark.parametrize(("kind", "is_fused"), [(cells.LSTMCell, True), (stepwise(cells.LSTMCell), False)])
def test_only_the_standard_class_runs_in_the_fused_kernel(graph, kind, is_fused):
    stack = cells.MultiRNNCell([cells.DropoutWrapper(kind(4), 0.5, 0.5), cells.LSTMCell(4)])
    tf.nn.dynamic_rnn(stack, tf.zeros([2, 3, 4]), [1, 2], dtype=tf.float32)
    assert ("BlockLSTM" in {op.type for op in graph.get_operations()}) == is_fused


@pytest.mark.kernels
@pytest.mark.parametrize("kind", [*KINDS, stepwise(cells.GRUCell)])
@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3)])
def test_an_empty_batch_and_no_steps(kind, shape):
    x = tf.placeholder(tf.float32, [None, None, 3])
    cell = kind(4)
    outputs, state = tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)
    found = run([outputs, state, tf.gradients(outputs, cell.weights)], {x: np.ones(shape)})
    assert found[0].shape == (*shape[:2], 4)
    assert np.shape(found[1])[-2:] == (shape[0], 4)
    assert not any(np.any(part) for part in [found[1], *found[2]])


@pytest.mark.parametrize("variational", [False, True])
def test_only_variational_dropout_keeps_its_mask(variational):
    cell = cells.DropoutWrapper(cells.GRUCell(64), 1.0, 0.5, variational_recurrent=variational, dtype=tf.float32)
    kept = run(tf.nn.dynamic_rnn(cell, tf.ones([1, 2, 3]), dtype=tf.float32)[0])[0] != 0
    assert 0 < kept.sum() < kept.size
    assert np.array_equal(*kept) == variational


@pytest.mark.parametrize("kind", KINDS[:2])
def test_second_derivatives_are_those_of_the_unrolled_network(kind):
    x, cell = tf.constant(np.random.RandomState(0).randn(2, 3, 2), tf.float32), kind(3)
    looped = tf.nn.dynamic_rnn(cell, x, [3, 2], dtype=tf.float32)[0]
    unrolled = tf.stack(tf.nn.static_rnn(cell, tf.unstack(x, axis=1), None, tf.float32, [3, 2])[0], 1)
    found = run([tf.gradients(tf.gradients(y * y, x)[0] ** 2, cell.weights[0]) for y in (looped, unrolled)])
    np.testing.assert_allclose(*found, rtol=1e-3, atol=1e-5)


def test_the_fused_lstm_refuses_a_second_derivative():
    x = tf.ones([2, 3, 2])
    [slope] = tf.gradients(tf.nn.dynamic_rnn(cells.LSTMCell(3), x, dtype=tf.float32)[0], x)
    with pytest.raises(LookupError, match="BlockLSTMGrad has no gradient"):
        tf.gradients(slope, x)


def test_bad_arguments_are_named():
    x, lengths = tf.placeholder(tf.float32, [None, 3, 2]), tf.placeholder(tf.int32)
    with pytest.raises(ValueError, match="must give a dtype"):
        tf.nn.dynamic_rnn(cells.GRUCell(2), x)
    with pytest.raises(TypeError, match="not an RNNCell"):
        tf.nn.dynamic_rnn([cells.GRUCell(2)], x, dtype=tf.float32)
    outputs, _ = tf.nn.dynamic_rnn(cells.LSTMCell(2), x, lengths, dtype=tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="sequence_length has"):
        run(outputs, {x: np.ones((2, 3, 2)), lengths: [1]})
