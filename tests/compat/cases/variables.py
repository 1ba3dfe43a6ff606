"""Variables and scopes, as programs written for ref variables use them."""

import numpy as np


def _started(tf):
    session = tf.Session()
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    return session


def _names(items):
    return [item.name for item in items]


def scatter_family(tf):
    random = np.random.RandomState(0)
    v = tf.Variable(random.rand(4, 2).astype("f") + 1)
    rows = random.rand(2, 2).astype("f") + 1
    steps = [
        getattr(tf, "scatter_" + kind)(v, [3, 1], rows) for kind in ["update", "add", "sub", "mul", "div", "min", "max"]
    ]
    steps += [getattr(tf, "scatter_nd_" + kind)(v, [[0, 1], [2, 0]], [5, 7]) for kind in ("update", "add", "sub")]
    steps += [v.scatter_add(tf.IndexedSlices(rows, [0, 0])), v.scatter_nd_update([[1]], rows[:1])]
    steps += [tf.batch_scatter_update(v, [[1], [0], [0], [1]], [[1.0], [2], [3], [4]]), tf.scatter_update(v, 2, [8, 9])]
    session = _started(tf)
    return [session.run(step).copy() for step in steps]


def updates_of_updates(tf):
    v = tf.Variable([1.0, 2, 3], name="v")
    cleared = tf.assign(v, tf.zeros([3]))
    again = tf.assign_add(tf.scatter_add(cleared, [1], [5.0]), [1.0, 1, 1], name="again")
    session = _started(tf)
    return again.name, session.run("again:0").copy(), session.run(again).copy(), session.run(v)


def counting(tf):
    count = tf.count_up_to(tf.Variable(0), 2)
    session = _started(tf)
    seen = [session.run(count), session.run(count)]
    try:
        session.run(count)
    except tf.errors.OutOfRangeError:
        seen.append(-1)
    return seen


def changing_shape(tf):
    fixed, free = tf.Variable([1.0]), tf.Variable([1.0], validate_shape=False)
    grown = [tf.assign(v, tf.concat([v, [2.0, 3.0]], 0), validate_shape=False) for v in (fixed, free)]
    unknown = free.shape.ndims is None
    free.set_shape([None])
    session = _started(tf)
    return session.run(grown), session.run([fixed, free]), unknown, (free + 1).shape.as_list()


def variables_by_name(tf):
    w = tf.Variable([[1.0, 2.0]], "a name in the place of trainable", name="w")
    w.is_parameter = True
    found = tf.get_default_graph().get_tensor_by_name("w:0")
    session = _started(tf)
    values = session.run(["w:0", "w/read:0", found, found * 2, tf.gradients(w * w, found)[0]])
    values = [value.copy() for value in values]
    return values, session.run(tf.assign(found, [[3, 4]])), found.shape.as_list(), repr(w), _names(tf.all_variables())


def fed_variables(tf):
    w = tf.Variable([1.0, 2.0], name="w")
    looped = tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x * w), [0, tf.ones([2])])[1]
    uses = [w * 2, tf.gather(w, [1]), looped, tf.gradients(w * w, w)[0]]
    session = _started(tf)
    return [session.run(uses, {key: [5, 7]}) for key in (w, "w:0", "w/read:0")], session.run(uses)


def initialization(tf):
    a = tf.get_variable("a", initializer=[1.0, 2.0])
    b = tf.Variable(a * 2, name="b")
    c = tf.Variable(b.initialized_value() + a, name="c")
    tf.get_local_variable("d", [1])
    report, check = tf.report_uninitialized_variables(), tf.assert_variables_initialized()
    session = tf.Session()
    session.run(tf.initialize_variables([a]))
    seen = [[name.decode() for name in session.run(report)], session.run(tf.is_variable_initialized(b))]
    try:
        session.run(check)
    except tf.errors.FailedPreconditionError:
        seen.append("not yet")
    session.run([tf.initialize_all_variables(), tf.initialize_local_variables()])
    session.run(check)
    return seen, len(session.run(report)), session.run(c), _names(tf.trainable_variables())


