"""Queues, readers, input producers and batching."""

import numpy as np


def _drain(tf, fetches):
    """Everything that the pipeline gives, and the names that it has made."""
    results = []
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(coord=coord)
        with coord.stop_on_exception():
            while True:
                results.append(session.run(fetches))
        coord.join(threads)
    summaries = [summary.op.name for summary in tf.get_collection("summaries")]
    return results, [variable.name for variable in tf.local_variables()], summaries, len(threads)


def _write(name, data):
    with open(name, "wb") as file:
        file.write(data)
    return name


def by_hand(tf):
    named = tf.FIFOQueue(5, [tf.int32, tf.string], [(2,), ()], names=["b", "a"])
    padding = tf.PaddingFIFOQueue(5, tf.int32, [[None]])
    shuffling = tf.RandomShuffleQueue(9, 2, tf.int32, (), seed=3)
    with tf.Session() as session:
        session.run(named.enqueue_many({"a": ["x", "y", "z"], "b": [[1, 2], [3, 4], [5, 6]]}))
        session.run(shuffling.enqueue_many([list(range(8))]))
        for row in [1], [2, 3]:
            session.run(padding.enqueue([row]))
        session.run(named.close())
        fetches = [named.dequeue(), named.size(), named.dequeue_up_to(4), named.is_closed()]
        fetches += [padding.dequeue_many(2), shuffling.dequeue_many(6)]
        described = [(x.name, x.shape.as_list()) for x in (fetches[0]["b"], fetches[2]["b"], *fetches[3:])]
        return [session.run(fetch) for fetch in fetches], described, named.name


def lines(tf):
    _write("a b.csv", b"head\r\n1\r\n2\r\n"), _write("c.csv", b"head\n3")
    names = tf.train.string_input_producer(tf.train.match_filenames_once("./*.csv"), 2, seed=1)
    batch = tf.train.batch(tf.TextLineReader(1).read(names)[1:], 4, allow_smaller_final_batch=True)
    return _drain(tf, batch), batch.name, batch.shape.as_list()


def other_readers(tf):
    with tf.python_io.TFRecordWriter("r", tf.python_io.TFRecordCompressionType.GZIP) as writer:
        writer.write(b"one"), writer.write(b"two")
    options = tf.python_io.TFRecordOptions(tf.python_io.TFRecordCompressionType.GZIP)
    readers = [tf.TFRecordReader(options=options), tf.WholeFileReader(), tf.FixedLengthRecordReader(2, 1)]
    files = [["r"], [_write("w", b"whole")] * 2, [_write("f", b"-abcd")]]
    queues = [tf.train.string_input_producer(names, 1, False) for names in files]
    return _drain(tf, [reader.read(queue) for reader, queue in zip(readers, queues)])


def shuffled_slices(tf):
    x, y = tf.train.slice_input_producer([np.arange(10).reshape(5, 2), list("abcde")], 2, seed=4)
    # With all of them in reserve, the order does not depend on the threads.
    batch = tf.train.shuffle_batch({"y": y, "x": x}, 3, 20, 10, seed=5)
    return _drain(tf, batch), {key: (value.name, value.shape.as_list()) for key, value in batch.items()}


def padded_and_sparse(tf):
    count = tf.train.range_input_producer(4, 1, False).dequeue() + 1
    row = tf.range(count)
    sparse = tf.SparseTensor(tf.cast(row[:, None], tf.int64), row * 2, [tf.cast(count, tf.int64)])
    dense, sparse = tf.train.batch([row, sparse], 2, dynamic_pad=True)
    return _drain(tf, [dense, sparse.indices, sparse.values, sparse.dense_shape]), sparse.shape.ndims


def many_at_once(tf):
    sparse = tf.SparseTensor([[0, 1], [2, 0]], [1.5, 2.5], [3, 2])
    dense, sparse = tf.train.batch([tf.train.limit_epochs(tf.range(3), 2), sparse], 2, enqueue_many=True)
    return _drain(tf, [dense, tf.sparse.to_dense(sparse)])


def many_threads_lose_nothing(tf):
    sources = [[tf.train.input_producer(tf.range(50) + start, num_epochs=1).dequeue()] for start in (0, 50)]
    joined = tf.train.batch_join(sources, 7, allow_smaller_final_batch=True)
    mixed = tf.train.shuffle_batch_join([[joined]] * 3, 6, 20, 5, enqueue_many=True, allow_smaller_final_batch=True)
    last = tf.train.batch([mixed], 100, num_threads=4, enqueue_many=True)
    batches, *names = _drain(tf, last)
    return sorted(batches[0]) == list(range(100)), names
