"""The programs that `tensorflow1.py` times, written for Python 3.7 and TensorFlow 1.

`dense` trains a small model and ends. `steps` answers each name on its standard input with the seconds of one step.
"""

from __future__ import annotations

import functools
import statistics
import sys
import time
from typing import Any, Callable  # noqa: UP035

import numpy as np
import tensorflow as tf

Step = Callable[[], object]
SIZES = {"small": (20, 16, 16, 32), "medium": (28, 64, 32, 128), "large": (35, 20, 512, 512)}  # time, batch, in, out
RANDOM = np.random.RandomState(0)


def classifier(features: Any, x: Any, shape: list[int]) -> Step:
    labels = tf.placeholder(tf.int32, [None])
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=tf.layers.dense(features, 10))
    step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(loss))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    feeds = {x: RANDOM.randn(*shape).astype(np.float32), labels: RANDOM.randint(10, size=shape[0])}
    return functools.partial(session.run, step, feeds)


def dense() -> Step:
    x = tf.placeholder(tf.float32, [None, 20])
    return classifier(tf.layers.dense(x, 64, tf.nn.relu), x, [32, 20])


def convolution() -> Step:
    x = y = tf.placeholder(tf.float32, [None, 28, 28, 1])
    for filters in 16, 32:
        y = tf.layers.max_pooling2d(tf.layers.conv2d(y, filters, 3, activation=tf.nn.relu), 2, 2)
    return classifier(tf.layers.flatten(y), x, [32, 28, 28, 1])


def dynamic_rnn(kind: str, size: str) -> Step:
    """A `stack` has two LSTMs with dropout, and sequences of different lengths."""
    (steps, batch, width, units), cells, lengths = SIZES[size], tf.nn.rnn_cell, None
    x = tf.placeholder(tf.float32, [None, None, width])
    if kind == "stack":
        cell = cells.MultiRNNCell([cells.DropoutWrapper(cells.LSTMCell(units), 1.0, 0.8) for _ in range(2)])
        lengths = tf.placeholder_with_default(np.linspace(steps // 2, steps, batch).astype(np.int32), [None])
    else:
        cell = getattr(cells, kind)(units)
    outputs, _ = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    return classifier(tf.reduce_mean(outputs, 1), x, [batch, steps, width])


@functools.lru_cache(maxsize=1)
def prepared(name: str) -> Step:
    model, *arguments = name.split()
    with tf.Graph().as_default():
        step = dynamic_rnn(*arguments) if model == "dynamic_rnn" else convolution()
    step()
    return step


def median_time(step: Step) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.2:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


if sys.argv[1] == "dense":
    train = dense()
    for _ in range(1000):
        train()
else:
    for line in sys.stdin:
        print(median_time(prepared(line)), flush=True)
