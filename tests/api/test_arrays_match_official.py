"""TensorFlow 2's array, math, random and bitwise functions, against their namesakes on generated arguments."""

import math

import numpy as np
import pytest
from helpers.generated_calls import COMPLEX, DTYPES, FLOATS, INDICES, INTEGERS, Call, Recipes

from api.test_functions_match_official import has_the_true_complex_gradient, python_value_comes_first, takes_more

recipes = Recipes(dialect=2)
WIDE = ("float32", "float64")
REAL = (*FLOATS, *FLOATS, *INTEGERS)
USUAL = (*WIDE, *WIDE, *INDICES, "float16", "complex64")


def below(draw, limit, shape):
    """Indices, one of which is now and then out of range."""
    return draw.random.integers(0, max(limit, 1) + draw.flag(0.05), shape)


def index_tensor(draw, values):
    return draw.fed(values, draw.choice(*INDICES))


def positive(draw, shape, dtype, high=4):
    return draw.fed(draw.random.uniform(0.1, high, shape), dtype)


# The differences that docs/differences.md lists


def is_flat_at_zero_officially(aspect, call, ours, theirs):
    """The derivative of `xdivy` for `x` is `1 / y` also where `x` is 0."""
    return aspect == "gradient" and (call.inputs[0].value == 0).any()


def wraps_around_officially(aspect, call, ours, theirs):
    """`saturate_cast` from or to 64-bit integers, which test_arrays.py checks."""
    x, dtype = call.arguments
    return aspect == "value" and "int64" in x.dtype + dtype and (abs(theirs.values[0].astype(complex)) >= 2**63).any()


def either_of(*excuses):
    return lambda *found: any(excuse(*found) for excuse in excuses)


# Sorting


@recipes.add("sort argsort")
def sorting(draw):
    x = draw.tensor(draw.shape(draw.flag(0.9)), REAL)
    x.value[np.isnan(x.value)] = 0  # which has no place in an order
    return Call(x, draw.choice(-1, draw.axis(x)), draw.choice("ASCENDING", "DESCENDING"))


@recipes.add("searchsorted", differs=lambda aspect, call, *_: aspect == "accepts" and not call.inputs[1].value.size)
def searching(draw):
    rows = np.sort(draw.array(draw.shape(1), REAL, finite=True))
    values = draw.tensor((*rows.shape[:-1], draw.integer(0, 4)), rows.dtype.name)
    return Call(draw.fed(rows), values, draw.choice("left", "right"), draw.choice(*INDICES))


@recipes.add("unique unique_with_counts")
def distinct(draw):
    return Call(draw.tensor(draw.shape(1, 1 + draw.flag(0.1))), draw.choice(*INDICES))


@recipes.add("math.invert_permutation")
def permutation(draw):
    return Call(index_tensor(draw, draw.random.permutation(draw.integer(0, 5)) + draw.flag(0.1)))


# Rearranging


@recipes.add(
    "repeat",
    differs=takes_more("may only be negative", "not subscriptable", "compatible with supplied", "in both shapes"),
)
def repeating(draw):
    x = draw.tensor()
    axis = draw.choice(None, draw.axis(x), draw.axis(x))
    size = x.shape[axis] if axis is not None and -x.ndim <= axis < x.ndim else x.value.size
    counts = draw.random.integers(0, 4, draw.choice((), (1,), (size,), (size,), (size,), (size + 1,))).tolist()
    return Call(x, draw.choice(counts, index_tensor(draw, counts)) if counts != [] else draw.fed([], "int32"), axis)


@recipes.add("meshgrid")
def grids(draw):
    dtype = draw.choice(*USUAL)
    vectors = [draw.tensor(draw.shape(0, draw.choice(1, 1, 2)), dtype, finite=True) for _ in range(draw.integer(1, 3))]
    return Call(*vectors, indexing=draw.choice("xy", "ij"))


@recipes.add("roll")
def rolling(draw):
    x, count = draw.tensor(draw.shape(1)), draw.integer(1, 2)
    shifts, axes = [draw.integer(-5, 5) for _ in range(count)], [draw.axis(x) for _ in range(count)]
    return Call(x, *map(draw.maybe_fed, draw.choice((shifts, axes), (shifts[0], axes[0]))))


@recipes.add("reverse_sequence")
def sequences(draw):
    x = draw.tensor(draw.shape(2))
    steps, batch = map(int, draw.random.permutation(x.ndim)[:2])
    lengths = index_tensor(draw, below(draw, x.shape[steps] + 1, x.shape[batch]))
    return Call(x, lengths, steps, batch or None)


