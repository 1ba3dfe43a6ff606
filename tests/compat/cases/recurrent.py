"""Cells, the functions that run them, and the losses of sequences."""

import copy

import numpy as np

_LENGTHS = [3, 0, 1]


def _inputs(tf, shape=(3, 4, 2), dtype=np.float32):
    return tf.placeholder_with_default(np.random.RandomState(1).randn(*shape).astype(dtype), [None, None, shape[2]])


def _leaves(value):
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, (list, tuple)) else [value]


def _trained(tf, results):
    """The variables, the results' shapes, and the losses of some steps from seeded weights."""
    leaves, random = _leaves(results), np.random.RandomState(0)
    loss = 0
    for index, leaf in enumerate(leaves):
        flat = tf.reshape(leaf, [-1])
        loss += tf.reduce_sum(flat * tf.cos(tf.cast(tf.range(tf.size(flat)) + index, leaf.dtype)))
    variables = tf.trainable_variables()
    step = tf.train.GradientDescentOptimizer(0.003).minimize(loss)
    weights = []
    for v in variables:
        shape = v.shape.as_list()
        limit = 0.1 if max(shape, default=0) > 100 else 0.5  # or a wide cell magnifies every rounding
        weights.append(tf.assign(v, random.uniform(-limit, limit, shape).astype(v.dtype.as_numpy_dtype)))
    with tf.Session() as session:
        session.run(weights)
        losses = [session.run([loss, step])[0] for _ in range(3)]
    return [f"{v.name} {v.shape.as_list()}" for v in variables], [leaf.shape.as_list()[1:] for leaf in leaves], losses


def _dynamic(tf, cells, **options):
    x = _inputs(tf)
    runs = [tf.nn.dynamic_rnn(cell, x, dtype=tf.float32, scope=f"r{i}", **options) for i, cell in enumerate(cells)]
    return _trained(tf, runs)


def _standard(tf, units):
    cells = tf.nn.rnn_cell
    return [cells.BasicRNNCell(units), cells.GRUCell(units), cells.BasicLSTMCell(units, 0.5), cells.LSTMCell(units)]


def small_cells(tf):
    return _dynamic(tf, _standard(tf, 3))


def small_cells_with_lengths(tf):
    return _dynamic(tf, _standard(tf, 3), sequence_length=_LENGTHS)


def wide_cells_time_major(tf):
    lengths = tf.placeholder_with_default([9, 1, 2, 0], [None])
    return _dynamic(tf, _standard(tf, 120)[:3], sequence_length=lengths, time_major=True)


def options_of_lstms(tf):
    cells = tf.nn.rnn_cell
    return _dynamic(
        tf,
        [
            cells.LSTMCell(3, True, 0.3, num_proj=2, proj_clip=0.05, state_is_tuple=False),
            cells.BasicLSTMCell(3, activation=tf.nn.relu),
            cells.MultiRNNCell([cells.BasicLSTMCell(2, state_is_tuple=False), cells.GRUCell(3)], state_is_tuple=False),
        ],
        sequence_length=_LENGTHS,
    )


def wrappers(tf):
    cells, keep = tf.nn.rnn_cell, tf.placeholder_with_default(1.0, [])
    shared = cells.ResidualWrapper(cells.GRUCell(2))
    stack = cells.MultiRNNCell([cells.DropoutWrapper(cells.LSTMCell(2), keep, keep), shared, shared])
    return _dynamic(tf, [tf.contrib.rnn.OutputProjectionWrapper(stack, 3)], sequence_length=_LENGTHS)


def seeded_variational_dropout(tf):
    tf.set_random_seed(1)
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.LSTMCell(4), 0.7, 0.8, 0.6, True, 2, tf.float32, seed=3)
    return _dynamic(tf, [cell])


def cells_of_contrib(tf):
    rnn = tf.contrib.rnn
    cells = [rnn.LSTMBlockCell(3, use_peephole=True), rnn.GRUBlockCell(2), rnn.NASCell(3, 2, True)]
    return _dynamic(tf, [rnn.MultiRNNCell(cells), rnn.InputProjectionWrapper(rnn.LayerNormBasicLSTMCell(5), 3)])


