"""Graphs, sessions and gradients."""

import itertools
import threading

import numpy as np

_rule_numbers = itertools.count()


def _rule(tf, function):
    name = f"CaseRule{next(_rule_numbers)}_{id(function)}"
    tf.RegisterGradient(name)(function)
    return name


def _run(tf, fetches, feeds=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feeds)


def what_is_a_tensor(tf):
    x = tf.constant([1.0])
    others = [tf.Variable(1.0), tf.SparseTensor([[0]], [1], [2]), tf.IndexedSlices(x, tf.constant([0])), x.op, 1.0]
    return [isinstance(value, tf.Tensor) for value in [x, *others]]


def collection_keys(tf):
    keys = "SUMMARIES QUEUE_RUNNERS WEIGHTS BIASES ACTIVATIONS METRIC_VARIABLES SAVERS INIT_OP EVAL_STEP VARIABLES"
    tf.get_collection_ref("a").extend([1, 2])
    tf.add_to_collection("b", 3)
    tf.get_default_graph().clear_collection("b")
    return [getattr(tf.GraphKeys, key) for key in keys.split()], tf.get_collection("a"), tf.get_collection("b")


def members_of_graphs(tf):
    graph = tf.get_default_graph()
    with tf.name_scope("a"), tf.name_scope("b"), tf.container("c"):
        names = [graph.get_name_scope(), *[graph.unique_name("n", mark) for mark in (False, True, True, False)]]
        part = tf.split(tf.constant([1.0, 2.0]), 2)[1]
    made = graph.create_op("Neg", [part], [tf.float32], name="made", attrs={"T": tf.AttrValue(type=1)})
    graph.finalize()
    graph._unsafe_unfinalize()
    with tf.colocate_with(part):
        beside = tf.identity(part)
    with tf.colocate_with(beside):
        groups = tf.identity(part).op.colocation_groups()
    return names, part.value_index, [x.name for x in part.op.values()], made.op_def.name, groups, _run(tf, "made:0")


def names_ignore_case(tf):
    names = [tf.Variable(0.0, name=name).name for name in ("W", "w", "W")]
    for scope in ("Layer", "layer"):
        with tf.name_scope(scope):
            names.append(tf.Variable(0.0).name)
    x = tf.constant(1.0)
    return [*names, (x + x).name, tf.add(x, x).name, (x + x).name]


def default_names(tf):
    x = tf.placeholder(tf.float32, [2, 2])
    names = []
    for _ in range(2):
        results = [
            *(tf.matmul(x, x), tf.nn.softmax(x), tf.argmax(x, 1), tf.reduce_mean(x), tf.reshape(x, [-1]), x[0]),
            *(tf.concat([x, x], 0), tf.stack([x, x], 0, "given"), tf.transpose(x), tf.zeros([2]), tf.shape(x)),
            *(tf.nn.dropout(x, x[0, 0]), tf.nn.l2_normalize(x, 1), tf.clip_by_value(x, 0, 1, name="clip")),
            *(tf.random_normal([2], 1.0, 2.0), tf.random.uniform([2]), tf.tensordot(x, x, 1), tf.group(x, x, x, x)),
            *(tf.nn.sigmoid_cross_entropy_with_logits(labels=x, logits=x), x + 1, x * 2, x / 2, (x > 0) & (x < 1)),
            *(tf.global_variables_initializer(), *tf.tuple([x, x])),
        ]
        names += [result.name for result in results]
    return names


def devices(tf):
    spec = tf.DeviceSpec(job="ps", device_type="GPU", device_index=1)
    with tf.device(spec), tf.device(lambda op: "/task:2" if op.node_def.op == "Const" else ""):
        placed = tf.constant(1).device
    merged = spec.make_merged_spec(tf.DeviceSpec.from_string("/task:3/cpu:0"))
    return placed, merged.to_string(), merged.task, spec.replace(job=None).to_string()


