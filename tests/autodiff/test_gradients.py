"""What `gradients` does around the rules: connection, seeds, errors, custom rules."""

import numpy as np
import pytest
from helpers.support import run_python

import tf_cffi as tf
from tf_cffi.autodiff.rules import RULES


def test_every_op_that_must_be_differentiable_is(shared_models):
    required = (shared_models.parent / "gradient_ops.txt").read_text().split()
    assert sorted(set(required) - set(tf.autodiff.differentiable_ops())) == []


def test_a_stopped_or_unconnected_input_has_no_gradient(session):
    a, b, unused, count = tf.constant(2.0), tf.constant(4.0), tf.constant(1.0), tf.constant(3)
    first, *others = tf.gradients(a / tf.stop_gradient(b) + tf.cast(count, tf.float32), [a, b, unused, count])
    assert (session.run(first), others) == (0.25, [None, None, None])


def test_an_input_that_depends_on_another_counts_unless_it_is_a_stop(session):
    a = tf.constant(0.0)
    b = 2 * a
    assert session.run(tf.gradients(a + b, [a, b, a])) == [3, 1, 3]
    assert session.run(tf.gradients(a + b, [a, b], stop_gradients=[a, b])) == [1, 1]


def test_outputs_are_summed_with_their_weights(session):
    x = tf.constant([1.0, 2.0])
    assert session.run(tf.gradients([x * x, x, x], x, [[1, 10], None, x]))[0].tolist() == [4, 43]
    for weight in ([1.0, 10.0], [[1.0, 10.0]], [tf.constant([1.0, 10.0])], np.array([1, 10])):
        assert session.run(tf.gradients(x * x, x, weight))[0].tolist() == [2, 40]
    with pytest.raises(ValueError, match="shape"):
        tf.gradients(x * x, x, tf.ones([3]))


def test_a_variable_sums_over_its_reads(session):
    w = tf.Variable([1.0, 2.0])
    (gradient,) = tf.gradients(w * w + tf.gather(w, [1, 1]), w)
    session.run(w.initializer)
    assert (gradient.shape, session.run(gradient).tolist()) == ((2,), [2, 6])


def test_an_op_without_a_rule_is_named_and_the_graph_stays_usable(session):
    x = tf.constant([0.5])
    with pytest.raises(LookupError, match="LinSpace has no gradient"):
        tf.gradients(tf.ops.lin_space(x[0], 2.0, 3), x)
    with pytest.raises(LookupError, match="not today"):
        tf.gradients(tf.ops.prevent_gradient(x, "not today"), x)
    assert session.run(tf.gradients(x * tf.ops.lin_space(1.0, 2.0, 3), x))[0] == 4.5


def test_inputs_of_another_graph_are_refused():
    with tf.Graph().as_default():
        foreign = tf.constant(1.0)
    with pytest.raises(ValueError, match="another graph"):
        tf.gradients(tf.constant(1.0) * 2, foreign)


def test_a_rule_can_be_registered(session, monkeypatch):
    monkeypatch.setitem(RULES, "Dawsn", None)  # so that the built-in rule is back afterwards

    @tf.autodiff.register("Dawsn")
    def doubled(op, grad):
        return 2 * grad * (1 - 2 * op.inputs[0] * op.outputs[0])

    x = tf.constant(0.0)
    assert "Dawsn" in tf.autodiff.differentiable_ops()
    assert session.run(tf.gradients(tf.ops.dawsn(x) * 3, x)) == [6]


@tf.custom_gradient
def softplus(x):
    exp = tf.exp(x)
    return tf.log(1 + exp), lambda grad: grad * (1 - 1 / (1 + exp))


def test_a_custom_gradient_replaces_that_of_the_ops(session):
    x = tf.constant([100.0, 0.0])
    for y in (softplus(x), tf.map_fn(softplus, x), tf.function(softplus, jit_compile=True)(x)):
        assert session.run(tf.gradients(y, x))[0].tolist() == [1, 0.5]
    at_zero = tf.constant(0.0)
    assert session.run(tf.gradients(tf.gradients(softplus(at_zero), at_zero), at_zero)) == [0.25]


def test_a_custom_gradient_covers_the_variables_that_it_reads(session):
    w, x = tf.Variable(3.0), tf.constant(2.0)

    @tf.custom_gradient
    def scaled(x):
        return {"y": x * w, "z": x}, lambda dy, dz, variables: (dy * 10 + dz, [dy * 100 for _ in variables])

    session.run(w.initializer)
    assert session.run(tf.gradients(scaled(x)["y"], [x, w])) == [10, 100]
    with pytest.raises(TypeError, match="variables"):
        tf.custom_gradient(lambda x: (x * w, lambda dy: dy))(x)


