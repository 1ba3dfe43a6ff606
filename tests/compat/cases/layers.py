"""tf.layers, tf.contrib.layers and slim."""

import importlib
import zlib

import numpy as np


def _loaded(tf):
    """A session in which each variable has values that depend on its place in the collection."""
    session, random = tf.Session(), np.random.RandomState(0)
    session.run(tf.global_variables_initializer())
    for variable in tf.global_variables():
        if variable.dtype.is_floating and "local_step" not in variable.name:
            low = 0.5 if "variance" in variable.name else -0.5
            variable.load(random.uniform(low, low + 1, variable.shape.as_list()), session)
    return session


def _digest(value):
    flat = np.asarray(value, np.float64).ravel()
    return float(flat @ np.cos(np.arange(flat.size)))


def _trained(tf, build, shape=(3, 6, 5, 4)):
    """What `build(x, is_training)` makes, and what it gives in two steps of training and then in inference."""
    with tf.Graph().as_default():
        x, is_training = tf.placeholder(tf.float32, (None, *shape[1:])), tf.placeholder(tf.bool, ())
        y = build(x, is_training)
        updates, penalties = tf.get_collection("update_ops"), tf.get_collection("regularization_losses")
        loss = tf.add_n([tf.reduce_mean(tf.sin(y)), *penalties])
        gradients = tf.gradients(loss, [x, *tf.trainable_variables()])
        found = {
            "variables": [f"{v.name} {v.shape.as_list()} {v.trainable}" for v in tf.global_variables()],
            "model": [v.name for v in tf.get_collection("model_variables")],
            "penalties": [penalty.name for penalty in penalties],
            "updates": len(updates),
            "shape": y.shape.as_list(),
            "steps": [],
        }
        random = np.random.RandomState(1)
        with _loaded(tf) as session:
            for flag in (True, True, False):
                feeds = {x: random.normal(0.3, 1, shape), is_training: flag}
                results = session.run([y, loss, gradients, updates], feeds)
                values = [*results[:2], *results[2], *session.run(tf.global_variables())]
                found["steps"].append(_digest([_digest(value) for value in values]))
        return found


def dense_and_convolutional_layers(tf):
    layers, l2 = tf.layers, tf.contrib.layers.l2_regularizer(0.1)

    def images(x, _):
        x = layers.conv2d(x, 3, (3, 2), padding="SAME", dilation_rate=2, activation=tf.tanh, kernel_regularizer=l2)
        x = layers.conv2d_transpose(x, 2, 3, 2, use_bias=False, name="up")
        x = layers.separable_conv2d(x, 3, 2, depth_multiplier=2, activation="tanh", depthwise_regularizer=l2)
        x = layers.average_pooling2d(layers.max_pooling2d(x, 2, 2), 3, 2, "same")
        return layers.dense(layers.flatten(layers.dense(x, 3)), 2, activity_regularizer=l2)

    def sequences(x, _):
        x = layers.conv1d(x, 3, 2, padding="causal", dilation_rate=2)
        return layers.max_pooling1d(layers.separable_conv1d(x, 2, 3, 2, "same"), 2, 1)

    def volumes(x, _):
        return layers.average_pooling3d(layers.conv3d_transpose(layers.conv3d(x, 2, 2), 2, 2, 2, "same"), 2, 2)

    found = [_trained(tf, images), _trained(tf, sequences, (2, 7, 3)), _trained(tf, volumes, (2, 3, 4, 3, 2))]
    del found[0]["penalties"][-1]  # the name of an activity's penalty is that of an inner op
    return found


def batch_normalization(tf):
    core, slim = tf.layers.batch_normalization, tf.contrib.slim.batch_norm
    forms = [
        lambda x, flag: core(x, momentum=0.6, training=True),
        lambda x, flag: core(x, momentum=0.6, training=flag),
        lambda x, flag: core(x, axis=2, momentum=0.6, training=flag, fused=False, center=False),
        lambda x, flag: core(x, training=True, trainable=False),
        lambda x, flag: core(x, scale=False),
        lambda x, flag: slim(x, 0.6, is_training=flag),
        lambda x, flag: slim(x, 0.6, scale=True, epsilon=1e-7, updates_collections=None, is_training=flag),
        lambda x, flag: slim(x[:, 0, 0], 0.6, scale=True),
        lambda x, flag: slim(x[:, 0], 0.6, scale=True, updates_collections=None),
        lambda x, flag: slim(x, 0.6, zero_debias_moving_mean=True, is_training=flag),
    ]
    return [_trained(tf, form) for form in forms]