def a_config_for_a_gpu(tf):
    with tf.device("/gpu:0"):
        step = tf.assign_add(tf.Variable(1.0), 2.0)
    config = tf.ConfigProto(
        gpu_options=tf.GPUOptions(per_process_gpu_memory_fraction=0.3, allow_growth=True, visible_device_list="0"),
        graph_options=tf.GraphOptions(optimizer_options=tf.OptimizerOptions(opt_level=tf.OptimizerOptions.L0)),
        device_count={"GPU": 0, "CPU": 2},
        allow_soft_placement=True,
        intra_op_parallelism_threads=1,
        inter_op_parallelism_threads=1,
    )
    metadata = tf.RunMetadata()
    with tf.Session("", tf.get_default_graph(), config) as session:
        tf.global_variables_initializer().run()
        value = session.run(step, None, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
        return value, len(metadata.step_stats.dev_stats) > 0, session.graph_def.node[0].device


def feeds_are_cast(tf):
    feeds = [
        *((tf.int32, np.array([1.7, -1.7])), (tf.int64, [0.5, 2]), (tf.int32, 2.5), (tf.uint8, np.array([-1, 300]))),
        *((tf.bool, 1), (tf.bool, [0.0, 0.5]), (tf.float32, 1e300), (tf.float32, None), (tf.float32, ["1.5", "2"])),
        *((tf.int32, np.array([1.5, 2], object)), (tf.float32, range(2)), (tf.int32, np.ones((2, 3)).T * 1.5)),
    ]
    places = [tf.placeholder(dtype) for dtype, _ in feeds]
    values = {place: feeds[index][1] for index, place in enumerate(places)}
    return _run(tf, [[tf.identity(place) for place in places], places[0]], values)


def constants_are_cast(tf):
    halves = np.array([0.5, 1.5])
    made = [tf.constant(halves, tf.int32), tf.convert_to_tensor(halves, tf.int64), tf.constant(1e300, tf.float32)]
    return _run(tf, [*made, tf.constant([2, 2]) * halves, tf.minimum(tf.constant(1.0), 1e300)])


def sparse_gradients_are_fetched_and_fed(tf):
    table = tf.Variable(np.ones((4, 2), np.float32))
    (gradient,) = tf.gradients(tf.gather(table, [2, 0]) * [1.0, 2.0], table)
    value = _run(tf, {"a": [gradient]})["a"][0]
    slices = tf.IndexedSlices(tf.placeholder(tf.float32), tf.placeholder(tf.int32), tf.placeholder(tf.int32, [2]))
    fed = _run(tf, tf.convert_to_tensor(slices), {slices: value._replace(values=value.values * 3)})
    return type(value).__name__, value, fed, slices.name, slices.op.type


def a_variable_is_fed(tf):
    rate = tf.Variable(1.0)
    return _run(tf, [rate * 2, rate + 1, rate], {rate: 5})


def defaults_in_a_thread(tf):
    found, graph = [], tf.get_default_graph()

    def work():
        found.extend([tf.get_default_session() is None, tf.get_default_graph() is graph])
        with session.as_default(), graph.as_default():
            found.append(tf.constant(3).eval())

    with tf.Session() as session:
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    return found


def overridden_gradients(tf):
    x, seen = tf.constant([-1.5, 0.3, 2.0]), []

    def guided(op, grad):
        seen.append([op.name, op.type, op.get_attr("T").name, len(op.inputs)])
        return tf.where(op.outputs[0] > 0, tf.maximum(grad, 0.0), tf.zeros_like(grad))

    graph, flip = tf.get_default_graph(), _rule(tf, lambda op, grad: [-grad])
    with graph.gradient_override_map({"Relu": _rule(tf, guided), "Sign": "Identity", "Round": "Identity"}):
        ys = [tf.nn.relu(x), tf.sign(x)]
        with graph.gradient_override_map({"Identity": flip, "Mul": "Add", "Sign": "StopGradient"}):
            ys += [tf.round(x), tf.identity(x), x * x, tf.sign(x) + x]
    ys.append(tf.identity(x))
    return _run(tf, [tf.gradients(y * [1.0, -2.0, 3.0], x)[0] for y in ys]), seen


def an_overridden_python_function(tf):
    x = tf.constant([1.0, 2.0])
    rule = _rule(tf, lambda op, grad: [grad * 3 * op.inputs[0] ** 2])
    with tf.get_default_graph().gradient_override_map({"PyFunc": rule}):
        y = tf.py_func(lambda value: value**3, [x], tf.float32)
    return _run(tf, [y, tf.gradients(y, x)])


def overrides_in_branches_and_loops(tf):
    x, graph = tf.constant([0.4, -1.2]), tf.get_default_graph()
    rule = _rule(tf, lambda op, grad: grad * op.inputs[0] + op.outputs[0] * grad)

    def rounded(value):
        with tf.get_default_graph().gradient_override_map({"Round": rule}):
            return tf.round(value * 2)

    with graph.gradient_override_map({"Sign": rule}):
        ys = [tf.cond(x[0] > 0, lambda: tf.sign(x * 3), lambda: x), tf.map_fn(tf.sign, x)]
    ys += [tf.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, rounded(v)), [0, x])[1], tf.map_fn(rounded, x)]
    return _run(tf, [tf.gradients(y, x) for y in ys])


