"""Calls a function of tf_cffi and its official namesake with generated arguments, and reports how they differ.

A recipe draws the arguments of one call. Those made by `draw.tensor` are placeholders in a graph and values otherwise:

    recipes = Recipes()

    @recipes.add("reduce_sum math.reduce_mean")
    def reduction(draw):
        x = draw.tensor()
        return Call(x, axis=draw.axis(x), keepdims=draw.flag())

    @pytest.mark.parametrize("name", recipes)
    def test_namesake(official, name):
        recipes.check(official, name)

`Recipes(dialect=2)` is for names that follow TensorFlow 2 and not `tf.compat.v1`. Each call is made in a graph, at once
and in a `tf.function`. Compared are whether the call raises, and each result's value, dtype, static shape and
gradient.
"""

import functools
import os
import zlib
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

import tf_cffi
from helpers.support import LONG
from tf_cffi.core import nest

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int32", "int64", "int8", "int16", "uint8", "uint16", "uint32", "uint64")
INDICES = ("int32", "int64")
COMPLEX = ("complex64", "complex128")
# The usual ones come up more often.
DTYPES = ("float32", "float32", "int32", *FLOATS, *FLOATS, *INTEGERS, *COMPLEX, "bool")
ROUNDS = int(os.environ.get("TF_CFFI_TEST_ROUNDS", 300 if LONG else 6))
_EDGES = (0.0, -0.0, 1.0, -1.0, 0.5, 1e-7, 300.0, -6e4, np.inf, -np.inf, np.nan)


@dataclass(eq=False)
class Input:
    """A tensor argument: its value, and what a graph knows of its shape."""

    value: np.ndarray
    static_shape: list | None

    shape = property(lambda self: self.value.shape)
    ndim = property(lambda self: self.value.ndim)
    dtype = property(lambda self: "string" if self.value.dtype == object else self.value.dtype.name)

    def __repr__(self):
        return f"<{self.dtype}{list(self.shape)} known as {self.static_shape}: {self.value.tolist()}>"


class Call:
    """The arguments of a call, with `Input`s at any depth of lists."""

    def __init__(self, *arguments, **keywords):
        self.arguments, self.keywords = arguments, keywords
        self.inputs = list(dict.fromkeys(x for x in nest.flatten([arguments, keywords]) if isinstance(x, Input)))

    def apply(self, function, tensors):
        def filled(item):
            if type(item) in (list, tuple):
                return type(item)(map(filled, item))
            return tensors[self.inputs.index(item)] if isinstance(item, Input) else item

        results = function(*filled(self.arguments), **{key: filled(item) for key, item in self.keywords.items()})
        return list(results) if isinstance(results, list | tuple) else [results]

    def __repr__(self):
        return f"({', '.join([*map(repr, self.arguments), *(f'{k}={v!r}' for k, v in self.keywords.items())])})"


class Draw:
    """The seeded source of a recipe's choices. `name` is the function that they are for."""

    def __init__(self, name, round):
        self.name, self.random = name, np.random.default_rng([zlib.crc32(name.encode()), round])

    def choice(self, *options):
        return options[self.random.integers(len(options))]

    def flag(self, chance=0.5):
        return bool(self.random.random() < chance)

    def integer(self, low, high):
        """From `low` to `high`, both included."""
        return int(self.random.integers(low, high + 1))

    def shape(self, min_rank=0, max_rank=3):
        return tuple(self.choice(0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4) for _ in range(self.integer(min_rank, max_rank)))

    def broadcastable(self, shape):
        """Mostly a shape that broadcasts to `shape`, and now and then any other."""
        smaller = tuple(self.choice(size, size, 1) for size in shape[self.integer(0, len(shape)) :])
        return self.choice(shape, shape, smaller, smaller, smaller, self.shape())

    def axis(self, x):
        """An axis of `x`, from either end, which now and then is out of range."""
        return self.integer(-x.ndim, x.ndim - 1) if x.ndim and self.flag(0.95) else self.choice(x.ndim, -x.ndim - 1)

    def array(self, shape=None, dtype=DTYPES, finite=False):
        """Ordinary numbers, zeros, ties or extremes, in the named dtype or one of several."""
        shape = self.shape() if shape is None else shape
        dtype = np.dtype(dtype if isinstance(dtype, str) else self.choice(*dtype))
        style = self.choice("ordinary", "ordinary", "ties", "zeros", "ties" if finite else "edges")
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < (0 if style == "zeros" else 0.5))
        if dtype.kind in "iu" and style == "edges":
            return np.asarray(self.random.choice(np.array([0, 1, np.iinfo(dtype).max], dtype), shape))
        parts = {
            "ordinary": lambda: self.random.normal(0, 4 if dtype.kind in "iu" else 1.5, shape),
            "ties": lambda: self.random.integers(-1, 3, shape),
            "zeros": lambda: self.random.integers(0, 2, shape) * self.flag(),
            "edges": lambda: self.random.choice(_EDGES[:7] if dtype.kind == "c" else _EDGES, shape),
        }[style]
        values = parts() + 1j * parts() if dtype.kind == "c" else parts()
        return np.asarray(np.abs(values) if dtype.kind == "u" else values).astype(dtype)

    def fed(self, value, dtype=None):
        """`value` as a tensor, of whose shape a graph knows all, a part, the rank or nothing."""
        value = np.asarray(value, dtype)
        part = [self.choice(size, None) for size in value.shape]
        return Input(value, self.choice(list(value.shape), list(value.shape), part, [None] * value.ndim, None))

    def tensor(self, shape=None, dtype=DTYPES, finite=False):
        return self.fed(self.array(shape, dtype, finite))

    def maybe_fed(self, value, dtype="int32"):
        """`value` itself, or a tensor of it: for axes, sizes and the like."""
        return self.fed(value, dtype) if value is not None and self.flag(0.3) else value