def slim_network(tf):
    slim = tf.contrib.slim

    def network(x, is_training):
        weighted = [slim.conv2d, slim.separable_conv2d, slim.fully_connected]
        with slim.arg_scope(weighted, activation_fn=tf.tanh, weights_regularizer=slim.l1_l2_regularizer(0.1, 0.2)):
            with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm) as normalized:
                x = slim.repeat(x, 2, slim.conv2d, 4, 3, scope="block")
            x = slim.separable_conv2d(slim.separable_conv2d(x, None, 3, 2), 4, 3, rate=2)
            x = slim.group_norm(slim.instance_norm(slim.conv2d_transpose(x, 4, 2, 2)), 2)
            with slim.arg_scope(normalized), slim.arg_scope([slim.batch_norm], is_training=is_training):
                x = slim.layer_norm(slim.max_pool2d(slim.conv2d(x, 2, 1), 3))
            x = slim.stack(slim.flatten(slim.dropout(x, is_training=False)), slim.fully_connected, [3, 4])
            return slim.softmax(slim.bias_add(x))

    return _trained(tf, network)


def scopes_and_reuse(tf):
    x = tf.placeholder(tf.float32, (None, 3))
    layer, names = tf.layers.Dense(3, tf.nn.relu), []
    for reuse in (None, True):
        with tf.variable_scope("net", reuse=reuse):
            outputs = [tf.layers.dense(x, 2), layer(x), tf.layers.dense(x, 2, name="last"), tf.layers.flatten(x)]
            names += [output.name for output in outputs]
        layer = tf.layers.Dense(3, tf.nn.relu)
    shared = [tf.layers.dense(x, 2, name="shared", reuse=tf.AUTO_REUSE).name for _ in range(2)]
    twice = [layer(x).name, layer(x).name, layer.scope_name, [v.name for v in layer.variables]]
    return names, shared, twice, [v.name for v in tf.global_variables()]


def end_points_and_picking_variables(tf):
    slim, x = tf.contrib.slim, tf.placeholder(tf.float32, (1, 4, 4, 2))
    functions = [slim.conv2d, slim.max_pool2d, slim.flatten, slim.fully_connected, slim.batch_norm]
    with tf.variable_scope("net"), slim.arg_scope(functions, outputs_collections="ends"):
        x = slim.conv2d(x, 2, 1, normalizer_fn=slim.batch_norm, variables_collections={"weights": ["kept"]})
        x = slim.fully_connected(slim.flatten(slim.max_pool2d(x, 2)), 2, scope="logits")
    slim.model_variable("extra", [2])
    picked = [
        slim.get_variables_to_restore(exclude=["net/logits"]),
        slim.get_variables_by_name("weights", "net"),
        slim.get_model_variables(suffix="beta"),
        slim.filter_variables(tf.global_variables(), ["Conv"], ["moving"]),
        tf.get_collection("kept"),
    ]
    ends = {alias: end.name for alias, end in slim.utils.convert_collection_to_dict("ends").items()}
    sizes = slim.model_analyzer.analyze_vars(tf.trainable_variables())
    return ends, [[v.name for v in group] for group in picked], sizes, slim.softmax(x, scope="Predictions").name


def initializers_have_their_spread(tf):
    layers = tf.contrib.layers
    recipes = [layers.xavier_initializer(seed=1), layers.xavier_initializer(False, 1)]
    recipes += [layers.variance_scaling_initializer(mode=mode, seed=1) for mode in ("FAN_IN", "FAN_OUT")]
    with tf.Session() as session:
        return [np.std(session.run(recipe([3, 3, 8, 16]))) for recipe in recipes]


