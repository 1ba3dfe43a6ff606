"""`tf.sparse` and the methods of sparse and ragged tensors, on generated arguments."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
from helpers.generated_calls import Call, Recipes

recipes = Recipes(dialect=2)
NUMBERS = ("float32", "float32", "float64", "int32", "int64", "complex64")
FLOATS = ("float32", "float64")


@dataclass
class Sparse:
    """Marks the list that it begins as the parts of a sparse tensor."""


def sparse(draw, shape=None, dtype=NUMBERS, ordered=True, values=None):
    shape = draw.shape(1) if shape is None else shape
    indices = np.argwhere(draw.random.random(shape) < draw.choice(0.0, 0.4, 0.4, 0.7, 1.0))
    indices = indices if ordered else draw.random.permutation(indices)
    values = draw.tensor((len(indices),), dtype, finite=True) if values is None else draw.fed(values(len(indices)))
    return [Sparse(), draw.fed(indices, "int64"), values, draw.maybe_fed(list(shape), "int64")]


def on_parts(function):
    """Makes a function of sparse tensors take and give their parts."""

    def adapted(tf, name):
        def joined(item):
            if type(item) is not list:
                return item
            return tf.SparseTensor(*item[1:]) if item and isinstance(item[0], Sparse) else list(map(joined, item))

        def apart(result):
            if isinstance(result, tf.SparseTensor):  # the dense form shows its static shape
                dense = tf.sparse.to_dense(result.with_values(tf.ones_like(result.values, tf.int32)), None, False)
                return [result.indices, result.values, result.dense_shape, dense]
            if isinstance(result, tf.RaggedTensor):
                return [result.flat_values, *result.nested_row_splits]
            return [part for item in result for part in apart(item)] if type(result) in (list, tuple) else [result]

        return lambda *arguments, **keywords: apart(function(tf, name)(*joined(list(arguments)), **keywords))

    return adapted


named = on_parts(lambda tf, name: functools.reduce(getattr, name.split("."), tf))


def has_more_gradients(aspect, call, ours, theirs):
    """The official package gives None, or leaves out a complex conjugate."""
    is_complex = any(given.dtype == "complex64" for given in call.inputs)
    return aspect == "gradient" and isinstance(ours.gradients, list) and (is_complex or theirs.gradients[0] is None)


@recipes.add("sparse.to_dense", named)
def to_dense(draw):
    x = sparse(draw, dtype=(*NUMBERS, "bool"), ordered=draw.flag(0.7))
    return Call(x, draw.choice(None, draw.tensor((), x[2].dtype)), draw.flag())


@recipes.add("sparse.from_dense", named)
def from_dense(draw):
    return Call(draw.tensor(draw.shape(1), (*NUMBERS, "bool")))


@recipes.add("sparse.reorder", named)
def reorder(draw):
    return Call(sparse(draw, ordered=False))


@recipes.add("sparse.transpose", named)
def transpose(draw):
    shape = draw.shape(1)
    return Call(sparse(draw, shape), draw.maybe_fed(draw.choice(None, draw.random.permutation(len(shape)).tolist())))


@recipes.add("sparse.reshape", named)
def reshape(draw):
    shape = draw.shape(1)
    wanted = draw.choice([-1], [*shape[::-1]], [-1, shape[0]], [1, *shape], [2, -1], [5])
    return Call(sparse(draw, shape), draw.maybe_fed(wanted, draw.choice("int32", "int64")))


@recipes.add("sparse.slice", named)
def slice_(draw):
    shape = draw.shape(1)
    start, size = (draw.maybe_fed([draw.integer(0, most) for _ in shape], "int64") for most in (2, 4))
    return Call(sparse(draw, shape), start, size)


@recipes.add("sparse.concat", named, has_more_gradients)
def concat(draw):
    shape, dtype, expands = draw.shape(1), draw.choice(*NUMBERS), draw.flag()
    axis = draw.integer(0 if expands else -len(shape), len(shape) - 1)
    grown = [
        tuple(n + (expands or i == axis % len(shape)) * draw.integer(0, 2) for i, n in enumerate(shape)) for _ in "ab"
    ]
    return Call(axis, [sparse(draw, own, dtype) for own in [shape, *grown][: draw.integer(1, 3)]], expands)


@recipes.add("sparse.retain", named)
def retain(draw):
    x = sparse(draw)
    return Call(x, draw.tensor(x[2].shape, "bool"))


@recipes.add("sparse.fill_empty_rows", named)
def fill_empty_rows(draw):
    x = sparse(draw, (draw.integer(0, 4), draw.integer(1, 3)), ordered=draw.flag())
    return Call(x, draw.choice(3, draw.tensor((), x[2].dtype, finite=True)))


@recipes.add("sparse.add", named)
def add(draw):
    shape, dtype = draw.shape(1), draw.choice(*NUMBERS)
    other = draw.choice(sparse(draw, shape, dtype), draw.tensor(shape, dtype))
    return Call(*[sparse(draw, shape, dtype), other][:: draw.choice(1, -1)], threshold=draw.choice(0, 1))


@recipes.add("sparse.reduce_sum", named)
def reduce_sum(draw):
    shape = draw.shape(1)
    axis = draw.choice(None, 0, -1, [0], [0, len(shape) - 1][: len(shape)])
    return Call(sparse(draw, shape, ordered=draw.flag()), draw.maybe_fed(axis), draw.choice(None, True), draw.flag(0.3))


@recipes.add("sparse.softmax", named)
def softmax(draw):
    return Call(sparse(draw, draw.shape(2), FLOATS))


@recipes.add("sparse.sparse_dense_matmul", named)
def matmul(draw):
    (rows, inner, columns), flips = draw.shape(3), (draw.flag(), draw.flag())
    shapes = [
        shape[::-1] if flip else shape for shape, flip in zip([(rows, inner), (inner, columns)], flips, strict=True)
    ]
    if draw.flag(0.3):
        return Call(draw.tensor(shapes[0], "float32", finite=True), sparse(draw, shapes[1], "float32"), *flips)
    dtype = draw.choice(*FLOATS, "complex64")
    return Call(sparse(draw, shapes[0], dtype, draw.flag()), draw.tensor(shapes[1], dtype, finite=True), *flips)


@recipes.add("sparse.segment_sum sparse.segment_mean")
def segments(draw):
    data, count = draw.tensor((4, *draw.shape(0, 2)), FLOATS, finite=True), draw.integer(1, 5)
    indices, ids = draw.random.integers(0, 4, (2, count))
    ids = draw.fed(np.sort(ids), draw.choice("int32", "int64"))
    return Call(data, draw.fed(indices), ids, draw.maybe_fed(draw.choice(None, 5)), sparse_gradient=draw.flag())


@recipes.add("edit_distance", named)
def edit_distance(draw):
    batch = draw.shape(1, 2)
    words = [sparse(draw, (*batch, draw.integer(1, 4)), values=lambda n: draw.random.integers(0, 3, n)) for _ in "ht"]
    return Call(*words, normalize=draw.flag())


@recipes.add("nn.embedding_lookup_sparse", named)
def embeddings(draw):
    ids = sparse(draw, (draw.integer(1, 4), 3), values=lambda n: draw.random.integers(0, 5, n))
    weights = [Sparse(), ids[1], draw.fed(draw.random.uniform(0.5, 2, ids[2].shape), "float32"), ids[3]]
    row, dtype = draw.choice((2,), (3,), (2, 2)), draw.choice(*FLOATS)
    tables = [draw.fed(draw.random.normal(size=(n, *row)), dtype) for n in draw.choice([5], [3, 2])]
    options = {"combiner": draw.choice(None, "sum", "mean", "sqrtn"), "max_norm": draw.choice(None, None, 1.0)}
    return Call(tables if len(tables) > 1 else tables[0], ids, draw.choice(None, weights), **options)


OPERATORS = {"times": lambda x, y: x * y, "over": lambda x, y: x / y}


@recipes.add("times over", on_parts(lambda tf, name: OPERATORS[name]), has_more_gradients)
def with_dense(draw):
    shape = draw.shape(1)
    x = sparse(draw, shape)
    return Call(x, draw.fed(draw.random.integers(1, 4, draw.broadcastable(shape)), x[2].dtype))


RAGGED = {
    "to_tensor": lambda rows, *arguments: rows.to_tensor(arguments[0], shape=arguments[1]),
    "to_sparse": lambda rows: rows.to_sparse(),
    "partitions": lambda rows: [rows.nrows(), rows.row_lengths(), rows.value_rowids()],
    "rows": lambda rows, key: rows[key],
}


def of_ragged(tf, name):
    def call(values, nested_lengths, *arguments):
        for lengths in nested_lengths:
            values = tf.RaggedTensor.from_row_lengths(values, lengths)
        return RAGGED[name](values, *arguments)

    return call


@recipes.add(" ".join(RAGGED), on_parts(of_ragged))
def ragged(draw):
    nested = [draw.random.integers(0, 4, draw.integer(0, 4))]
    if draw.flag(0.3):
        nested.insert(0, draw.random.integers(0, 3, nested[0].sum()))
    values = draw.tensor((nested[0].sum(), *draw.shape(0, 1)), NUMBERS[:-1], finite=True)
    shape = draw.choice(None, [draw.choice(None, 1, 3) for _ in range(len(nested) + values.ndim)])
    key = draw.choice(0, -1, 2, slice(1, None), slice(None, -1), slice(3, 1))
    arguments = {"to_tensor": [draw.choice(None, 7), shape], "rows": [key]}.get(draw.name, [])
    return Call(values, [draw.fed(lengths, "int64") for lengths in nested], *arguments)


@pytest.mark.parametrize("name", recipes)
def test_namesake(official, name):
    recipes.check(official, name)
