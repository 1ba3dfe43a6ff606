"""What the recorded cases cannot show of `tf.train`: files that go both ways, errors and recovery."""

import os
import subprocess
import sys

import pytest

import tf_cffi.compat.v1 as tf
from tf_cffi.compat.v1.train import averaging, update_kernels

TENSORFLOW_1 = os.environ.get("TF_CFFI_TEST_TENSORFLOW1")
EXCHANGE = """
import sys, tensorflow as tf
with tf.Session() as session:
    if sys.argv[1] == "import":
        saver = tf.train.import_meta_graph("model.meta")
    else:
        table = tf.get_variable("table", [4], initializer=tf.ones_initializer, partitioner=tf.fixed_size_partitioner(2))
        weight = tf.Variable(0.5)
        x = tf.nn.embedding_lookup(table, tf.train.batch([tf.constant(1)], 2))
        x = tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, tf.tanh(x * weight)), (0, x))[1]
        loss = tf.reduce_sum(tf.cond(x[0] > 0, lambda: x * x, lambda: x), name="loss")
        tf.train.AdamOptimizer(0.05).minimize(loss)
        saver = tf.train.Saver()
    if sys.argv[1] == "both":
        saver = tf.train.import_meta_graph("model.meta")
    coordinator = tf.train.Coordinator()
    tf.train.start_queue_runners(session, coordinator)
    if sys.argv[1] == "save":
        session.run(tf.global_variables_initializer())
        session.run(tf.get_collection("train_op")[0])
        saver.save(session, "./model")
    saver.restore(session, "./model")
    session.run(tf.get_collection("train_op")[0])
    print("%.4f" % session.run("loss:0"))
    coordinator.request_stop()
    coordinator.join()
"""


@pytest.mark.skipif(not TENSORFLOW_1, reason="needs TensorFlow 1.15.5")
@pytest.mark.parametrize("order", [1, -1])
def test_training_goes_on_from_the_other_packages_files(tmp_path, order):
    (tmp_path / "exchange.py").write_text(EXCHANGE)
    writer, reader = [[TENSORFLOW_1], [sys.executable, "-m", "tf_cffi.compat.v1"]][::order]
    ways = ["rebuild", "import", *["both"] * (order == 1)]
    runs = [[*writer, "exchange.py", "save"], *[[*reader, "exchange.py", way] for way in ways]]
    assert len({float(subprocess.check_output(command, cwd=tmp_path)) for command in runs}) == 1


def test_an_imported_graph_has_its_savers_and_queue_runners(graph):
    batch = tf.train.batch([tf.Variable(3)], 2)
    tf.train.Scaffold().finalize()
    exported = tf.train.export_meta_graph()
    assert not any("debug_name" in node.attr for node in exported.graph_def.node)
    with tf.Graph().as_default():
        tf.train.import_meta_graph(exported)
        with tf.train.MonitoredSession() as session:
            assert session.run(batch.name).tolist() == [3, 3]


def test_a_monitored_session_runs_again_after_an_abort(graph):
    class Aborter(tf.train.SessionRunHook):
        sessions = 0

        def after_create_session(self, session, coord):
            self.sessions += 1

        def before_run(self, run_context):
            if self.sessions == 1:
                raise tf.errors.AbortedError(None, None, "restarted")

    variable, hook = tf.Variable(2), Aborter()
    with tf.train.MonitoredSession(hooks=[hook]) as session:
        assert (session.run(variable), hook.sessions) == (2, 2)
    with pytest.raises(tf.errors.AbortedError), tf.train.SingularMonitoredSession([Aborter()]) as session:
        session.run(variable)


def test_a_queue_runners_error_reaches_the_training_loop(graph):
    batch = tf.train.batch([tf.check_numerics(float("nan"), "bad input")], 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="bad input"), tf.train.MonitoredSession() as session:
        session.run(batch)


def test_a_variable_left_without_a_value_is_named(graph):
    first, _ = tf.Variable(1), tf.Variable(2, name="forgotten")
    with pytest.raises(RuntimeError, match="forgotten"):
        tf.train.Supervisor(init_op=first.initializer).prepare_or_wait_for_session()


def test_tensors_are_logged_every_so_many_runs(graph, caplog):
    count = tf.identity(tf.Variable(0).assign_add(1), name="count")
    hook = tf.train.LoggingTensorHook({"n": "count"}, 2)
    with caplog.at_level("INFO", "tensorflow"), tf.train.MonitoredSession(hooks=[hook]) as session:
        for _ in range(4):
            session.run(count)
    assert [message[:5] for message in caplog.messages] == ["n = 1", "n = 3"]


def test_a_checkpoint_that_does_not_fit_changes_no_initializer(session, tmp_path):
    first, second = tf.get_variable("a", [2]), tf.get_variable("b", [3])
    session.run(tf.global_variables_initializer())
    path, initializer = tf.train.Saver([first]).save(session, tmp_path / "model"), first.initializer
    for assignments, cause in ({"/": "/"}, "b is not found"), ({"a": second}, "shape"), ({"a": "c"}, "no 'c'"):
        with pytest.raises(ValueError, match=cause):
            tf.train.init_from_checkpoint(path, assignments)
    assert first.initializer is initializer


def test_single_updates(session):
    average, plain, weight = tf.Variable(0.0, name="mean"), tf.Variable(0.0), tf.Variable(1.0)
    updates = [
        averaging.assign_moving_average(average, 4.0, 0.75),
        averaging.assign_moving_average(plain, 4.0, 0.75, zero_debias=False),
        update_kernels.apply_gradient_descent(weight, 0.5, 4.0),
    ]
    assert [variable.op.name for variable in tf.global_variables()[3:]] == ["mean/biased", "mean/local_step"]
    session.run(tf.global_variables_initializer())
    assert session.run(updates) == [4, 1, -1]


def test_a_prefix_may_end_in_a_slash(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    count = tf.Variable(0)
    saver = tf.train.Saver()
    for value in 1, 2:
        count.load(value)
        assert saver.save(session, "run/") == tf.train.latest_checkpoint("run") == "run/"
    count.load(3)
    assert saver.save(session, "run/", 7) == "run/-7"
    assert tf.train.get_checkpoint_state("run").all_model_checkpoint_paths == ["run/", "run/-7"]
    saver.restore(session, "run/")
    assert session.run(count) == 2
    assert {".index", ".meta"} < set(os.listdir("run"))
