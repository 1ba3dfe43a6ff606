"""tf.debugging, tf.Assert, tf.print and tf.timestamp."""

import collections
import sys
import time

import numpy as np
import pytest
from helpers.generated_calls import FLOATS, Call, Recipes

import tf_cffi as tf

InvalidArgumentError = tf.errors.InvalidArgumentError
recipes = Recipes(dialect=2)


@recipes.add("debugging.assert_all_finite debugging.check_numerics")
def finite(draw):
    return Call(draw.tensor(dtype=FLOATS), "message")


@pytest.mark.parametrize("name", recipes)
def test_namesake(official, name):
    recipes.check(official, name)


def at_once(check, arrays):
    check(*map(tf.Tensor, arrays))


def traced(check, arrays):
    signature = [tf.TensorSpec(None, array.dtype) for array in arrays]
    tf.function(lambda *xs: (check(*xs), None)[1], signature)(*arrays)  # nothing reads the check


def fed(check, arrays):
    with tf.Session(tf.Graph()) as session:
        inputs = [tf.placeholder(array.dtype) for array in arrays]
        session.run(check(*inputs), dict(zip(inputs, arrays, strict=True)))


def on_constants(check, arrays):
    with tf.Graph().as_default():
        check(*arrays)


def passes(run, *arguments, errors=(InvalidArgumentError,)):
    try:
        run(*arguments)
    except errors:
        return False
    return True


@pytest.mark.parametrize(
    "name", ["equal", "greater", "greater_equal", "less", "less_equal", "near", "non_negative", "positive"]
)
def test_an_assertion_fails_where_the_official_one_does(official, name):
    random, outcomes = np.random.default_rng(0), set()
    ours, theirs = (getattr(package.debugging, f"assert_{name}") for package in (tf, official))
    for shape in [(), (), (), (), (), (), (0,), (1,), (2,), (2, 1)]:
        x = np.asarray(random.choice([0, 1, 1, 1 + 5e-7, -1, np.nan], shape), np.float32)
        arrays = [x] if name in ("non_negative", "positive") else [x, np.asarray(random.choice([0, 1]), np.float32)]
        with official.init_scope():
            expected = passes(theirs, *map(official.constant, arrays), errors=official.errors.InvalidArgumentError)
        assert [passes(run, ours, arrays) for run in (at_once, traced, fed, on_constants)] == [expected] * 4, arrays
        outcomes.add(expected)
    assert outcomes == {False, True}


def test_near_takes_tolerances_as_officially(official):
    for x, y, rtol, atol in (
        (1.0, 1.0, 0, 0),
        (1.0, 2.0, 0.6, 0),
        (2.0, 1.0, 0.6, 0),
        (1j, 0j, 0, 2),
        (1.0, 2.0, 0, 1),
    ):
        arguments = x, y, float(rtol), float(atol)
        expected = passes(official.debugging.assert_near, *arguments, errors=official.errors.InvalidArgumentError)
        assert passes(tf.debugging.assert_near, *arguments) == expected, arguments


@pytest.mark.parametrize("run", [at_once, traced, fed, on_constants])
def test_the_error_shows_the_message_and_the_values(run):
    with pytest.raises(InvalidArgumentError, match=r"mine.*x < y.*\[5 6\.\.\.\].*\[2\]"):
        run(lambda x, y: tf.debugging.assert_less(x, y, "mine", summarize=2), [np.arange(5, 9), np.array(2)])


def test_a_constant_that_passed_is_checked_again_when_fed(session):
    x = tf.constant(1)
    with pytest.raises(InvalidArgumentError):
        session.run(tf.debugging.assert_positive(x), {x: 0})


@pytest.mark.parametrize("run", [at_once, traced, fed, on_constants])
def test_assert_rank(run):
    run(lambda x: tf.debugging.assert_rank(x, 2), [np.ones((1, 1))])
    with pytest.raises(InvalidArgumentError if run in (traced, fed) else ValueError, match=r"mine.*must have rank"):
        run(lambda x: tf.debugging.assert_rank(x, 1, "mine"), [np.ones((1, 1))])


@pytest.mark.parametrize("run", [at_once, traced, fed])
def test_assert(run):
    run(lambda x: tf.Assert(x > 0, [x]), [np.array([1, 2])])
    with pytest.raises(InvalidArgumentError, match=r"\[low\] \[1 0\]"):
        run(lambda x: tf.Assert(x > 0, ["low", x]), [np.array([1, 0])])


def test_a_false_assert_raises_at_once_unless_a_branch_or_graph_holds_it():
    with pytest.raises(InvalidArgumentError, match="never"):
        tf.Assert(False, ["never"])
    guarded = tf.function(lambda go: tf.cond(go, lambda: (tf.Assert(False, ["never"]), go)[1], lambda: go))
    assert not guarded(tf.Tensor(False))


def test_print_writes_what_the_official_one_does(official, tmp_path):
    Pair = collections.namedtuple("Pair", "a b")

    def report(package, path):
        def show(*inputs, **options):
            package.print(*inputs, output_stream=f"file://{path}", **options)

        c = package.constant
        show("a", c([1.0, 2]), None, 1.5, "{} %s", [c(1), "s", {"b": c("x"), "a": (c(2),)}], Pair(c(1), 2), b"by")
        show(c("alone"))
        show(package.range(100), np.arange(3), sep="|", end="!\n")
        show(package.range(10), c(["a"]), summarize=-1)
        show(package.SparseTensor([[0, 1]], [5], [1, 2]))
        show()

    report(official, tmp_path / "official")
    with tf.eager():
        report(tf, tmp_path / "eager")
        tf.function(lambda: report(tf, tmp_path / "traced"))()
    texts = [(tmp_path / name).read_text() for name in ("official", "eager", "traced")]
    assert texts == texts[:1] * 3


def test_print_in_a_graph_and_its_streams(session, capfd):
    variable = tf.Variable(3)
    session.run(variable.initializer)
    session.run([tf.print("out", variable, output_stream=sys.stdout), tf.print("err")])
    assert capfd.readouterr() == ("out 3\n", "err\n")
    for options in {"output_stream": "elsewhere"}, {"flush": True}:
        with pytest.raises(ValueError, match=next(iter(options))):
            tf.print(1, **options)


def test_timestamp(session):
    now, before = tf.timestamp(), time.time()
    assert before - 0.001 <= session.run(now) < session.run(now) <= time.time()
