"""Sparse and ragged tensors in sessions, traces, control flow, datasets and models."""

import pickle

import numpy as np
import pytest

import tf_cffi as tf

VALUE = tf.SparseValue([[0, 1], [2, 0], [2, 3]], [1.0, 2.0, 3.0], [3, 4])
DENSE = np.array([[0, 1, 0, 0], [0, 0, 0, 0], [2, 0, 0, 3]], np.float32)
ROWS = [[1.0, 2.0], [], [3.0]]
RAGGED = tf.RaggedValue([1.0, 2.0, 3.0], [0, 2, 2, 3])


def dense(value):
    value = value if isinstance(value, tf.SparseValue) else value.numpy()
    array = np.zeros(value.dense_shape, value.values.dtype)
    array[tuple(value.indices.T)] = value.values
    return array.tolist()


@pytest.fixture
def session():
    with tf.Session(tf.Graph()) as opened:
        yield opened


@pytest.fixture
def at_once():
    with tf.eager():
        yield


def test_feeds_and_fetches(session):
    x, scale = tf.sparse_placeholder(tf.float32, [None, 4], "x"), tf.placeholder(tf.float32)
    assert (x.shape, x.indices.name, x.dense_shape.name) == ([None, 4], "x/indices:0", "x/shape:0")
    with tf.eager():
        eager = tf.SparseTensor(*VALUE)
    y = x * scale
    for value in VALUE, tuple(VALUE), eager:
        found = session.run({"y": y, "more": [scale, x]}, {scale: 2, x: value})
        assert (dense(found["y"]), dense(found["more"][1])) == ((2 * DENSE).tolist(), DENSE.tolist())
    assert dense(y.eval({(x, scale): (VALUE, 1)})) == dense(session.make_callable(y, [x, scale])(VALUE, 1))
    assert dense(session.run(x, {x: ([], [], [1, 4])})) == [[0, 0, 0, 0]]
    handle = session.partial_run_setup([y], [x, scale])
    assert dense(session.partial_run(handle, y, {x: VALUE, scale: 1})) == DENSE.tolist()
    with pytest.raises(TypeError, match="is sparse"):
        session.run(x, {x: DENSE})
    with pytest.raises(ValueError, match="dense shape"):
        session.run(x, {x: ([], [], [1, 5])})


def test_a_placeholder_of_known_shape_needs_no_feed_for_it(session):
    for shape in [3, 4], np.int64([3, 4]), tf.constant([3, 4], tf.int64):
        x = tf.sparse_placeholder(tf.float32, shape)
        y = tf.sparse.to_dense(x)
        assert y.shape == (3, 4)
        assert y.eval({x.indices: VALUE.indices, x.values: VALUE.values}).tolist() == y.eval({x: VALUE}).tolist()


def test_ragged_feeds_and_fetches(session):
    inner = tf.RaggedTensor.from_value_rowids([1.0, 2.0, 3.0], [0, 0, 2])
    outer = tf.RaggedTensor.from_row_lengths(inner, [0, 3])
    assert [value.to_list() for value in session.run([inner, outer])] == [ROWS, [[], ROWS]]
    assert session.run(outer.row_lengths(2)).to_list() == [[], [2, 0, 1]]
    fed = tf.RaggedTensor(tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int64, [None]))
    assert session.run(fed.to_tensor(), {fed: ROWS}).tolist() == [[1, 2], [0, 0], [3, 0]]


def test_dense_functions_that_take_sparse_tensors(session):
    x = tf.sparse_placeholder(tf.float32)
    sizes, changed = session.run(
        [[tf.shape(x), tf.size(x), tf.rank(x)], tf.cast(tf.square(abs(-x)), tf.int32)], {x: VALUE}
    )
    assert ([size.tolist() for size in sizes], dense(changed)) == ([[3, 4], 12, 2], (DENSE**2).tolist())
    for function in tf.exp, lambda x: tf.clip_by_value(x, 1, 2), lambda x: tf.clip_by_norm(x, 1, [0]):
        with pytest.raises(TypeError, match=r"tf\.sparse\.to_dense"):
            function(x)


def test_operators(at_once):
    x, rows = tf.SparseTensor(*VALUE), tf.RaggedTensor(*RAGGED)
    assert (
        dense(tf.constant([1.0, 2, 3, 4]) * x) == dense(np.float32([1, 2, 3, 4]) * x) == (DENSE * [1, 2, 3, 4]).tolist()
    )
    assert (2 * rows + rows - 1).to_list() == [[2, 5], [], [8]]
    assert (tf.cast(rows, tf.int32) / 2).to_list() == [[0.5, 1], [], [1.5]]
    assert ((rows > 1) & (rows != 3)).to_list() == [[False, True], [], [False]]
    regrouped = tf.RaggedTensor(rows.values, [0, 1, 2, 3])
    for wrong in lambda: x + 1, lambda: x * x, lambda: rows + regrouped, lambda: rows + np.float32([1, 2, 3]):
        with pytest.raises(TypeError, match="cannot stand for a dense tensor"):
            wrong()