@recipes.add("space_to_batch batch_to_space")
def blocks(draw):
    block = [draw.integer(1, 2) for _ in range(draw.integer(1, 2))]
    x = draw.tensor((math.prod(block) * draw.integer(1, 2), *[draw.choice(2, 4, 4)] * len(block), *draw.shape(0, 1)))
    edges = [draw.choice([0, 0], [1, 1], [0, 2], [0, 0], [2, 0], [1, 0]) for _ in block]
    return Call(x, draw.choice(block, block, block, draw.fed(block, "int32"), block[0]), draw.maybe_fed(edges))


@recipes.add("strided_slice")
def slicing(draw):
    x = draw.tensor(draw.shape(1))
    count = draw.integer(1, x.ndim)
    begin, end = (draw.maybe_fed([draw.integer(-3, 3) for _ in range(count)]) for _ in range(2))
    strides = draw.choice(None, draw.maybe_fed([draw.choice(1, 2, -1) for _ in range(count)]))
    return Call(x, begin, end, strides, *(draw.choice(0, 0, 0, 1, 2) for _ in range(5)))


@recipes.add("identity_n shape_n")
def several(draw):
    dtype = draw.choice(*DTYPES)
    return Call([draw.tensor(dtype=dtype if draw.name == "shape_n" else DTYPES) for _ in range(draw.integer(1, 3))])


@recipes.add("broadcast_dynamic_shape")
def broadcasting(draw):
    shape, dtype = draw.shape(), draw.choice(*INDICES)
    return Call(draw.fed(draw.broadcastable(shape), dtype), draw.fed(draw.broadcastable(shape), dtype))


@recipes.add("unravel_index")
def unravelling(draw):
    dims = draw.shape(1)
    return Call(draw.fed(below(draw, math.prod(dims), draw.shape(0, 1)), "int32"), draw.maybe_fed(list(dims)))


# Scattering


def coordinates(draw, shape, distinct):
    depth, count = draw.integer(1, len(shape)), draw.integer(0, 3)
    rows = np.stack([below(draw, size, count) for size in shape[:depth]], -1)
    rows = np.unique(rows, axis=0) if distinct else rows
    return rows, (len(rows), *shape[depth:])


@recipes.add("scatter_nd")
def scattering(draw):
    shape, dtype = draw.shape(1), draw.choice(*INDICES)
    rows, updates = coordinates(draw, shape, distinct=False)
    return Call(draw.fed(rows, dtype), draw.tensor(updates), draw.maybe_fed(list(shape), dtype))


@recipes.add(" ".join(f"tensor_scatter_nd_{kind}" for kind in ("add", "sub", "max", "min", "update")))
def scattering_into(draw):
    x = draw.tensor(draw.shape(1), finite=True)
    rows, updates = coordinates(draw, x.shape, distinct=draw.name.endswith("update"))
    return Call(x, index_tensor(draw, rows), draw.tensor(updates, x.dtype, finite=True))


@recipes.add("dynamic_partition")
def partitioning(draw):
    x, count = draw.tensor(), draw.integer(1, 3)
    return Call(x, draw.fed(below(draw, count, x.shape[: draw.integer(0, x.ndim)]), "int32"), count)


@recipes.add("dynamic_stitch")
def stitching(draw):
    parts = np.split(draw.random.permutation(5), sorted(draw.random.integers(0, 5, draw.integer(0, 2))))
    row, dtype = draw.shape(0, 2), draw.choice(*DTYPES)
    return Call([draw.fed(part, "int32") for part in parts], [draw.tensor((len(part), *row), dtype) for part in parts])


# Conversions and arithmetic


@recipes.add("bitcast")
def reinterpreting(draw):
    return Call(draw.tensor(dtype=(*REAL, *COMPLEX), finite=True), draw.choice(*REAL, *COMPLEX))


@recipes.add("saturate_cast", differs=either_of(takes_more("ClipByValue"), wraps_around_officially))
def saturating(draw):
    x = draw.tensor(dtype=(*REAL, *COMPLEX))
    x.value[np.isnan(x.value)] = 0  # what integer it becomes is up to the processor
    return Call(x, draw.choice(*REAL, *COMPLEX))


