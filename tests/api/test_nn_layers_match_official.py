"""The convolutions, pooling and losses of tf.nn that follow TensorFlow 2, against their official namesakes."""

import re

import numpy as np
import pytest
from helpers.generated_calls import FLOATS, INDICES, Call, Recipes

from api.test_nn_matches_official import NUMBERS, WIDE, accepts_more, finite, is_more_precise, usually

recipes = Recipes(dialect=2)
LAYOUTS = {1: "NWC", 2: "NHWC", 3: "NDHWC"}
# The official package needs oneDNN for some dilations, and known sizes for others. test_nn_layers.py checks those.
lacks_kernel = accepts_more("dilat", "rank", "None values", "partially known", "squeeze_batch_dims")


def batch(draw, spatial_rank, dtype=WIDE, channels=2, leading=((1,), (2,))):
    sizes = [draw.integer(3, 8 - spatial_rank) for _ in range(spatial_rank)]
    return finite(draw, (*draw.choice(*leading), *sizes, channels), dtype)


def sizes(draw, count, largest=2):
    each = [draw.integer(1, largest) for _ in range(count)]
    return draw.choice(each[0], each[:1], each, [1, *each, 1])


def filters(draw, x, count, *channels):
    return finite(draw, (*(draw.integer(1, 2) for _ in range(count)), *channels), x.dtype)


def mode(draw):
    return draw.choice("SAME", "VALID")


def spatial_rank(draw):
    return int(re.search(r"(\d)d", draw.name)[1])


@recipes.add("nn.crelu")
def crelu(draw):
    x = draw.tensor(draw.shape(1), NUMBERS)
    return Call(x, draw.maybe_fed(draw.axis(x)))


@recipes.add("nn.conv3d", differs=lacks_kernel)
def conv3d(draw):
    x = batch(draw, 3, leading=[(1,), (2,), (2, 2)])
    strides, dilations = ([1, *(draw.integer(1, 2) for _ in range(3)), 1] for _ in range(2))
    kernel = filters(draw, x, 3, draw.choice(2, 2, 2, 3), 3)
    return Call(x, kernel, strides, mode(draw), dilations=draw.choice(None, None, dilations))


@recipes.add("nn.convolution", differs=lacks_kernel)
def convolution(draw):
    count = draw.integer(1, 3)
    x = batch(draw, count, leading=[(1,), (2,), (2,), (2, 2)])
    strides, dilations = draw.choice((sizes(draw, count), None), (None, sizes(draw, count)), (2, 2))
    return Call(x, filters(draw, x, count, 2, 3), strides, mode(draw), draw.choice(None, LAYOUTS[count]), dilations)


@recipes.add("nn.atrous_conv2d", differs=lacks_kernel)
def atrous_conv2d(draw):
    x = batch(draw, 2)
    return Call(x, filters(draw, x, 2, draw.choice(2, 2, 1), 4), draw.choice(0, 1, 2, 2, 2), mode(draw))


@recipes.add("nn.separable_conv2d", differs=lacks_kernel)
def separable_conv2d(draw):
    x, multiplier = batch(draw, 2), draw.integer(1, 2)
    stride, dilations = draw.choice((1, None), (2, None), (1, [2, 2]), (1, [1, 2]))
    mixing = finite(draw, (1, 1, 2 * multiplier, 3), x.dtype)
    padding = draw.choice("SAME", "VALID", [[0, 0], [1, 0], [1, 2], [0, 0]])
    return Call(x, filters(draw, x, 2, 2, multiplier), mixing, [1, stride, stride, 1], padding, None, dilations)


@recipes.add("nn.conv1d_transpose nn.conv3d_transpose", differs=lacks_kernel)
def transpose(draw):
    count = spatial_rank(draw)
    x, padding, stride = batch(draw, count), mode(draw), draw.integer(1, 2)
    kernel = filters(draw, x, count, 3, 2)
    lengths = [
        size * stride if padding == "SAME" else (size - 1) * stride + taps
        for size, taps in zip(x.shape[1:-1], kernel.shape, strict=False)
    ]
    return Call(x, kernel, draw.maybe_fed([x.shape[0], *lengths, 3]), stride, padding)


@recipes.add("nn.dilation2d")
def dilation2d(draw):
    x = batch(draw, 2, (*WIDE, "int32"))
    strides, dilations = ([1, draw.integer(1, 2), draw.integer(1, 2), 1] for _ in range(2))
    return Call(x, filters(draw, x, 2, draw.choice(2, 2, 2, 1)), strides, mode(draw), "NHWC", dilations)


@recipes.add("nn.max_pool1d nn.max_pool2d nn.max_pool3d nn.avg_pool1d nn.avg_pool2d nn.avg_pool3d")
def pool_of_one_rank(draw):
    count = spatial_rank(draw)
    explicit = [[0, 0], *([draw.integer(0, 1), draw.integer(0, 1)] for _ in range(count)), [0, 0]]
    x, padding = batch(draw, count, ("float32", *FLOATS)), draw.choice("SAME", "VALID", explicit)
    return Call(x, sizes(draw, count, 3), sizes(draw, count), padding)


