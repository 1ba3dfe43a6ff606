import numpy as np
import pytest
from helpers.support import run_python

import tf_cffi as tf
from tf_cffi.data import Dataset

ROWS = np.arange(24, dtype=np.float32).reshape(6, 4)


def sequences(tf, D):
    return D.from_tensor_slices([3, 1, 6, 2, 0, 5, 4, 7, 2]).map(lambda n: (tf.range(n), n))


def bucketed(tf, D, **options):
    return sequences(tf, D).bucket_by_sequence_length(lambda x, n: n, [3, 5, 8], [2, 3, 2, 1], **options)


PIPELINES = {
    "apply": lambda tf, D: D.range(5).apply(lambda d: d.skip(2)),
    "concatenate": lambda tf, D: D.from_tensors(ROWS).concatenate(D.from_tensor_slices(ROWS).batch(2, True)),
    "concatenate dicts": lambda tf, D: D.from_tensors({"a": 1, "b": 2}).concatenate(D.from_tensors({"b": 3, "a": 4})),
    "enumerate": lambda tf, D: D.from_tensor_slices((ROWS, ROWS[:, 0])).enumerate(-2),
    "flat_map": lambda tf, D: D.range(4).flat_map(lambda n: D.range(n).map(lambda m: (m * n, n))),
    "interleave": lambda tf, D: D.range(6).interleave(lambda n: D.from_tensors(n).repeat(n), 3, 2),
    "default interleave": lambda tf, D: D.range(6).interleave(D.range),
    "parallel interleave": lambda tf, D: D.range(6).interleave(D.range, 4, num_parallel_calls=2),
    "tuned interleave": lambda tf, D: D.range(6).interleave(D.range, num_parallel_calls=-1),
    "window": lambda tf, D: D.range(9).window(3, 2, 2).flat_map(lambda w: w.batch(3)),
    "windows of tuples": lambda tf, D: (
        D.range(7).enumerate(5).window(3, 1, drop_remainder=True).flat_map(lambda *w: D.zip(w).batch(3, True))
    ),
    "reduced windows": lambda tf, D: D.range(7).window(3).map(lambda w: w.reduce(np.int64(0), tf.add)),
    "datasets as elements": lambda tf, D: D.from_tensors(D.range(3)).repeat(2).flat_map(lambda d: d),
    "list of datasets": lambda tf, D: D.from_tensor_slices([D.range(3), D.range(5, 7)]).interleave(lambda d: d, 2),
    "chosen datasets": lambda tf, D: D.range(3).flat_map(
        lambda n: tf.cond(n > 0, lambda: D.range(n), lambda: D.range(5, 7))
    ),
    "array as a state": lambda tf, D: D.range(3).scan(
        tf.TensorArray(tf.int64, 0, True, element_shape=[]), lambda a, n: (a.write(a.size(), n), a.stack())
    ),
    "group_by_window": lambda tf, D: D.range(11).group_by_window(lambda n: n % 3, lambda _, w: w.batch(9), 2),
    "groups by size": lambda tf, D: D.range(11).group_by_window(
        lambda n: n % 2, lambda key, w: w.batch(9).map(lambda x: (key, x)), window_size_func=lambda key: key + 2
    ),
    "buckets": bucketed,
    "full buckets": lambda tf, D: bucketed(tf, D, padding_values=(-1, 0), drop_remainder=True),
    "padded buckets": lambda tf, D: bucketed(tf, D, pad_to_bucket_boundary=True),
    "unpadded buckets": lambda tf, D: D.range(7).bucket_by_sequence_length(
        lambda n: tf.cast(n, tf.int32), [4], [3, 2], no_padding=True
    ),
    "ignore_errors": lambda tf, D: D.range(5).map(lambda n: 12 // (n - 2)).ignore_errors(),
    "scan": lambda tf, D: D.range(5).scan(np.int64(1), lambda total, n: (total + n, {"a": total, "b": n})),
    "growing scan": lambda tf, D: D.range(4).scan(np.zeros(0, np.int64), lambda s, n: (tf.concat([s, [n]], 0), s)),
    "shard": lambda tf, D: D.range(11).shard(3, 1),
    "take_while": lambda tf, D: D.range(9).enumerate().take_while(lambda i, n: i + n < 7),
    "unbatch": lambda tf, D: D.from_tensor_slices({"x": ROWS, "y": ROWS[:, 0]}).batch(4).unbatch(),
    "sparse unbatch": lambda tf, D: D.from_tensors(ROWS).map(tf.sparse.from_dense).unbatch().map(tf.sparse.to_dense),
    "endless": lambda tf, D: D.range(3).repeat().map(lambda n: n + 1).batch(2).enumerate(),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines_agree_with_official_at_once_and_in_a_graph(name, official):
    theirs, ours = (PIPELINES[name](package, package.data.Dataset) for package in (official, tf))
    for spec, wanted in zip(*map(official.nest.flatten, (ours.element_spec, theirs.element_spec)), strict=True):
        assert spec.dtype.name == wanted.dtype.name
        assert official.TensorShape(spec.static_shape).is_subtype_of(wanted.shape)
    assert int(ours.cardinality()) == int(theirs.cardinality())
    ours, expected = ours.take(30), list(theirs.take(30).as_numpy_iterator())
    np.testing.assert_equal(list(ours.as_numpy_iterator()), expected)
    with tf.Session() as session:
        element = ours.make_one_shot_iterator().get_next()
        np.testing.assert_equal([session.run(element) for _ in expected], expected)
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(element)


def test_python_loops_over_windows():
    windows = Dataset.from_tensor_slices({"n": [1, 2, 3]}).window(2)
    assert windows.element_spec == {"n": tf.data.DatasetSpec(tf.TensorSpec([], tf.int32))}
    assert [list(window["n"].as_numpy_iterator()) for window in windows] == [[1, 2], [3]]


def test_reduce_at_once_traced_and_in_a_graph():
    def summary(dataset):
        start = {"count": 0, "seen": np.zeros(0, np.int64)}
        return dataset.reduce(start, lambda s, n: {"seen": tf.concat([s["seen"], [n]], 0), "count": s["count"] + 1})

    traced = tf.function(summary)
    found = [summary(Dataset.range(3)), traced(Dataset.range(3)), tf.function(lambda: summary(Dataset.range(3)))()]
    assert int(traced(Dataset.range(5))["count"]) == 5
    stop = tf.placeholder(tf.int64, [])
    with tf.Session() as session:
        found.append(session.run(summary(Dataset.range(stop)), {stop: 3}))
        assert session.run(Dataset.range(stop).batch(2).cardinality(), {stop: 5}) == 3
    for result in found:
        assert (int(result["count"]), np.asarray(result["seen"]).tolist()) == (3, [0, 1, 2])


def test_reduce_runs_side_effects_in_order():
    with tf.eager():
        digits = tf.Variable(np.int64(0))
    Dataset.range(1, 4).reduce(0, lambda state, n: (digits.assign(digits * 10 + n), state)[1])
    assert int(digits) == 123


def test_reduce_fills_a_tensor_array():
    array = Dataset.range(3).reduce(tf.TensorArray(tf.int64, 0, True), lambda a, n: a.write(a.size(), n * n))
    assert array.stack().numpy().tolist() == [0, 1, 4]


def test_len():
    assert len(Dataset.range(7).batch(2)) == 4
    assert Dataset.range(0)
    assert int(Dataset.range(1).repeat().cardinality()) == tf.data.INFINITE_CARDINALITY
    with pytest.raises(TypeError, match="unknown"):
        len(Dataset.range(7).filter(lambda n: n > 1))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda d: d.flat_map(lambda n: n), TypeError, "has to return a dataset"),
        (lambda d: d.apply(lambda d: 1), TypeError, "has to return a dataset"),
        (lambda d: d.concatenate(Dataset.from_tensors(1.0)), TypeError, "dtype"),
        (lambda d: d.concatenate(d.enumerate()), TypeError, "differ"),
        (lambda d: d.scan(0, lambda s, n: s), TypeError, "a state and an output"),
        (lambda d: d.reduce(0, lambda s, n: n), TypeError, "dtype"),
        (lambda d: d.shard(2, 2), ValueError, "below num_shards"),
        (lambda d: d.window(0), ValueError, "size"),
        (lambda d: d.window(2).as_numpy_iterator(), TypeError, "flat_map"),
        (lambda d: d.unbatch(), ValueError, "scalar"),
        (lambda d: d.take_while(lambda n: n), ValueError, "bool scalar"),
        (lambda d: d.interleave(Dataset.range, 2**40), ValueError, "cycle_length"),
        (lambda d: d.group_by_window(lambda n: n, lambda k, w: w), ValueError, "either"),
        (lambda d: d.bucket_by_sequence_length(lambda n: n, [2], [1]), ValueError, "need 2 sizes"),
        (
            lambda d: list(d.bucket_by_sequence_length(lambda n: n, [2], [1, 1], pad_to_bucket_boundary=True)),
            tf.errors.InvalidArgumentError,
            "below the last",
        ),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(Dataset.range(5))


def test_no_size_ends_the_process():
    program = """
import numpy as np, tf_cffi as tf
D = tf.data.Dataset
d, n = D.range(5), tf.placeholder(tf.int64)
pipelines = [d.window(n, 1).flat_map(lambda w: w), d.window(2, n).flat_map(lambda w: w), d.shard(n, 0), d.shard(2, n)]
pipelines += [d.window(n, n, n).flat_map(lambda w: w), d.enumerate(n), d.group_by_window(abs, lambda k, w: w, n)]
for calls in (None, 2):
    pipelines += [d.interleave(D.range, n, 1, calls), d.interleave(D.range, 2, n, calls)]
pipelines += [d.interleave(D.range, None, 1, n), d.batch(2).padded_batch(2, [n])]
pipelines += [d.map(lambda _: (tf.reshape(1, tf.ones([n % 2], tf.int32)), [1, 2])).unbatch()]
pipelines += [d.group_by_window(lambda _: n, lambda k, w: w, 2)]
with tf.Session() as session:
    for pipeline in pipelines:
        count = pipeline.reduce(0, lambda count, _: count + 1)
        for value in (-3, 0, 2**31 - 1, 2**63 - 1, [], [1, 2]):
            try:
                session.run([count, pipeline.cardinality()], {n: np.int64(value)})
            except tf.errors.OpError:
                pass
print("done")
"""
    assert run_python(program).stdout.strip() == "done"
