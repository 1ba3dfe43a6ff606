"""Runner threads end cleanly, and readers keep to local files."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import tf_cffi.compat.v1 as tf


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def endless_batches():
    return tf.train.batch([tf.IdentityReader().read(tf.train.string_input_producer(["a"])).value], 2, num_threads=2)


@pytest.mark.parametrize("coord", [None, tf.train.Coordinator()])
def test_threads_end_quietly_with_their_session(coord, caplog):
    batch = endless_batches()
    with tf.Session() as session:
        threads = tf.train.start_queue_runners(coord=coord)
        assert session.run(batch).tolist() == [b"a", b"a"]
        assert tf.train.start_queue_runners(coord=coord) == []
    for thread in threads:
        thread.join(20)
    assert not any(thread.is_alive() for thread in threads)
    assert not caplog.records


def test_a_program_that_forgets_its_threads_exits():
    program = """
import tf_cffi.compat.v1 as tf
name = tf.IdentityReader().read(tf.train.string_input_producer(["a"])).value
batch = tf.train.batch([tf.numpy_function(len, [name], tf.int64)], 2, 3, capacity=10**6, shapes=[()])
session = tf.Session()
tf.train.start_queue_runners(session, tf.train.Coordinator(), daemon=False)
print(session.run(batch))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stdout) == (0, "[1 1]\n")


@pytest.mark.parametrize("has_coordinator", [False, True])
def test_a_failing_runner_ends_the_input_and_reports_its_error(tmp_path, caplog, has_coordinator):
    names = tf.train.string_input_producer([str(tmp_path / "absent")])
    batch = tf.train.batch([tf.WholeFileReader().read(names).value], 1)
    coord = tf.train.Coordinator() if has_coordinator else None
    with tf.Session() as session:
        threads = tf.train.start_queue_runners(coord=coord)
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(batch)
        if coord:
            with pytest.raises(tf.errors.NotFoundError, match="absent"):
                coord.join(threads)
        else:
            assert "absent" in caplog.text


@pytest.mark.parametrize("reader_comes_first", [False, True])
def test_a_name_with_a_scheme_is_a_local_path(tmp_path, monkeypatch, reader_comes_first):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "made-up:").mkdir()
    (tmp_path / "made-up:" / "file").write_bytes(b"local")
    queue, name = tf.FIFOQueue(1, tf.string), tf.placeholder(tf.string, [])
    if reader_comes_first:
        record, enqueue = tf.WholeFileReader().read(queue), queue.enqueue(name)
    else:
        enqueue, record = queue.enqueue(name), tf.WholeFileReader().read(queue)
    with tf.Session() as session:
        session.run(enqueue, {name: "made-up://file"})
        assert session.run(record.value) == b"local"


def test_a_read_that_times_out_loses_no_record():
    queue = tf.FIFOQueue(2, tf.string)
    value, enqueue = tf.IdentityReader().read(queue).value, queue.enqueue_many([["a", "b"]])
    with tf.Session() as session:
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(value, timeout=0.05)
        session.run(enqueue)
        assert [session.run(value), session.run(value)] == [b"a", b"b"]


def test_the_coordinator_names_threads_that_do_not_stop():
    coord, release = tf.train.Coordinator(), threading.Event()
    thread = threading.Thread(target=release.wait, name="stubborn")
    thread.start()
    coord.request_stop()
    try:
        with pytest.raises(RuntimeError, match="stubborn"):
            coord.join([thread], stop_grace_period_secs=0.01)
    finally:
        release.set()


def test_a_looper_hands_its_error_to_the_coordinator():
    coord, items = tf.train.Coordinator(), [1, 2]
    tf.train.LooperThread.loop(coord, 0.001, items.pop)
    with pytest.raises(IndexError):
        coord.join()
    assert items == []


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tf.train.string_input_producer([]), "non-null"),
        (lambda: tf.train.batch([tf.placeholder(tf.int32, [None])], 2), "fully defined"),
        (lambda: tf.train.shuffle_batch([1], 2, 5, 5), "bigger than min_after_dequeue"),
        (lambda: tf.FIFOQueue(1, tf.int32, [(2,)]).enqueue([np.zeros(3, np.int32)]), "incompatible"),
        (lambda: tf.FIFOQueue(1, [tf.int32] * 2).enqueue([1]), "2 components"),
        (lambda: tf.FixedLengthRecordReader(0), "positive"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