def restoring_part_of_a_model(tf):
    slim = tf.contrib.slim
    slim.fully_connected(tf.zeros([1, 2]), 2, scope="old")
    with _loaded(tf) as session:
        path = tf.train.Saver().save(session, "./model")
        slim.embed_sequence([0], 2, 2, initializer=tf.ones_initializer())
        found = []
        for restore in (
            slim.assign_from_checkpoint_fn(path, slim.get_model_variables(), ignore_missing_vars=True),
            lambda session: session.run(*slim.assign_from_checkpoint(path, slim.get_variables("old"))),
            slim.assign_from_values_fn({"old/biases": np.arange(2), "old/weights": np.arange(4)}),
        ):
            session.run(tf.global_variables_initializer())
            restore(session)
            found.append(session.run(tf.global_variables()))
        return found


def slim_losses(tf):
    losses, random = tf.contrib.slim.losses, np.random.RandomState(0)
    x, y = tf.constant(random.rand(3, 3), tf.float32), tf.one_hot([0, 2, 1], 3)
    for weights in (2.0, [1.0, 0.0, 3.0], [[1.0], [0.0], [3.0]]):
        for loss in (losses.absolute_difference, losses.mean_squared_error, losses.log_loss):
            loss(x, y, weights)
        losses.softmax_cross_entropy(x, y, weights, 0.1)
        losses.sigmoid_cross_entropy(x, y, weights, 0.1)
        losses.sparse_softmax_cross_entropy(x, tf.constant([0, 2, 1]), weights)
        losses.cosine_distance(x, y, 1, weights)
    with tf.Session() as session:
        return session.run([losses.get_losses(), losses.get_total_loss(), losses.hinge_loss(x, y)])


def _small_loss(tf):
    slim, x = tf.contrib.slim, tf.constant(np.random.RandomState(0).randn(4, 3), tf.float32)
    x = slim.fully_connected(x, 2, tf.tanh, slim.batch_norm, weights_initializer=tf.constant_initializer(np.arange(6)))
    return tf.reduce_sum(tf.sin(x + 1))


def training_steps(tf):
    loss, step = _small_loss(tf), tf.train.get_or_create_global_step()
    scaled = {tf.trainable_variables()[1]: 3.0}
    steps = [
        tf.contrib.layers.optimize_loss(loss, step, 0.1, "Momentum", None, scaled, 0.5, lambda rate, _: rate / 2),
        tf.contrib.slim.learning.create_train_op(
            loss, tf.train.GradientDescentOptimizer(0.1), clip_gradient_norm=0.5, gradient_multipliers=scaled
        ),
    ]
    with _loaded(tf) as session:
        return [session.run(op) for op in steps * 2], session.run({v.name: v for v in tf.global_variables()})


def a_training_loop_goes_on_from_its_checkpoint(tf):
    found = []
    for steps in (2, 4):
        with tf.Graph().as_default():
            step = tf.contrib.slim.learning.create_train_op(_small_loss(tf), tf.train.GradientDescentOptimizer(0.1))
            found.append(tf.contrib.slim.learning.train(step, "run", number_of_steps=steps))
    return found


def published_networks(tf):
    nets, slim, found = _nets(tf), tf.contrib.slim, []
    for module, name in ((nets.resnet_v1, "resnet_v1"), (nets.resnet_v2, "resnet_v2")):
        block, network = getattr(module, name + "_block"), getattr(module, name)
        with tf.Graph().as_default(), slim.arg_scope(module.resnet_arg_scope()):
            x = tf.constant(np.random.RandomState(0).randn(2, 33, 33, 3), tf.float32)
            logits, ends = network(
                x, [block("a", 1, 2, 2), block("b", 2, 2, 2), block("c", 1, 1, 1)], 3, output_stride=8
            )
            with _loaded(tf) as session:
                found.append([_checksum([v.name for v in tf.global_variables()]), _checksum(ends), session.run(logits)])
    with slim.arg_scope(nets.vgg.vgg_arg_scope()):
        logits, ends = nets.vgg.vgg_16(tf.placeholder(tf.float32, (None, 224, 224, 3)))
    return (
        found,
        _checksum([f"{v.name} {v.shape.as_list()}" for v in tf.global_variables()]),
        _checksum(ends),
        logits.name,
    )


def _checksum(names):
    return zlib.crc32(" ".join(names).encode())


def _nets(tf):
    return importlib.import_module(tf.__name__ + ".contrib.slim.nets")


