import numpy as np
import pytest
from helpers.comparison import (
    EAGER_MODES,
    assert_gradients_match_official,
    assert_matches_official,
    assert_same_values,
    build,
    complexes,
    evaluate,
    floats,
    integers,
    table,
)

import tf_cffi as tf

VECTOR, MATRIX, SQUARE, CUBE = floats(3), floats(2, 3), floats(3, 3), floats(2, 3, 4)
INTS = np.array([[7, -7, 0], [3, -2, 5]], np.int32)
FLAGS = np.array([[True, False, True], [False, False, True]])
TWO = np.int32(2)

UNARY = """abs acos asin asinh atan atanh ceil cos cosh digamma erf erfc exp expm1 floor identity is_finite is_inf
    is_nan lgamma log log1p negative reciprocal rint round rsqrt sigmoid sign sin sinh sqrt square stop_gradient tan
    tanh acosh"""
BINARY = """add atan2 div div_no_nan divide equal floordiv floormod greater greater_equal less less_equal maximum
    minimum mod multiply not_equal pow realdiv squared_difference subtract truediv"""
REDUCTIONS = ["reduce_sum", "reduce_mean", "reduce_prod", "reduce_max", "reduce_min", "reduce_logsumexp"]


@pytest.mark.parametrize("known", ["shape", *EAGER_MODES])
def test_elementwise_functions(official, known):
    def case(tf, x, y):
        return [getattr(tf, name)(x) for name in UNARY.split()] + [getattr(tf, name)(x, y) for name in BINARY.split()]

    assert_matches_official(official, case, [MATRIX, VECTOR], known)


@pytest.mark.parametrize("known", ["shape", "rank", "nothing", *EAGER_MODES])
@pytest.mark.parametrize("axis", [None, 0, -1, [0, 2], (), np.int64(1)], ids=str)
def test_reductions(official, axis, known):
    def case(tf, x):
        functions = [*(getattr(tf, name) for name in REDUCTIONS), lambda x, *rest: tf.reduce_all(x > 0, *rest)]
        return [function(x, axis, keepdims) for function in functions for keepdims in (False, True)]

    assert_matches_official(official, case, [CUBE], known)


@pytest.mark.parametrize("known", ["shape", "eager"])
@table(
    (
        lambda tf: [
            tf.constant(1),
            tf.constant(2**40),
            tf.constant([1.5]),
            tf.constant("a"),
            tf.constant(1, tf.float64),
        ],
    ),
    (lambda tf: [tf.constant(0.1, shape=[2, 3]), tf.constant([1, 2], shape=[2, 2]), tf.constant(7.0, shape=[0])],),
    (lambda tf: [tf.constant([1, 2, 3, 4], shape=[2, 2]), tf.constant("a", shape=[2]), tf.convert_to_tensor(MATRIX)],),
    (lambda tf: [tf.zeros([2, 3]), tf.zeros([]), tf.zeros(3, tf.int64), tf.zeros([2], tf.string), tf.zeros([50, 50])],),
    (lambda tf: [tf.ones([2], tf.bool), tf.ones((40, 40), np.complex64), tf.fill([2], "a"), tf.fill([], 2.0)],),
    (lambda tf: [tf.range(4), tf.range(5, 0, -2), tf.range(1, 2, 0.25), tf.range(3, dtype=tf.float64)],),
    (lambda tf: [tf.range(2**40, 2**40 + 2), tf.range(np.int64(3)), tf.range(0)],),
    (lambda tf: [tf.linspace(0.0, 1.0, 5), tf.linspace(2.0, 3.0, 1), tf.linspace(0, 10, 3)],),
    (lambda tf: [tf.linspace([0.0, 5.0], [1.0, 7.0], 3), tf.linspace([0.0, 5.0], [1.0, 7.0], 3, axis=-1)],),
    (lambda tf: [tf.linspace(0.0, np.float64(1), 3), tf.one_hot([], 2)],),
    (lambda tf: [tf.einsum("i,i", VECTOR, VECTOR, optimize="auto"), tf.count_nonzero(input=[1, 0], keep_dims=True)],),
    (lambda tf: [tf.eye(2), tf.eye(3, 2, dtype=tf.int32), tf.eye(2, 3, [2]), tf.eye(2, dtype=tf.bool)],),
    (lambda tf: [tf.one_hot([0, -1, 2], 3), tf.one_hot([1], 2, 5, -5, axis=0), tf.one_hot(1, 2, "y", "n")],),
    (lambda tf: [tf.add("a", ["b", "c"]), "a" + tf.constant("b"), tf.add(1, 2), tf.divide(tf.constant(1), 2)],),
    (lambda tf: [tf.stack([1, 2]), tf.stack([]), tf.reduce_sum([[1, 2]]), tf.matmul([[1.0]], [[2.0]])],),
    (lambda tf: [tf.placeholder_with_default([1, 2], shape) for shape in ([None], None)],),
)
def test_functions_of_python_values(official, case, arguments, known):
    assert_matches_official(official, case, arguments, known)


