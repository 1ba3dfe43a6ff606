"""Every function at the top level and in `tf.math`, against its official namesake on generated arguments."""

import importlib
import inspect
import math
import operator
import pkgutil

import numpy as np
import pytest
from helpers.generated_calls import COMPLEX, DTYPES, FLOATS, INDICES, Call, Input, Recipes

import api
import tf_cffi as tf

recipes = Recipes()
INEXACT = (*FLOATS, *FLOATS, *COMPLEX, "int32")


def the_operator(tf, name):
    return getattr(operator, name)


def axes_of(draw, x):
    several = [int(axis) - draw.choice(0, x.ndim) for axis in draw.random.permutation(x.ndim)[: draw.integer(0, 2)]]
    return draw.maybe_fed(draw.choice(None, draw.axis(x), draw.axis(x), several), draw.choice(*INDICES))


def sizes(draw, shape):
    """A shape argument: a list, a tensor, or a list with tensors in it."""
    mixed = [draw.maybe_fed(size) for size in shape]
    return draw.choice(list(shape), tuple(shape), draw.fed(shape, draw.choice(*INDICES)), mixed)


def indices(draw, shape, below):
    return draw.fed(draw.random.integers(0, max(below, 1) + draw.flag(0.05), shape), draw.choice(*INDICES))


def partner(draw, x):
    """A second operand for `x`: a tensor, an array or a Python number."""
    shape = draw.broadcastable(x.shape)
    number = draw.array((), x.dtype, finite=True).item()
    tensor = draw.tensor(shape, x.dtype)
    itself = x if x.value.itemsize > 2 else tensor  # in 16 bits, gradients that cancel leave a large error
    return draw.choice(tensor, tensor, tensor, itself, number, draw.array(shape, x.dtype))


# The differences that docs/differences.md lists


def python_value_comes_first(aspect, call, ours, theirs):
    """Officially it does not always take the dtype of the tensor after it."""
    return aspect == "accepts" and not isinstance(call.arguments[0], Input)


def takes_more(*refusals):
    """Calls that work here, and that the official package refuses with one of these words."""
    return lambda aspect, call, ours, theirs: aspect == "accepts" and any(w in str(theirs.error) for w in refusals)


def has_the_true_complex_gradient(aspect, call, ours, theirs):
    """test_gradient_rules.py checks it by differences."""
    return aspect == "gradient" and call.inputs[0].dtype in COMPLEX


def fill_value_has_a_gradient(aspect, call, ours, theirs):
    return aspect == "gradient" and len(ours.gradients) == 2 and np.array_equal(ours.gradients[0], theirs.gradients[0])


def neither_drops_nor_invents(aspect, call, ours, theirs):
    """Officially imaginary parts are dropped, and a graph lets an empty value or shape go with any other."""
    value, _, shape = call.arguments
    return aspect == "raises" and (np.iscomplexobj(value) or not np.size(value) or 0 in (shape or ()))


def does_not_guess_the_axis(aspect, call, ours, theirs):
    """The official static shapes take a computed axis for the last one."""
    return aspect == "shape" and isinstance(call.arguments[2], Input)


def refuses_to_enlarge(aspect, call, ours, theirs):
    """Officially only static shapes are checked."""
    shapes = [np.shape(getattr(argument, "value", argument)) for argument in call.arguments]
    return aspect == "raises" and theirs.values[0].shape != shapes[0]


def norm_limit_broadcasts(aspect, call, ours, theirs):
    """Officially a limit that is no scalar has the tensor's shape, or an element for each row."""
    is_array = np.ndim(getattr(call.arguments[1], "value", 0))
    return is_array and (aspect == "shape" or (aspect == "accepts" and "Select" in str(theirs.error)))


def where_broadcasts(aspect, call, ours, theirs):
    """So one argument's static shape does not settle another's."""
    if aspect == "accepts":
        return np.array_equal(ours.values[0], np.where(*(getattr(x, "value", x) for x in call.arguments)), True)
    return aspect == "shape" and not all(x.static_shape == list(x.shape) for x in call.inputs)


# Arithmetic


@recipes.add("""acos acosh asin asinh atan atanh ceil cos cosh digamma erf erfc exp expm1 floor is_finite is_inf is_nan
    lgamma log log1p reciprocal rint rsqrt sigmoid sin sinh sqrt tan tanh math.softplus""")
def of_a_float(draw):
    return Call(draw.tensor(dtype=INEXACT))


@recipes.add("abs negative round sign square real imag conj identity stop_gradient convert_to_tensor rank logical_not")
@recipes.add("__neg__ __abs__ __invert__", the_operator)
def of_a_tensor(draw):
    return Call(draw.tensor(dtype=(*DTYPES, *["bool"] * 20 * ("not" in draw.name))))