def test_embeddings_of_ragged_ids_have_a_sparse_gradient(at_once):
    table, ids = tf.Variable(np.eye(4, dtype=np.float32)), tf.RaggedTensor([3, 1, 3], [0, 2, 2, 3])
    with tf.GradientTape() as tape:
        found = tf.nn.embedding_lookup_sparse(table, ids, None)
    assert found.numpy().tolist() == [[0, 0.5, 0, 0.5], [0, 0, 0, 0], [0, 0, 0, 1]]
    assert tape.gradient(found, table).indices.numpy().tolist() == [3, 1]


@pytest.mark.parametrize("parts", [([0], [1], [2]), ([[0]], [1, 2], [2]), ([[0]], [1], [2, 2]), ([[0]], 1, [2])])
def test_parts_that_do_not_fit(at_once, parts):
    with pytest.raises(ValueError, match="indices of shape"):
        tf.SparseTensor(*parts)


@pytest.mark.parametrize("splits", [[1, 3], [0, 2], [0, 4, 3]])
def test_row_splits_that_do_not_fit(at_once, splits):
    with pytest.raises(tf.errors.InvalidArgumentError, match="row splits"):
        tf.RaggedTensor.from_row_splits([1, 2, 3], splits)


def test_sizes_that_would_end_the_process(session):
    x = tf.sparse_placeholder(tf.float32)
    product = tf.sparse.sparse_dense_matmul(x, np.ones((4, 8), np.float32))
    for sizes in [-1, 4], [2**62, 4]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            product.eval({x: ([], [], sizes)})
    rows = tf.RaggedTensor.from_row_splits([1.0], [0, 2**40])
    with pytest.raises(tf.errors.InvalidArgumentError, match="row splits"):
        rows.to_tensor().eval()
    with pytest.raises(ValueError, match="row splits"):
        rows.to_tensor().eval({rows: tf.RaggedValue([1.0], [0, 2**40])})


def test_a_trace_serves_any_number_of_values(at_once):
    seen = []

    @tf.function
    def doubled(x, rows):
        seen.append((x.shape, tf.SparseTensor(x.indices, x.values, x.dense_shape).shape, rows.shape))
        return {"x": x * 2.0, "rows": rows.with_values(rows.values * 2)}

    doubled(tf.SparseTensor([[0, 0]], [1.0], [3, 4]), tf.RaggedTensor([1.0], [0, 0, 0, 1]))
    found = doubled(tf.SparseTensor(*VALUE), tf.RaggedTensor(*RAGGED))
    assert (dense(found["x"]), found["rows"].to_list()) == ((2 * DENSE).tolist(), [[2, 4], [], [6]])
    assert seen == [((3, 4), (3, 4), (3, None))]


def test_input_signatures(session):
    widened = tf.function(tf.sparse.to_dense, [tf.SparseTensorSpec([None, 4])])
    x = tf.sparse_placeholder(tf.float32)
    y = widened(x)
    assert (y.shape, y.eval({x: VALUE}).tolist()) == ((None, 4), DENSE.tolist())
    with pytest.raises(tf.errors.InvalidArgumentError, match="has to have the shape"):
        y.eval({x: ([], [], [2, 2])})
    for wrong, error in (
        (DENSE, TypeError),
        (tf.cast(x, tf.int32), TypeError),
        (tf.sparse.reshape(x, [2, 2]), ValueError),
    ):
        with pytest.raises(error):
            widened(wrong)


def test_branches_and_loops_with_gradients(session):
    x, flag = tf.sparse_placeholder(tf.float32, [3, 4]), tf.placeholder(tf.bool, [])
    chosen = tf.cond(flag, lambda: x * 3.0, lambda: tf.sparse.concat(0, [x, x]))
    _, summed = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.sparse.add(y, y)), (0, chosen))
    _, grown = tf.while_loop(
        lambda i, _: i < 2, lambda i, y: (i + 1, tf.sparse.concat(0, [y, x])), (0, x), ([], tf.TensorShape([None, 4]))
    )
    assert chosen.shape == summed.shape == grown.shape == (None, 4)
    assert dense(grown.eval({x: VALUE})) == 3 * DENSE.tolist()
    (gradient,) = tf.gradients(tf.sparse.reduce_sum(summed), x)
    for choice, factor in (True, 12), (False, 8):
        assert dense(gradient.eval({x: VALUE, flag: choice})) == (factor * (DENSE > 0)).tolist()
    with pytest.raises(TypeError):
        tf.cond(flag, lambda: x, lambda: DENSE)


