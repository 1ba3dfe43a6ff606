"""Iterators that change their dataset, and `tf.data.experimental`."""

import numpy as np


def _all(tf, session, element, feeds=None):
    results = []
    try:
        while True:
            results.append(session.run(element, feeds))
    except tf.errors.OutOfRangeError:
        return results


def reinitializable(tf):
    first = tf.data.Dataset.from_tensor_slices(({"a": [1, 2], "b": [3, 4]}, np.eye(2))).batch(2)
    second = tf.data.Dataset.from_tensor_slices(({"b": [5], "a": [6]}, np.ones((1, 2)))).batch(1)
    iterator = tf.data.Iterator.from_structure(first.output_types, tf.data.get_output_shapes(first))
    element, results = iterator.get_next(), []
    with tf.Session() as session:
        for dataset in first, second, first:
            session.run(iterator.make_initializer(dataset))
            results.append(_all(tf, session, element))
    return results, iterator.output_shapes[1].as_list(), iterator.output_types[0]["a"].name


def feedable(tf):
    handle = tf.placeholder(tf.string, [])
    element = tf.data.Iterator.from_string_handle(handle, {"b": tf.int64, "a": tf.int64}).get_next()
    first = tf.data.Dataset.range(2).map(lambda x: {"a": x, "b": -x}).make_one_shot_iterator()
    second = tf.data.make_initializable_iterator(tf.data.Dataset.range(3).map(lambda x: {"b": x, "a": x + 9}))
    own = first.get_next()
    tf.get_default_graph().finalize()
    with tf.Session() as session:
        session.run(second.initializer)
        start = session.run(own)
        return start, [_all(tf, session, element, {handle: session.run(i.string_handle())}) for i in (first, second)]


def sparse_elements(tf):
    dataset = tf.data.Dataset.from_tensors((1, tf.SparseTensor([[1]], [2.5], [3])))
    iterator = tf.data.Iterator.from_structure(
        dataset.output_types, dataset.output_shapes, None, dataset.output_classes
    )
    with tf.Session() as session:
        session.run(iterator.make_initializer(dataset))
        return session.run(tf.sparse.to_dense(iterator.get_next()[1])), dataset.output_classes[1] is tf.SparseTensor


def transformations(tf):
    with open("records", "wb") as file:
        file.write(b"-aabbcc--")
    e, numbers = tf.data.experimental, tf.data.Dataset.range(1, 7)
    datasets = [
        tf.data.FixedLengthRecordDataset(["records"], 2, header_bytes=1, footer_bytes=2),
        numbers.apply(e.map_and_batch(lambda x: x * 2, 4, drop_remainder=True)).prefetch(e.AUTOTUNE),
        numbers.apply(e.parallel_interleave(tf.data.Dataset.range, cycle_length=2, block_length=2)),
        numbers.apply(e.shuffle_and_repeat(1, 2)).batch(5).apply(e.unbatch()),
        numbers.map(tf.range).apply(e.bucket_by_sequence_length(tf.size, [3], [2, 3])),
        numbers.apply(e.group_by_window(lambda x: x % 2, lambda _, window: window.batch(2), window_size=2)),
        numbers.map(lambda x: tf.gather([7, 8, 9], x)).apply(e.ignore_errors()),
    ]
    with tf.Session() as session:
        return [_all(tf, session, dataset.make_one_shot_iterator().get_next()) for dataset in datasets]
