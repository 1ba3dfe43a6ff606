"""Python in a graph: numpy_function, py_function and Dataset.from_generator."""

import collections
import gc
import itertools
import threading
import time
import traceback
import weakref

import numpy as np
import pytest
from helpers.support import PATIENCE, assert_identical, in_thread, values

import tf_cffi as tf
from tf_cffi.core.native import protos

Dataset, InvalidArgumentError = tf.data.Dataset, tf.errors.InvalidArgumentError
BOTH = pytest.mark.parametrize("callback", ["numpy_function", "py_function"])
SCALAR = tf.TensorSpec((), tf.int32)


def at_once(function, *arrays):
    with tf.eager():
        return tf.nest.map_structure(np.asarray, function(*map(tf.Tensor, arrays)))


def traced(function, *arrays):
    return at_once(tf.function(function), *arrays)


def in_branch(function, *arrays):
    """Unlike a short trace, this runs on TensorFlow's threads."""
    return traced(lambda go, *xs: tf.cond(go, lambda: function(*xs), lambda: function(*xs)), True, *arrays)


def in_graph(function, *arrays):
    with tf.Session(tf.Graph()) as session:
        inputs = [tf.placeholder(tf.Tensor(array).dtype) for array in arrays]
        return session.run(function(*inputs), dict(zip(inputs, arrays, strict=True)))


def in_dataset(function, *arrays):
    with tf.eager():
        return next(Dataset.from_tensors(arrays).map(function).as_numpy_iterator())


EVERYWHERE = pytest.mark.parametrize("run", [at_once, traced, in_branch, in_graph, in_dataset])


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.01)
    return condition()


@BOTH
@EVERYWHERE
def test_values_pass_both_ways(run, callback):
    arrays = [
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.array([b"a\0", "é".encode() * 40, b""], object),
        np.zeros((0, 2), np.int64),
        np.array(True),
        np.array([1j], np.complex128),
        np.array([1.5], tf.bfloat16.as_numpy_dtype),
    ]
    found = run(lambda *xs: getattr(tf, callback)(lambda *ys: ys[::-1], xs, [x.dtype for x in xs[::-1]]), *arrays)
    for actual, expected in zip(found, arrays[::-1], strict=True):
        assert_identical(actual, expected)


@EVERYWHERE
def test_a_scalar_string_is_bytes_and_text_comes_back_encoded(run):
    shout = lambda x: tf.numpy_function(lambda word: word.decode().upper(), [x], tf.string)  # noqa: E731
    assert values(run(shout, "né")) == ["NÉ".encode()]


def test_arguments_are_copies_and_denormals_survive(session):
    def spoil(x):
        x[:] = 0
        return np.float32(1e-20) * np.float32(1e-20)

    x = tf.constant([1.0, 2.0])
    assert session.run(tf.numpy_function(spoil, [x], tf.float32)) > 0
    assert session.run(x).tolist() == [1, 2]


@BOTH
def test_the_results_have_the_structure_of_tout(session, callback):
    call, seen = getattr(tf, callback), []
    assert isinstance(call(seen.append, [1], []), tf.Operation)
    session.run(call(lambda x: seen.append(int(x)), [7], []))
    assert seen == [7]
    assert session.run([call(lambda: 1, [], tf.int64), call(lambda: 2, [], [tf.float32])]) == [1, [2]]
    assert call(lambda: 1, [], tf.int32).shape.rank is None
    assert session.run(call(Tout=tf.int32)(lambda x, y: x + y["key"])(1, y={"key": 2})) == 3


@BOTH
@EVERYWHERE
def test_the_exception_comes_back_with_its_traceback(run, callback):
    error = KeyError("mine")

    def culprit(x):
        raise error

    with pytest.raises(KeyError) as caught:
        run(lambda x: getattr(tf, callback)(culprit, [x], tf.float32), 1.0)
    assert caught.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "culprit"


def test_stop_iteration_and_errors_of_tensorflow_keep_their_code(session):
    def missing():
        raise tf.errors.NotFoundError("gone")

    with pytest.raises(tf.errors.OutOfRangeError):
        session.run(tf.numpy_function(iter(()).__next__, [], tf.int32))
    with pytest.raises(tf.errors.NotFoundError, match=r"(?s)gone.*in missing"):
        session.run(tf.numpy_function(missing, [], tf.int32))