def templates(tf):
    def scale(x, start):
        return x * tf.get_variable("w", initializer=start)

    first, second = (tf.make_template("scale", scale, start=start) for start in (2.0, 3.0))
    with tf.variable_scope("early"):
        third = tf.make_template("scale", scale, create_scope_now_=True, start=4.0)
    with tf.variable_scope("outer"):
        results = [second(1.0), first(1.0), third(1.0)]
    results += [first(5.0), second(5.0), third(5.0)]
    return _started(tf).run(results), _names(tf.global_variables()), _names(first.trainable_variables)


def scope_defaults(tf):
    def doubling(getter, name, *args, **kwargs):
        return tf.multiply(getter(name, *args, **kwargs), 2.0, name="doubled")

    with tf.variable_scope("a") as scope:
        scope.set_initializer(tf.constant_initializer(3))
        scope.set_regularizer(tf.nn.l2_loss)
        tf.get_variable("w", [2])
        tf.get_variable("b", [2], regularizer=tf.no_regularizer, trainable=False)
    with tf.variable_op_scope([], "ab"):
        tf.get_variable("w", [2])
    with tf.variable_scope("a", reuse=True, custom_getter=doubling):
        doubled = tf.get_variable("w")
    penalties = scope.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    listed = [_names(items) for items in (scope.global_variables(), scope.trainable_variables(), penalties, [doubled])]
    return listed, _started(tf).run([penalties, doubled])


def partitioners(tf):
    made = [tf.fixed_size_partitioner(8), tf.variable_axis_size_partitioner(50, max_shards=2)]
    made += [tf.variable_axis_size_partitioner(size, axis) for size in (1, 50, 10**6) for axis in (0, 1)]
    made += [tf.min_max_variable_partitioner(most, axis, 50) for most in (4, 100) for axis in (0, 1)]
    kinds = [((10, 3), tf.float32), ((7, 5), tf.float64), ((100, 1), tf.string), ((3, 100), tf.int32)]
    return [[int(n) for n in f(shape=tf.TensorShape(shape), dtype=dtype)] for f in made for shape, dtype in kinds]


def partitioned_training(tf):
    start = np.random.RandomState(0).rand(7, 2).astype("f")
    with tf.variable_scope("s", partitioner=tf.fixed_size_partitioner(3), regularizer=tf.nn.l2_loss):
        table = tf.get_variable("table", [7, 2], initializer=tf.constant(start))
        tf.get_variable("scalar", [], initializer=tf.ones_initializer())
        tf.create_partitioned_variables([2, 4], [1, 2], tf.ones_initializer())
    loss = tf.reduce_sum(tf.nn.embedding_lookup(table, [0, 5]) ** 2) + tf.reduce_sum(tf.matmul(tf.ones([1, 7]), table))
    step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss + tf.add_n(tf.get_collection("regularization_losses")))
    session = _started(tf)
    losses = [session.run([loss, step])[0] for _ in range(3)]
    saved = [tf.train.list_variables(tf.train.Saver(items).save(session, "./model")) for items in (None, [table])]
    return losses, _names(tf.global_variables()), saved, session.run(table.as_tensor())


def protos(tf):
    with tf.name_scope("s"):
        proto = tf.Variable(3.0, False, name="v").to_proto()
    v = tf.Variable.from_proto(proto)
    fields = [proto.variable_name, proto.initializer_name, proto.snapshot_name, v.to_proto("s").variable_name]
    return fields, v.trainable, tf.Session().run(v.initialized_value())


def assignments_and_branches(tf):
    taken = tf.placeholder(tf.bool, [])
    inside, ignored, outside, other = (tf.Variable(0.0) for _ in range(4))
    always = tf.assign_add(outside, 1.0)

    def when_true():
        tf.assign_add(ignored, 1.0)
        with tf.control_dependencies([tf.assign_add(inside, 1.0)]):
            return always + tf.get_variable("made", initializer=lambda: 10.0), tf.assign_add(other, 1.0)

    first, second = tf.cond(taken, when_true, lambda: (inside, 0.0))
    session = _started(tf)
    seen = []
    for fetch, choice in (first, True), (first, False), (second, True), (first, True):
        seen.append([float(session.run(fetch, {taken: choice})), session.run([inside, ignored, other])])
    return seen, _names(tf.global_variables())


