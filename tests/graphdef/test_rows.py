"""The analysis of rows: what it proves gives the same rows alone and in a batch."""

import collections
import contextlib
import random

import numpy as np
import pytest
from helpers import support

import tf_cffi as tf
from tf_cffi.models.signature import Signature
from tf_cffi.serving.batching import judge_rows, parted, signature_conduct


def signature_of(session, build, dtype=tf.float32, shape=(None, 3)):
    x = tf.placeholder(dtype, shape)
    return Signature("test", session, {"x": x}, {"y": build(x)})


def rows(x):
    return tf.shape(x)[0]


def ones(*shape):
    return np.ones(shape, np.float32)


def asserting(condition, x):
    with tf.control_dependencies([tf.Assert(condition, [x])]):
        return tf.identity(x)


def batch_norm(x, scale, **options):
    nothing = ones(0)
    return tf.ops.fused_batch_norm_v3(x, scale, scale, nothing, nothing, is_training=True, **options)[0]


def counts(x, bins):
    ids = tf.cast(x, tf.int32)
    return tf.ops.dense_bincount(ids, bins(tf.reduce_max(ids)), ones(0))


def looping(x):
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), (0, x))[1]


def tabular(x):
    features = {"city": tf.io.FixedLenFeature([], tf.string), "age": tf.io.FixedLenFeature([1], tf.float32)}
    parsed = tf.io.parse_example(x, features)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), 0)
    ids = table.lookup(parsed["city"])
    return tf.concat([tf.gather(tf.Variable(ones(3, 4)), ids), tf.one_hot(ids, 3), parsed["age"]], -1) @ ones(8, 1)


def attention(x):
    tokens = tf.tensordot(x[..., None], ones(1, 4), 1)
    tokens = tf.concat([tf.tile(ones(1, 1, 4), [rows(x), 1, 1]), tokens], 1)
    heads = tf.transpose(tf.reshape(tokens, [rows(x), -1, 2, 2]), [0, 2, 1, 3])
    return tf.einsum("bhqk,bhkd->bqd", tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True)), heads)[:, 0]


CASES = {
    "independent": {
        "dense": lambda x: tf.nn.softmax(tf.nn.bias_add(x @ tf.Variable(ones(3, 2)), ones(2))),
        "attention": attention,
        "rows last": lambda x: tf.matmul(ones(2, 3), x, transpose_b=True),
        "merged and parted": lambda x: tf.reshape(tf.reshape(x, [-1, 1]) * 2, [-1, 3]),
        "assertion on each row": lambda x: asserting(tf.reduce_all(x > 0), x),
        "fixed bins": lambda x: counts(x, lambda most: tf.minimum(4, tf.maximum(4, most))),
        "constant": lambda x: tf.constant([1, 2]),
        "layer norm": lambda x: tf.reshape(
            batch_norm(tf.reshape(x, [1, -1, 3, 1]), tf.fill([rows(x)], 1.0), data_format="NCHW"), tf.shape(x)
        ),
    },
    "dependent": {
        "mean": lambda x: x - tf.reduce_mean(x, 0),
        "softmax": lambda x: tf.nn.softmax(x, axis=0),
        "sort": lambda x: tf.sort(x, 0),
        "bins up to the largest": lambda x: counts(x, lambda most: tf.minimum(4, tf.maximum(2, most))),
        "cumsum": tf.cumsum,
        "batch norm": lambda x: batch_norm(x[:, None, None], ones(3)),
        "pairs": lambda x: tf.matmul(x, x, transpose_b=True) @ x,
        "broadcast": lambda x: x[:, 0] + x[:, :1],
        "count": lambda x: x / tf.cast(rows(x), tf.float32),
        "indices": lambda x: tf.range(rows(x)),
        "places": lambda x: tf.where(x[:, 0] > 0),
        "first rows": lambda x: x[:100_000],
        "random": lambda x: x + tf.random.uniform([]),
        "stateless random": lambda x: tf.ops.stateless_random_uniform(tf.shape(x), [1, 2]),
        "state": lambda x: x + tf.Variable(1.0).assign_add(1.0),
        "squeeze": lambda x: tf.squeeze(x[:, :1]),
        "reshape": lambda x: tf.reshape(x, [3, -1]),
        "flattened": lambda x: tf.reshape(x, [-1]),
        "constant with rows": lambda x: x + ones(2, 3),
        "past an op without a rule": lambda x: tf.cumsum(tf.ops.cross(x, x)),
        "past a loop": lambda x: tf.nn.softmax(looping(x), axis=0),
    },
    "unknown": {
        "loop": looping,
        "op without a rule": lambda x: tf.ops.cross(x, x),
        "assertion on the batch": lambda x: asserting(tf.reduce_mean(x) > 0, x),
    },
}


@pytest.mark.parametrize(("verdict", "name"), [(verdict, name) for verdict in CASES for name in CASES[verdict]])
def test_verdicts(session, verdict, name):
    found = judge_rows(signature_of(session, CASES[verdict][name]), {"x": (3,)})
    assert found.rows == verdict, found.reason


def test_a_tabular_model_is_independent_and_bounded(session):
    signature = signature_of(session, tabular, tf.string, None)
    assert judge_rows(signature, {"x": ()}) == ("independent", "", (0,))
    assert signature_conduct(signature).is_bounded


def test_a_feature_that_is_padded_to_the_longest_is_dependent(session):
    def parse(x):
        return tf.io.parse_example(x, {"a": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True)})["a"]

    assert judge_rows(signature_of(session, parse, tf.string, [None]), {"x": ()}).rows == "dependent"