def records_are_decoded_and_evaluated(tf):
    slim, features = tf.contrib.slim, tf.train
    decoding = slim.tfexample_decoder
    with tf.Session() as session, tf.python_io.TFRecordWriter("a.tfrecord") as writer:
        for label, kind in enumerate((b"png", b"raw", b"png")):
            pixels = np.arange(label, label + 12, dtype=np.uint8).reshape(2, 2, 3)
            encoded = pixels.tobytes() if kind == b"raw" else session.run(tf.image.encode_png(pixels))
            record = {
                "image/encoded": features.Feature(bytes_list=features.BytesList(value=[encoded])),
                "image/format": features.Feature(bytes_list=features.BytesList(value=[kind])),
                "label": features.Feature(int64_list=features.Int64List(value=[label])),
                "side": features.Feature(float_list=features.FloatList(value=[label, 0.5])),
            }
            writer.write(features.Example(features=features.Features(feature=record)).SerializeToString())
    text, number = tf.FixedLenFeature((), tf.string), tf.FixedLenFeature((), tf.int64)
    decoder = decoding.TFExampleDecoder(
        {"image/encoded": text, "image/format": text, "label": number, "side": tf.VarLenFeature(tf.float32)},
        {
            "image": decoding.Image(shape=[2, 2, 3]),
            "label": decoding.Tensor("label"),
            "sides": decoding.Tensor("side"),
            "boxes": decoding.BoundingBox(["side"] * 4),
        },
    )
    dataset = slim.dataset.Dataset("*.tfrecord", tf.TFRecordReader, decoder, 3, None)
    image, label, boxes, sides = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False).get(
        ["image", "label", "boxes", "sides"]
    )
    size = tf.reduce_sum(boxes) + tf.reduce_sum(sides)
    images, labels, sizes = slim.prefetch_queue.prefetch_queue(tf.train.batch([image, label, size], 1)).dequeue()
    values, updates = slim.metrics.aggregate_metric_map(
        {
            "pixel": slim.metrics.streaming_mean(images),
            "size": slim.metrics.streaming_mean(sizes),
            "recall": slim.metrics.streaming_recall(labels > 0, labels > 1),
            "top": slim.metrics.streaming_recall_at_k([[0.1, 0.2, 0.3]], labels, 2),
        }
    )
    tf.summary.scalar("pixel", values["pixel"])
    slim.get_or_create_global_step()
    with _loaded(tf) as session:
        path = tf.train.Saver().save(session, "./model")
    return slim.evaluation.evaluate_once("", path, "logs", 3, eval_op=list(updates.values()), final_op=values)


def a_transposed_convolution_has_the_batch_size_that_it_is_given(tf):
    x = tf.placeholder(tf.float32, (None, 2, 2, 1))
    shapes = [[8, 4, 4, 3], [tf.shape(x)[0], 4, 4, 3]]
    return [tf.nn.conv2d_transpose(x, tf.ones([3, 3, 3, 1]), shape, [1, 2, 2, 1]).shape.as_list() for shape in shapes]


def averages_listed_as_trainable_get_no_gradients(tf):
    x, flag = tf.placeholder(tf.float32, (None, 2, 2, 1)), tf.placeholder(tf.bool, ())
    y = tf.contrib.slim.batch_norm(
        x, is_training=flag, updates_collections=None, variables_collections=["trainable_variables"]
    )
    return [(v.name, g is None) for g, v in zip(tf.gradients(y, tf.trainable_variables()), tf.trainable_variables())]


def contrib_normalizes_a_matrix_as_the_fused_kernel_does(tf):
    random, results = np.random.RandomState(0), []
    x, flag = tf.placeholder(tf.float32, (None, 3)), tf.placeholder(tf.bool, ())
    y = tf.contrib.layers.batch_norm(x, 0.5, scale=True, is_training=flag, updates_collections=None)
    loss = tf.reduce_sum(tf.sin(y))
    [slope] = tf.gradients(loss, x)
    [bend] = tf.gradients(tf.reduce_sum(tf.square(slope)), x)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for rows, is_training in ((7, True), (1, True), (5, False)):
            results.append(session.run([y, slope, bend], {x: random.rand(rows, 3) * 3, flag: is_training}))
        return results, session.run(tf.global_variables())