@recipes.add(
    """add subtract multiply divide truediv realdiv div div_no_nan floordiv floormod mod pow atan2 maximum
    minimum equal not_equal less less_equal greater greater_equal complex""",
    differs=python_value_comes_first,
)
@recipes.add("squared_difference", differs=lambda *c: python_value_comes_first(*c) or has_the_true_complex_gradient(*c))
@recipes.add("__add__ __sub__ __mul__ __truediv__ __floordiv__ __mod__ __pow__ __lt__ __ge__", the_operator)
def of_two_numbers(draw):
    x = draw.tensor()
    y = partner(draw, x)
    return Call(x, y) if draw.flag(0.7) else Call(y, x)


@recipes.add("logical_and logical_or logical_xor")
@recipes.add("__and__ __or__ __xor__", the_operator)
def of_two_flags(draw):
    x = draw.tensor(dtype=("bool", "bool", "bool", "int32", "uint8", "float32"))
    return Call(x, partner(draw, x))


@recipes.add("cast")
def cast(draw):
    x, dtype = draw.tensor(finite=True), draw.choice(*DTYPES)
    if dtype.startswith("uint"):  # a negative float has no defined value there
        x.value = np.asarray(np.abs(x.value.real), x.dtype)
    return Call(x, dtype)


@recipes.add("check_numerics")
def check_numerics(draw):
    return Call(draw.tensor(dtype=INEXACT), "message")


@recipes.add("add_n")
def add_n(draw):
    x = draw.tensor()
    return Call([x, *(draw.tensor(draw.choice(*[x.shape] * 5, ()), x.dtype) for _ in range(draw.integer(0, 2)))])


@recipes.add("clip_by_value", differs=refuses_to_enlarge)
def clip_by_value(draw):
    x = draw.tensor()
    return Call(x, partner(draw, x), partner(draw, x))


# Reductions


@recipes.add("""reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_logsumexp reduce_all reduce_any
    math.reduce_variance math.reduce_std""")
def reduction(draw):
    x = draw.tensor(dtype=("bool",) * 5 + ("int32",) if draw.name in ("reduce_all", "reduce_any") else DTYPES)
    return Call(x, axes_of(draw, x), draw.flag())


@recipes.add("count_nonzero")
def count_nonzero(draw):
    x = draw.tensor()
    return Call(x, axes_of(draw, x), draw.flag(), draw.choice("int64", *DTYPES))


@recipes.add("argmax argmin")
def position(draw):
    x = draw.tensor(draw.shape(1))
    return Call(x, draw.maybe_fed(draw.choice(None, draw.axis(x))), output_type=draw.choice(*INDICES))


@recipes.add("cumsum")
@recipes.add("cumprod", differs=has_the_true_complex_gradient)
def running_total(draw):
    x = draw.tensor(draw.shape(1))
    return Call(x, draw.maybe_fed(draw.axis(x)), draw.flag(), draw.flag())


# Creation


@recipes.add("constant", differs=neither_drops_nor_invents)
def constant(draw):
    value = draw.array(finite=True)
    shape = draw.choice(None, None, value.shape, [value.size], draw.shape())
    dtype = draw.choice(None, None, value.dtype.name, "float64")
    return Call(draw.choice(value, value.tolist()), dtype, shape, verify_shape=draw.flag(0.1))


@recipes.add("placeholder_with_default")
def placeholder_with_default(draw):
    x = draw.tensor()
    return Call(x, draw.fed(x.value).static_shape)


@recipes.add("zeros ones")
def filled(draw):
    return Call(sizes(draw, draw.choice(draw.shape(), draw.shape(), (40, 30))), draw.choice(*DTYPES))


@recipes.add("fill")
def fill(draw):
    value = draw.tensor(draw.choice((), (), (), (), (2,)))
    return Call(sizes(draw, draw.shape()), draw.choice(value, value, 1.5, 2, True))


@recipes.add("zeros_like ones_like")
def filled_like(draw):
    return Call(draw.tensor(), draw.choice(None, draw.choice(*DTYPES)), optimize=draw.flag(0.7))


@recipes.add("range")
def range_(draw):
    def bound(*options):
        number = draw.choice(*options)
        dtypes = FLOATS if isinstance(number, float) else (*INDICES, "float32", "int16")
        return draw.maybe_fed(number, draw.choice(*dtypes))

    bounds = [bound(0, 3, -2, 0.5), bound(0, 5, 7, 2.5, -3), bound(1, 2, -1, 0.25, 0.3, 0)]
    return Call(*bounds[: draw.integer(1, 3)], dtype=draw.choice(None, None, None, *INDICES, "float32", "float64"))


