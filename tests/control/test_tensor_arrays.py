import numpy as np
import pytest
from helpers.support import run_python

import tf_cffi as tf

X = np.arange(1, 13, dtype=np.float32).reshape(4, 3) / 7


def filled(tf, x):
    return tf.TensorArray(tf.float32, 4).unstack(x)


def recurrence(tf, x):
    inputs = filled(tf, x)

    def body(i, state, outputs):
        state = tf.tanh(state * 0.5 + inputs.read(i))
        return i + 1, state, outputs.write(i, state)

    return tf.while_loop(lambda i, *_: i < 4, body, [0, x[0], tf.TensorArray(tf.float32, 4)])[2].stack()


def growing(tf, x):
    def body(i, kept):
        return i + 1, tf.cond(x[i, 0] > 0.3, lambda: kept.write(kept.size(), x[i] * x[i]), lambda: kept)

    start = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], body, [tf.shape(x)[0] * 0, start])[1].stack()


def reading_itself(tf, x):
    start = tf.TensorArray(tf.float32, 4, clear_after_read=False).write(0, x[0])
    return tf.while_loop(lambda i, a: i < 4, lambda i, a: (i + 1, a.write(i, a.read(i - 1) * x[i])), [1, start])[
        1
    ].stack()


def nested_loops(tf, x):
    def row(i, outer):
        inner = tf.TensorArray(tf.float32, 3).write(0, x[i, 0])
        _, inner = tf.while_loop(lambda j, _: j < 3, lambda j, a: (j + 1, a.write(j, tf.sin(x[i, j]))), [1, inner])
        return i + 1, outer.write(i, inner.stack())

    return tf.while_loop(lambda i, _: i < 4, row, [1, tf.TensorArray(tf.float32, 4).write(0, x[0])])[1].concat()


def uneven(tf, x):
    return tf.TensorArray(tf.float32, 2, infer_shape=False)


PROGRAMS = {
    "unwritten": lambda tf, x: tf.TensorArray(tf.float32, 3).write(1, x).stack(),
    "overwritten": lambda tf, x: filled(tf, x).write(2, x[0] * x[1]).stack(),
    "past the end": lambda tf, x: tf.TensorArray(tf.float32, 1, dynamic_size=True).write(3, x).stack(),
    "gather": lambda tf, x: filled(tf, x).gather([3, 0]),
    "scatter": lambda tf, x: tf.TensorArray(tf.float32, 6).write(1, x[0]).scatter([5, 0, 2, 3], x * x).stack(),
    "concat": lambda tf, x: uneven(tf, x).write(0, x[:1]).write(1, x * x).concat(),
    "split": lambda tf, x: uneven(tf, x).split(x * x, [1, 3]).read(1),
    "even split": lambda tf, x: tf.TensorArray(tf.float32, 2).split(x, [2, 2]).identity().stack(),
    "recurrence": recurrence,
    "growing": growing,
    "reading itself": reading_itself,
    "nested loops": nested_loops,
}