def test_an_imported_custom_gradient_is_not_silently_ignored():
    with tf.Graph().as_default() as source:
        tf.identity(softplus(tf.placeholder(tf.float32, name="x")), name="y")
    x, y = tf.import_graph_def(source.as_graph_def(), return_elements=["x:0", "y:0"])
    with pytest.raises(LookupError, match="custom gradient"):
        tf.gradients(y, x)


def slopes(function, *numbers):
    xs = [tf.Tensor(number) for number in numbers]
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = function(*xs)
    return [None if slope is None else float(slope) for slope in tape.gradient(y, xs)]


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
@pytest.mark.parametrize(
    "arrange", [lambda a, b: {"b": [b, None], "a": a}, lambda a, b: (a, b), lambda a, b: [a, b, None]]
)
def test_a_custom_gradient_follows_the_keys_of_dicts(wrap, arrange):
    @tf.custom_gradient
    def function(given):
        results = {"z": given["b"][0] * given["b"][1], "y": given["a"]}
        return results, lambda dy, dz: arrange(2 * dy, 3 * dz)

    def weighted(a, b):
        results = function({"b": [b, 5.0], "a": a})
        assert list(results) == ["z", "y"]
        return results["y"] + 10 * results["z"]

    assert slopes(wrap(weighted), 1.0, 1.0) == [2, 30]


def test_a_custom_gradient_may_cover_keyword_arguments():
    every = tf.custom_gradient()(lambda x, y, flag=True: (x * y, lambda grad: (2 * grad, 3 * grad)))
    assert slopes(lambda x, y: every(y=y, flag=False, x=x), 1.0, 1.0) == [2, 3]
    first = tf.custom_gradient(lambda x, y: (x * y, lambda grad: 2 * grad))
    assert slopes(lambda x, y: first(x, y=y), 1.0, 1.0) == [2, None]


def test_a_variable_in_a_nested_argument_is_an_argument(session):
    w = tf.Variable(1.0)
    y = tf.custom_gradient(lambda given: (given["w"] * 2, lambda grad: {"w": 7 * grad}))({"w": w})
    session.run(w.initializer)
    assert session.run(tf.gradients(y, w)) == [7]


def test_a_custom_gradient_may_use_a_value_that_the_results_do_not():
    def function(x):
        slope = x * 5
        return tf.custom_gradient(lambda x: (x + 0, lambda grad: grad * slope))(x)

    assert slopes(tf.function(lambda x: tf.cond(x > 0, lambda: function(x), lambda: x)), 2.0) == [10]


def test_a_new_rule_reaches_functions_that_were_differentiated_before(monkeypatch):
    monkeypatch.setitem(RULES, "Neg", RULES["Neg"])
    function = tf.function(lambda x: -x)
    assert slopes(function, 1.0) == [-1]
    tf.autodiff.register("Neg")(lambda op, grad: grad * 4)
    assert slopes(function, 1.0) == [4]


@pytest.mark.parametrize("in_call", [False, True])
@pytest.mark.parametrize(
    ("op_type", "rule", "expected"),
    [("Sign", "Identity", 2), ("Sign", "Tripled", 4), ("StopGradient", "Identity", 2), ("Sin", "StopGradient", 1)],
)
def test_an_imported_gradient_override_is_honoured(official, session, monkeypatch, op_type, rule, expected, in_call):
    v1 = official.compat.v1
    with v1.Graph().as_default() as source:
        start = v1.placeholder("float32", [], "x")

        def overridden():
            result = v1.get_default_graph().create_op(op_type, [start + 0], attrs=marks | {"T": v1.AttrValue(type=1)})
            return result.outputs[0] + start

        marks = {"_gradient_op_type": v1.AttrValue(s=rule.encode())}
        v1.identity(official.function(overridden, autograph=False)() if in_call else overridden(), "y")
    graph_def = tf.GraphDef.FromString(source.as_graph_def().SerializeToString())
    x, y = tf.import_graph_def(graph_def, return_elements=["x:0", "y:0"])
    if rule == "Tripled":
        with pytest.raises(tf.autodiff.NoGradientError, match="Tripled"):
            tf.gradients(y, x)
        monkeypatch.setitem(RULES, rule, None)
        tf.autodiff.register(rule)(lambda op, grad: 3 * grad)
    assert session.run(tf.gradients(y, x), {x: 0.5}) == [expected]