@recipes.add("linspace")
def linspace(draw):
    start = draw.tensor(draw.shape(0, 2), (*FLOATS, "float32", "int32", "int64", "complex64"))
    ends = draw.choice((start, partner(draw, start)), (start, partner(draw, start)), (0.0, 99.0), (1, 10))
    count = draw.maybe_fed(draw.choice(0, 1, 2, 3, 4, 10, 100, -1), draw.choice(*INDICES))
    return Call(*ends, count, axis=draw.choice(0, 0, -1, 1))


@recipes.add("eye", differs=takes_more("int64"))
def eye(draw):
    rows, columns = (draw.maybe_fed(draw.integer(0, 3)) for _ in range(2))
    batch = draw.choice(None, None, sizes(draw, draw.shape(0, 2)))
    return Call(rows, draw.choice(None, columns), batch, draw.choice(*DTYPES))


@recipes.add("one_hot", differs=takes_more("bool", "does not match dtype"))
def one_hot(draw):
    x, dtype = draw.tensor(dtype=(*INDICES, "uint8", "int8", "int16"), finite=True), draw.choice(*DTYPES)
    on, off = (draw.choice(None, draw.tensor((), dtype), draw.array((), dtype, True).item()) for _ in range(2))
    axis = draw.choice(None, -1, 0, 1, -2)
    return Call(x, draw.maybe_fed(draw.integer(0, 4)), on, off, axis, draw.choice(None, dtype))


@recipes.add("sequence_mask", differs=takes_more("uint8", "Range"))
def sequence_mask(draw):
    lengths = draw.tensor(dtype=(*INDICES, *INDICES, "float32", "uint8", "int16"), finite=True)
    longest = draw.maybe_fed(draw.choice(None, 0, 3, 5), draw.choice(*INDICES))
    return Call(lengths, longest, draw.choice("bool", "float32", "int32", None))


# Shapes


@recipes.add("shape size")
def measure(draw):
    return Call(draw.tensor(), out_type=draw.choice(None, *INDICES))


@recipes.add("reshape")
def reshape(draw):
    x = draw.tensor()
    return Call(x, sizes(draw, draw.choice((-1,), x.shape[::-1], (-1, *x.shape[1:]), (1, x.value.size), (2, -1))))


@recipes.add("broadcast_to")
def broadcast_to(draw):
    shape = draw.shape()
    return Call(draw.tensor(draw.broadcastable(shape)), sizes(draw, shape))


@recipes.add("tile")
def tile(draw):
    x = draw.tensor()
    return Call(x, sizes(draw, draw.shape(x.ndim, x.ndim + draw.flag(0.1))))


@recipes.add("transpose")
def transpose(draw):
    x = draw.tensor()
    return Call(x, draw.choice(None, sizes(draw, draw.random.permutation(x.ndim).tolist())), conjugate=draw.flag())


@recipes.add("reverse")
def reverse(draw):
    x = draw.tensor()
    return Call(x, sizes(draw, [draw.axis(x) for _ in range(draw.integer(0, 2))]))


@recipes.add("expand_dims")
def expand_dims(draw):
    x = draw.tensor()
    return Call(x, draw.maybe_fed(draw.integer(-x.ndim - 1, x.ndim + draw.flag(0.1))))


@recipes.add("squeeze")
def squeeze(draw):
    x = draw.tensor([draw.choice(1, size) for size in draw.shape()])
    return Call(x, draw.choice(None, draw.axis(x), [draw.axis(x)], []))


@recipes.add("concat stack")
def joined(draw):
    x = draw.tensor()
    axis, parts = draw.axis(x), [x]
    for _ in range(draw.integer(0, 2)):
        shape = list(x.shape)
        if draw.name == "concat" and -x.ndim <= axis < x.ndim:
            shape[axis] = draw.integer(0, 2)
        parts.append(draw.choice(draw.tensor, draw.tensor, draw.array)(shape, x.dtype))
    return Call(parts, draw.maybe_fed(axis) if draw.name == "concat" else axis)


@recipes.add("unstack")
def unstack(draw):
    x = draw.tensor(draw.shape(1))
    axis = draw.axis(x)
    return Call(x, draw.choice(None, x.shape[axis % x.ndim], x.shape[axis % x.ndim], 2), axis)