def value_and_gradient(tf, program, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = program(tf, x)
        loss = tf.reduce_sum(tf.sin(y))
    return y, tf.convert_to_tensor(tape.gradient(loss, x))


@pytest.mark.parametrize("name", PROGRAMS)
def test_values_gradients_and_shapes_agree_with_official(name, official):
    program = PROGRAMS[name]
    expected = value_and_gradient(official, program, official.constant(X))
    spec = official.TensorSpec(X.shape)
    theirs = official.function(lambda x: program(official, x), autograph=False).get_concrete_function(spec)
    found = [
        value_and_gradient(tf, program, tf.Tensor(X)),
        tf.function(lambda x: value_and_gradient(tf, program, x))(X),
        value_and_gradient(tf, lambda tf, x: tf.function(lambda x: program(tf, x))(x), tf.Tensor(X)),
    ]
    for shape in (X.shape, (None, 3), None):
        with tf.Graph().as_default(), tf.Session() as session:
            x = tf.placeholder(tf.float32, shape)
            y = program(tf, x)
            found.append(session.run([y, tf.convert_to_tensor(tf.gradients(tf.sin(y), x)[0])], {x: X}))
        if shape == X.shape and theirs.outputs[0].shape.rank is not None:
            assert all(size in (None, ours) for size, ours in zip(theirs.outputs[0].shape, y.shape, strict=True))
    for results in found:
        for ours, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(np.asarray(ours), wanted.numpy(), rtol=1e-5, atol=1e-6)


def test_it_goes_into_and_out_of_traced_functions():
    append = tf.function(lambda array, x: array.write(array.size(), x * 2))
    x = tf.Tensor(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x[0])
        captured = tf.function(lambda: array.read(0))()
        y = append(append(array, x[1]), x[1]).stack() + captured
    np.testing.assert_allclose(y, X[[0, 1, 1]] * [[1], [2], [2]] + X[0])
    assert tape.gradient(y, x).numpy()[:, 0].tolist() == [4, 4, 0, 0]


def test_branches_with_unrelated_arrays_claim_only_what_holds_for_both(session):
    flag = tf.placeholder(tf.bool, [])
    array = tf.cond(flag, lambda: filled(tf, X), lambda: tf.TensorArray(tf.float32, 1).write(0, [1.0]))
    assert array.stack().shape == (None, None)
    assert session.run(array.stack(), {flag: False}).tolist() == [[1]]


def test_a_loop_that_never_runs_stacks_nothing(session):
    x = tf.placeholder(tf.float32, [None, None])
    count = tf.shape(x)[0]
    _, array = tf.while_loop(
        lambda i, _: i < count, lambda i, a: (i + 1, a.write(i, x[i])), [0, tf.TensorArray(tf.float32, count)]
    )
    y, gradient = session.run([array.stack(), tf.gradients(array.stack(), x)[0]], {x: X[:0]})
    assert (y.shape, gradient.shape) == ((0, 0), (0, 3))


def test_eager_arrays_of_strings_and_without_elements():
    with tf.eager():
        assert tf.TensorArray(tf.string, 2).write(1, "a").stack().numpy().tolist() == [b"", b"a"]
        empty = tf.TensorArray(tf.int32, 0, element_shape=[None, 2])
        assert (empty.stack().shape, empty.concat().shape, empty.gather([]).shape) == ((0, 0, 2), (0, 2), (0, 0, 2))


def test_sparse_tensors_go_through_loops(session):
    def doubled(start):
        def body(i, x):
            return i + 1, tf.SparseTensor(x.indices, x.values * 2, x.dense_shape)

        return tf.while_loop(lambda i, _: i < 3, body, [0, tf.SparseTensor([[1, 0]], start, [2, 2])])[1].values

    with tf.eager():
        assert doubled([1.0]).numpy().tolist() == [8]
    start = tf.constant([1.0])
    assert session.run([doubled(start), tf.gradients(doubled(start), start)[0]]) == [8, 8]


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: tf.TensorArray(tf.float32), ValueError, "needs either a size"),
        (lambda: tf.TensorArray(tf.float32, -1), ValueError, "from 0 to"),
        (lambda: tf.TensorArray(tf.float32, 2**31 - 1), ValueError, "from 0 to"),
        (lambda: filled(tf, X).write(0, [1.0]), ValueError, "infer_shape=False"),
        (lambda: filled(tf, X).write(0, tf.constant([1, 2, 3])), TypeError, "float32 is needed"),
        (lambda: filled(tf, X).read(0.5), TypeError, "integer"),
        (lambda: filled(tf, X).gather([[0]]), ValueError, "rank 1"),
        (lambda: filled(tf, X).scatter([0], X), ValueError, "an index for each row"),
        (lambda: tf.TensorArray(tf.float32, 2).unstack(X), ValueError, "room for 2"),
        (lambda: filled(tf, X[:, 0]).concat(), ValueError, "use `stack`"),
        (lambda: tf.while_loop(lambda a: True, lambda a: 1.0, [filled(tf, X)]), TypeError, "TensorArray"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
    with tf.eager(), pytest.raises(error, match=words):
        mistake()


def test_bad_indices_and_sizes_in_a_run_are_errors():
    program = """
import numpy as np, tf_cffi as tf
n = tf.placeholder(tf.int32)
def array(grows): return tf.TensorArray(tf.float32, 2, grows).unstack(tf.ones([2, 2]))
results = [tf.TensorArray(tf.float32, n, element_shape=[]).stack()]
for a in (array(False), array(True)):
    results += [a.read(n), a.write(n, [1., 1.]).stack(), a.gather([n]), a.scatter([n], [[1., 1.]]).stack()]
    results += [a.read(tf.cast(n, tf.int64) * 2**32), a.split([1., 2., 3., 4.], [2, n]).stack()]
with tf.Session() as session:
    for result in results:
        for value in (-1, -5, 2**31 - 1, [], [0, 1]):
            try:
                print(result, value, session.run(result, {n: np.int32(value)}))
            except tf.errors.OpError:
                pass
print("done")
"""
    assert run_python(program).stdout.strip() == "done"


@pytest.mark.parametrize("is_carried", [False, True])
def test_a_loop_adds_the_gradients_of_its_reads_in_place(is_carried):
    with tf.Graph().as_default() as graph:
        x = tf.constant([1.0, 2.0, 3.0])
        array = tf.TensorArray(tf.float32, 3).unstack(x)

        def body(i, total, carried):
            source = carried if is_carried else array
            return i + 1, total + source.read(i) * source.read(0), carried

        [gradient] = tf.gradients(tf.while_loop(lambda i, *_: i < 3, body, (0, 0.0, array))[1], x)
        with tf.Session() as session:
            assert session.run(gradient).tolist() == [7, 1, 1]
    [backward] = [op.call.traced for op in graph.get_operations() if op.type.endswith("While")][1:]
    running = backward.body.running_ops([item.following for item in backward.carried])
    assert "TensorListReserve" not in {op.type for op in running}
