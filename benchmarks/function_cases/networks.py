"""The convolutions, pooling and losses of `tf.nn` that follow TensorFlow 2."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case


class Inputs:
    """Float32 sequences, images and volumes of four channels, with filters for them, and what CTC needs."""

    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        values = np.random.default_rng(0).uniform(0.1, 0.9, (side, 4 * side)).astype(np.float32)
        shapes = [(1, side * side, 4), (1, side, side, 4), (1, side // 2, side // 2, 4, 4)]
        self.x, self.shapes = make(values), shapes
        self.sequence, self.image, self.volume = (make(values.reshape(shape)) for shape in shapes)
        self.w1, self.w2, self.w3 = (make(np.ones((*[3] * count, 4, 4), np.float32)) for count in (1, 2, 3))
        self.mixing, self.element = make(np.ones((1, 1, 16, 4), np.float32)), make(np.ones((2, 2, 4), np.float32))
        frames, count, width = min(side, 100), max(side // 16, 1), min(side // 2, 20)
        self.logits = make(np.resize(values, (frames, count, 16)))
        self.frames, self.lengths = (make(np.full(count, size, np.int32)) for size in (frames, width))
        self.labels = make(np.resize(np.arange(1, 15, dtype=np.int32), (count, width)))


ONES = [1] * 5
CASES: dict[str, Case] = {
    "atrous_conv2d": lambda tf, i: tf.nn.atrous_conv2d(i.image, i.w2, 2, "SAME"),
    "avg_pool1d": lambda tf, i: tf.nn.avg_pool1d(i.sequence, 2, 2, "SAME"),
    "avg_pool2d": lambda tf, i: tf.nn.avg_pool2d(i.image, 2, 2, "SAME"),
    "avg_pool3d": lambda tf, i: tf.nn.avg_pool3d(i.volume, 2, 2, "SAME"),
    "conv1d_transpose": lambda tf, i: tf.nn.conv1d_transpose(i.sequence, i.w1, i.shapes[0], 1),
    "conv3d": lambda tf, i: tf.nn.conv3d(i.volume, i.w3, ONES, "SAME"),
    "conv3d_transpose": lambda tf, i: tf.nn.conv3d_transpose(i.volume, i.w3, i.shapes[2], 1),
    "convolution": lambda tf, i: tf.nn.convolution(i.image, i.w2, padding="SAME"),
    "crelu": lambda tf, i: tf.nn.crelu(i.x),
    "ctc_beam_search_decoder": lambda tf, i: tf.nn.ctc_beam_search_decoder(i.logits, i.frames, 4),
    "ctc_greedy_decoder": lambda tf, i: tf.nn.ctc_greedy_decoder(i.logits, i.frames),
    "ctc_loss": lambda tf, i: tf.nn.ctc_loss(i.labels, i.logits, i.lengths, i.frames),
    "depth_to_space": lambda tf, i: tf.nn.depth_to_space(i.image, 2),
    "dilation2d": lambda tf, i: tf.nn.dilation2d(i.image, i.element, ONES[1:], "SAME", "NHWC", ONES[1:]),
    "log_poisson_loss": lambda tf, i: tf.nn.log_poisson_loss(i.x, i.x),
    "log_poisson_loss, full": lambda tf, i: tf.nn.log_poisson_loss(i.x, i.x, True),
    "max_pool1d": lambda tf, i: tf.nn.max_pool1d(i.sequence, 2, 2, "SAME"),
    "max_pool2d": lambda tf, i: tf.nn.max_pool2d(i.image, 2, 2, "SAME"),
    "max_pool3d": lambda tf, i: tf.nn.max_pool3d(i.volume, 2, 2, "SAME"),
    "max_pool_with_argmax": lambda tf, i: tf.nn.max_pool_with_argmax(i.image, 2, 2, "SAME"),
    "pool": lambda tf, i: tf.nn.pool(i.image, [2, 2], "MAX", [2, 2]),
    "separable_conv2d": lambda tf, i: tf.nn.separable_conv2d(i.image, i.w2, i.mixing, ONES[1:], "SAME"),
    "space_to_depth": lambda tf, i: tf.nn.space_to_depth(i.image, 2),
    "weighted_cross_entropy_with_logits": lambda tf, i: tf.nn.weighted_cross_entropy_with_logits(i.x, i.x, 2.0),
}