@pytest.mark.parametrize("run", [at_once, in_graph])
@pytest.mark.parametrize(
    ("callback", "result", "tout", "message"),
    [
        ("numpy_function", lambda: np.ones(2), tf.float32, "declared as float32, but it is float64"),
        ("numpy_function", lambda: 1.5, tf.int32, "declared as int32"),
        ("numpy_function", lambda: "a", tf.int32, "declared as int32"),
        ("numpy_function", lambda: ([[1], [1, 2]],), tf.int32, "not rectangular"),
        ("numpy_function", lambda: None, tf.int32, "gave 0"),
        ("numpy_function", lambda: (1, 2, 3), [tf.int32] * 2, "declares 2 results, but <lambda> gave 3"),
        ("py_function", lambda: tf.constant(1), tf.float32, "declared as float32, but it is int32"),
        ("py_function", lambda: tf.ones(3), tf.TensorSpec([2]), r"shape \(2,\), but it has \(3,\)"),
    ],
)
def test_a_wrong_result_is_an_error(run, callback, result, tout, message):
    with pytest.raises(InvalidArgumentError, match=message):
        run(lambda: getattr(tf, callback)(result, [], tout))


@pytest.mark.parametrize("run", [traced, in_graph, in_dataset])
@BOTH
def test_a_shape_that_was_set_is_checked(run, callback):
    def wrongly_shaped(x):
        y = getattr(tf, callback)(lambda x: x, [x], tf.float32)
        y.set_shape([2])
        return tf.shape(y), y

    with pytest.raises(InvalidArgumentError, match=r"shape \(2,\), but it has \(3,\)"):
        run(wrongly_shaped, np.ones(3, np.float32))


@BOTH
def test_bad_arguments_are_refused(callback):
    call = getattr(tf, callback)
    for arguments in (1, [], []), (id, tf.constant(1), []), (id, [], tf.variant), (id, [tf.Variable(1).handle], []):
        with pytest.raises(TypeError):
            call(*arguments)
    with pytest.raises(ValueError, match="XLA"):
        tf.function(lambda: call(id, [1], []), jit_compile=True)()


@EVERYWHERE
def test_py_function_takes_and_gives_sparse_tensors(run):
    def doubled(x):
        double = lambda s: tf.SparseTensor(s.indices, s.values * 2, s.dense_shape)  # noqa: E731
        return tf.sparse.to_dense(tf.py_function(double, [tf.sparse.from_dense(x)], tf.SparseTensorSpec([2])))

    assert values(run(doubled, [0.0, 1.5])) == [[0, 3]]


def derivatives(x, power):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y, _ = tf.py_function(lambda x, n: (tf.exp(x) * x ** float(n), n), [x, power], [x.dtype, power.dtype])
        first = inner.gradient(y, x)
    return first, outer.gradient(first, x)


@EVERYWHERE
def test_py_function_has_first_and_second_derivatives(run):
    x = np.array([0.5, 2.0])
    np.testing.assert_allclose(run(derivatives, x, 2), np.exp(x) * [x * x + 2 * x, x * x + 4 * x + 2])


@pytest.mark.parametrize("is_traced", [False, True])
def test_a_gradient_uses_the_very_call_also_in_a_loop(is_traced):
    factors = iter([2.0, 3.0, 5.0])

    def loop(x):
        def step(i, y):
            return i + 1, tf.reshape(tf.py_function(lambda y: y * next(factors), [y], tf.float32), [])

        return tf.while_loop(lambda i, y: i < 3, step, (0, x))[1]

    def with_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = (tf.function(loop) if is_traced else loop)(x)
        return y, tape.gradient(y, x)

    assert values(*(at_once if is_traced else in_graph)(with_gradient, 2.0)) == [60, 30]


def test_a_recording_ends_with_its_run(session):
    seen = []
    x = tf.placeholder(tf.float32)
    y = tf.py_function(lambda x: seen.append(weakref.ref(x)) or x * x, [x], tf.float32)
    assert session.run([y, *tf.gradients(y, x)], {x: 3}) == [9, 6]
    assert eventually(lambda: seen[0]() is None)


def test_numpy_function_has_no_gradient():
    x = tf.constant(1.0)
    assert tf.gradients(tf.numpy_function(np.sin, [x], tf.float32), x) == [None]


def test_a_stateful_callback_is_neither_folded_merged_nor_dropped(session):
    counter = itertools.count()
    first, second = (tf.numpy_function(counter.__next__, [], tf.int32) for _ in range(2))
    tf.reshape([1], tf.reshape(first, [1]))  # shape inference evaluates what it can
    assert [sorted(session.run([first + 0, second * 1])) for _ in range(2)] == [[0, 1], [2, 3]]
    session.run(tf.ops.zeros_like(tf.reshape(first, [])) * 0)
    assert next(counter) == 5