def assignments_in_loops(tf):
    total = tf.Variable(0.0)

    def body(i):
        step = tf.get_variable("step", [], initializer=tf.constant_initializer(2))
        with tf.control_dependencies([tf.cond(i > 0, lambda: tf.assign_add(total, step), lambda: total)]):
            return i + 1

    done = tf.while_loop(lambda i: i < 4, body, [0], parallel_iterations=1)
    session = _started(tf)
    return session.run(done), session.run(total), _names(tf.global_variables())


def collections_in_branches(tf):
    training = tf.placeholder(tf.bool, [])
    mean, steps, w = tf.Variable(0.0), tf.Variable(0), tf.Variable(3.0)

    def when_training():
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.assign_add(mean, w))
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.group(tf.assign_add(steps, 1)))
        tf.add_to_collection("penalties", w * w)
        return w * 2

    result = tf.cond(training, lambda: tf.cond(training, when_training, lambda: w), lambda: w)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        updated = tf.identity(result)
    total = result + tf.add_n(tf.get_collection("penalties"))
    session = _started(tf)
    fetches = [result, updated, total, tf.gradients(total, w)]
    return [[session.run(fetch, {training: True}), session.run([mean, steps])] for fetch in fetches]


def lenient_branches(tf):
    taken = tf.placeholder(tf.bool, [])
    v = tf.Variable(1.0)
    train = tf.train.AdamOptimizer(0.5)
    results = [
        tf.cond(taken, lambda: tf.assign_add(v, 1.0).op, tf.no_op),
        tf.cond(taken, lambda: train.apply_gradients([(tf.constant(1.0), v)]), lambda: False),
        tf.cond(taken, lambda: [1], lambda: 2),
        tf.cond(taken, lambda: [1.0, "a"], lambda: [v, "b"])[0],
        tf.cond(taken, fn1=lambda: {"a": np.float32(2)}, fn2=lambda: {"a": v})["a"],
    ]
    session = _started(tf)
    return [[float(session.run(x, {taken: choice})), session.run(v)] for choice in (True, False) for x in results]


def reads_after_updates(tf):
    v, w = tf.Variable(1.0), tf.Variable(1.0)
    with tf.control_dependencies([tf.train.GradientDescentOptimizer(0.1).minimize(w * w)]):
        after_step = tf.constant(1.0)
    results = [tf.assign_add(v, 1.0) * v, after_step * w]
    session = _started(tf)
    return [session.run(results) for _ in range(3)], session.run(results[1], {after_step: 2.0})


def gradients_for_reads(tf):
    v = tf.Variable(3.0, name="v")
    reads = [v.value(), v._ref(), tf.convert_to_tensor(v), tf.get_default_graph().get_tensor_by_name("v/read:0")]
    return _started(tf).run([tf.gradients(v * v, read) for read in reads])


def variables_as_objects(tf):
    v = tf.get_variable("v", initializer=[[0.0], [2.0]], validate_shape=False)
    rows = tf.Variable(tf.gather(tf.Variable([1.0, 2.0]), [1]))
    held = np.array([v, rows])
    return bool(v), held.shape, held[1] is rows, v.shape.ndims is None, _started(tf).run(rows)


def scopes_as_objects(tf):
    block = tf.variable_scope("s")
    with block as scope:
        tf.get_variable("a", [1])
        scope.reuse_variables()
        scope._reuse = False
        tf.get_variable("b", [1])
    with block:
        tf.get_variable("c", [1])
    return _names(tf.global_variables())


def averages_in_branches(tf):
    training, average = tf.placeholder(tf.bool, []), tf.train.ExponentialMovingAverage(0.5)
    mean = tf.reduce_mean([[1.0], [3.0]], 0)

    def updated():
        with tf.control_dependencies([average.apply([mean])]):
            return tf.identity(mean)

    used = tf.cond(training, updated, lambda: average.average(mean))
    session = _started(tf)
    return [session.run(used, {training: x}) for x in (True, False, True, False)], used.shape.as_list()
