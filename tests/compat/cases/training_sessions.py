"""Monitored sessions, supervisors and the functions around checkpoints."""

import glob
import os

import numpy as np


def _model(tf):
    weight = tf.get_variable("net/weight", initializer=[1.0, 2.0])
    loss = tf.reduce_sum(tf.square(weight))
    tf.summary.scalar("loss", loss)
    return weight, tf.train.MomentumOptimizer(0.1, 0.5).minimize(loss, tf.train.get_or_create_global_step())


def _summary_steps(tf, folder):
    events = [event for path in glob.glob(f"{folder}/events*") for event in tf.train.summary_iterator(path)]
    return sorted(event.step for event in events for value in event.summary.value if value.tag == "loss")


def a_monitored_session_saves_and_resumes(tf):
    results = []
    for hook in tf.train.StopAtStepHook(last_step=5), tf.train.StopAtStepHook(num_steps=3):
        with tf.Graph().as_default() as graph:
            _, step = _model(tf)
            options = {"hooks": [hook], "save_checkpoint_steps": 3, "save_summaries_steps": 2}
            with tf.train.MonitoredTrainingSession(checkpoint_dir="run", **options) as session:
                results.append(graph.finalized)
                while not session.should_stop():
                    session.run(step)
            results.append([graph.finalized, tf.train.load_variable("run", "net/weight")])
    tf.summary.FileWriterCache.clear()
    state = tf.train.get_checkpoint_state("run")
    return results, list(state.all_model_checkpoint_paths), _summary_steps(tf, "run"), os.path.exists("run/graph.pbtxt")


def hooks_feed_fetch_and_end_with_the_input(tf):
    calls = []
    item = tf.data.make_one_shot_iterator(tf.data.Dataset.range(2)).get_next()
    factor, local = tf.placeholder(tf.int64, []), tf.Variable(7, collections=[tf.GraphKeys.LOCAL_VARIABLES])

    class Recorder(tf.train.SessionRunHook):
        def begin(self):
            self.doubled = item * 2

        def before_run(self, run_context):
            return tf.train.SessionRunArgs({"doubled": self.doubled}, {factor: 10})

        def after_run(self, run_context, run_values):
            calls.append(run_values.results)

    final, product = tf.train.FinalOpsHook(local), item * factor
    scaffold = tf.train.Scaffold(init_fn=lambda scaffold, session: calls.append("init"))
    with tf.train.SingularMonitoredSession([Recorder(), final], scaffold) as session:
        while not session.should_stop():
            calls.append(session.run(product))
    return calls, final.final_ops_values


def a_nan_stops_training(tf):
    loss = tf.constant(np.nan)
    try:
        with tf.train.MonitoredSession(hooks=[tf.train.NanTensorHook(loss)]) as session:
            session.run(loss)
    except tf.train.NanLossDuringTrainingError:
        return "stopped"


def a_supervisor_initializes_once(tf):
    results = []
    for _ in range(2):
        with tf.Graph().as_default():
            weight, step = _model(tf)
            item = tf.train.range_input_producer(3, num_epochs=1, shuffle=False).dequeue()
            supervisor = tf.train.Supervisor(logdir="run", save_model_secs=0, init_fn=lambda _: results.append("init"))
            with supervisor.managed_session() as session:
                for _ in range(3):
                    results.append(session.run([item, step])[0])
                results.append(supervisor.saver.save(session, supervisor.save_path, supervisor.global_step))
                results.append(session.run(weight))
                session.run(item)
            results.append(supervisor.should_stop())
    return results


def variables_start_from_a_checkpoint(tf):
    tf.get_variable("old/a", initializer=np.arange(4.0, dtype="float32"))
    tf.get_variable("b", initializer=5.0)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Saver(write_version=tf.train.SaverDef.V1).save(session, "./old")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.get_variable("new/a", [4], partitioner=tf.fixed_size_partitioner(2))
        named, given = tf.get_variable("named", []), tf.Variable(0.0)
        tf.train.init_from_checkpoint(path, {"old/": "new/", "b": "named"})
        tf.train.init_from_checkpoint(path, {"b": given})
        tf.train.ExponentialMovingAverage(0.5).apply([named])
        session.run(tf.global_variables_initializer())
        values = session.run({variable.name: variable for variable in tf.global_variables()})
    listed = sorted(tf.train.NewCheckpointReader(path).debug_string().splitlines())
    return values, listed, sorted(os.listdir()), tf.train.checkpoint_exists(path), tf.train.checkpoint_exists("none")


def the_state_file_is_rewritten(tf):
    tf.Variable(1.0)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        saver = tf.train.Saver()
        paths = [saver.save(session, "run/model", step) for step in (1, 2)]
    tf.train.update_checkpoint_state("run", paths[0], paths[1:])
    return paths, tf.train.latest_checkpoint("run"), tf.train.write_graph(session.graph, "a/b", "graph.pb", False)


def a_graph_is_imported_over_its_own_names(tf):
    weight, step = _model(tf)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        tf.add_to_collection("result", weight * tf.constant(3.0))
        path = tf.train.Saver().save(session, "./model")
    with tf.Graph().as_default(), tf.Session() as session:
        weight = tf.get_variable("net/weight", [2])
        tf.train.Saver()
        tf.train.import_meta_graph(f"{path}.meta").restore(session, path)
        rebuilt = session.run(weight)
    with tf.Graph().as_default(), tf.Session() as session:
        unrelated = [tf.constant(5.0), tf.constant(6.0)]
        tf.train.import_meta_graph(f"{path}.meta").restore(session, path)
        return rebuilt, session.run([unrelated, tf.get_collection("result")])
