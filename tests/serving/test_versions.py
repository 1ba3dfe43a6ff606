"""Versions come and go, whole or in pieces, and only good ones are served."""

import gc
import os
import shutil
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from helpers.support import LONG, PATIENCE

import tf_cffi as tf
from tf_cffi.core.native import protos
from tf_cffi.models.signature import Signature
from tf_cffi.serving import messages, version_files
from tf_cffi.serving.grpc_tensors import encode
from tf_cffi.serving.version_files import WARM_UP_FILE
from tf_cffi.serving.versions import Versions

POLL = 0.005
WORDS = ["apple", "banana", "cherry", "damson"]


def export(path, factor, words=WORDS):
    """Its answer for the last word is `factor` times that word's place."""
    (vocabulary := path.parent / "words.txt").write_text("".join(f"{word}\n" for word in words))
    with tf.Graph().as_default(), tf.Session() as session:
        word, weight = tf.placeholder(tf.string, [None]), tf.Variable(float(factor))
        places = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
        y = tf.cast(tf.lookup.StaticHashTable(places, -1).lookup(word), tf.float32) * weight
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        tf.save(path, session, {"serving_default": ({"inputs": word}, {"y": y})})
    vocabulary.unlink()
    return path


def mutable_table():
    return tf.ops.mutable_hash_table_v2(key_dtype=tf.int64, value_dtype=tf.int64)


def predict_log(key="inputs"):
    log = messages.PredictionLog()
    encode(log.predict_log.request.inputs[key], np.array([b"predict"], object), tf.string)
    return log


