import asyncio
import pickle

import pytest
from helpers.support import PATIENCE, in_thread

import tf_cffi as tf


@pytest.fixture
def on_both(official):
    """Run one graph-building program on tf_cffi and on `tf.compat.v1`, and return both results."""

    def run(program):
        with official.Graph().as_default():
            theirs = program(official.compat.v1)
        return program(tf), theirs

    return run


def names(elements):
    return [element.name for element in elements]


def test_unnamed_placeholders_get_distinct_names(session):
    first, second = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    assert names([first, second]) == ["Placeholder:0", "Placeholder_1:0"]
    assert session.run(first - second, {first: 3, second: 1}) == 2


def repeated_names(tf):
    return [tf.no_op(name=name).name for name in ["a", "a", "a_1", "a_2", "a", "a/b-c.d", "9x"]]


def nested_scopes(tf):
    made = []
    with tf.name_scope("outer") as outer:
        made.append(tf.no_op(name="op"))
        for _ in range(2):
            with tf.name_scope("inner"):
                made.append(tf.no_op(name="op"))
        with tf.get_default_graph().name_scope(None):
            made.append(tf.no_op(name="op"))
    with tf.name_scope("outer"):
        made.append(tf.no_op(name="op"))
    with tf.name_scope(outer):
        made.append(tf.no_op(name="op"))
    return [outer, *names(made), tf.no_op(name="outer").name]


def nested_devices(tf):
    with tf.device("/job:worker/task:1"):
        outer = tf.no_op()
        with tf.device("/cpu:0"):
            merged = tf.no_op()
            with tf.device("/device:GPU:1"):
                overridden = tf.no_op()
        with tf.device(None):
            cleared = tf.no_op()
    return [op.device for op in (outer, merged, overridden, cleared, tf.no_op())]


def nested_colocation(tf):
    with tf.device("/device:CPU:0"):
        first = tf.constant(1, name="first")
    second = tf.no_op(name="second")
    with tf.get_default_graph().colocate_with(first):
        near_first = tf.no_op()
        with tf.get_default_graph().colocate_with(second):
            near_both = tf.no_op()
    return near_first.get_attr("_class"), near_first.device, sorted(near_both.get_attr("_class"))


def nested_control_dependencies(tf):
    a, b, c = tf.no_op(name="a"), tf.no_op(name="b"), tf.constant(1, name="c")
    made = []
    with tf.control_dependencies([a]):
        made.append(tf.no_op())
        with tf.control_dependencies([b, c, a, b]):
            made.append(tf.no_op())
        with tf.control_dependencies(None):
            made.append(tf.no_op())
            with tf.control_dependencies([b]):
                made.append(tf.no_op())
        with tf.control_dependencies([]):
            made.append(tf.no_op())
    made.append(tf.no_op())
    return [sorted(names(op.control_inputs)) for op in made]


def dependencies_implied_by_inputs(tf):
    a, b, outside = (tf.constant(1.0, name=name) for name in ["a", "b", "outside"])
    with tf.control_dependencies([a]):
        direct = tf.negative(a)
        inside = tf.negative(outside)
        indirect = tf.negative(inside)
        with tf.control_dependencies([b]):
            only_inner = tf.negative(inside)
    with tf.control_dependencies([b]):
        from_another_scope = tf.negative(inside)
    return [names(output.op.control_inputs) for output in (direct, inside, indirect, only_inner, from_another_scope)]


def collections(tf):
    graph = tf.get_default_graph()
    with tf.name_scope("layer"):
        tf.add_to_collection("ops", tf.no_op(name="inside"))
    graph.add_to_collections(["ops", "more", "ops"], tf.no_op(name="outside"))
    graph.get_collection("ops").clear()
    found = [tf.get_collection("ops"), tf.get_collection("ops", "layer"), tf.get_collection("more")]
    keys = [tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.TRAINABLE_VARIABLES, tf.GraphKeys.TABLE_INITIALIZERS]
    return [names(ops) for ops in found], tf.get_collection("absent"), keys


def names_after_imports(tf):
    with tf.Graph().as_default() as source:
        tf.no_op(name="op")
        tf.no_op(name="op_1")
    tf.import_graph_def(source.as_graph_def(), name="")
    tf.no_op(name="op")
    tf.import_graph_def(source.as_graph_def())
    tf.import_graph_def(source.as_graph_def())
    with tf.name_scope("scope"):
        tf.import_graph_def(source.as_graph_def(), name="prefix")
    tf.no_op(name="import/op")
    return names(tf.get_default_graph().get_operations())


