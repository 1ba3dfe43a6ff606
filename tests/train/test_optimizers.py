"""Optimizers, schedules and clipping, against tf.compat.v1.train."""

import numpy as np
import pytest
from helpers.support import assert_identical, ref_variable, run_python

import tf_cffi as tf
from tf_cffi.autodiff.sparse import IndexedSlices

OPTIMIZERS = {
    "descent": lambda train, rate: train.GradientDescentOptimizer(rate),
    "momentum": lambda train, rate: train.MomentumOptimizer(rate, 0.9),
    "nesterov": lambda train, rate: train.MomentumOptimizer(rate, 0.8, True, "Nesterov", True),
    "adagrad": lambda train, rate: train.AdagradOptimizer(rate),
    "rmsprop": lambda train, rate: train.RMSPropOptimizer(rate),
    "centered": lambda train, rate: train.RMSPropOptimizer(rate, 0.8, 0.5, 1e-6, centered=True),
    "adadelta": lambda train, rate: train.AdadeltaOptimizer(rate, 0.9, 1e-3),
    "ftrl": lambda train, rate: train.FtrlOptimizer(rate, l1_regularization_strength=0.01, beta=0.5),
    "adam": lambda train, rate: train.AdamOptimizer(rate),
    "adam with other settings": lambda train, rate: train.AdamOptimizer(lambda: rate, 0.7, 0.9, 1e-3),
}
RANDOM = np.random.default_rng(0)
TABLE, WEIGHTS = RANDOM.normal(size=(9, 3)), RANDOM.normal(size=(3, 2))
BATCHES = RANDOM.integers(8, size=(20, 6))  # indices repeat, and the last row is never seen


def build(package, make_optimizer, new_variable=None, dtypes=("float32", "float64")):
    """For each dtype, a table with a sparse gradient and weights with a dense one."""
    new_variable = new_variable or package.Variable
    ids, loss = package.placeholder("int64", [None], name="ids"), 0
    for dtype in dtypes:
        table = new_variable(TABLE.astype(dtype), name=f"table_{dtype}")
        weights = new_variable(WEIGHTS.astype(dtype), name=f"weights_{dtype}")
        predictions = package.matmul(package.gather(table, ids), weights)
        loss += package.cast(package.reduce_mean(package.square(predictions - 1)), "float64")
    global_step = package.train.get_or_create_global_step()
    optimizer = make_optimizer(package.train, package.train.exponential_decay(0.05, global_step, 4, 0.5, True))
    return optimizer, optimizer.minimize(loss, global_step)


def history(package, step, batches=BATCHES, restore=None, save=None):
    """All variables by name, after each step."""
    variables, states = {variable.op.name: variable for variable in package.global_variables()}, []
    saver = package.train.Saver() if restore or save else None
    with package.Session() as session:
        saver.restore(session, str(restore)) if restore else session.run(package.global_variables_initializer())
        for batch in batches:
            session.run(step, {"ids:0": batch})
            states.append(session.run(variables))
        if save:
            saver.save(session, str(save), write_meta_graph=False)
    return states


def assert_same_history(actual, expected):
    assert sorted(actual[0]) == sorted(expected[0])
    for name, value in expected[0].items():
        assert actual[0][name].dtype == value.dtype
        tolerance = 1e-10 if value.dtype == np.float64 else 2e-5
        ours, theirs = ([state[name] for state in states] for states in (actual, expected))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_twenty_steps_match_the_official_optimizer(official, kind):
    with official.Graph().as_default():
        theirs, step = build(official.compat.v1, OPTIMIZERS[kind])
        expected, names = history(official.compat.v1, step), [variable.name for variable in theirs.variables()]
        their_table = official.compat.v1.trainable_variables()[0]
    for new_variable in tf.Variable, ref_variable:
        with tf.Graph().as_default():
            optimizer, step = build(tf, OPTIMIZERS[kind], new_variable)
            assert_same_history(history(tf, step), expected)
            assert sorted(variable.name for variable in optimizer.variables()) == sorted(names)
            assert optimizer.get_slot_names() == theirs.get_slot_names()
            for slot in theirs.get_slot_names():
                ours = optimizer.get_slot(tf.trainable_variables()[0], slot)
                assert ours.name == theirs.get_slot(their_table, slot).name
            assert tf.get_collection(tf.GraphKeys.TRAIN_OP) == [step]


