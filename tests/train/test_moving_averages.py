import shutil

import numpy as np
import pytest

import tf_cffi as tf


def averaged(tf, zero_debias, num_updates):
    """The names and values of all variables after some updates, and the names to restore from."""
    with tf.Graph().as_default(), tf.Session() as session:
        with tf.variable_scope("a"):
            v = tf.get_variable("v", initializer=[1.0, 2.0])
            doubled = tf.multiply(v, 2.0, name="doubled")
        w = tf.Variable(np.float64(3), name="w", trainable=False)
        ema = tf.train.ExponentialMovingAverage(0.9, num_updates, zero_debias)
        before = ema.average_name(v), ema.average(v)
        with tf.variable_scope("b"), tf.name_scope("c"):
            update = ema.apply([v, doubled, w])
        session.run(tf.global_variables_initializer())
        for _ in range(3):
            session.run([v.assign_add([1.0, -1.0]), w.assign_add(2)])
            session.run(update)
        restored = {key: variable.name for key, variable in ema.variables_to_restore().items()}
        return (before, update.name, restored), session.run({x.name: x for x in tf.global_variables()})


@pytest.mark.parametrize(("zero_debias", "num_updates"), [(False, None), (True, None), (True, 4)])
def test_names_and_values_agree_with_official(zero_debias, num_updates, official):
    (names, values), (their_names, theirs) = (averaged(x, zero_debias, num_updates) for x in (tf, official.compat.v1))
    assert names == their_names
    assert values.keys() == theirs.keys()
    for name, value in values.items():
        np.testing.assert_allclose(value, theirs[name], rtol=1e-6)


def test_eager_and_traced_updates():
    with tf.eager():
        v = tf.Variable(1.0, name="v")
    ema = tf.train.ExponentialMovingAverage(0.5)
    tf.function(lambda: ema.apply([v]))()
    v.assign(3.0)
    assert ema.apply([v]) is None
    tf.function(lambda: ema.apply([v]))()
    assert (float(ema.average(v)), ema.average_name(v)) == (2.5, "v/ExponentialMovingAverage")
    for wrong in (tf.Tensor(1.0), tf.Variable(1)):
        with pytest.raises(TypeError, match="moving average"):
            ema.apply([wrong])


def test_batch_statistics_are_averaged_in_a_branch(session):
    x, is_training = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.bool, [])
    mean, ema = tf.reduce_mean(x, 0), tf.train.ExponentialMovingAverage(0.75)

    def updated():
        with tf.control_dependencies([ema.apply([mean])]):
            return tf.identity(mean)

    used = tf.cond(is_training, updated, lambda: ema.average(mean))
    session.run(tf.global_variables_initializer())
    assert [session.run(used, {x: [[4, 8]], is_training: flag}).tolist() for flag in (True, False)] == [[4, 8], [1, 2]]


def test_an_evaluation_restores_the_averages_from_a_moved_folder(tmp_path):
    assert tf.train.get_checkpoint_state(tmp_path) is None
    with tf.Graph().as_default(), tf.Session() as session:
        v = tf.Variable(1.0, name="v")
        update, saver = tf.train.ExponentialMovingAverage(0.5).apply(), tf.train.Saver()
        session.run(tf.global_variables_initializer())
        for step in (1, 2):
            session.run(v.assign(5.0))
            session.run(update)
            saver.save(session, str(tmp_path / "run" / "model"), step)
    state = tf.train.get_checkpoint_state(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert list(state.all_model_checkpoint_paths) == [f"{tmp_path}/moved/model-{step}" for step in (1, 2)]
    with tf.Graph().as_default(), tf.Session() as session:
        v = tf.Variable(0.0, name="v")
        saver = tf.train.Saver(tf.train.ExponentialMovingAverage(0.5).variables_to_restore())
        saver.restore(session, state.model_checkpoint_path)
        assert session.run(v) == 4