def overrides_of_imported_ops(tf):
    with tf.Graph().as_default() as stored:
        tf.sign(tf.placeholder(tf.float32, name="x"), name="y")
    x = tf.constant([2.0, -3.0])
    with tf.get_default_graph().gradient_override_map({"Sign": "Identity"}):
        (y,) = tf.import_graph_def(stored.as_graph_def(), {"x:0": x}, ["y:0"])
    return _run(tf, tf.gradients(y * x, x))


def arguments_of_gradients(tf):
    a, other = tf.constant(2.0), tf.constant(1.0)
    b = a * 3
    stopped = tf.gradients(a * b, [a, b], 2.0, "g", True, True, tf.AggregationMethod.EXPERIMENTAL_TREE, [b])
    zero = tf.gradients(b, other, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    with tf.variable_scope("s", use_resource=True):
        passed = tf.gradients(tf.grad_pass_through(tf.sign)(b), a)
    return _run(tf, [stopped, zero, passed, tf.hessians(a * a * b, a, "h")]), tf.gradients(b, [other])


def tensors_in_a_body_equal_only_themselves(tf):
    return _run(tf, tf.map_fn(lambda x: x * (2 if x == 1 or x in [tf.constant(1)] else 3), tf.constant([1, 2])))


def init_scope_leaves_a_branch(tf):
    made = []

    def branch():
        with tf.init_scope():
            made.append(tf.constant(4))
        return made[-1] + 1

    return _run(tf, [tf.cond(tf.constant(False), branch, lambda: 0), made[0]])


def seeds(tf):
    unseeded = [tf.get_seed(None), tf.get_seed(3)]
    tf.set_random_seed(7)
    return unseeded, tf.get_seed(3)


def a_body_finds_the_tensors_around_it(tf):
    tf.constant(1) + 2
    return _run(tf, tf.map_fn(lambda x: (x + 1) * tf.get_default_graph().get_tensor_by_name("add:0"), np.int32([1, 2])))


def loose_arguments(tf):
    x, sparse = tf.placeholder(tf.float32, [4 / 2]), tf.sparse_placeholder(tf.float32)
    x.note = x.op.note = "kept"
    fetches = [tf.gradients([[x[0] * 2, x[1] * x[1]]], x), sparse, tf.constant([-1], tf.uint8), x * [1e300, 1]]
    found = _run(tf, fetches, {x: [1, 3], sparse: [[[0, 1]], [1.0], [2, 2]]})
    return found, _run(tf, tf.constant(x.note + x.op.note), []), type(x) in [tf.Tensor], tf.gradients(1.0, x)
