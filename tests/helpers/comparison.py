"""Evaluates a case such as `lambda tf, x: tf.tanh(x)` with tf_cffi and with the official package."""

import contextlib
import linecache

import numpy as np
import pytest

import tf_cffi

# What the graph knows of each input: its shape, only its rank, or nothing.
STATIC_SHAPES = {"shape": lambda shape: shape, "rank": lambda shape: [None] * len(shape), "nothing": lambda shape: None}
# In place of those, the inputs can be Tensors: inside `tf.eager()`, or in no block, where constants must follow them.
EAGER_MODES = {"eager": tf_cffi.eager, "tensors": contextlib.nullcontext}


def floats(*shape, dtype=np.float32):
    return np.random.default_rng([7, *shape]).normal(size=shape).astype(dtype)


def complexes(*shape):
    return floats(*shape) + 1j * floats(2, *shape)[1]


def integers(*shape, below=10, dtype=np.int32):
    return np.random.default_rng([7, *shape]).integers(below, size=shape).astype(dtype)


def table(*rows):
    """Parametrises a test by rows of (case, *arguments), each named after the source of its lambda."""

    def source(case):
        line = linecache.getline(case.__code__.co_filename, case.__code__.co_firstlineno)
        return line.partition(": ")[2].strip()[:70]

    return pytest.mark.parametrize(("case", "arguments"), [pytest.param(c, rest, id=source(c)) for c, *rest in rows])


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def build(tf, case, inputs, known="shape"):
    """The graph of a case, its placeholders and the list of its results."""
    graph = tf.Graph()
    with graph.as_default():
        placeholders = [tf.placeholder(value.dtype, STATIC_SHAPES[known](value.shape)) for value in inputs]
        results = case(tf, *placeholders)
    return graph, placeholders, as_list(results)


def run_at_once(case, inputs, mode):
    tf_cffi.set_random_seed(None)  # seeded ops start over, as in a new session
    with EAGER_MODES[mode]():
        results = as_list(case(tf_cffi, *map(tf_cffi.Tensor, inputs)))
    assert tf_cffi.get_default_graph().get_operations() == []
    assert all(isinstance(result, tf_cffi.Tensor) for result in results)
    return [(result.numpy(), result.dtype.name, result.shape) for result in results]


def evaluate(tf, case, inputs, known="shape"):
    """The value, dtype name and static shape of each result of a case. `tf` is tf_cffi or `tensorflow.compat.v1`."""
    if known in EAGER_MODES:
        return run_at_once(case, inputs, known)
    graph, placeholders, results = build(tf, case, inputs, known)
    with tf.Session(graph=graph) as session:
        values = session.run(results, dict(zip(placeholders, inputs, strict=True)))
    shapes = [None if r.shape.rank is None else tuple(r.shape.as_list()) for r in results]
    return [(value, result.dtype.name, shape) for value, result, shape in zip(values, results, shapes, strict=True)]


def assert_same_values(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "fc":
        tolerance = 30 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def assert_describes(static_shape, value):
    if static_shape is not None:
        assert all(size in (None, real) for size, real in zip(static_shape, np.shape(value), strict=True))


_official_results = {}


def official_result(official, case, inputs, known):
    """Always from a graph. The eager modes share the result for known shapes."""
    known = "shape" if known in EAGER_MODES else known
    key = case, known, *((value.dtype, value.shape, value.tobytes()) for value in inputs)
    if key not in _official_results:
        _official_results[key] = evaluate(official.compat.v1, case, inputs, known)
    return _official_results[key]


def assert_matches_official(official, case, inputs, known="shape"):
    """Same values and dtypes, and static shapes that are true and say at least as much."""
    ours, theirs = evaluate(tf_cffi, case, inputs, known), official_result(official, case, inputs, known)
    for (value, dtype, shape), (expected_value, expected_dtype, expected_shape) in zip(ours, theirs, strict=True):
        assert dtype == expected_dtype
        assert_same_values(value, expected_value)
        assert_describes(shape, value)
        if expected_shape is not None:
            assert shape is not None
            assert all(expected in (None, size) for size, expected in zip(shape, expected_shape, strict=True))


def assert_gradients_match_official(official, case, inputs):
    """Lets the official package differentiate both graphs, which compares how the two are composed."""
    v1, gradients = official.compat.v1, []
    for tf in (tf_cffi, v1):
        graph, placeholders, results = build(tf, case, inputs)
        with v1.Graph().as_default() as imported, v1.Session() as session:
            v1.import_graph_def(v1.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
            xs, ys = ([imported.get_tensor_by_name(t.name) for t in tensors] for tensors in (placeholders, results))
            found = v1.gradients(ys, xs, unconnected_gradients="zero")
            gradients.append(session.run([v1.convert_to_tensor(g) for g in found], dict(zip(xs, inputs, strict=True))))
    for actual, expected in zip(*gradients, strict=True):
        assert_same_values(actual, expected)