@pytest.mark.parametrize("known", ["shape", "nothing", *EAGER_MODES])
@table(
    (lambda tf, x, y: [x + y, x - y, x * y, x / y, x // y, x % y, abs(x) ** y, -x], MATRIX, VECTOR),
    (lambda tf, x: [2 + x, 2 - x, 2 * x, 2 / x, 2 // x, 2 % x, 2**x, VECTOR - x, x + [1, 2, 3]], MATRIX),  # noqa: RUF005
    (lambda tf, x: [x < 0, x <= 0, x > 0, x >= 0, x / 2, x // 2, x % 2, tf.div(x, 2), ~x, x & 3, 3 | x, x ^ 5], INTS),
    (lambda tf, x: [x / 2, tf.cast(x, tf.int64) / 3], INTS.astype(np.int8)),
    (lambda tf, x, y: [~x, x & y, x | y, x ^ y, tf.logical_xor(x, y), tf.logical_not(x)], FLAGS, FLAGS[::-1]),
    (lambda tf, z: [abs(z), tf.real(z), tf.imag(z), tf.conj(z), tf.transpose(z, conjugate=True)], complexes(2, 3)),
    (lambda tf, x: [tf.complex(x, x), tf.real(x), tf.imag(x), tf.conj(x)], floats(2, dtype=np.float64)),
    (lambda tf, x: [tf.cast(x, tf.int32), tf.cast(x, np.float16), tf.cast(x, tf.float32), tf.cast(x, tf.bool)], CUBE),
    (lambda tf, x: [tf.shape(x), tf.shape(x, out_type=tf.int64), tf.size(x), tf.rank(x)], CUBE),
    (lambda tf, x: [tf.shape(x), tf.size(x), tf.reduce_sum(x), tf.transpose(x), tf.zeros_like(x)], np.float32(2)),
    (lambda tf, x: [tf.zeros_like(x), tf.ones_like(x), tf.zeros_like(x, tf.int64), tf.ones_like(x, tf.bool)], MATRIX),
    (lambda tf, n: [tf.zeros([n, 3]), tf.ones([n], tf.int32), tf.fill([2, n], 0.5), tf.range(n)], TWO),
    (lambda tf, n: [tf.range(0.5, n), tf.linspace(0.0, 1.0, n + 1), tf.eye(n), tf.one_hot([1, 0], n)], TWO),
    (lambda tf, x: [tf.one_hot(x, 10, dtype=tf.int32), tf.sequence_mask(x), tf.sequence_mask(x, 4)], integers(3)),
    (lambda tf, x: [tf.reshape(x, [-1, 2]), tf.reshape(x, [tf.shape(x)[0], 12]), tf.tile(x, [1, 2, 1])], CUBE),
    (lambda tf, x: [tf.transpose(x), tf.transpose(x, [0, 2, 1]), tf.reverse(x, [0, -1])], CUBE),
    (lambda tf, x: [tf.expand_dims(x, -1), tf.expand_dims(x, dim=0), tf.broadcast_to(x, [2, 2, 3])], MATRIX),
    (lambda tf, x: [tf.squeeze(x), tf.squeeze(x, 0), tf.squeeze(x, squeeze_dims=[-1])], floats(1, 2, 1)),
    (lambda tf, x: [tf.concat([x, MATRIX], -1), tf.concat([x], 0), tf.stack([x, x], 1), tf.add_n([x, x, x])], MATRIX),
    (lambda tf, x: [*tf.unstack(x, 3, axis=1), *tf.split(x, 2, -1), *tf.split(x, [1, -1], 1), *tf.split(x, 1)], CUBE),
    (lambda tf, x, sizes: tf.split(x, sizes, 1, num=2), MATRIX, np.array([1, 2], np.int32)),
    (lambda tf, x: [tf.pad(x, [[1, 0], [1, 2]], mode) for mode in ("CONSTANT", "reflect", "SYMMETRIC")], MATRIX),
    (lambda tf, x: [tf.pad(x, [[1, 0], [0, 1]], constant_values=2), tf.slice(x, [0, 1], [-1, 2])], MATRIX),
    (lambda tf, x, i: [tf.gather(x, i), tf.gather(x, i, axis=-1), tf.gather(x, 1)], CUBE, integers(2, 2, below=2)),
    (lambda tf, x, i: [tf.gather(x, i, axis=2, batch_dims=1), tf.gather_nd(x, i)], CUBE, integers(2, 2, below=2)),
    (lambda tf, c, x: [tf.where(c), tf.where(c, x, -x), tf.where_v2(c, x, 0.0)], FLAGS, MATRIX),
    (lambda tf, c, x: [tf.where(c, x, -x), tf.where_v2(c, x, -x)], FLAGS[0], SQUARE),
    (lambda tf, x: [tf.boolean_mask(x, FLAGS), tf.boolean_mask(x, [False, True])], CUBE),
    (lambda tf, x, y: [x @ y, tf.matmul(y, x, True, True), MATRIX @ y], MATRIX, SQUARE),
    (lambda tf, x, y: [x @ y, tf.matmul(x, x, transpose_b=True)], CUBE, floats(4, 2)),
    (lambda tf, z: [tf.matmul(z, z, adjoint_a=True), tf.matmul(z, z, transpose_b=True)], complexes(2, 3)),
    (lambda tf, z: [tf.matmul(z, z, adjoint_b=True), tf.matmul(z, z, transpose_a=True)], complexes(2, 2, 3)),
    (lambda tf, x: [tf.einsum(e, x) for e in ("ii", "ii->i", "ji", "...j -> ...")], SQUARE),
    (lambda tf, x, y: [tf.einsum("ij,jk", x, y), tf.einsum("ij,jk,lk->li", x, y, x)], MATRIX, SQUARE),
    (lambda tf, x: tf.einsum("...ij,...kj,...kl->...il", x, x, x), CUBE),
    (lambda tf, x: [tf.argmax(x), tf.argmin(x, 1), tf.argmax(x, dimension=-1, output_type=tf.int32)], MATRIX),
    (lambda tf, x: [tf.cumsum(x), tf.cumsum(x, 1, exclusive=True), tf.cumprod(x, -1, reverse=True)], MATRIX),
    (lambda tf, x: [tf.reduce_mean(x, reduction_indices=1, keep_dims=True), tf.count_nonzero(x, 0)], INTS),
    (lambda tf, x: [tf.reduce_any(x), tf.reduce_any(x, 0), tf.count_nonzero(x)], FLAGS),
    (lambda tf, x, axis: [tf.reduce_sum(x, axis), tf.reduce_logsumexp(x, axis)], CUBE, TWO),
    (lambda tf, x: tf.reduce_logsumexp(x, 1), np.array([[1e4, 1e4], [-np.inf, -np.inf], [np.inf, 0]], np.float32)),
    (lambda tf, x: [tf.reduce_sum(x), tf.reduce_max(x), tf.reduce_logsumexp(x)], floats(0, 2)),
    (lambda tf, x: [tf.clip_by_value(x, -0.5, 0.5), tf.clip_by_norm(x, 1.0), tf.clip_by_norm(x, 1.0, [1])], MATRIX),
    (lambda tf, x: [tf.norm(x, order, axis) for order in ("euclidean", 1, 3, np.inf) for axis in (None, 1)], CUBE),
    (lambda tf, z: [tf.norm(z), tf.norm(z, 1, 0, keepdims=True)], complexes(2, 3)),
)
def test_functions_of_tensors(official, case, arguments, known):
    assert_matches_official(official, case, arguments, known)


@pytest.mark.parametrize("known", ["shape", "rank", *EAGER_MODES])
@table(
    (lambda tf, x, i: [tf.gather(x, i, batch_dims=1), tf.gather(x, i, batch_dims=-1)], CUBE, integers(2, 4, below=3)),
    (lambda tf, x, i: tf.gather_nd(x, i, batch_dims=1), CUBE, integers(2, 5, 2, below=3)),
    (lambda tf, x, i: tf.gather_nd(x, i, batch_dims=2), CUBE, integers(2, 3, 1, below=4, dtype=np.int64)),
    (lambda tf, x: [tf.boolean_mask(x, x[0] > 0, axis=1), tf.boolean_mask(x, x[0, 0] > 0, axis=2)], CUBE),
    (lambda tf, x, y: [tf.tensordot(x, y, axes) for axes in (0, 1, [1, 1], [[2, 1], [0, -1]])], CUBE, floats(4, 3)),
    (
        lambda tf, x: [tf.norm(x, order, (0, 2), keep) for order in ("fro", 1, 2, np.inf) for keep in (False, True)],
        CUBE,
    ),
)
def test_functions_that_need_a_rank(official, case, arguments, known):
    assert_matches_official(official, case, arguments, known)


@pytest.mark.parametrize("known", ["shape", "eager"])
@pytest.mark.parametrize(("graph_seed", "seed"), [(1, 2), (None, 2), (0, 0), (2**40, -3)])
def test_seeded_random_numbers_are_the_official_ones(official, graph_seed, seed, known):
    def case(tf, n):
        draws = [
            lambda: tf.random_normal([2, 3], seed=seed),
            lambda: tf.random_normal([n], 1.0, 0.5, tf.float64, seed),
            lambda: tf.truncated_normal([4], stddev=0.1, seed=seed),
            lambda: tf.random_uniform([], seed=seed),
            lambda: tf.random_uniform([4], maxval=3, seed=seed),
            lambda: tf.random_uniform([n, 2], -1, 2, seed=seed),
            lambda: tf.random_uniform([4], 3, 100, tf.int64, seed),
            lambda: tf.random_shuffle(tf.range(9), seed),
            lambda: tf.multinomial(MATRIX, 4, seed),
        ]
        results = []
        for draw in draws:
            tf.set_random_seed(graph_seed)  # or else eager ops with the same seeds would continue one sequence
            results.append(draw())
        return results

    assert_matches_official(official, case, [TWO], known)


@pytest.mark.parametrize("graph_seed", [5, None])
def test_a_graph_seed_repeats_numbers_across_sessions_but_not_across_ops(graph_seed):
    def case(tf):
        tf.set_random_seed(graph_seed)
        return tf.random_normal([8]), tf.random_normal([8])

    (first, other), (again, _) = ([value for value, *_ in evaluate(tf, case, [])] for _ in range(2))
    assert not np.array_equal(first, other)
    assert np.array_equal(first, again) == (graph_seed is not None)


@table(
    (lambda tf, x: tf.clip_by_value(x, 0.0, 1.0), np.array([-1, 0, 0.5, 1, 2], np.float32)),
    (lambda tf, x: tf.clip_by_norm(x, 5.0, [1]), np.array([[0, 0], [3, 4], [6, 8]], np.float32)),
    (lambda tf, x: tf.reduce_logsumexp(x, 1), np.array([[0, 0], [1e4, 1e4], [1, 2]], np.float32)),
    (lambda tf, x: [tf.norm(x), tf.norm(x, 1), tf.linspace(x[0], x[1], 4)], VECTOR),
)
def test_gradients_at_ties_and_zeros(official, case, arguments):
    assert_gradients_match_official(official, case, arguments)


@pytest.mark.parametrize("known", ["shape", *EAGER_MODES])
@table(
    (lambda tf, x: tf.where(x > 0, x, 0), np.maximum(MATRIX, 0)),
    (lambda tf, x: tf.where([True, False, True], x, -x), MATRIX * np.float32([1, -1, 1])),
    (lambda tf, x: tf.gather(x, []), MATRIX[:0]),
    (lambda tf, x: tf.reduce_variance(x, 1), MATRIX.var(1)),
    (lambda tf, x: tf.reduce_std(x), MATRIX.std()),
)
def test_what_goes_beyond_the_top_level_of_v1(case, arguments, known):
    [(value, _, _)] = evaluate(tf, case, [MATRIX], known)
    assert_same_values(value, *arguments)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reducing_an_unknown_rank_gives_a_scalar(name):
    assert getattr(tf, name)(tf.placeholder(tf.float32)).shape == ()


@table(
    (lambda tf, x: tf.tanh(x @ x + x), ["MatMul", "AddV2", "Tanh"]),
    (lambda tf, x: tf.reduce_sum(x), ["Const", "Sum"]),
    (lambda tf, x: tf.cast(x, tf.float32), []),
    (lambda tf, x: [tf.shape(x), tf.zeros_like(x)], ["Const", "Const"]),
    (lambda tf, x: tf.random_normal([2]), ["Const", "RandomStandardNormal"]),
)
def test_static_knowledge_saves_nodes(case, arguments):
    graph, _, _ = build(tf, case, [SQUARE])
    assert [operation.type for operation in graph.get_operations()[1:]] == arguments[0]


def with_helper_constants(tf, x, n):
    return [
        *(tf.zeros([n, 2]), tf.ones_like(x, tf.int32), tf.range(n), tf.linspace(0.0, 1.0, n), tf.eye(n, 2, [2])),
        *(tf.one_hot([1], n), tf.sequence_mask([1], n), tf.where([[True, False, True]], x, 0), tf.transpose(x)),
        *(tf.random_uniform([n], 1, 2), tf.random_normal([3], x), tf.matmul(SQUARE, x), tf.split(SQUARE, [n, 1])[0]),
        *(tf.reduce_sum(CUBE, n), tf.clip_by_value(SQUARE, x, 1), tf.gather_nd(x, [[0]] * 3, batch_dims=1)),
        *(x[n, [0, -1]], x[[True, False, True]], tf.nn.dropout(x, rate=0.5), tf.size(x)),
    ]


def test_helper_constants_go_to_the_graph_of_the_inputs(graph):
    other, (x, _), results = build(tf, with_helper_constants, [SQUARE, TWO], "rank")
    assert {result.op.graph for result in results} == {other}
    assert tf.group(x).graph is other
    assert graph.get_operations() == []


def test_helper_constants_follow_tensors(graph):
    results = with_helper_constants(tf, tf.Tensor(SQUARE), tf.Tensor(TWO))
    assert {type(result) for result in results} == {tf.Tensor}
    assert graph.get_operations() == []


@pytest.mark.parametrize("known", ["shape", "rank", "nothing", *EAGER_MODES])
@table(
    (lambda tf, c, x: tf.where(c, x, 0), "where_v2", FLAGS[0], SQUARE),
    (lambda tf, c, x: tf.where(c, 0, x), "where_v2", FLAGS[:, 0], MATRIX),
    (lambda tf, x, i: tf.gather_nd(x, i, batch_dims=1), "(?i)dimension", MATRIX[:1], integers(2, 1, below=3)),
    (lambda tf, x, low: tf.clip_by_value(x, low, 1), "(?i)shape", VECTOR[:1], VECTOR),
    (lambda tf, x, limit: tf.clip_by_norm(x, limit), "(?i)shape|rank", VECTOR, MATRIX),
)
def test_a_refusal_does_not_depend_on_what_is_known(case, arguments, known):
    message, *inputs = arguments
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        evaluate(tf, case, inputs, known)


@pytest.mark.parametrize("known", ["shape", *EAGER_MODES])
def test_linspace_hits_whole_numbers(known):
    [(value, _, _)] = evaluate(tf, lambda tf, stop: tf.linspace(0.0, stop, 100), [np.float32(99)], known)
    assert value.tolist() == list(range(100))


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "traced"])
@table(
    (lambda x: tf.constant(x), 1),
    (lambda x: tf.constant([x, 1.0, x]), 2),
    (lambda x: tf.constant(x, tf.float64), 1),
    (lambda x: tf.constant([1.0, x], shape=[2, 2]), 3),
    (lambda x: tf.convert_to_tensor([x, x], dtype_hint=tf.int32), 2),
    (lambda x: tf.fill([3], x), 3),
    (lambda x: tf.linspace(0.0, x, 3), 1.5),
    (lambda x: tf.pad([1.0], [[1, 1]], constant_values=x), 2),
    (lambda x: tf.clip_by_value([5.0, 6.0], [0.0, 0.0], [x, x]), 2),
    (lambda x: tf.clip_by_norm([5.0], x), 1),
    (lambda x: tf.where([True, False], [x, x], 0.0), 1),
    (lambda x: tf.boolean_mask([x, x], [2, 0]), 1),
    (lambda x: tf.tensordot([x, x], [1.0, 2.0], 1), 3),
)
def test_a_tape_follows_a_value_through(case, arguments, wrap):
    x = tf.Tensor(3.0)
    with tf.eager(), tf.GradientTape() as tape:
        tape.watch(x)
        y = wrap(case)(x)
    assert float(tape.gradient(y, x)) == pytest.approx(*arguments)


def test_sizes_are_not_put_on_another_axis_than_the_fed_one():
    parts = evaluate(tf, lambda tf, x, axis: tf.split(x, [1, 1], axis), [MATRIX, np.int32(0)], "rank")
    assert [(value.shape, shape) for value, _, shape in parts] == [((1, 3), (None, None))] * 2


def test_a_dtype_hint_holds_for_what_fits_it():
    values = [1, 1.0, tf.constant(1)]
    assert [tf.convert_to_tensor(v, dtype_hint=tf.int64).dtype for v in values] == [tf.int64, tf.float32, tf.int32]


def test_the_equality_operators_take_shapes_that_do_not_broadcast():
    short, long = tf.Tensor([1, 2]), tf.Tensor([1, 2, 3])
    assert (bool(short == long), bool(short != long)) == (False, True)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.equal(short, long)


def test_name_is_that_of_the_result():
    x = tf.placeholder(tf.float32, [2, 2])
    makers = [tf.reduce_logsumexp, tf.norm, tf.zeros_like, tf.shape, tf.real, tf.nn.softmax, tf.nn.gelu]
    assert [make(x, name=f"y{i}").name for i, make in enumerate(makers)] == [f"y{i}:0" for i in range(len(makers))]


def test_gathering_rows_does_not_read_the_whole_variable(session):
    variable = tf.Variable(MATRIX)
    rows = [tf.gather(variable, [1]), tf.nn.embedding_lookup(variable, [1]), variable[[1]]]
    assert {row.op.type for row in rows} == {"ResourceGather"}
    session.run(variable.initializer)
    assert_same_values(session.run(rows), [MATRIX[[1]]] * 3)


def test_group_runs_everything_in_it(session):
    a, b = tf.Variable(0), tf.Variable(0)
    session.run(tf.group(a.initializer, b.initializer))
    assert session.run(tf.group([a.assign_add(1), {"b": b.assign_add(2)}], tf.no_op(), tf.group())) is None
    assert session.run([a, b]) == [1, 2]


@table(
    (lambda x: tf.constant([1, 2, 3], shape=[2]), ValueError, "does not fit"),
    (lambda x: tf.constant([1, 2], shape=[2, 1], verify_shape=True), ValueError, "does not fit"),
    (lambda x: tf.zeros(x.shape), TypeError, "tf.shape"),
    (lambda x: tf.zeros([-1]), ValueError, "negative"),
    (lambda x: tf.ones([1], tf.string), TypeError, "string"),
    (lambda x: tf.range(0, 1, 0.5, tf.int32), TypeError, "0.5"),
    (lambda x: tf.cast(x, tf.string), TypeError, "as_string"),
    (lambda x: tf.expand_dims(x), TypeError, "axis"),
    (lambda x: tf.concat([], 0), ValueError, "at least one"),
    (lambda x: tf.add_n([]), ValueError, "at least one"),
    (lambda x: tf.unstack(x), ValueError, "num"),
    (lambda x: tf.unstack(x, axis=2), ValueError, "out of range"),
    (lambda x: tf.split(x, tf.constant(2)), ValueError, "vector"),
    (lambda x: tf.pad(x, [[0, 0]] * 2, "wrap"), ValueError, "WRAP"),
    (lambda x: tf.where(x > 0, x), ValueError, "both x and y"),
    (lambda x: tf.reduce_sum(x, 0, reduction_indices=0), ValueError, "only one"),
    (lambda x: tf.matmul(x, x, transpose_a=True, adjoint_a=True), ValueError, "not both"),
    (lambda x: tf.einsum("i1", x), ValueError, "equation"),
    (lambda x: tf.einsum("ij,jk", x), ValueError, "2 inputs"),
    (lambda x: tf.einsum("ij->k", x), ValueError, "no input"),
    (lambda x: tf.tensordot(x, x, 3), ValueError, "3 axes"),
    (lambda x: tf.tensordot(x, x, [0]), ValueError, "pair"),
    (lambda x: tf.where([True, False, True], x, 0), ValueError, "where_v2"),
    (lambda x: tf.clip_by_value(x[0], x, 1), ValueError, "does not broadcast"),
    (lambda x: tf.clip_by_norm(x[:, :1], [1.0, 2.0]), ValueError, "does not broadcast"),
    (lambda x: tf.zeros([1], layout="sharded"), ValueError, "layout"),
    (lambda x: tf.gather_nd(x, [[0]], bad_indices_policy="skip"), ValueError, "IGNORE"),
    (lambda x: tf.norm(x, "fro"), ValueError, "ord"),
    (lambda x: tf.random_uniform([1], dtype=tf.int32), ValueError, "maxval"),
)
def test_mistakes_are_named(case, arguments):
    error, message = arguments
    with pytest.raises(error, match=message):
        case(tf.placeholder(tf.float32, [None, 3]))


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        (lambda sparse: tf.clip_by_value(sparse, 0, 3), [[3, 0], [0, 3]]),
        (lambda sparse: tf.clip_by_norm(sparse, 2.5), [[1.5, 0], [0, 2]]),
        (lambda sparse: tf.cast(sparse, tf.float64), [[3, 0], [0, 4]]),
        (lambda sparse: tf.cast(sparse, tf.float32), [[3, 0], [0, 4]]),
        (tf.identity, [[3, 0], [0, 4]]),
    ],
)
def test_a_sparse_gradient_stays_sparse(session, change, rows):
    changed = change(tf.IndexedSlices([[3.0, 0.0], [0.0, 4.0]], [7, 7], [9, 2]))
    assert [part.tolist() for part in session.run([changed.values, changed.indices])] == [rows, [7, 7]]


@pytest.mark.kernels
@pytest.mark.parametrize("perm", [[1, 0, 2], [2, 0, 1], [0, 1, 2], None])
def test_a_large_transposition_keeps_every_bit_and_its_gradient(perm):
    random = np.random.default_rng(0)
    values = random.choice(np.float32([0, -0.0, 1e-42, -np.inf, np.nan, 1.5]), (160, 150, 3))
    x = tf.Tensor(values)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.transpose(x, perm)
    assert y.numpy().tobytes() == values.transpose(perm).tobytes()
    assert tape.gradient(y, x, y).numpy().tobytes() == values.tobytes()