@pytest.mark.parametrize(
    ("build", "is_bounded"),
    [
        (lambda x: tf.fill(tf.shape(x), 1), True),
        (lambda x: tf.fill(x[0], 1), False),
        (lambda x: tf.range(x[0, 0] + 1), False),
        (lambda x: tf.one_hot(0, x[0, 0]), False),
        (looping, False),
    ],
)
def test_work_that_depends_on_values_is_not_bounded(session, build, is_bounded):
    assert signature_conduct(signature_of(session, build, tf.int32)).is_bounded == is_bounded


def random_step(rng, tensors):
    """Sizes are 1 to 3, as are those of the batches, so that axes which are confused still fit."""
    x, other = tensors[-1], rng.choice(tensors)
    rank, pick = len(x.shape), rng.choice
    axis, size = rng.randrange(-rank, rank or 1), rng.randint(1, 3)

    def constant(*shape):
        return np.random.default_rng(rng.randrange(99)).normal(size=shape).astype(np.float32)

    def sizes(count):
        return [pick([1, 2, 3, rows(other), tf.shape(x)[rng.randrange(rank)], rows(tensors[0])]) for _ in range(count)]

    def letters(count):
        return "".join(rng.sample("abcd", count))

    parts = [slice(None), slice(None), slice(1, None), slice(2), slice(None, None, -1), slice(rows(x)), 0, None, ...]
    return pick(
        [
            lambda: tf.tanh(x) * other,
            lambda: x + constant(*[rng.randint(1, 3) for _ in range(rng.randint(0, 3))]),
            lambda: tf.ops.select(other > 0, x, -x),
            lambda: pick([tf.reduce_sum, tf.reduce_max])(x, axis, keepdims=pick([True, False])),
            lambda: tf.cast(tf.argmax(x, axis), tf.float32),
            lambda: pick([tf.cumsum, tf.nn.softmax, tf.sort, tf.expand_dims])(x, axis=axis),
            lambda: pick([tf.reverse, tf.squeeze])(x, [axis]),
            lambda: tf.squeeze(x),
            lambda: tf.roll(x, 1, axis),
            lambda: tf.transpose(x, rng.sample(range(rank), rank)),
            lambda: tf.reshape(x, rng.sample([-1, *sizes(size - 1)], size)),
            lambda: tf.reshape(x, tf.shape(other)),
            lambda: tf.matmul(x, pick([other, constant(size, 3)]), pick([True, False]), pick([True, False])),
            lambda: tf.einsum(f"{letters(rank)},{letters(len(other.shape))}->{letters(size)}", x, other),
            lambda: tf.tensordot(x, constant(size, 2), [[axis % rank], [0]]),
            lambda: pick([tf.concat, tf.stack])([x, pick([x, other])], axis),
            lambda: pick(tf.unstack(x, size, axis)),
            lambda: pick(tf.split(x, pick([size, [1, -1]]), axis)),
            lambda: x[tuple(pick(parts) for _ in range(size))],
            lambda: tf.slice(x, [pick([0, 0, 1]) for _ in range(rank)], [pick([-1, -1, n]) for n in sizes(rank)]),
            lambda: tf.pad(x, [[pick([0, 0, 1]), 0] for _ in range(rank)]),
            lambda: tf.tile(pick([x, constant(*[size] * rank)]), [pick([1, 1, n]) for n in sizes(rank)]),
            lambda: tf.broadcast_to(pick([x, constant(size)]), sizes(size)),
            lambda: x * tf.fill(sizes(size), 2.0),
            lambda: tf.gather(x, pick([0, [0, 0]]), axis=axis),
            lambda: tf.gather(x, tf.cast(other > 0, tf.int32), axis=axis, batch_dims=pick([0, 1])),
            lambda: tf.gather(constant(2, 2), tf.cast(x > 0, tf.int32), axis=pick([0, 1])),
            lambda: tf.one_hot(tf.cast(x > 0, tf.int32), 2, axis=pick([-1, 0, 1])),
            lambda: x + tf.cast(pick([tf.size(other), *sizes(1)]), tf.float32),
        ]
    )()


def random_graph(rng, x):
    tensors, length = [x], rng.randint(2, 5)
    while len(tensors) < length:
        with contextlib.suppress(ValueError, TypeError, IndexError, ZeroDivisionError):
            if len((made := random_step(rng, tensors)).shape) in range(1, 5):
                tensors.append(made)
    return tensors[-1]


def test_what_is_proven_of_random_graphs_holds():
    verdicts = collections.Counter()
    for seed in range(5000 if support.LONG else 100):
        rng = random.Random(seed)
        shape = tuple(rng.randint(1, 3) for _ in range(rng.randint(0, 3)))
        with tf.Graph().as_default(), tf.Session() as session:
            signature = signature_of(session, lambda x, rng=rng: random_graph(rng, x), shape=(None, *shape))
            verdict = judge_rows(signature, {"x": shape})
            verdicts[verdict.rows] += 1
            if verdict.rows != "independent":
                continue
            counts = rng.choice([(1, 1), (1, 2), (1, 1, 1), (3, 1, 2)])
            requests = [np.random.default_rng([seed, at]).normal(size=(n, *shape)) for at, n in enumerate(counts)]
            if seed % 2:
                requests[-1][0] = rng.choice([np.nan, np.inf])
            try:
                alone = [signature(x=x)["y"] for x in requests]
            except tf.errors.OpError:
                with pytest.raises(tf.errors.OpError):
                    signature(x=np.concatenate(requests))
                continue
            together = parted(signature(x=np.concatenate(requests)), verdict.axes, counts)
            for part, expected in list(zip(together, alone, strict=True))[: len(counts) - seed % 2]:
                np.testing.assert_allclose(part["y"], expected, rtol=1e-4, atol=1e-5, strict=True, err_msg=f"{seed=}")
    assert min(verdicts["independent"], verdicts["dependent"]) > verdicts.total() / 5, verdicts