@recipes.add("split", differs=does_not_guess_the_axis)
def split(draw):
    x = draw.tensor(draw.shape(1))
    axis = draw.axis(x)
    length = x.shape[axis % x.ndim]
    first = draw.integer(0, length)
    parts = draw.choice(1, 2, length or 1, sizes(draw, [first, draw.choice(-1, length - first)]))
    return Call(x, parts, draw.maybe_fed(axis), draw.choice(None, 2))


@recipes.add("pad", differs=fill_value_has_a_gradient)
def pad(draw):
    x = draw.tensor()
    widths = draw.random.integers(0, 3, (x.ndim, 2))
    paddings = draw.choice(widths, draw.fed(widths, "int32"), [[draw.maybe_fed(a), b] for a, b in widths.tolist()])
    value = draw.choice(0, 0.0, 1, draw.tensor((), x.dtype))
    return Call(x, paddings, draw.choice("CONSTANT", "constant", "REFLECT", "SYMMETRIC"), constant_values=value)


# Selection


@recipes.add("slice", differs=takes_more("float"))
def slice_(draw):
    x = draw.tensor()
    begin = [draw.integer(0, size) for size in x.shape]
    size = [draw.integer(-1, size - start + draw.flag(0.05)) for size, start in zip(x.shape, begin, strict=True)]
    return Call(x, draw.maybe_fed(begin), draw.maybe_fed(size))


@recipes.add("__getitem__", lambda tf, _: lambda x, *key: x[tuple(slice(*k) if type(k) is list else k for k in key)])
def getitem(draw):
    def bound():
        return draw.maybe_fed(draw.choice(None, draw.integer(-3, 3)))

    def item():
        part = [bound(), bound(), draw.choice(None, None, -1, 2)]
        return draw.choice(part, part, part, draw.maybe_fed(draw.integer(-2, 1)), None, ...)

    x = draw.tensor(draw.shape(1))
    return Call(x, *(item() for _ in range(draw.integer(1, x.ndim))))


@recipes.add("gather")
def gather(draw):
    x = draw.tensor(draw.shape(1))
    batch = draw.choice(0, draw.integer(0, x.ndim - 1))
    axis = draw.integer(batch, x.ndim - 1)
    picked = indices(draw, (*x.shape[:batch], *draw.shape(0, 2)), x.shape[axis])
    axis = draw.choice(axis, axis - x.ndim, None if axis == batch else axis)
    return Call(x, picked, axis=draw.maybe_fed(axis), batch_dims=batch)


@recipes.add("gather_nd", differs=takes_more("Cannot infer"))  # batches at unknown rank
def gather_nd(draw):
    x = draw.tensor(draw.shape(1))
    batch = draw.choice(0, draw.integer(0, x.ndim - 1))
    depth = draw.integer(1, x.ndim - batch)
    picked = indices(draw, (*x.shape[:batch], *draw.shape(0, 2), depth), min(x.shape[batch : batch + depth]))
    return Call(x, picked, batch_dims=batch, bad_indices_policy=draw.choice("", "", "IGNORE", "ERROR"))


@recipes.add("boolean_mask")
def boolean_mask(draw):
    x = draw.tensor(draw.shape(1))
    axis = draw.integer(0, x.ndim - 1)
    mask = draw.tensor(x.shape[axis : draw.integer(axis + 1, x.ndim)], ("bool", "bool", "int32", "float32"))
    return Call(x, draw.choice(mask, mask, mask.value), axis=draw.maybe_fed(axis or draw.choice(None, 0)))


@recipes.add("where", differs=where_broadcasts)
@recipes.add("where_v2")
def where(draw):
    if draw.flag(0.2):
        return Call(draw.tensor())
    x = draw.tensor()
    condition = draw.tensor(draw.choice(x.shape, x.shape[:1], draw.broadcastable(x.shape)), "bool")
    return Call(condition, x, draw.choice(draw.tensor(x.shape, x.dtype), partner(draw, x)))


@recipes.add("nn.embedding_lookup", differs=takes_more("division by zero"))  # more partitions than rows
def embedding_lookup(draw):
    table = draw.tensor(draw.shape(1), finite=True)
    ids = indices(draw, draw.shape(0, 2), table.shape[0])
    shards = [draw.fed(part) for part in np.array_split(table.value, draw.integer(1, 3))]
    return Call(draw.choice(table, shards), ids, draw.choice("mod", "div"), max_norm=draw.choice(None, 1.0))


@recipes.add("math.top_k")
def top_k(draw):
    x = draw.tensor(draw.shape(1), finite=True)
    return Call(x, draw.maybe_fed(draw.integer(0, 2)), index_type=draw.choice(*INDICES))


