import weakref

import numpy as np
import pytest

import tf_cffi as tf

X = np.arange(1, 7, dtype=np.float32).reshape(3, 2) / 4


@pytest.mark.parametrize("shape", [(3, 2), (None, 2), None])
def test_hessians_agree_with_official(shape, official):
    def second(tf, x, scale):
        y = tf.sin(tf.matmul(x, x, transpose_a=True)) * scale**3 + tf.reduce_sum(tf.gather(x, [0, 0]) ** 2)
        return tf.hessians(y, [x, scale])

    expected = official.function(lambda x, s: second(official, x, s), autograph=False)(X, np.float32(2))
    found = tf.function(lambda x, s: second(tf, x, s), [tf.TensorSpec(shape), tf.TensorSpec([])])(X, 2.0)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def test_hessians_for_a_variable_through_a_loop_and_of_a_linear_function(session):
    v = tf.Variable([1.0, 2.0])
    cubed = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * v), [0, v])[1]
    (curved,), (flat,) = tf.hessians(cubed, v), tf.hessians(3 * v, v)
    session.run(v.initializer)
    assert curved.shape == (2, 2)
    np.testing.assert_equal(session.run([curved, flat]), [[[6, 0], [0, 12]], np.zeros((2, 2))])


def slopes(wrap, x, w):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            outside = x * 3
            found = wrap(lambda a, power: {"y": tf.sin(a * w) ** power * outside, "same": a})(x, power=2)
            y = found["y"] + found["same"]
        first = tape.gradient(y, [x, w])
    return *first, outer.gradient(first[0], x)


def test_recomputed_gradients_are_the_ordinary_ones():
    with tf.eager():
        w = tf.Variable([0.5, 2.0])
    expected = slopes(lambda f: f, tf.Tensor(X), w)
    found = [
        slopes(tf.recompute_grad, tf.Tensor(X), w),
        tf.function(lambda x: slopes(tf.recompute_grad, x, w))(X),
    ]
    with tf.Session() as session:
        w = tf.Variable([0.5, 2.0])
        session.run(w.initializer)
        found.append(session.run(slopes(tf.recompute_grad, tf.constant(X), w)))
    for results in found:
        for ours, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=1e-5)


def test_recomputing_inside_a_loop_and_a_call():
    with tf.eager():
        w = tf.Variable(0.5)

    def gradient(wrap):
        layer, x = wrap(lambda a: tf.tanh(a * w)), tf.Tensor(X)
        with tf.GradientTape() as tape:
            y = tf.function(lambda x: tf.foldl(lambda a, row: layer(a + row), layer(x)))(x)
        return float(tape.gradient(y, w))

    assert gradient(tf.recompute_grad) == pytest.approx(gradient(lambda f: f))


def test_a_tape_does_not_keep_what_is_recomputed():
    inner, x = [], tf.Tensor(X)

    @tf.recompute_grad
    def block(a):
        inner.append(weakref.ref(hidden := tf.exp(a)))
        return tf.sin(hidden)

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = block(x)
    assert inner[0]() is None
    np.testing.assert_allclose(tape.gradient(y, x), np.cos(np.exp(X)) * np.exp(X), rtol=1e-5)