@dataclass
class Outcome:
    error: Exception | None = None
    values: list = field(default_factory=list)
    dtypes: list = field(default_factory=list)
    shapes: list = field(default_factory=list)
    gradients: list | Exception | None = None


def _is_inexact(value):
    return value.dtype.name in FLOATS + COMPLEX


def _upstream(value):
    """A gradient to send back that tells the elements apart."""
    steps = (np.arange(value.size).reshape(value.shape) % 5 + 1) / 2
    return np.asarray(steps + 0.5j if value.dtype.kind == "c" else steps).astype(value.dtype)


def _static_shape(result):
    shape = result.shape
    return (None if shape.rank is None else tuple(shape.as_list())) if hasattr(shape, "rank") else shape


def _outcome(tf, call, tensors, compute, evaluate, differentiate):
    try:
        results = compute()
        values = [np.asarray(value) for value in evaluate(results)]
    except Exception as error:
        return Outcome(error)
    outcome = Outcome(None, values, [result.dtype.name for result in results], list(map(_static_shape, results)))
    xs = [tensor for tensor, given in zip(tensors, call.inputs, strict=True) if _is_inexact(given.value)]
    ys = [(result, _upstream(value)) for result, value in zip(results, values, strict=True) if _is_inexact(value)]
    if xs and ys:
        try:
            found = differentiate([y for y, _ in ys], xs, [tf.constant(upstream) for _, upstream in ys])
            dense = iter(evaluate([tf.convert_to_tensor(gradient) for gradient in found if gradient is not None]))
            outcome.gradients = [None if gradient is None else np.asarray(next(dense)) for gradient in found]
        except Exception as error:
            outcome.gradients = error
    return outcome


def in_graph(tf, function, call):
    with tf.Graph().as_default() as graph, tf.Session(graph=graph) as session:
        tensors = [tf.placeholder(given.dtype, given.static_shape) for given in call.inputs]
        feeds = {tensor: given.value for tensor, given in zip(tensors, call.inputs, strict=True)}
        compute = functools.partial(call.apply, function, tensors)
        return _outcome(tf, call, tensors, compute, lambda fetches: session.run(fetches, feeds), tf.gradients)


def eagerly(tf, function, call):
    if tf is tf_cffi:
        mode = tf.eager()
    else:
        from tensorflow.python.eager import context

        mode = context.eager_mode()
    with mode:
        tf.set_random_seed(None)  # seeded ops start over, as in a new session
        tensors, tape = [tf.constant(given.value) for given in call.inputs], tf.GradientTape()

        def compute():
            with tape:
                tape.watch([x for x, given in zip(tensors, call.inputs, strict=True) if _is_inexact(given.value)])
                return call.apply(function, tensors)

        return _outcome(tf, call, tensors, compute, lambda results: [r.numpy() for r in results], tape.gradient)


def traced(tf, function, call):
    """As `eagerly`, through a trace that knows as little of the shapes as a graph does."""
    specs = [tf.TensorSpec(given.static_shape, given.dtype) for given in call.inputs]
    whole = Call(*call.inputs)
    return eagerly(tf, tf.function(lambda *tensors: call.apply(function, tensors), input_signature=specs), whole)