@pytest.mark.parametrize(
    "program",
    [
        repeated_names,
        nested_scopes,
        nested_devices,
        nested_colocation,
        nested_control_dependencies,
        dependencies_implied_by_inputs,
        collections,
        names_after_imports,
    ],
)
def test_program_builds_what_official_builds(on_both, program):
    ours, theirs = on_both(program)
    assert ours == theirs


def test_scopes_end_when_their_block_raises():
    before = tf.no_op()
    with pytest.raises(ZeroDivisionError), tf.name_scope("s"), tf.device("/cpu:0"), tf.control_dependencies([before]):
        raise ZeroDivisionError
    op = tf.no_op(name="op")
    assert (op.name, op.device, list(op.control_inputs)) == ("op", "", [])


def test_control_dependency_is_run(session):
    counter = tf.Variable(0)
    with tf.control_dependencies([counter.assign_add(1)]):
        step = tf.no_op()
    session.run(counter.initializer)
    session.run(step)
    assert session.run(counter) == 1


def test_default_graph_blocks_nest(graph):
    outer, inner = tf.Graph(), tf.Graph()
    with outer.as_default():
        with inner.as_default():
            assert tf.no_op().graph is inner
        assert tf.no_op().graph is outer
    assert tf.no_op().graph is graph
    tf.reset_default_graph()
    assert tf.get_default_graph() is not graph


def test_op_goes_to_the_graph_of_its_inputs(graph):
    with tf.Graph().as_default() as other:
        x = tf.constant(1.0)
    assert (x + 1).op.graph is other
    assert graph.get_operations() == []


def test_blocks_do_not_reach_other_threads(graph):
    with tf.name_scope("scope"), tf.device("/cpu:0"), tf.Graph().as_default():
        op = in_thread(tf.no_op, name="op").result(PATIENCE)
    assert (op.graph, op.name, op.device) == (graph, "op", "")


def test_blocks_do_not_reach_other_asyncio_tasks():
    async def build_in(graph):
        with graph.as_default():
            await asyncio.sleep(0)
            return tf.no_op().graph

    async def build_in_each(graphs):
        return await asyncio.gather(*map(build_in, graphs))

    graphs = [tf.Graph(), tf.Graph()]
    assert asyncio.run(build_in_each(graphs)) == graphs


def test_lookups_return_the_same_objects(graph):
    x = tf.placeholder(tf.float32, name="x")
    assert graph.get_operation_by_name("x") is x.op
    assert graph.get_tensor_by_name("x:0") is x
    for element, expected in [("x", x.op), ("x:0", x), (x, x), (x.op, x.op)]:
        assert graph.as_graph_element(element) is expected


@pytest.mark.parametrize("name", ["absent", "absent:0", "x:1"])
def test_unknown_names_are_key_errors(graph, name):
    tf.placeholder(tf.float32, name="x")
    with pytest.raises(KeyError, match=name.partition(":")[0]):
        graph.as_graph_element(name)


def test_lookups_refuse_the_wrong_kind_of_element(graph):
    x = tf.placeholder(tf.float32, name="x")
    for element, allowed in [(x, "allow_tensor"), ("x:0", "allow_tensor"), (x.op, "allow_operation")]:
        with pytest.raises((TypeError, ValueError)):
            graph.as_graph_element(element, **{allowed: False})
    with pytest.raises(ValueError, match="x"):
        graph.get_tensor_by_name("x")
    with pytest.raises(ValueError, match="x"):
        graph.get_operation_by_name("x:0")
    with pytest.raises(TypeError):
        graph.as_graph_element(3)
    with pytest.raises(ValueError, match="graph"):
        tf.Graph().as_graph_element(x)


def test_consumers():
    x = tf.placeholder(tf.float32)
    assert x.consumers() == []
    users = {tf.negative(x).op, tf.square(x).op}
    assert set(x.consumers()) == users


def test_outputs_compare_by_identity():
    first, second = tf.constant(1), tf.constant(1)
    assert (first == second, first != second, len({first, second, first})) == (False, True, 2)
    with pytest.raises(TypeError):
        bool(first)