def own_cells(tf):
    class Old(tf.nn.rnn_cell.RNNCell):
        state_size, output_size = 2, (2, 2)

        def __init__(self):
            pass

        def __call__(self, inputs, state, scope=None):
            with tf.variable_scope(scope or "old"):
                state = tf.tanh(tf.matmul(inputs[0] * inputs[1] + state, tf.get_variable("w", [2, 2])))
            return (state, -state), state

    class Doubled(tf.nn.rnn_cell.GRUCell):
        def call(self, inputs, state):
            output, state = super().call(inputs, state)
            return output, state * tf.get_variable("gain", [])

    x, doubled = _inputs(tf), Doubled(2)
    old = tf.nn.dynamic_rnn(Old(), (x, x + 1), _LENGTHS, dtype=tf.float32)
    unrolled = tf.nn.static_rnn(Old(), [(step, step) for step in tf.unstack(x, 4, 1)], dtype=tf.float32, scope="s")
    return _trained(tf, [old, unrolled, tf.nn.dynamic_rnn(doubled, x, dtype=tf.float32)])


def shapes_as_sizes(tf):
    class Images(tf.nn.rnn_cell.RNNCell):
        state_size, output_size = tf.TensorShape([2, 1]), tf.TensorShape([1, 2])

        def call(self, inputs, state):
            state = state + tf.layers.dense(inputs, 2, tf.tanh)[..., None]
            return tf.transpose(state, [0, 2, 1]), state

    cell = tf.nn.rnn_cell.DropoutWrapper(Images(), output_keep_prob=tf.placeholder_with_default(1.0, []))
    return _dynamic(tf, [cell, copy.deepcopy(cell)], sequence_length=_LENGTHS)


def sharing_and_reuse(tf):
    x, cell = _inputs(tf, dtype=np.float64), tf.nn.rnn_cell.BasicLSTMCell(2)
    with tf.variable_scope("model"):
        first = tf.nn.dynamic_rnn(cell, x, dtype=tf.float64)
    with tf.variable_scope("model", reuse=True):
        twin = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicLSTMCell(2), first[0], dtype=tf.float64)
    return _trained(tf, tf.nn.dynamic_rnn(cell, twin[0], initial_state=first[1], scope="elsewhere"))


def both_directions(tf):
    x, rnn = _inputs(tf), tf.contrib.rnn
    a, b, c, d, e, f, g, h = _standard(tf, 2) + _standard(tf, 3)
    return _trained(
        tf,
        [
            tf.nn.bidirectional_dynamic_rnn(a, b, x, _LENGTHS, dtype=tf.float32),
            rnn.static_bidirectional_rnn(c, d, tf.unstack(x, 4, 1), None, None, tf.float32, _LENGTHS, "static"),
            rnn.stack_bidirectional_dynamic_rnn([e, g], [f, h], x, dtype=tf.float32),
        ],
    )


def decoder_and_losses(tf):
    x, cell, legacy = _inputs(tf), tf.nn.rnn_cell.GRUCell(2), tf.contrib.legacy_seq2seq
    outputs, _ = legacy.rnn_decoder(tf.unstack(x, 4, 1), cell.zero_state(3, tf.float32), cell, lambda y, i: y * i)
    targets = tf.constant(np.arange(12).reshape(3, 4) % 2)
    weights = tf.sequence_mask(_LENGTHS, 4, tf.float32) * [1, 2, 3, 4]
    lists = outputs, tf.unstack(targets, axis=1), tf.unstack(weights, axis=1)
    losses = [legacy.sequence_loss_by_example(*lists), legacy.sequence_loss(*lists, average_across_timesteps=False)]
    for flags in "1100", "1000", "0100", "0000", "0011", "0010", "0001":
        losses.append(tf.contrib.seq2seq.sequence_loss(tf.stack(outputs, 1), targets, weights, *map(int, flags)))
    names, _, values = _trained(tf, losses)
    return names, values
