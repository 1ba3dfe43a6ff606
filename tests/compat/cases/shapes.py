import numpy as np


def dimensions(tf):
    x = tf.placeholder(tf.float32, [None, 4, 3])
    batch, rows, columns = x.get_shape()
    sums = [rows * columns, rows + 1, 2 * rows, rows // 3, 9 % rows, batch * rows, np.prod(x.shape[1:])]
    truths = [
        rows == 4,
        batch == 4,
        batch != 4,
        rows > 3,
        batch < 3,
        bool(tf.constant(1).shape),
        bool(tf.TensorShape(None)),
    ]
    texts = ["%s" % x.shape, repr(x.shape), str(x.shape[1:2]), "%d" % rows, str(batch)]  # noqa: UP031
    return [[each.value for each in sums], truths, texts, list(range(columns)), x.shape.as_list()]


def dimensions_as_sizes(tf):
    x = tf.placeholder(tf.float32, [None, 4, 3])
    _, rows, columns = x.shape
    made = [
        tf.reshape(x, [-1, rows * columns]),
        tf.get_variable("w", [columns, 2]),
        tf.zeros(x.shape[1:]),
        tf.one_hot([1], rows),
        tf.tile(x, [1, columns, 1]),
        tf.placeholder(tf.float32, x.shape),
        tf.placeholder(tf.float32, [x.shape[0], rows]),
        tf.range(rows),
        x[:, : rows - 1],
        tf.convert_to_tensor(x.shape[1:]),
    ]
    return [[each.shape.as_list(), each.dtype.base_dtype.name, isinstance(each.shape, tf.TensorShape)] for each in made]
