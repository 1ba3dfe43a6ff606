"""What `tf.summary` writes, as TensorBoard's own reader sees it."""

import numpy as np
import pytest
from helpers.support import event_values, run_python

import tf_cffi as tf

RANDOM = np.random.default_rng(0)
CALLS = [
    ("scalar", 3, {}),
    ("scalar", np.float64(0.25), {"description": "a *rate*"}),
    ("scalar", np.float32("nan"), {}),
    ("histogram", RANDOM.normal(size=(40, 7)).astype(np.float32), {}),
    ("histogram", np.arange(11), {"buckets": 5}),
    ("histogram", np.full(4, 2.5), {}),
    ("histogram", np.zeros(0), {"buckets": 3}),
    ("image", RANDOM.uniform(-0.2, 1.2, (4, 5, 6, 3)).astype(np.float32), {}),
    ("image", RANDOM.integers(0, 256, (2, 3, 2, 1)).astype(np.uint8), {"max_outputs": 1}),
    ("text", "<b>é</b>", {}),
    ("text", [["a", "b"], ["c", ""]], {}),
]


def write_all(package, folder, wrap=lambda write: write, convert=lambda data: data):
    writer = package.summary.create_file_writer(str(folder))
    with writer.as_default():
        for step, (kind, data, options) in enumerate(CALLS):

            def write(data, step=step, kind=kind, options=options):
                with package.name_scope("train"):
                    return getattr(package.summary, kind)(f"{kind} {step}", data, step, **options)

            assert wrap(write)(convert(data))
    writer.close()
    return event_values(folder)


def in_graph(write):
    def run(data):
        with tf.Session(tf.Graph()) as session:
            fed = tf.placeholder(data.dtype)
            return session.run(write(fed), {fed: data})

    return run


@pytest.mark.parametrize("mode", ["plain", "eager", "traced", "graph"])
def test_tensorboard_reads_what_the_official_package_would_write(official, tmp_path, mode):
    expected = write_all(official, tmp_path / "official")
    wrap = {"traced": tf.function, "graph": in_graph}.get(mode, lambda write: write)
    found = write_all(tf, tmp_path / "ours", wrap, (lambda data: data) if mode == "plain" else tf.Tensor)
    assert found.keys() == expected.keys() and len(found) == len(CALLS)
    for tag, (metadata, [(step, value)]) in found.items():
        their_metadata, [(their_step, their_value)] = expected[tag]
        assert (metadata, step, value.dtype) == (their_metadata, their_step, their_value.dtype)
        (np.testing.assert_array_equal if value.dtype == object else np.testing.assert_allclose)(value, their_value)


def test_a_traced_summary_follows_its_step_and_needs_no_reader(tmp_path):
    step = tf.Variable(tf.Tensor(0, tf.int64))

    @tf.function
    def train(x):
        tf.summary.scalar("loss", x * 2)
        step.assign_add(1)

    with tf.summary.create_file_writer(tmp_path).as_default(step):
        for x in (1.0, 2.0, 3.0):
            train(tf.Tensor(x))
    assert event_values(tmp_path)["loss"][1] == [(0, 2), (1, 4), (2, 6)]


def test_a_name_scope_in_a_loop_gives_one_tag(tmp_path):
    with tf.summary.create_file_writer(tmp_path).as_default():
        for step in range(3):
            with tf.name_scope("train"):
                tf.summary.scalar("loss", 0.5, step)
    assert list(event_values(tmp_path)) == ["train/loss"]


def test_a_histogram_counts_the_finite_values(tmp_path):
    with tf.summary.create_file_writer(tmp_path).as_default(0):
        tf.summary.histogram("weights", [0, 1, 4, np.nan, -np.inf], buckets=2)
    assert event_values(tmp_path)["weights"][1][0][1].tolist() == [[0, 2, 2], [2, 4, 1]]


def test_a_killed_program_loses_nothing(tmp_path):
    code = """
        import os, sys, tf_cffi as tf
        tf.summary.create_file_writer(sys.argv[1]).set_as_default()
        tf.summary.scalar("loss", 1.5, 7)
        os._exit(0)
    """
    run_python(code, tmp_path / "a folder")
    assert event_values(tmp_path / "a folder")["loss"][1] == [(7, 1.5)]


def test_mistakes_are_named(tmp_path):
    assert not tf.summary.scalar("loss", 1, 0)
    writer = tf.summary.create_file_writer(tmp_path)
    with writer.as_default():
        for call, message in [
            (lambda: tf.summary.scalar("loss", 1), "has no step"),
            (lambda: tf.summary.scalar("loss", 1, 0.5), "whole number"),
            (lambda: tf.summary.scalar("loss", [1, 2], 0), "'loss'.*one number"),
            (lambda: tf.summary.image("photo", np.ones((4, 4, 3)), 0), "height, width"),
            (lambda: tf.summary.text("note", 1, 0), "takes strings"),
            (lambda: tf.summary.create_file_writer("bucket://logs"), "local folder"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                call()
        writer.close()
        with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
            tf.summary.scalar("loss", 1, 0)