@recipes.add(
    """math.angle math.bessel_i0 math.bessel_i0e math.bessel_i1 math.bessel_i1e math.log_sigmoid math.softsign
    math.reciprocal_no_nan math.zero_fraction bitwise.invert"""
)
def unary(draw):
    return Call(draw.tensor(dtype=INTEGERS if "bitwise" in draw.name else (*WIDE * 15, *DTYPES)))


@recipes.add("math.erfinv math.erfcinv math.ndtri")
def of_probabilities(draw):
    return Call(draw.choice(positive(draw, draw.shape(), draw.choice(*WIDE), 1), draw.tensor(dtype=FLOATS)))


@recipes.add("math.lbeta")
def log_beta(draw):
    return Call(positive(draw, draw.shape(), draw.choice(*WIDE)))


@recipes.add("math.igamma math.igammac math.zeta math.polygamma", differs=python_value_comes_first)
def special(draw):
    x = positive(draw, draw.shape(), draw.choice(*WIDE))
    first = positive(draw, draw.broadcastable(x.shape), x.dtype)
    first.value[...] = np.floor(first.value) if "polygamma" in draw.name else first.value + ("zeta" in draw.name)
    return Call(draw.choice(first, first, 2.0), x)


@recipes.add("math.betainc")
def incomplete_beta(draw):
    shape, dtype = draw.shape(), draw.choice(*WIDE)
    return Call(*(positive(draw, draw.choice(shape, shape, ()), dtype, high) for high in (4, 4, 1)))


@recipes.add(
    """truncatediv truncatemod math.multiply_no_nan math.nextafter math.xlogy math.xlog1py
    bitwise.bitwise_and bitwise.bitwise_or bitwise.bitwise_xor bitwise.left_shift bitwise.right_shift""",
    differs=has_the_true_complex_gradient,
)
@recipes.add("math.xdivy", differs=either_of(is_flat_at_zero_officially, has_the_true_complex_gradient))
def binary(draw):
    x = draw.tensor(dtype=INTEGERS if "bitwise" in draw.name else USUAL)
    y = draw.tensor(draw.broadcastable(x.shape), x.dtype)
    return Call(x, draw.choice(y, y, y, draw.array((), x.dtype, finite=True).item()))


@recipes.add("scalar_mul math.scalar_mul")
def scaling(draw):
    x = draw.tensor()
    return Call(draw.choice(2, draw.tensor((), x.dtype), draw.tensor(dtype=x.dtype)), x)


@recipes.add("math.accumulate_n")
def accumulating(draw):
    x = draw.tensor(dtype=USUAL)
    terms = [x, *(draw.tensor(x.shape, x.dtype) for _ in range(draw.integer(0, 2)))]
    return Call(terms, draw.choice(None, None, list(x.shape)), draw.choice(None, x.dtype, "float32"))


@recipes.add("math.polyval")
def polynomial(draw):
    x = draw.tensor(dtype=(*WIDE, *INDICES, "complex64"), finite=True)
    return Call([draw.tensor(draw.broadcastable(x.shape), x.dtype, True) for _ in range(draw.integer(0, 4))], x)


# Totals and counts


@recipes.add("math.reduce_euclidean_norm", differs=has_the_true_complex_gradient)
def norm(draw):
    x = draw.tensor(dtype=USUAL, finite=True)
    return Call(x, draw.maybe_fed(draw.choice(None, draw.axis(x), [draw.axis(x)])), draw.flag())


@recipes.add("math.cumulative_logsumexp")
def running(draw):
    x = draw.tensor(draw.shape(1), WIDE, finite=True)
    return Call(x, draw.maybe_fed(draw.axis(x)), draw.flag(), draw.flag())


@recipes.add(
    " ".join(f"math.segment_{kind}" for kind in ("sum", "mean", "prod", "max", "min")),
    differs=has_the_true_complex_gradient,
)
def sorted_segments(draw):
    x = draw.tensor(draw.shape(1), USUAL, finite=True)
    return Call(x, index_tensor(draw, np.sort(below(draw, 3, x.shape[0]))))


@recipes.add(
    " ".join(f"math.unsorted_segment_{kind}" for kind in ("sum", "mean", "sqrt_n", "prod", "max", "min")),
    differs=either_of(takes_more("complex64"), has_the_true_complex_gradient),
)
def unsorted_segments(draw):
    x, count = draw.tensor(dtype=USUAL, finite=True), draw.integer(1, 4)
    ids = below(draw, count, x.shape[: draw.integer(0, x.ndim)]) - draw.flag(0.3)
    return Call(x, index_tensor(draw, ids), draw.maybe_fed(count))


