"""What `gradients` does around the rules: connection, seeds, errors, custom rules."""

import numpy as np
import pytest

import tf_cffi as tf
from tf_cffi.autodiff.registry import RULES


def test_every_op_that_must_be_differentiable_is(shared_models):
    required = (shared_models.parent / "gradient_ops.txt").read_text().split()
    assert sorted(set(required) - set(tf.autodiff.differentiable_ops())) == []


def test_a_stopped_or_unconnected_input_has_no_gradient(session):
    a, b, unused, count = tf.constant(2.0), tf.constant(4.0), tf.constant(1.0), tf.constant(3)
    first, *others = tf.gradients(a / tf.stop_gradient(b) + tf.cast(count, tf.float32), [a, b, unused, count])
    assert (session.run(first), others) == (0.25, [None, None, None])


def test_an_input_that_depends_on_another_counts_unless_it_is_a_stop(session):
    a = tf.constant(0.0)
    b = 2 * a
    assert session.run(tf.gradients(a + b, [a, b, a])) == [3, 1, 3]
    assert session.run(tf.gradients(a + b, [a, b], stop_gradients=[a, b])) == [1, 1]


def test_outputs_are_summed_with_their_weights(session):
    x = tf.constant([1.0, 2.0])
    assert session.run(tf.gradients([x * x, x, x], x, [[1, 10], None, x]))[0].tolist() == [4, 43]
    for weight in ([1.0, 10.0], [[1.0, 10.0]], [tf.constant([1.0, 10.0])], np.array([1, 10])):
        assert session.run(tf.gradients(x * x, x, weight))[0].tolist() == [2, 40]
    with pytest.raises(ValueError, match="shape"):
        tf.gradients(x * x, x, tf.ones([3]))


def test_a_variable_sums_over_its_reads(session):
    w = tf.Variable([1.0, 2.0])
    (gradient,) = tf.gradients(w * w + tf.gather(w, [1, 1]), w)
    session.run(w.initializer)
    assert (gradient.shape, session.run(gradient).tolist()) == ((2,), [2, 6])


def test_an_op_without_a_rule_is_named_and_the_graph_stays_usable(session):
    x = tf.constant([0.5])
    with pytest.raises(LookupError, match="Zeta has no gradient"):
        tf.gradients(tf.ops.zeta(x + 2, x), x)
    with pytest.raises(LookupError, match="not today"):
        tf.gradients(tf.ops.prevent_gradient(x, "not today"), x)
    assert session.run(tf.gradients(x * tf.ops.zeta([2.0], [1.0]), x))[0] == pytest.approx(np.pi**2 / 6)


def test_inputs_of_another_graph_are_refused():
    with tf.Graph().as_default():
        foreign = tf.constant(1.0)
    with pytest.raises(ValueError, match="another graph"):
        tf.gradients(tf.constant(1.0) * 2, foreign)


def test_a_rule_can_be_registered(session, monkeypatch):
    monkeypatch.setitem(RULES, "Dawsn", None)  # so that the rule is removed afterwards

    @tf.autodiff.register("Dawsn")
    def dawson(op, grad):
        return grad * (1 - 2 * op.inputs[0] * op.outputs[0])

    x = tf.constant(0.0)
    assert "Dawsn" in tf.autodiff.differentiable_ops()
    assert session.run(tf.gradients(tf.ops.dawsn(x) * 3, x)) == [3]


@tf.custom_gradient
def softplus(x):
    exp = tf.exp(x)
    return tf.log(1 + exp), lambda grad: grad * (1 - 1 / (1 + exp))


def test_a_custom_gradient_replaces_that_of_the_ops(session):
    x = tf.constant([100.0, 0.0])
    for y in (softplus(x), tf.map_fn(softplus, x)):
        assert session.run(tf.gradients(y, x))[0].tolist() == [1, 0.5]
    at_zero = tf.constant(0.0)
    assert session.run(tf.gradients(tf.gradients(softplus(at_zero), at_zero), at_zero)) == [0.25]


def test_a_custom_gradient_covers_the_variables_that_it_reads(session):
    w, x = tf.Variable(3.0), tf.constant(2.0)

    @tf.custom_gradient
    def scaled(x):
        return {"y": x * w, "z": x}, lambda dy, dz, variables: (dy * 10 + dz, [dy * 100 for _ in variables])

    session.run(w.initializer)
    assert session.run(tf.gradients(scaled(x)["y"], [x, w])) == [10, 100]
    with pytest.raises(TypeError, match="variables"):
        tf.custom_gradient(lambda x: (x * w, lambda dy: dy))(x)


def test_an_imported_custom_gradient_is_not_silently_ignored():
    with tf.Graph().as_default() as source:
        tf.identity(softplus(tf.placeholder(tf.float32, name="x")), name="y")
    x, y = tf.import_graph_def(source.as_graph_def(), return_elements=["x:0", "y:0"])
    with pytest.raises(LookupError, match="custom gradient"):
        tf.gradients(y, x)