@recipes.add("nn.max_pool_with_argmax")
def with_argmax(draw):
    x, dtype = batch(draw, 2, FLOATS), draw.choice("int64", "int32")
    return Call(x, sizes(draw, 2, 3), sizes(draw, 2), mode(draw), "NHWC", dtype, draw.flag())


@recipes.add("nn.pool", differs=accepts_more("inconsistency between CPU and GPU", "rank"))
def pool(draw):
    count = draw.integer(1, 3)
    window, steps = ([draw.integer(1, 2) for _ in range(count)] for _ in range(2))
    strides, dilations = draw.choice((steps, None), (None, steps), (None, None), (steps, steps))
    kind = draw.choice("MAX", "AVG")
    return Call(batch(draw, count, "float32"), window, kind, strides, mode(draw), None, dilations)


@recipes.add("nn.depth_to_space nn.space_to_depth")
def blocks(draw):
    shape = draw.choice(0, 1, 2), draw.choice(2, 4, 6), draw.choice(2, 6), draw.choice(4, 4, 9, 36)
    return Call(draw.tensor(usually(draw, shape)), draw.choice(1, 2, 2, 2, 3))


def is_true_at_zero(aspect, call, ours, theirs):
    """At a logit of 0, the official gradient is that of neither side. test_nn_layers.py checks ours there."""
    return (aspect == "gradient" and not call.arguments[1].value.all()) or is_more_precise(aspect, call, ours, theirs)


@recipes.add("nn.weighted_cross_entropy_with_logits", differs=is_true_at_zero)
def weighted_entropy(draw):
    x = finite(draw)
    weight = draw.choice(2, 0.25, finite(draw, draw.broadcastable(x.shape), x.dtype))
    return Call(draw.fed(draw.random.random(usually(draw, x.shape)), x.dtype), x, weight)


@recipes.add("nn.log_poisson_loss", differs=is_more_precise)
def poisson(draw):
    x = finite(draw)
    return Call(draw.fed(draw.random.integers(0, 9, usually(draw, x.shape)) / 2, x.dtype), x, draw.flag())


def label_rows(draw, count, frames, classes, blank, shortest):
    """Rows that fit their frames even if each label repeats, padded with what is no label."""
    lengths = [draw.integer(shortest, (frames[row] + 1) // 2) for row in range(count)]
    labels = draw.random.choice([label for label in range(classes) if label != blank % classes], (count, 3))
    return np.where(np.arange(3) < np.c_[lengths], labels, draw.choice(0, -1)), lengths


def with_sparse_labels(tf, name):
    def call(labels, logits, label_length, *arguments):
        if label_length is None:
            labels = tf.SparseTensor(*labels)
        return tf.nn.ctc_loss(labels, logits, label_length, *arguments)

    return call


def is_close(aspect, call, ours, theirs):
    """The official loss for dense labels lacks float64, and adds up in another order."""
    if aspect == "accepts":
        return any(given.dtype == "float64" or given.static_shape is None for given in call.inputs)
    return is_more_precise(aspect, call, ours, theirs)


@recipes.add("nn.ctc_loss", with_sparse_labels, is_close)
def ctc_loss(draw):
    count, classes, is_sparse, time_major = draw.integer(1, 3), draw.integer(2, 4), draw.flag(0.7), draw.flag()
    frames, blank = [draw.integer(1, 5) for _ in range(count)], draw.integer(-classes, classes - 1)
    blank = draw.choice(blank, None) if not is_sparse else blank
    labels, lengths = label_rows(draw, count, frames, classes, blank or 0, is_sparse)
    logits = finite(draw, (5, count, classes) if time_major else (count, 5, classes), (*WIDE, "float16"))
    if not is_sparse:
        dtype = draw.choice(*INDICES)
        return Call(draw.fed(labels, dtype), logits, draw.fed(lengths, dtype), frames, time_major, None, blank)
    places = np.argwhere(np.arange(3) < np.c_[lengths])
    parts = draw.fed(places), draw.fed(labels[tuple(places.T)], "int32"), [count, 3]
    return Call(parts, logits, None, draw.maybe_fed(frames), time_major, None, blank)


def with_flat_paths(tf, name):
    def call(*arguments):
        paths, scores = getattr(tf.nn, name.removeprefix("nn."))(*arguments)
        return [*(part for path in paths for part in (path.indices, path.values, path.dense_shape)), scores]

    return call


@recipes.add("nn.ctc_greedy_decoder nn.ctc_beam_search_decoder", with_flat_paths)
def decoder(draw):
    logits = finite(draw, (4, draw.integer(1, 3), draw.integer(2, 4)), WIDE)
    frames = draw.maybe_fed([draw.choice(0, 1, 2, 3, 4, 4, 4, 5) for _ in range(logits.shape[1])])
    if "greedy" in draw.name:
        return Call(logits, frames, draw.flag(), draw.choice(None, 0, 1, -2))
    return Call(logits, frames, draw.choice(1, 2, 10, 10), draw.integer(1, 2))


def marks(name):
    return [pytest.mark.kernels] if re.search(r"conv|pool", name) else []


@pytest.mark.parametrize("name", [pytest.param(name, marks=marks(name)) for name in recipes])
def test_namesake(official, name):
    recipes.check(official, name)