def _are_close(ours, theirs):
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if not _is_inexact(theirs):
        return np.array_equal(ours, theirs)
    tolerance = float(ml_dtypes.finfo(theirs.dtype).eps) * (4 if theirs.itemsize == 2 else 64)
    ours, theirs = (values.astype(np.result_type(values.dtype.kind == "c" and 1j, 1.0)) for values in (ours, theirs))
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)  # sums that cancel keep the error of their terms
    return np.allclose(ours, theirs, tolerance, tolerance * min(scale, 16), equal_nan=True)


def _nan_where_undefined(gradient, official):
    """Where the official formula gives NaN, the rules here may give the limit."""
    if (gradient.shape, gradient.dtype) != (official.shape, official.dtype):
        return gradient
    undefined = ~np.isfinite(official) if official.dtype.kind == "c" else np.isnan(official)
    return np.where(undefined, np.array(np.nan, gradient.dtype), gradient)


def _shape_is_as_good(ours, theirs, value):
    """Whether our static shape is true, and says all that the official one rightly says."""
    if ours is None:
        return theirs is None
    if len(ours) != value.ndim or any(size not in (None, real) for size, real in zip(ours, value.shape, strict=True)):
        return False
    claims = zip(ours, theirs or (), value.shape, strict=False)
    return all(size is not None or other != real for size, other, real in claims)


def difference(ours, theirs):
    """The first aspect in which two outcomes differ, with what each has there, or None."""
    if ours.error or theirs.error:
        if ours.error and theirs.error:
            return None
        return ("raises", ours.error, theirs.values) if ours.error else ("accepts", ours.values, theirs.error)
    if ours.dtypes != theirs.dtypes:
        return "dtype", ours.dtypes, theirs.dtypes
    if not all(map(_are_close, ours.values, theirs.values)):
        return "value", ours.values, theirs.values
    if not all(map(_shape_is_as_good, ours.shapes, theirs.shapes, ours.values)):
        return "shape", ours.shapes, theirs.shapes
    if isinstance(theirs.gradients, list) and not (
        isinstance(ours.gradients, list)
        and all(
            a is b if a is None or b is None else _are_close(_nan_where_undefined(a, b), _nan_where_undefined(b, b))
            for a, b in zip(ours.gradients, theirs.gradients, strict=True)
        )
    ):
        return "gradient", ours.gradients, theirs.gradients
    return None


class Recipes(dict):
    """The recipes by the dotted name of their function."""

    def __init__(self, dialect=1):
        self.dialect = dialect

    def add(self, names, function=None, differs=None):
        """Registers a recipe for each of the space-separated `names`.

        `function(tf, name)` gives what to call, if that is not the attribute of that name.
        `differs(aspect, call, ours, theirs)` is true for a documented difference; `difference` names the aspects.
        """

        def register(recipe):
            for name in names.split():
                assert name not in self
                self[name] = recipe, function or _attribute, differs
            return recipe

        return register

    def differences(self, official, name, rounds=range(ROUNDS)):
        """A line for each drawn call that comes out differently."""
        recipe, function, differs = self[name]
        v1 = official.compat.v1
        for round in rounds:
            with np.errstate(all="ignore"):
                call = recipe(Draw(name, round))
                namesake = function(v1 if self.dialect == 1 else official, name)
                expected = {mode: mode(v1, namesake, call) for mode in (in_graph, eagerly)}
                if self.dialect == 2:
                    expected[traced] = expected[in_graph]
                for mode, theirs in expected.items():
                    ours = mode(tf_cffi, function(tf_cffi, name), call)
                    found = difference(ours, theirs)
                    # Where the official package has two answers, one for each mode, either will do.
                    if not found or any(not difference(ours, other) for other in expected.values() if not other.error):
                        continue
                    if not (differs and differs(found[0], call, ours, theirs)):
                        aspect, here, there = found
                        heading = f"{aspect} {mode.__name__} #{round} {name}{call}"
                        yield f"{heading}\n  ours: {_shown(here)}\n  official: {_shown(there)}"

    def check(self, official, name, rounds=range(ROUNDS)):
        found = list(self.differences(official, name, rounds))
        assert not found, "\n".join(found[:5])


def _attribute(tf, name):
    return functools.reduce(getattr, name.split("."), tf)


def _shown(found):
    return f"{type(found).__name__}({found})" if isinstance(found, Exception) else repr(found)