@pytest.mark.parametrize("new_variable", [tf.Variable, ref_variable])
@pytest.mark.parametrize("lazy", [False, True])
def test_adamw_and_lazy_adam_follow_their_formulas(new_variable, lazy):
    rate, decay, beta1, beta2, epsilon = 0.125, 0.25, 0.5, 0.75, 2.0**-20
    table, ids = new_variable(TABLE, name="table"), tf.placeholder(tf.int32, [None], name="ids")
    optimizer = tf.train.AdamWOptimizer(rate, decay, beta1, beta2, epsilon, lazy=lazy)
    states = history(tf, optimizer.minimize(tf.reduce_sum(tf.square(tf.gather(table, ids)))), BATCHES[:10])
    value, m, v = TABLE.copy(), np.zeros_like(TABLE), np.zeros_like(TABLE)
    for count, (batch, state) in enumerate(zip(BATCHES, states, strict=False), 1):
        gradient = 2 * value * np.bincount(batch, minlength=len(TABLE))[:, None]
        rows = np.unique(batch) if lazy else slice(None)
        m[rows] = (beta1 * m + (1 - beta1) * gradient)[rows]
        v[rows] = (beta2 * v + (1 - beta2) * gradient**2)[rows]
        change = np.sqrt(1 - beta2**count) / (1 - beta1**count) * m / (np.sqrt(v) + epsilon)
        value[rows] -= rate * (decay * value + change)[rows]
        np.testing.assert_allclose([state["table"], state["table/AdamW"], state["table/AdamW_1"]], [value, m, v], 1e-9)


def test_adamw_matches_keras(official):
    theirs = official.keras.Variable(np.float32(WEIGHTS))
    optimizer = official.keras.optimizers.AdamW(0.05, 0.3, epsilon=1e-8)
    tf.placeholder(tf.int32, name="ids")
    loss = tf.reduce_sum(tf.square(tf.Variable(np.float32(WEIGHTS), name="w")))
    for state in history(tf, tf.train.AdamWOptimizer(0.05, 0.3).minimize(loss)):
        optimizer.apply([2 * theirs], [theirs])
        np.testing.assert_allclose(state["w"], theirs.numpy(), atol=2e-5)


@pytest.mark.parametrize("kind", [*list(OPTIMIZERS)[:6], "lazy"])
def test_a_sparse_step_computes_nothing_of_the_tables_size(graph, session, kind):
    table, ids = tf.Variable(tf.ones([1000, 4])), tf.placeholder(tf.int32, [None])
    optimizer = tf.train.AdamWOptimizer(lazy=True) if kind == "lazy" else OPTIMIZERS[kind](tf.train, 0.1)
    pairs = optimizer.compute_gradients(tf.reduce_sum(tf.nn.embedding_lookup(table, ids)))
    step = optimizer.apply_gradients([(tf.clip_by_global_norm([pairs[0][0]], 1)[0][0], table)])
    needed, pending = set(), [step]
    while pending:
        needed.add(op := pending.pop())
        pending += {*op.control_inputs, *[edge.op for edge in op.inputs]} - needed
    assert [op.name for op in needed if op.type != "VarHandleOp" for y in op.outputs if y.shape == table.shape] == []
    assert all(slot.initial_value.op.type == "Fill" for slot in optimizer.variables() if slot.shape)
    session.run(tf.global_variables_initializer())
    session.run(step, {ids: np.zeros(0, np.int32)})
    session.run(step, {ids: [3, 3, 7]})
    assert np.flatnonzero((session.run(table) != 1).any(axis=1)).tolist() == [3, 7]


def test_going_on_in_a_new_process_equals_never_having_stopped(tmp_path):
    expected = {}
    for kind, make_optimizer in OPTIMIZERS.items():
        tf.reset_default_graph()
        step = build(tf, make_optimizer)[1]
        expected[kind] = history(tf, step)[-1]
        history(tf, step, BATCHES[:10], save=tmp_path / kind)
    code = """
        import sys
        from train.test_optimizers import *
        for kind, make_optimizer in OPTIMIZERS.items():
            tf.reset_default_graph()
            prefix = f"{sys.argv[1]}/{kind}"
            history(tf, build(tf, make_optimizer)[1], BATCHES[10:], restore=prefix, save=prefix)
    """
    run_python(code, tmp_path)
    for kind, state in expected.items():
        reader = tf.train.load_checkpoint(tmp_path / kind)
        for name, value in state.items():
            assert_identical(reader.get_tensor(name), value)


def test_training_moves_between_the_packages_by_checkpoints(official, tmp_path):
    step, prefix = build(tf, OPTIMIZERS["adam"])[1], tmp_path / "model"
    states = history(tf, step, BATCHES[:5], save=prefix)
    with official.Graph().as_default():
        their_step = build(official.compat.v1, OPTIMIZERS["adam"])[1]
        states += history(official.compat.v1, their_step, BATCHES[5:10], restore=prefix, save=prefix)
    assert_same_history(states + history(tf, step, BATCHES[10:], restore=prefix), history(tf, step))


