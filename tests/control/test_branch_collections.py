import pytest

import tf_cffi as tf


def test_what_a_branch_collects_is_zero_if_the_other_one_runs():
    taken = tf.placeholder(tf.bool, [])

    def collecting():
        tf.add_to_collection("kept", tf.constant([1.0, 2.0]) * 3)
        return 1

    tf.cond(taken, collecting, lambda: 0)
    (kept,) = tf.get_collection("kept")
    with tf.Session() as session:
        assert [session.run(kept, {taken: choice}).tolist() for choice in (True, False)] == [[3, 6], [0, 0]]


def test_waiting_for_an_op_inside_a_branch_is_refused():
    count, inner = tf.Variable(0), []
    tf.cond(tf.constant(True), lambda: inner.append(count.assign_add(1)) or 1, lambda: 0)
    with pytest.raises(ValueError, match="inside a branch"):
        tf.control_dependencies(inner)