def test_finalized_graph_runs_but_does_not_change(graph, session):
    one = tf.constant(1)
    graph.finalize()
    for change in (
        tf.no_op,
        lambda: graph.add_to_collection("key", 1),
        lambda: tf.import_graph_def(graph.as_graph_def()),
    ):
        with pytest.raises(RuntimeError, match="finalized"):
            change()
    assert session.run(one) == 1


@pytest.mark.parametrize("shape", [None, (), (0,), (None, 3), (2**40, None)], ids=repr)
def test_static_shape_is_inferred(shape):
    assert tf.identity(tf.placeholder(tf.float32, shape)).shape == shape


def test_set_shape_refines_and_reaches_later_ops():
    x = tf.placeholder(tf.float32)
    assert x.shape.rank is None
    x.set_shape([None, 2**33])
    x.shape = (2, None)
    x.set_shape(None)
    assert x.shape == tf.negative(x).shape == (2, 2**33)


@pytest.mark.parametrize("shape", [(3, 3), (2,), ()], ids=repr)
def test_set_shape_refuses_a_contradiction(shape):
    x = tf.placeholder(tf.float32, [2, None])
    with pytest.raises(ValueError, match=r"[Ss]hape"):
        x.set_shape(shape)
    assert x.shape == (2, None)


def test_reduction_of_an_unknown_rank_is_a_scalar():
    assert tf.reduce_sum(tf.placeholder(tf.float32)).shape == ()


def doubler(tf):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None], name="x")
        with tf.control_dependencies([tf.no_op(name="before")]):
            tf.add(x, x, name="y")
    return graph.as_graph_def()


@pytest.mark.parametrize("form", ["our message", "official message", "bytes"])
def test_imported_graph_can_be_inspected_and_run(session, official, form):
    graph_def = doubler(official.compat.v1 if form == "official message" else tf)
    if form == "bytes":
        graph_def = graph_def.SerializeToString()
    y, x_op = tf.import_graph_def(graph_def, return_elements=["y:0", "x"], name="model")
    assert (y.name, y.dtype, y.shape, x_op.type) == ("model/y:0", tf.float32, (None,), "Placeholder")
    assert list(y.op.inputs) == [x_op.outputs[0]] * 2
    assert names(y.op.control_inputs) == ["model/before"]
    assert session.run(y, {"model/x:0": [1, 2]}).tolist() == [2, 4]


def test_input_map_replaces_a_tensor(session):
    (y,) = tf.import_graph_def(doubler(tf), input_map={"x:0": tf.constant([5.0])}, return_elements=["y:0"])
    assert session.run(y).tolist() == [10]


def test_import_without_return_elements_gives_none():
    assert tf.import_graph_def(doubler(tf)) is None


def test_mistyped_input_map_key_is_refused():
    with pytest.raises((KeyError, ValueError), match="typo"):
        tf.import_graph_def(doubler(tf), input_map={"typo:0": tf.constant([5.0])})


def test_import_of_an_unknown_op_names_it_and_adds_nothing(graph):
    graph_def = doubler(tf)
    graph_def.node.add(name="custom", op="NoSuchOp")
    with pytest.raises((ValueError, tf.errors.NotFoundError), match="NoSuchOp"):
        tf.import_graph_def(graph_def)
    assert graph.get_operations() == []


def test_official_runs_an_exported_graph(official):
    graph_def = doubler(tf)
    assert isinstance(graph_def, tf.GraphDef)
    with official.Graph().as_default(), official.compat.v1.Session() as session:
        official.import_graph_def(official.compat.v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
        assert session.run("y:0", {"x:0": [1, 2]}).tolist() == [2, 4]


def test_bytes_serve_as_names(graph, session):
    with tf.name_scope(b"outer"), tf.variable_scope(b"inner"):
        made = [tf.constant(1, name=b"c"), tf.add(1, 2, name=b"sum"), tf.get_variable(b"w", [])]
    assert names(made) == ["outer/inner/c:0", "outer/inner/sum:0", "inner/w:0"]
    assert graph.get_tensor_by_name(b"outer/inner/c:0") is made[0]
    assert session.run(b"outer/inner/sum:0") == 3


def test_errors_are_made_from_a_message_or_as_officially():
    op = tf.no_op()
    for error in tf.errors.OutOfRangeError("the end"), tf.errors.OutOfRangeError(op.node_def, op, "the end"):
        copy = pickle.loads(pickle.dumps(error))
        assert (str(error), copy.message, copy.error_code) == ("the end", "the end", 11)
    assert error.op is op