def test_schedules_match_the_official_ones(official):
    def rates(package):
        step, train = package.placeholder("int64", [], name="step"), package.train
        schedules = [
            train.exponential_decay(0.1, step, 7, 0.5),
            train.exponential_decay(np.float64(0.1), step, package.constant(7), 0.5, staircase=True),
            train.cosine_decay(0.1, step, 20),
            train.cosine_decay(package.constant(2.0), step, 20, alpha=0.1),
            train.cosine_decay(0.1, 5, 20),
        ]
        with package.Session() as session:
            return [session.run(schedules, {step: count}) for count in range(30)], [s.dtype.name for s in schedules]

    with official.Graph().as_default():
        expected, expected_dtypes = rates(official.compat.v1)
    actual, dtypes = rates(tf)
    assert dtypes == expected_dtypes
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("limit", [0.5, 100.0])
def test_clipping_matches_the_official_one(official, session, limit):
    dense, rows, indices = np.float32(WEIGHTS), np.float32(TABLE[:3]), [4, 1, 4]
    theirs = [dense, None, official.IndexedSlices(official.constant(rows), indices, [9, 3])]
    expected, expected_norm = official.clip_by_global_norm(theirs, limit)
    clipped, norm = tf.clip_by_global_norm([dense, None, IndexedSlices(rows, indices, [9, 3])], limit)
    assert clipped[1] is None
    np.testing.assert_allclose(session.run(norm), expected_norm, rtol=1e-6)
    np.testing.assert_allclose(session.run(clipped[0]), expected[0], rtol=1e-6)
    np.testing.assert_allclose(session.run(clipped[2].values), expected[2].values, rtol=1e-6)


def test_clipping_at_the_edges(session):
    def clipped(*arguments):
        return np.concatenate(session.run(tf.clip_by_global_norm(*arguments)[0]))

    assert clipped([[0.0], [0.0]], 1).tolist() == [0, 0]
    assert clipped([[3.0], [4.0]], np.inf).tolist() == [3, 4]
    assert clipped([[3.0], [4.0]], tf.constant(1), 2.0).tolist() == [1.5, 2]
    assert np.isnan(clipped([[np.inf], [4.0]], 1)).all()
    np.testing.assert_allclose(clipped([np.float16([300]), np.float64([400])], 5), [3, 4], rtol=1e-3)
    assert session.run(tf.global_norm([None])) == 0


@pytest.mark.parametrize("new_variable", [tf.Variable, ref_variable])
def test_a_step_and_its_loss_see_only_the_old_values(session, new_variable):
    a, b = new_variable(np.full(2000, 2.0), name="a"), new_variable(np.full(2000, 3.0), name="b")
    loss = tf.reduce_sum(a.handle * b.handle if not a.is_resource else a * b) + tf.reduce_sum(a)
    step, initialize = tf.train.GradientDescentOptimizer(1).minimize(loss), tf.global_variables_initializer()
    for _ in range(30):
        session.run(initialize)
        assert session.run([loss, step])[0] == 8 * 2000
        assert [set(value) for value in session.run([a, b])] == [{-2}, {1}]


def test_rate_may_be_fed_or_a_variable(session):
    w, fed, stored = tf.Variable(np.float64(0)), tf.placeholder(tf.float32), tf.Variable(2.0, trainable=False)
    steps = [tf.train.GradientDescentOptimizer(rate).minimize(lambda: -w) for rate in (fed, stored, lambda: stored * 2)]
    session.run(tf.global_variables_initializer())
    session.run(stored.assign(8.0))
    for step in steps:
        session.run(step, {fed: 0.5})
    assert session.run(w) == 0.5 + 8 + 16


@pytest.mark.parametrize("kind", ["centered", "adam"])
def test_minimize_inside_a_loop_and_a_branch(kind):
    with tf.Graph().as_default():
        expected = history(tf, build(tf, OPTIMIZERS[kind], dtypes=["float32"])[1])[-1]
    table = tf.Variable(np.float32(TABLE), name="table_float32")
    weights = tf.Variable(np.float32(WEIGHTS), name="weights_float32")

    def train(index):
        global_step = tf.train.get_or_create_global_step()
        optimizer = OPTIMIZERS[kind](tf.train, tf.train.exponential_decay(0.05, global_step, 4, 0.5, True))
        loss = tf.reduce_mean(tf.square(tf.gather(table, tf.gather(BATCHES, index)) @ weights - 1))
        optimizer.minimize(loss, global_step)
        return index + 1

    loop = tf.while_loop(lambda i: i < 25, lambda i: tf.cond(i < 20, lambda: train(i), lambda: i + 1), [0])
    tf.placeholder(tf.int32, name="ids")
    actual = history(tf, loop, BATCHES[:1])[0]
    assert actual["global_step"] == 20
    for name in expected.keys() - {"beta1_power", "beta2_power"}:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-4, atol=1e-6, err_msg=name)