def write_warm_up(folder, *logs):
    (folder / WARM_UP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(folder / WARM_UP_FILE) as writer:
        for log in logs:
            writer.write(log.SerializeToString())


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Each swap collects garbage, which is slow among all that the other tests have imported."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    paths = {factor: export(folder / str(factor), factor) for factor in (1, 2)}
    write_warm_up(paths[2], predict_log())
    return paths


@pytest.fixture
def root(tmp_path, exports):
    shutil.copytree(exports[1], tmp_path / "my models" / "1")
    return tmp_path / "my models"


@pytest.fixture
def serve():
    started = []

    def start(path, poll_seconds=POLL):
        started.append(versions := Versions(path, lambda servable: None, poll_seconds))
        versions.start()
        return versions

    yield start
    for versions in started:
        versions.close()


@pytest.fixture
def calls(monkeypatch):
    """The inputs of the warm-up's calls."""
    made, call = [], Signature.call
    monkeypatch.setattr(Signature, "call", lambda *given, **rest: made.append(given[1]) or call(*given, **rest))
    return made


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(POLL / 2)


def answer(servable):
    return servable.signature("")(inputs=WORDS[-1:])["y"][0] / (len(WORDS) - 1)


def error_of(versions, version):
    return next((status.error for status in versions.statuses() if status.version == version), None)


def add(root, name, source):
    shutil.copytree(source, root / "new").rename(root / name)


def test_the_highest_version_is_served_and_removing_it_rolls_back(root, exports, serve):
    versions = serve(root)
    add(root, "0010", exports[2])
    wait_for(lambda: versions.get().version == 10)
    assert answer(versions.get(10)) == 2
    assert [(status.version, status.state) for status in versions.statuses()] == [(10, "AVAILABLE"), (1, "END")]
    with pytest.raises(tf.errors.NotFoundError):
        versions.get(1)
    shutil.rmtree(root / "0010")
    wait_for(lambda: versions.get().version == 1)
    shutil.rmtree(root)
    time.sleep(10 * POLL)
    assert answer(versions.get()) == 1
    add(root, "3", exports[2])
    wait_for(lambda: versions.get().version == 3)


def test_models_without_versions(tmp_path, exports, serve):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        x = tf.placeholder(tf.float32, [None], name="x")
        tf.identity(x * 2, name="doubled")
        (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        tf.identity(x * tf.Variable(3.0), name="tripled")
        session.run(tf.global_variables_initializer())
        (tmp_path / "run" / "5").mkdir(parents=True)
        prefix = tf.train.Saver().save(session, str(tmp_path / "run" / "model"), 7)
    for path in (tmp_path / "graph.pb", prefix, f"{prefix}.meta", tmp_path / "run"):
        assert serve(path).get(1).signature("serving_default")(x=[1])["doubled"] == [2]
    assert serve(shutil.copytree(exports[2], tmp_path / "plain")).get().version == 1
    assert serve(exports[2]).get().version == serve(exports[2] / "saved_model.pb").get().version == 2


def test_no_model_is_an_error(tmp_path, serve):
    with pytest.raises(FileNotFoundError):
        Versions(tmp_path / "absent", print)
    with pytest.raises(FileNotFoundError, match="numbered versions"):
        serve(tmp_path)


def test_a_broken_signature_leaves_the_others(root, serve):
    file = root / "1" / "saved_model.pb"
    saved = protos.SavedModel.FromString(file.read_bytes())
    saved.meta_graphs[0].signature_def["bad"].outputs["y"].name = "absent:0"
    file.write_bytes(saved.SerializeToString())
    servable = serve(root).get()
    assert answer(servable) == 1
    for name in ("bad", "unknown"):
        with pytest.raises(tf.errors.InvalidArgumentError, match=name):
            servable.signature(name)


FILES = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001", "assets/words.txt"]
DAMAGES = [(name, share) for name in FILES for share in (None, 0, 0.6)] + [(WARM_UP_FILE, 0.6), (FILES[-1], 13 / 27)]


@pytest.mark.parametrize(("name", "share"), DAMAGES)
def test_a_half_copied_version_is_skipped_until_it_is_whole(root, exports, serve, caplog, name, share):
    versions, whole = serve(root), (exports[2] / name).read_bytes()
    file = shutil.copytree(exports[2], root / "new") / name
    file.unlink() if share is None else file.write_bytes(whole[: round(len(whole) * share)])
    (root / "new").rename(root / "2")
    wait_for(lambda: error_of(versions, 2))
    time.sleep(15 * POLL)
    assert len(caplog.records) == 1
    assert "Skipping version 2" in caplog.text
    assert not any(part in error_of(versions, 2).message for part in (root.parent.name, root.name, "/proc"))
    assert answer(versions.get(1)) == answer(serve(root, PATIENCE).get(1)) == 1
    (root / "2" / name).write_bytes(whole)
    wait_for(lambda: versions.get().version == 2)
    assert answer(versions.get()) == 2
    assert error_of(versions, 2) is None


def test_a_vocabulary_that_is_open_for_writing_is_waited_for(root, exports, serve):
    versions = serve(root)
    with open(shutil.copytree(exports[2], root / "new") / FILES[-1], "w") as file:
        print("other\nwords\nfirst", file=file, flush=True)
        (root / "new").rename(root / "2")
        wait_for(lambda: error_of(versions, 2))
        print(WORDS[-1], file=file)
    wait_for(lambda: versions.get().version == 2)
    assert answer(versions.get()) == 2


def test_a_shorter_vocabulary_is_accepted_in_time(root, serve, monkeypatch):
    versions = serve(root)
    export(root / "new", 2, WORDS[:2]).rename(root / "2")
    wait_for(lambda: error_of(versions, 2))
    monkeypatch.setattr(version_files, "DOUBT_SECONDS", 0)
    wait_for(lambda: versions.get().version == 2)


def test_the_served_version_follows_its_files_only_while_they_are_good(root, exports, serve, caplog):
    versions = serve(root)
    (root / "1" / FILES[2]).write_bytes(b"")
    wait_for(lambda: caplog.records)
    assert answer(versions.get()) == 1
    assert versions.statuses()[0].state == "AVAILABLE"
    shutil.copytree(exports[2], root / "1", dirs_exist_ok=True)
    wait_for(lambda: answer(versions.get()) == 2)


def test_a_table_that_is_stored_with_the_variables_needs_them(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        key, table = tf.placeholder(tf.int64, [None]), mutable_table()
        session.run(tf.ops.lookup_table_insert_v2(table, key, key), {key: [1]})
        found = tf.ops.lookup_table_find_v2(table, key, np.int64(-1))
        tf.save(tmp_path / "model", session, {"serving_default": ({"key": key}, {"y": found})})
    shutil.rmtree(tmp_path / "model" / "variables")
    with pytest.raises(FileNotFoundError, match="missing"):
        tf.load(tmp_path / "model")


def test_each_kind_of_warm_up_record_is_run(root, serve, calls):
    with tf.load(root) as model:
        fed, fetched = model.default_signature.inputs["inputs"].name, model.default_signature.outputs["y"].name
    logs = [messages.PredictionLog() for _ in range(5)]
    for request in (logs[0].classify_log.request, logs[1].regress_log.request, logs[2].multi_inference_log.request):
        request.input.example_list.examples.add()
    logs[2].multi_inference_log.request.tasks.add()
    logs[3].predict_streamed_log.request.append(predict_log().predict_log.request)
    encode(logs[4].session_run_log.request.feed.add(name=fed).tensor, np.array([b"run"], object), tf.string)
    logs[4].session_run_log.request.fetch.append(fetched)
    write_warm_up(root / "1", *logs, predict_log())
    serve(root)
    assert [value[0] for call in calls for value in call.values()] == [b"", b"", b"", b"predict", b"run", b"predict"]


@pytest.mark.parametrize("key", ["wrong", None])
def test_a_warm_up_record_that_fails_breaks_the_version(root, serve, key):
    write_warm_up(root / "1", predict_log(key) if key else messages.PredictionLog())
    with pytest.raises(tf.errors.InvalidArgumentError):
        serve(root)


def test_made_up_calls_change_no_state_and_may_fail(tmp_path, serve, calls):
    with tf.Graph().as_default(), tf.Session() as session:
        x, counter = tf.placeholder(tf.int64, [None]), tf.Variable(5)
        table = mutable_table()
        with tf.control_dependencies([tf.ops.lookup_table_insert_v2(table, x, x)]):
            inserted = tf.identity(x)
        outputs = {
            "count": counter.assign_add(1),
            "insert": inserted,
            "size": tf.ops.lookup_table_size_v2(table),
            "picky": x[7],
        }
        session.run(tf.global_variables_initializer())
        tf.save(tmp_path / "model", session, {name: ({"x": x}, {"y": y}) for name, y in outputs.items()})
    servable = serve(tmp_path / "model").get()
    assert len(calls) == 3
    assert servable.signature("count")(x=[0])["y"] == 6
    assert servable.signature("size")(x=[0])["y"] == 0


def test_the_first_version_waits_only_for_its_default_and_stateful_signatures(tmp_path, serve, monkeypatch):
    with tf.Graph().as_default(), tf.Session() as session:
        x, counter = tf.placeholder(tf.int32, [None]), tf.Variable(5)
        outputs = {"count": counter.assign_add(1), "other": -x, "serving_default": x * x}
        session.run(counter.initializer)
        tf.save(tmp_path / "model", session, {name: ({"x": x}, {"y": y}) for name, y in outputs.items()})
    before_ready, starter = {}, threading.current_thread()
    monkeypatch.setattr(
        Signature,
        "call",
        lambda self, *_, **__: before_ready.update({self.name: threading.current_thread() is starter}),
    )
    serve(tmp_path / "model")
    wait_for(lambda: before_ready == {"count": True, "serving_default": True, "other": False})


def test_a_retired_version_lasts_while_it_is_held(root, exports, serve):
    versions = serve(root)
    held = versions.get()
    graph = weakref.ref(held.model.graph)
    add(root, "2", exports[2])
    wait_for(lambda: versions.get().version == 2)
    time.sleep(4 * POLL)
    assert answer(held) == 1
    del held
    wait_for(lambda: graph() is None)


@pytest.mark.kernels
def test_swaps_fail_no_call_and_leave_nothing_behind(root, exports, serve):
    versions, done, outcomes, interval = serve(root), threading.Event(), set(), sys.getswitchinterval()

    def call_all_along():
        while not done.wait(0.001):
            try:
                servable = versions.get()
                outcomes.add(answer(servable) == 2 - servable.version % 2)
            except Exception as error:
                outcomes.add(error)

    def swap_to(numbers):
        for number in numbers:
            old = weakref.ref(versions.get().model.graph)
            add(root, str(number), exports[2 - number % 2])
            wait_for(lambda: old() is None)  # noqa: B023
        return [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]

    (client := threading.Thread(target=call_all_along)).start()
    try:
        before, after = swap_to([2, 3]), swap_to(range(4, 104 if LONG else 10))
    finally:
        done.set()
        client.join()
    assert outcomes == {True}
    assert all(now <= then + 2 for now, then in zip(after, before, strict=True))  # a poll may have a folder open
    versions.close()
    assert sys.getswitchinterval() == interval
