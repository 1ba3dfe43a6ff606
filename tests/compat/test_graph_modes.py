"""What the recorded cases cannot show: refusals, eager execution, and that the main package keeps its meaning."""

import contextvars

import numpy as np
import pytest

import tf_cffi
import tf_cffi.compat.v1 as tf


def test_only_the_sessions_of_v1_cast_their_feeds():
    tf.disable_v2_behavior()
    x = tf.placeholder(tf.int32)
    assert tf.Session().run(x + 0, {x: 1.5}) == 1
    with pytest.raises(TypeError, match="without loss"):
        tf_cffi.Session().run(x + 0, {x: 1.5})


@pytest.mark.parametrize("value", [2**40, "text", [[1], [2, 3]]])
def test_a_feed_that_tensorflow_1_refused_is_refused(value):
    x = tf.placeholder(tf.int32, name="x")
    with pytest.raises((TypeError, ValueError), match="x:0"):
        tf.Session().run(x + 0, {x: value})


def test_only_the_constants_of_v1_are_cast():
    assert tf.Session().run(tf.constant(np.float64(1.5), tf.int32)) == 1
    with pytest.raises(TypeError, match="without loss"):
        tf_cffi.constant(np.float64(1.5), tf.int32)


def test_a_fetch_can_be_prevented():
    x = tf.constant(1)
    x.graph.prevent_fetching(x.op)
    with pytest.raises(ValueError, match="prevent_fetching"):
        tf.Session().run(x)
    assert tf.Session().run(x + 1) == 2


def test_a_session_is_not_entered_twice():
    with tf.Session() as session:
        with pytest.raises(RuntimeError, match="as_default"), session:
            pass
        assert session.run(tf.constant(1)) == 1


def test_a_rule_is_registered_once():
    tf.NotDifferentiable("NoWayBack")
    with pytest.raises(KeyError, match="already registered"):
        tf.NotDifferentiable("NoWayBack")
    x = tf.constant(1.0)
    with x.graph.gradient_override_map({"Neg": "NoWayBack"}):
        y = -x
    assert tf.gradients(y, x) == [None]


def test_gradients_go_on_the_devices_of_their_ops():
    x = tf.constant([[1.0]])
    with tf.device("/cpu:1"):
        y = tf.matmul(x, x)
    assert tf.gradients(y, x, colocate_gradients_with_ops=True)[0].device == y.device
    assert tf.gradients(y, x)[0].device == ""


def test_eager_execution_is_switched_on_and_off():
    def program():
        tf.enable_eager_execution()
        doubled = tf.clip_by_value(tf.constant([1.0, 3.0]) * 2, 0, 5)
        assert isinstance(doubled, tf.Tensor)
        assert doubled.numpy().tolist() == [2, 5]
        tf.disable_eager_execution()
        assert tf.constant(1).graph is tf.get_default_graph()

    contextvars.copy_context().run(program)
