"""Idioms of published programs."""

import numpy as np


def case_runs_only_awaited_assignments(tf):
    which, awaited, stray = tf.placeholder(tf.int32, []), tf.Variable(0), tf.Variable(0)

    def adding(amount):
        tf.assign_add(stray, 1)
        return tf.assign_add(awaited, amount).op

    result = tf.case([(which < 1, lambda: adding(1)), (which < 2, lambda: adding(10))], lambda: adding(100))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [[session.run(result, {which: index}), *session.run([awaited, stray])] for index in range(3)]


def tensor_as_drop_remainder(tf):
    drops, numbers, results = tf.placeholder(tf.bool, []), tf.data.Dataset.range(3), []
    windows = numbers.window(2, drop_remainder=drops).flat_map(lambda window: window.batch(2))
    for dataset in numbers.batch(2, drops), numbers.padded_batch(2, [], None, drops), windows:
        count = dataset.reduce(0, lambda total, batch: total + tf.size(batch))
        with tf.Session() as session:
            results.append([session.run(count, {drops: value}) for value in (True, False)])
    return results, [numbers.batch(2, flag).output_shapes.as_list() for flag in (drops, tf.constant(True))]


def dataset_with_options_before_its_file(tf):
    options = tf.data.Options()
    options.experimental_deterministic = False
    options.experimental_threading.max_intra_op_parallelism = 1
    options.experimental_optimization.map_parallelization = True
    line = tf.data.TextLineDataset("later.txt").with_options(options).make_one_shot_iterator().get_next()
    never = tf.data.TFRecordDataset("never").make_one_shot_iterator().get_next()
    with open("later.txt", "w") as file:
        file.write("first\n")
    with tf.Session() as session:
        try:
            return session.run(never)
        except tf.errors.NotFoundError:
            return session.run(line).decode()


def exact_type_of_tensors(tf):
    values = tf.placeholder(tf.float32), tf.Tensor(tf.constant(1).op, 0, tf.int32), tf.Variable(1), np.ones(1)
    return [[type(value) is tf.Tensor, isinstance(value, tf.Tensor)] for value in values]


def convolution_in_plane(tf):
    images = np.random.RandomState(0).randn(1, 4, 3, 2).astype(np.float32)
    kernel, bias = tf.constant_initializer([1, -2, 3, 4, 5, -6]), tf.ones_initializer()
    result = tf.contrib.slim.conv2d_in_plane(
        tf.constant(images), [3, 2], 2, weights_initializer=kernel, biases_initializer=bias
    )
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(result), [[each.name, each.shape.as_list()] for each in tf.global_variables()]
