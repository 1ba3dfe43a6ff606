import pytest

import tf_cffi as tf


def test_a_fed_variable_keeps_its_own_value():
    weights = tf.Variable([1.0, 2.0])
    uses = [weights * 2, tf.gather(weights, [1]), weights]
    with tf.Session() as session:
        session.run(weights.initializer)
        assert [x.tolist() for x in session.run(uses, {weights: [5, 7]})] == [[10, 14], [7], [5, 7]]
        assert session.run(weights).tolist() == [1, 2]


def test_a_fed_variable_cannot_be_changed_in_that_run():
    count = tf.Variable(0)
    with tf.Session() as session, pytest.raises(ValueError, match="may change it"):
        session.run(count.assign_add(1), {count: 1})
