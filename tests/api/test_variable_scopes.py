"""Variable scopes give the names, dtypes and values that the official package's do."""

import contextlib
import random

import pytest
from helpers.support import LONG

import tf_cffi


def made_by(tf):
    def layer():
        with tf.variable_scope(None, "dense"):
            return tf.get_variable("w", [1], initializer=tf.ones_initializer())

    with tf.Graph().as_default(), tf.Session() as session:
        with tf.variable_scope("model", dtype=tf.float64) as model:
            found = [layer(), layer()]
        with tf.variable_scope("other"), tf.variable_scope(model, reuse=True):
            found += [layer(), layer()]
        for _ in range(2):
            with contextlib.suppress(KeyError), tf.variable_scope("failing", reuse=tf.AUTO_REUSE):
                found.append(layer())
                raise KeyError
        found.append(tf.get_variable("late", initializer=lambda: tf.fill([2], 3.0)))
        session.run(tf.global_variables_initializer())
        return [(v.name, value.dtype, value.tolist()) for v, value in zip(found, session.run(found), strict=True)]


def test_scopes_match_the_official_package(official):
    assert made_by(tf_cffi) == made_by(official.compat.v1)


def names_in_a_random_program(tf, seed):
    generator, names, opened = random.Random(seed), [], []

    def block(depth):
        for _ in range(generator.randint(1, 3)):
            name, choice = generator.choice(["a", "b", "a/b", "a_1"]), generator.randrange(8 if depth else 2)
            if choice == 0:
                try:
                    names.append(tf.get_variable(name, [], initializer=tf.zeros_initializer()).name)
                except ValueError:
                    names.append("refused")
                continue
            if choice == 1:
                names.append(tf.Variable(0, name=generator.choice([None, "v", b"v"])).name)
                continue
            options = {
                "reuse": generator.choice([None, None, False, True, tf.AUTO_REUSE]),
                "auxiliary_name_scope": generator.random() < 0.8,
            }
            if choice == 2:
                scope = tf.name_scope(name + generator.choice(["", "/"]))
            elif choice < 5:
                scope = tf.variable_scope(None, name)
            else:
                known = [tf.get_variable_scope(), *opened]
                scope = tf.variable_scope(generator.choice(known) if choice == 5 else name, **options)
            with scope:
                opened.append(current := tf.get_variable_scope())
                names.append((current.name, current.original_name_scope, tf.constant(0, name="c").name))
                block(depth - 1)

    with tf.Graph().as_default():
        block(3)
    return names


def test_random_programs_give_the_official_names(official):
    for seed in range(1500 if LONG else 40):
        assert names_in_a_random_program(tf_cffi, seed) == names_in_a_random_program(official.compat.v1, seed), seed


def made_with_options(tf):
    seen = []

    def initializer(shape, dtype, partition_info):
        seen.append((shape, dtype.name, partition_info))
        return tf.ones(shape, dtype)

    def outer(getter, name, *args, **kwargs):
        seen.append((name, kwargs["dtype"].name, kwargs["trainable"]))
        return getter(f"{name}_outer", *args, **kwargs)

    def inner(getter, *args, **kwargs):
        return getter(*args, **kwargs) * 3

    with tf.Graph().as_default(), tf.Session() as session:
        with (
            tf.variable_scope("a", custom_getter=outer, use_resource=True),
            tf.variable_scope("b", custom_getter=inner),
        ):
            tripled = tf.get_variable("w", [2], initializer=initializer, regularizer=lambda w: tf.identity(w, "l"))
        with tf.variable_scope("c", constraint=abs, caching_device="/cpu:0"):
            assert tf.get_variable("w", [1], validate_shape=False).constraint is abs
        session.run(tf.global_variables_initializer())
        named = tf.global_variables() + tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
        return seen, session.run(tripled).tolist(), [item.name for item in named]


def test_getters_initializers_and_regularizers_are_called_as_officially(official):
    assert made_with_options(tf_cffi) == made_with_options(official.compat.v1)


@pytest.mark.parametrize("counts", [[2], [2, 2], [0, 1], [5, 1]])
def test_impossible_partitions_are_refused(counts):
    with pytest.raises(ValueError, match=r"shape \(4, 2\)"):
        tf_cffi.get_variable("w", [4, 2], partitioner=lambda shape, dtype: counts)
    assert not tf_cffi.global_variables()
