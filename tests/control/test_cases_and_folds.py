import itertools

import numpy as np
import pytest

import tf_cffi as tf

X = np.arange(1, 7, dtype=np.float32).reshape(3, 2) / 4


@pytest.mark.parametrize(("has_default", "exclusive"), list(itertools.product([False, True], repeat=2)))
def test_case_agrees_with_official(has_default, exclusive, official):
    def choose(tf, flags):
        pairs = [(flags[at], lambda at=at: tf.constant(at)) for at in range(3)]
        return tf.case(pairs, (lambda: tf.constant(9)) if has_default else None, exclusive)

    def outcome(function, flags):
        try:
            return int(function(flags))
        except (tf.errors.InvalidArgumentError, official.errors.InvalidArgumentError):
            return "refused"

    theirs = official.function(lambda flags: choose(official, flags), autograph=False)
    traced = tf.function(lambda flags: choose(tf, flags))
    for flags in map(np.array, itertools.product([False, True], repeat=3)):
        assert outcome(traced, flags) == outcome(lambda f: choose(tf, tf.Tensor(f)), flags) == outcome(theirs, flags)


def test_case_takes_a_dict_of_many_branches_and_has_a_gradient(session):
    x = tf.placeholder(tf.float32, [])
    y = tf.case({x < limit: lambda limit=limit: x * limit for limit in range(40)}, lambda: x)
    assert session.run([y, tf.gradients(y, x)[0]], {x: 36.5}) == [36.5 * 37, 37]
    assert session.run(tf.case([], lambda: [x]), {x: 2}).shape == ()


FOLDS = {
    "first row": lambda tf, fold, x: fold(lambda a, row: tf.sin(a) * 2 + row, x),
    "initializer": lambda tf, fold, x: fold(lambda a, row: a * row + 1, x, x[1]),
    "one row": lambda tf, fold, x: fold(lambda a, row: a * row, x[:1]),
    "no rows": lambda tf, fold, x: fold(lambda a, row: a * row, x[:0], x[2]),
    "array": lambda tf, fold, x: fold(
        lambda a, row: a.write(a.size(), row * row), x, tf.TensorArray(tf.float32, 0, True)
    ).stack(),
    "structures": lambda tf, fold, x: fold(lambda a, r: (a[1] * r[0], a[0] - r[1]), (x, x * x), (x[0], x[1]))[0],
}


@pytest.mark.parametrize(("name", "fold"), list(itertools.product(FOLDS, ["foldl", "foldr"])))
def test_folds_agree_with_official(name, fold, official):
    def computed(tf, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = FOLDS[name](tf, getattr(tf, fold), x)
        return y, tf.convert_to_tensor(tape.gradient(y, x))

    expected = computed(official, official.constant(X))
    unsized = tf.function(lambda x: computed(tf, x), [tf.TensorSpec([None, 2])])
    for found in (computed(tf, tf.Tensor(X)), unsized(X)):
        np.testing.assert_allclose(np.asarray(found[0]), expected[0], rtol=1e-5)
        np.testing.assert_allclose(np.asarray(found[1]), expected[1], rtol=1e-5)


def test_an_eager_fold_starts_from_any_number():
    assert tf.foldl(lambda total, x: total + x, tf.Tensor([1.5, 2]), 0) == 3.5