@recipes.add("math.in_top_k")
def in_top_k(draw):
    x = draw.tensor(draw.shape(2, 2), ("float32", "float32", "float32", "float64"))
    return Call(x, indices(draw, x.shape[:1], x.shape[1]), draw.maybe_fed(draw.integer(0, 2)))


# Linear algebra


@recipes.add("matmul")
@recipes.add("__matmul__", the_operator)
def matmul(draw):
    rows, inner, columns = draw.shape(3, 3)
    batch, dtype = draw.choice((), draw.shape(0, 2)), draw.choice(*DTYPES)
    flips = [draw.choice(None, None, "transpose", "adjoint") if draw.name == "matmul" else None for _ in "ab"]
    a, b = (
        draw.tensor((*leading, *matrix[:: -1 if flip else 1]), dtype, finite=True)
        for leading, matrix, flip in zip(
            (batch, draw.broadcastable(batch)), ((rows, inner), (inner, columns)), flips, strict=True
        )
    )
    return Call(a, b, **{f"{flip}_{side}": True for flip, side in zip(flips, "ab", strict=True) if flip})


@recipes.add("einsum")
def einsum(draw):
    equations = (
        "ij,jk ij,jk->ki ii ii->i ij->  bij,bjk->bik ...i,...i->... i,j i,i,i ij,jk,kl->il ...ij->...ji ij,ij->j"
    )
    equation, dtype = draw.choice(*equations.split()), draw.choice(*DTYPES)
    lengths = dict(zip("ijklb.", draw.shape(6, 6), strict=True))
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    return Call(equation, *(draw.tensor([lengths[label] for label in term], dtype, finite=True) for term in terms))


@recipes.add("tensordot")
def tensordot(draw):
    a = draw.tensor(finite=True)
    count = draw.integer(0, a.ndim)
    if draw.flag():
        return Call(a, draw.tensor((*a.shape[a.ndim - count :], *draw.shape(0, 2)), a.dtype, True), count)
    axes = draw.random.permutation(a.ndim)[:count].tolist()
    b = draw.tensor((*draw.shape(0, 1), *(a.shape[axis] for axis in axes)), a.dtype, True)
    return Call(a, b, draw.maybe_fed([axes, list(range(-count, 0))]))


@recipes.add("norm")
def norm(draw):
    x = draw.tensor(dtype=INEXACT, finite=True)
    axis = draw.choice(None, draw.axis(x), draw.axis(x), *[(0, -1), [-1, -2]] * (x.ndim > 1))
    return Call(x, draw.choice("euclidean", "euclidean", "fro", 1, 2, 3, 0.5, math.inf), axis, draw.flag())


@recipes.add("clip_by_norm", differs=lambda *case: refuses_to_enlarge(*case) or norm_limit_broadcasts(*case))
def clip_by_norm(draw):
    x = draw.tensor(dtype=INEXACT, finite=True)
    limit = draw.choice(1.0, 2, 0.0, -1.0, math.inf, 1e5)
    tensor = draw.tensor(draw.broadcastable(x.shape), (x.dtype, x.dtype, "float32"))
    return Call(x, draw.choice(limit, limit, draw.fed(limit, "float32"), tensor), axes_of(draw, x))


@recipes.add("math.l2_normalize")
def l2_normalize(draw):
    x = draw.tensor(dtype=INEXACT, finite=True)
    return Call(x, axes_of(draw, x), draw.choice(1e-12, 1e-3))


@pytest.mark.kernels
@pytest.mark.parametrize("name", recipes)
def test_a_function_does_what_its_namesake_does(official, name):
    recipes.check(official, name)


def test_no_function_is_left_out(official):
    modules = [
        "arrays",
        "casting",
        "creation",
        "linear_algebra",
        "repetition",
        "scattering",
        "selection",
        "sorting",
        "math.counting",
        "math.segments",
        "math.special",
        "math.elementwise",
        "math.ranking",
        "math.reductions",
    ]
    files = [found.name for found in pkgutil.iter_modules(api.__path__) if "official" in found.name]
    names = [name for file in files for name in getattr(importlib.import_module(f"api.{file}"), "recipes", ())]
    covered = {operator.attrgetter(name)(tf) for name in names if name.split(".")[0] in tf.__all__}
    functions = {name: getattr(module, name) for module in (tf, tf.math) for name in module.__all__}
    homes = {"tf_cffi.ops", *(f"tf_cffi.api.{module}" for module in modules)}
    left = {
        name for name, f in functions.items() if inspect.isfunction(f) and f.__module__ in homes and f not in covered
    }
    assert left == {"placeholder", "no_op", "timestamp"}  # which have no value to compare