def test_tapes(at_once):
    x, rows = tf.SparseTensor(*VALUE), tf.RaggedTensor(*RAGGED)
    with tf.GradientTape() as tape:
        tape.watch([x, rows])
        results = tf.function(lambda x, rows: (tf.square(x), rows.to_tensor() * 5))(x, rows)
    gradients = tape.gradient(results, [x, rows])
    assert (dense(gradients[0]), gradients[1].to_list()) == ((2 * DENSE).tolist(), [[5, 5], [], [5]])


def test_datasets(session):
    rows = tf.data.Dataset.from_tensor_slices({"x": VALUE, "rows": RAGGED})
    assert rows.element_spec["x"] == tf.SparseTensorSpec([4])
    batches = rows.batch(2).map(lambda row: (row["x"] * 2.0, row["rows"])).filter(lambda x, _: tf.size(x) > 0)
    assert batches.element_spec == (tf.SparseTensorSpec([None, 4]), tf.RaggedTensorSpec([None, None]))
    following = batches.make_one_shot_iterator().get_next()
    for found in list(batches.as_numpy_iterator()), [session.run(following) for _ in "ab"]:
        assert [dense(x) for x, _ in found] == [(2 * DENSE[:2]).tolist(), (2 * DENSE[2:]).tolist()]
        assert [ragged.to_list() for _, ragged in found] == [ROWS[:2], ROWS[2:]]
    x = tf.sparse_placeholder(tf.float32)
    iterator = tf.data.Dataset.from_tensors(x).make_initializable_iterator()
    session.run(iterator.initializer, {x: VALUE})
    assert dense(session.run(iterator.get_next())) == DENSE.tolist()
    with pytest.raises(TypeError, match="only dense"):
        rows.padded_batch(2)


def test_saved_signatures(session, tmp_path):
    x = tf.sparse_placeholder(tf.float32, [None, 4])
    tf.save(tmp_path / "graph", session, {"serving_default": ({"x": x}, {"y": x * 2.0})})
    with tf.load(tmp_path / "graph") as model:
        with tf.eager():
            assert dense(model(x=tf.SparseTensor(*VALUE))["y"]) == (2 * DENSE).tolist()
        y = tf.sparse.to_dense(model(x=x * 2.0)["y"])
        assert y.eval({x: VALUE}).tolist() == (4 * DENSE).tolist()


def test_saved_functions(official, tmp_path):
    specs = [tf.SparseTensorSpec([None, 4]), tf.RaggedTensorSpec([None, None])]
    function = tf.function(lambda x, rows: {"y": x * 2.0, "tail": rows[1:], "sum": tf.sparse.reduce_sum(x)}, specs)
    tf.save(tmp_path, function)
    with tf.load(tmp_path) as model:
        found = model(x=VALUE, rows=ROWS)
    assert (dense(found["y"]), found["tail"].to_list(), found["sum"]) == ((2 * DENSE).tolist(), ROWS[1:], 6)
    with official.Graph().as_default(), official.compat.v1.Session() as theirs:
        signature = official.compat.v1.saved_model.load(theirs, ["serve"], str(tmp_path)).signature_def
    assert signature["serving_default"].inputs["x"].HasField("coo_sparse")


def test_pickles(at_once):
    x, rows = pickle.loads(pickle.dumps([tf.SparseTensor(*VALUE), tf.RaggedTensor(*RAGGED)]))
    assert (dense(x), rows.to_list()) == (DENSE.tolist(), ROWS)
    assert pickle.loads(b"ctf_cffi.models.composite\nSparseValue\n.") is tf.SparseValue


@pytest.mark.parametrize("splits", [[0, 2**40], [0, 3, 2], [1, 2], []])
def test_bad_row_splits_are_refused_wherever_arrays_become_ragged(splits):
    value = tf.RaggedValue(np.float32([1, 2]), np.int64(splits))
    traced = tf.function(lambda rows: rows.to_tensor(), [tf.RaggedTensorSpec([None, None], tf.float32)])
    for use in (lambda value: tf.RaggedTensor(*value), tf.data.Dataset.from_tensors, traced):
        with pytest.raises(ValueError, match="row splits"):
            use(value)