def test_an_imported_gradient_function_is_not_silently_ignored(official):
    from tensorflow.python.framework.function import Defun

    v1 = official.compat.v1
    with v1.Graph().as_default() as source:
        backward = Defun(v1.float32, v1.float32, func_name="backward")(lambda x, grad: grad * 5)
        double = Defun(v1.float32, func_name="double", grad_func=backward)(lambda x: x * 2)
        v1.identity(official.function(lambda x: double(x), autograph=False)(v1.placeholder("float32", [], "x")), "y")
    graph_def = tf.GraphDef.FromString(source.as_graph_def().SerializeToString())
    x, y = tf.import_graph_def(graph_def, return_elements=["x:0", "y:0"])
    with pytest.raises(tf.autodiff.NoGradientError, match="double"):
        tf.gradients(y, x)


READERS = [
    lambda x, w: x * w[0],
    lambda x, w: x * tf.gather(w, 0),
    lambda x, w: tf.while_loop(lambda i, y: i < 1, lambda i, y: (i + 1, y * w[0]), [0, x])[1],
    lambda x, w: tf.cond(x > 0, lambda: x * tf.gather(w, 0), lambda: x),
]


@pytest.mark.parametrize("reader", READERS)
def test_the_gradient_of_a_compiled_call_uses_the_variables_as_they_were(session, reader):
    w, x = tf.Variable([2.0]), tf.constant(3.0)
    y = tf.function(reader, jit_compile=True)(x, w)
    with tf.control_dependencies([y]):
        update = w.assign([10.0])
    with tf.control_dependencies([update]):
        found = tf.gradients(y * y, [x, w])
    session.run(w.initializer)
    assert [np.sum(slope) for slope in session.run([tf.convert_to_tensor(slope) for slope in found])] == [24, 36]


def test_a_compiled_call_inside_a_function_keeps_its_variables_for_a_tape():
    w = tf.Variable(tf.Tensor([2.0]))
    compiled = tf.function(READERS[0], jit_compile=True)
    assert slopes(tf.function(lambda x: [compiled(x, w), w.assign([10.0])][0]), 3.0) == [2]


def test_a_compiled_call_keeps_its_random_numbers(session):
    x = tf.ones([50])
    y = tf.function(lambda x: tf.nn.dropout(x, rate=0.5), jit_compile=True)(x)
    np.testing.assert_array_equal(*session.run([y, *tf.gradients(y, x)]))


@pytest.mark.parametrize("reader", READERS)
def test_an_imported_call_is_differentiated_only_before_its_variables_change(session, reader):
    with tf.Graph().as_default() as source:
        tf.identity(tf.function(reader)(tf.constant(3.0, name="x"), tf.Variable([2.0], name="w")), "y")
    x, y, handle = tf.import_graph_def(source.as_graph_def(), return_elements=["x:0", "y:0", "w:0"])
    w = tf.Variable.from_handle(handle)
    found = tf.gradients(y * y, [x, w])
    session.run(w.assign([2.0]))
    assert [np.sum(slope) for slope in session.run([tf.convert_to_tensor(slope) for slope in found])] == [24, 36]
    with tf.control_dependencies([y]):
        update = w.assign([10.0])
    with tf.control_dependencies([update]), pytest.raises(tf.autodiff.NoGradientError, match="changes one of them"):
        tf.gradients(y, x)


def test_the_official_arguments_of_gradients(session):
    a, b = tf.constant(2.0), tf.placeholder(tf.float32, [])
    options = {"colocate_gradients_with_ops": True, "aggregation_method": 2}
    (named,) = tf.gradients(a * a, a, None, "slope", **options)
    assert (named.name.split("/")[0], session.run(named)) == ("slope", 4)
    gated = tf.gradients(a * 3 + b * b, [a, b], gate_gradients=True)
    assert session.run(gated, {b: 1}) == [3, 2]
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="Placeholder"):
        session.run(gated[0])


@pytest.mark.parametrize("wrap", ["", "tf.function"])
def test_gradients_over_rows_take_linear_memory(wrap):
    code = f"""
        import resource, numpy as np, tf_cffi as tf
        def slope(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = tf.add_n([x[i] + tf.gather(x, i) for i in range(x.shape[0])])
            return tape.gradient(y, x)
        def peak_after(rows):
            assert ({wrap}(slope)(tf.Tensor(np.ones([rows, 2048], "f"))).numpy() == 2).all()
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        before = peak_after(10)
        print(peak_after(250) - before)
    """
    assert int(run_python(code).stdout) < 200  # all the terms at once would take 1,000 MiB
