"""Python callbacks and assertions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case


class Inputs:
    """Positive numbers, a copy of them, and larger ones."""

    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        values = np.random.default_rng(0).uniform(0.1, 0.9, (side, side)).astype(np.float32)
        self.x, self.same, self.larger, self.true = make(values), make(values.copy()), make(values + 1), make(np.True_)


CASES: dict[str, Case] = {
    "numpy_function": lambda tf, i: tf.numpy_function(np.negative, [i.x], tf.float32),
    "py_function": lambda tf, i: tf.py_function(tf.negative, [i.x], tf.float32),
    "Assert": lambda tf, i: tf.Assert(i.true, [i.x]),
    "debugging.assert_all_finite": lambda tf, i: tf.debugging.assert_all_finite(i.x, "x"),
    "debugging.assert_equal": lambda tf, i: tf.debugging.assert_equal(i.x, i.same),
    "debugging.assert_less": lambda tf, i: tf.debugging.assert_less(i.x, i.larger),
    "debugging.assert_near": lambda tf, i: tf.debugging.assert_near(i.x, i.same),
    "debugging.assert_positive": lambda tf, i: tf.debugging.assert_positive(i.x),
    "debugging.assert_rank": lambda tf, i: tf.debugging.assert_rank(i.x, 2),
    "print": lambda tf, i: tf.print("x is", i.x, output_stream="file:///dev/null"),
}