@recipes.add("math.bincount")
def counting(draw):
    arr = index_tensor(draw, below(draw, 5, draw.shape()) - draw.flag(0.05))
    weights = draw.choice(None, draw.tensor(arr.shape, (*WIDE, *INDICES), finite=True))
    least, most = (draw.maybe_fed(draw.choice(None, draw.integer(0, 7)), arr.dtype) for _ in range(2))
    options = {"axis": draw.choice(None, 0, -1), "binary_output": draw.flag(0.2)}
    return Call(arr, weights, least, most, draw.choice(*WIDE, *INDICES), **options)


@recipes.add("histogram_fixed_width")
def histogram(draw):
    x = draw.tensor(dtype=(*WIDE, *INDICES), finite=True)
    limits = draw.maybe_fed(draw.choice([-1, 2], [0, 5], [0, 5], [1, 1]), x.dtype)
    return Call(x, limits, draw.maybe_fed(draw.choice(0, 1, 3, 3, 10)), draw.choice(*INDICES))


@recipes.add("math.confusion_matrix")
def confusion(draw):
    count = draw.integer(1, 5)
    labels, predictions = (
        draw.fed(below(draw, 3, shape) - draw.flag(0.05), draw.choice(*INDICES, "float32"))
        for shape in draw.choice(*[[(count,), (count,)]] * 4, [(count, 1), (count,)], [(count,), (count, 1)], [2, 3])
    )
    weights = draw.choice(None, draw.tensor((count,), WIDE, finite=True))
    return Call(labels, predictions, draw.maybe_fed(draw.choice(None, 3, 4)), weights, draw.choice(*WIDE, *INDICES))


# Random numbers


def shape_argument(draw):
    return draw.maybe_fed(list(draw.shape(1)))


def seed_pair(draw):
    pair = [draw.integer(-5, 2**31 - 1), draw.integer(-5, 5)]
    return draw.choice(pair, index_tensor(draw, pair), draw.fed([2**40, -3], "int64"))


def algorithm(draw):
    return draw.choice("auto_select", "auto_select", "philox", 1)


@recipes.add("random.stateless_normal random.stateless_truncated_normal")
def stateless_normal(draw):
    dtype = draw.choice(*FLOATS)
    mean, stddev = (draw.choice(default, 0.5, positive(draw, (), dtype)) for default in (0.0, 1.0))
    return Call(shape_argument(draw), seed_pair(draw), mean, stddev, dtype, alg=algorithm(draw))


@recipes.add("random.stateless_uniform")
def stateless_uniform(draw):
    dtype = draw.choice(*FLOATS, *INDICES, *INDICES, "uint32", "uint64")
    low, high = draw.choice((0, None), (None, None), (0, 7), (2, 5), (draw.fed(1, dtype), draw.fed(3, dtype)))
    return Call(shape_argument(draw), seed_pair(draw), low, high, dtype, alg=algorithm(draw))


@recipes.add("random.stateless_categorical")
def stateless_categorical(draw):
    logits = draw.tensor(draw.shape(2, 2), FLOATS, finite=True)
    return Call(logits, draw.maybe_fed(draw.integer(0, 4)), seed_pair(draw), draw.choice(*INDICES))


@recipes.add("random.gamma")
def gamma(draw):
    alpha = positive(draw, draw.shape(0, 2), draw.choice(*WIDE, *WIDE, "float16"))
    beta = draw.choice(None, 2.0, positive(draw, draw.broadcastable(alpha.shape), alpha.dtype))
    return Call(shape_argument(draw), draw.choice(alpha, alpha, 1e-3), beta, alpha.dtype, seed=draw.integer(0, 99))


@recipes.add("random.poisson")
def poisson(draw):
    rate = draw.choice(3, 20.5, positive(draw, draw.shape(0, 2), draw.choice(*WIDE)))
    return Call(shape_argument(draw), rate, draw.choice(*WIDE, *INDICES), seed=draw.integer(0, 99))


@recipes.add("random.uniform_candidate_sampler")
def candidates(draw):
    classes = draw.fed(below(draw, 6, (draw.integer(0, 3), 2)), "int64")
    return Call(classes, 2, draw.integer(1, 6), draw.flag(), 6, seed=draw.integer(0, 99))


@pytest.mark.parametrize("name", recipes)
def test_a_function_does_what_its_namesake_does(official, name):
    recipes.check(official, name)