@pytest.mark.parametrize("run", [traced, in_branch, in_graph, in_dataset])
def test_callbacks_that_nothing_reads_run_in_order_in_a_function(run):
    seen = []

    @tf.function
    def note(x):
        for number in range(3):
            tf.numpy_function(seen.append, [number], [])
        return x

    run(note, 1.0)
    assert seen == [0, 1, 2]


def test_a_stateless_callback_gives_its_value(session):
    assert session.run(tf.numpy_function(np.square, [3], tf.int32, stateful=False) + 1) == 10


def test_threads_get_their_own_results_and_exceptions(session):
    def halve(x):
        if x % 2:
            raise ValueError(x)
        return np.int32(x // 2)

    x = tf.placeholder(tf.int32)
    y = tf.numpy_function(halve, [x], tf.int32)

    def outcome(number):
        try:
            return session.run(y, {x: number})
        except ValueError as error:
            return -error.args[0]

    runs = [in_thread(lambda start: [outcome(n) for n in range(start, start + 100)], 100 * i) for i in range(4)]
    assert [n for run in runs for n in run.result(PATIENCE)] == [-n if n % 2 else n // 2 for n in range(400)]


def test_an_item_on_which_a_callback_failed_does_not_come_again(session):
    inverse = tf.numpy_function(lambda x: 1 // int(x), [Dataset.range(2).make_one_shot_iterator().get_next()], tf.int32)
    with pytest.raises(ZeroDivisionError):
        session.run(inverse, timeout=PATIENCE)
    assert session.run(inverse, timeout=PATIENCE) == 1


def test_a_callback_sees_none_of_its_threads_blocks(session):
    y = tf.py_function(lambda: tf.constant(2.0).numpy() * tf.ones(()), [], tf.float32)
    with tf.Graph().as_default(), tf.GradientTape():
        assert [session.run(y) for _ in range(30)] == [2] * 30  # the later runs are on this thread


def test_closing_a_session_during_a_callback():
    entered, gate, session = threading.Event(), threading.Event(), tf.Session()
    slow = tf.numpy_function(lambda: (entered.set(), gate.wait())[1], [], tf.bool)
    run = in_thread(session.run, slow)
    assert entered.wait(PATIENCE)
    session.close()
    gate.set()
    assert isinstance(run.exception(PATIENCE), tf.errors.CancelledError)


def test_a_callback_may_close_its_own_session():
    session = tf.Session()
    run = in_thread(session.run, tf.numpy_function(session.close, [], []))
    assert isinstance(run.exception(PATIENCE), tf.errors.CancelledError)


class Function:
    def __call__(self, *inputs):
        return inputs or range(9)


@BOTH
@pytest.mark.parametrize("run", [traced, in_branch, in_graph, in_dataset])
def test_a_callback_is_freed_with_what_calls_it(run, callback):
    made = []

    def build(x):
        made.append(weakref.ref(function := Function()))
        y = getattr(tf, callback)(function, [x], [tf.float32])[0]
        gc.collect(0)
        return y

    assert values(run(build, 1.0)) == [1]
    assert eventually(lambda: not any(reference() for reference in made))


# Generators


def test_a_generator_with_a_signature_and_args():
    Pair = collections.namedtuple("Pair", "word row")

    def generate(count, word):
        for i in range(count):
            yield {"pair": Pair(word * i, np.ones(i)), "i": i}

    signature = {"i": SCALAR, "pair": Pair(tf.TensorSpec((), tf.string), tf.TensorSpec([None]))}
    dataset = Dataset.from_generator(generate, args=(2, "ab"), output_signature=signature)
    assert dataset.element_spec == signature
    expected = [[0, b"", []], [1, b"ab", [1]]]
    assert [values(x["i"], *x["pair"]) for x in dataset.repeat(2)] == expected * 2


def test_a_generator_with_types_and_shapes_in_a_graph(session):
    count = tf.placeholder(tf.int32)
    pairs = lambda n: ((i, [i, i]) for i in range(n))  # noqa: E731
    dataset = Dataset.from_generator(pairs, (tf.int64, tf.float32), ([], tf.TensorShape([2])), args=[count])
    assert dataset.element_spec == (tf.TensorSpec((), tf.int64), tf.TensorSpec([2]))
    iterator = dataset.batch(9).make_initializable_iterator()
    batch = iterator.get_next()
    for n in 2, 1:
        session.run(iterator.initializer, {count: n})
        assert values(*session.run(batch)) == [[0, 1][:n], [[0, 0], [1, 1]][:n]]
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(batch)
    assert session.run(Dataset.from_generator(lambda: [5], tf.int32).make_one_shot_iterator().get_next()) == 5


def test_a_generator_of_sparse_tensors():
    rows = lambda: (tf.SparseTensor([[i]], [1.5], [2]) for i in range(2))  # noqa: E731
    (batch,) = Dataset.from_generator(rows, output_signature=tf.SparseTensorSpec([2])).batch(2)
    assert values(tf.sparse.to_dense(batch)) == [[[1.5, 0], [0, 1.5]]]


def test_each_pass_has_its_own_generator():
    dataset = Dataset.from_generator(lambda: range(3), output_signature=SCALAR)
    assert [values(*pair) for pair in Dataset.zip(dataset, dataset.skip(1))] == [[0, 1], [1, 2]]


def test_generators_inside_other_steps():
    def generate(n):
        yield from (n, "bad", n)

    inner = lambda n: Dataset.from_generator(generate, tf.int32, (), args=[n]).ignore_errors()  # noqa: E731
    with tf.eager():
        assert inner(1).cardinality() == tf.data.UNKNOWN_CARDINALITY
        assert inner(2).shuffle(9).cache().reduce(0, tf.add) == 4
        assert values(*Dataset.range(2).interleave(inner, 2, num_parallel_calls=2).batch(9)) == [[0, 1, 0, 1]]


def test_threads_share_the_elements_of_an_iterator():
    iterator = Dataset.from_generator(lambda: range(300), tf.int32).as_numpy_iterator()
    others = [in_thread(list, iterator) for _ in range(2)]
    assert sorted(itertools.chain(iterator, *[other.result(PATIENCE) for other in others])) == list(range(300))


@pytest.mark.parametrize("element", [1.5, "a", [1, 2], None, 2**40])
def test_an_element_that_does_not_fit_is_an_error(element):
    with pytest.raises(InvalidArgumentError, match="generator's element"):
        list(Dataset.from_generator(lambda: [element], output_signature=SCALAR))
    with pytest.raises(InvalidArgumentError, match="structure"):
        list(Dataset.from_generator(lambda: [element], output_signature=(SCALAR,) * 3))


def test_from_generator_refuses_bad_arguments():
    for arguments in {}, {"output_signature": tf.int32}, {"output_signature": SCALAR, "output_types": tf.int32}:
        with pytest.raises(TypeError, match="output_signature"):
            Dataset.from_generator(list, **arguments)
    with pytest.raises(TypeError, match="function that makes"):
        Dataset.from_generator(iter([1]), tf.int32)


@pytest.mark.parametrize(
    ("error", "expected"), [(OSError("disk"), OSError), (tf.errors.OutOfRangeError("inner"), RuntimeError)]
)
def test_a_generators_exception_comes_after_its_elements(error, expected):
    def generate():
        yield 1
        raise error

    iterator = iter(Dataset.from_generator(generate, tf.int32).prefetch(4))
    assert int(next(iterator)) == 1
    with pytest.raises(expected) as caught:
        next(iterator)
    assert "in generate" in "".join(traceback.format_exception(caught.value))


def test_a_generator_is_closed_with_its_iterator_and_freed_with_its_dataset():
    closed, function = threading.Event(), Function()

    def generate():
        try:
            yield from itertools.count()
        finally:
            closed.set()

    iterator = iter(Dataset.from_generator(generate, tf.int32).prefetch(2))
    next(iterator)
    del iterator
    assert closed.wait(PATIENCE)
    reference = weakref.ref(function)
    function.iterator = iter(Dataset.from_generator(function, tf.int32).prefetch(2))  # a cycle
    next(function.iterator)
    del function
    assert eventually(lambda: reference() is None)


def test_a_stuck_generator_holds_up_neither_close_nor_its_iterators_end():
    gate, entered = threading.Event(), threading.Semaphore(0)

    def generate():
        yield 1
        entered.release()
        gate.wait()

    dataset = Dataset.from_generator(generate, tf.int32).prefetch(2)
    session, iterators = tf.Session(), [iter(dataset)]
    assert session.run(dataset.make_one_shot_iterator().get_next()) == int(next(iterators[0])) == 1
    assert entered.acquire(timeout=PATIENCE) and entered.acquire(timeout=PATIENCE)
    for ending in [in_thread(session.close), in_thread(iterators.clear)]:
        ending.result(PATIENCE)
    gate.set()


def test_the_collector_may_free_an_iterator_on_its_own_thread():
    dropped, collected = threading.Event(), threading.Event()

    def generate():
        yield 1
        dropped.wait()
        gc.collect()
        collected.set()

    cycle = [iter(Dataset.from_generator(generate, tf.int32).prefetch(2))]
    cycle.append(cycle)
    next(cycle[0])
    del cycle
    dropped.set()
    assert collected.wait(PATIENCE)


# Files


@pytest.fixture
def model(session):
    """A variable that a callback trains, beside a function with another, and what the callbacks have seen."""
    seen = []
    x, weight = tf.placeholder(tf.float32, (), name="x"), tf.Variable(2.0, name="weight")
    note = lambda x: tf.numpy_function(lambda x: seen.append(x) or x, [x], tf.float32)  # noqa: E731
    outputs = [tf.identity(note(x) * weight, name="direct"), tf.identity(tf.function(note)(x), name="nested")]
    plain = tf.identity(x * weight, name="plain")
    session.run(weight.initializer)
    return x, outputs, plain, seen


def test_saving_a_callback_is_refused(session, model, tmp_path):
    x, outputs, plain, seen = model
    attempts = [
        lambda: tf.train.export_meta_graph(tmp_path / "graph.meta"),
        lambda: tf.io.write_graph(session.graph, tmp_path, "graph.pb"),
        lambda: tf.io.write_graph(session.graph_def, tmp_path, "graph.pb"),
        lambda: tf.save(tmp_path / "model", tf.function(lambda x: tf.py_function(id, [x], tf.int32), [SCALAR])),
        *[lambda y=y: tf.freeze(session, y) for y in outputs],
        *[lambda y=y: tf.save(tmp_path / "model", session, {"f": ({"x": x}, {"y": y})}) for y in outputs],
    ]
    for attempt in attempts:
        with pytest.raises(ValueError, match="Python callback cannot be saved"):
            attempt()
    assert (list(tmp_path.iterdir()), seen) == ([], [])
    assert tf.Session(tf.freeze(session, plain)).run("plain:0", {"x:0": 3}) == 6


def test_a_checkpoint_works_and_its_meta_graph_reaches_no_callback(session, model, tmp_path):
    x, outputs, _, seen = model
    saver = tf.train.Saver()
    prefix = saver.save(session, tmp_path / "model")
    saver.restore(session, prefix)
    assert b"Cffi" not in (tmp_path / "model.meta").read_bytes()
    with tf.Session(tf.Graph()) as other:
        tf.train.import_meta_graph(f"{prefix}.meta").restore(other, prefix)
        assert other.run("plain:0", {"x:0": 3}) == 6
        for name in "direct:0", "nested:0":
            with pytest.raises(ValueError, match="a file holds no Python"):
                other.run(name, {"x:0": 3})
    assert seen == []
    assert session.run(outputs, {x: 3}) == [6, 3]


def test_a_file_with_the_right_token_reaches_no_callback(session, tmp_path):
    seen = []
    y = tf.numpy_function(lambda: seen.append(1) or 1, [], tf.int32, name="y")
    (tmp_path / "forged.pb").write_bytes(protos.GraphDef(node=[y.op.node_def]).SerializeToString())
    with pytest.raises(ValueError, match="a file holds no Python"):
        tf.load(tmp_path / "forged.pb").session.run("y:0")
    (copy,) = tf.import_graph_def((tmp_path / "forged.pb").read_bytes(), return_elements=["y:0"])
    with pytest.raises(ValueError, match="a file holds no Python"):
        session.run(copy)
    guess = tf.OpBuilder(session.graph, y.op.type).set_attr("token", [1, 2]).set_attr("Tout", []).add_input_list([])
    with pytest.raises(tf.errors.FailedPreconditionError, match="does not exist"):
        session.run(guess.build())
    assert seen == []
    assert session.run(y) == 1


def test_a_file_cannot_borrow_a_function_of_the_graph(graph, model):
    name = next(iter(graph.functions))
    with pytest.raises(ValueError, match="names a function"):
        tf.import_graph_def(protos.GraphDef(node=[{"name": "call", "op": name}]))