def test_state_ignores_the_open_blocks_and_sits_with_its_variable():
    graph = tf.Graph()
    with graph.as_default():
        with tf.device("/cpu:1"):
            w = tf.Variable([1.0], name="w")
        runs = tf.Variable(0)
        loss, count = w * w, runs.assign_add(1)
    optimizer = tf.train.AdamOptimizer(0.5)
    with graph.control_dependencies([count]), graph.device("/cpu:0"), graph.name_scope("tower"):
        step = optimizer.minimize(loss, var_list=[w, w])
    assert {variable.device for variable in optimizer.variables()} == {w.device}
    assert optimizer.get_slot(w, "m").name == "w/Adam:0"
    assert optimizer.get_slot(runs, "m") is None
    with tf.Session(graph, cpu_devices=2) as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        assert session.run([runs, w]) == [1, pytest.approx(0.5, 1e-4)]


def test_one_optimizer_serves_several_graphs():
    optimizer = tf.train.AdamOptimizer(0.5)
    for _ in range(2):
        with tf.Session(tf.Graph()) as session:
            w = tf.Variable(1.0)
            step = optimizer.minimize(w * w)
            session.run(tf.variables_initializer([w, *optimizer.variables()]))
            session.run(step)
            assert session.run(w) == pytest.approx(0.5, 1e-4)


def test_global_step(graph):
    assert tf.train.get_global_step() is None
    with tf.name_scope("inner"):
        step = tf.train.create_global_step()
    assert (step.name, step.dtype, step.trainable) == ("global_step:0", tf.int64, False)
    assert tf.train.get_or_create_global_step(graph) is step
    with pytest.raises(ValueError, match="already"):
        tf.train.create_global_step()
    with tf.Graph().as_default():
        assert tf.Variable(0, False, name="global_step") is tf.train.get_global_step()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda adam, w: adam.minimize(tf.constant(1.0)), ValueError, "No gradients .*'w'"),
        (lambda adam, w: adam.minimize(w * w, var_list=[]), ValueError, "no variables"),
        (lambda adam, w: adam.minimize(w * w, var_list=[w + 1]), TypeError, "variable"),
        (lambda adam, w: adam.minimize(w * w, [w]), TypeError, "global_step"),
        (lambda adam, w: adam.minimize(tf.argmax(w)), TypeError, "floating-point"),
        (lambda adam, w: adam.apply_gradients([([1.0], w)]), ValueError, "shape"),
        (lambda adam, w: adam.apply_gradients([(tf.cast(w, tf.float64), w)]), TypeError, "float64"),
        (lambda adam, w: adam.minimize(w * w, None, None, "name"), ValueError, "gate_gradients"),
        (lambda adam, w: tf.train.Optimizer(False, "Mine").minimize(w * w), NotImplementedError, "apply_gradients"),
        (lambda adam, w: adam.apply_gradients([(1, tf.Variable(1))]), TypeError, "floating-point"),
        (lambda adam, w: tf.train.AdamOptimizer([1, 2]).minimize(w), ValueError, "learning_rate .* scalar"),
        (lambda adam, w: tf.train.AdamOptimizer(None).minimize(w), TypeError, "learning_rate"),
        (lambda adam, w: tf.train.AdagradOptimizer(0.1, 0), ValueError, "positive"),
        (lambda adam, w: tf.train.cosine_decay(0.1, None, 5), ValueError, "global_step"),
        (lambda adam, w: tf.train.exponential_decay(0.1, 1, 0, 0.5), ValueError, "positive"),
        (lambda adam, w: tf.clip_by_global_norm(w, 1), TypeError, "list"),
        (lambda adam, w: tf.clip_by_global_norm([w], -1), ValueError, "negative"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(tf.train.AdamOptimizer(), tf.Variable([1.0, 2.0], name="w"))


def test_checkpoints_need_neither_the_op_module_nor_gradients():
    modules = run_python("import sys, tf_cffi as tf; tf.train.Saver; print(*sys.modules)").stdout.split()
    assert {"tf_cffi.ops", "tf_cffi.autodiff"}.isdisjoint(modules)
