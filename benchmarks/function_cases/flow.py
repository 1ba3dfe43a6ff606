"""TensorArray, folds, `case` and `recompute_grad`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case


class Inputs:
    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        self.x = make(np.random.default_rng(0).random((8, side * side), np.float32))
        self.yes, self.no = make(np.array(True)), make(np.array(False))


def filled(tf: Any, a: Inputs) -> Any:
    return tf.TensorArray(tf.float32, 8).unstack(a.x)


def copied_in_a_loop(tf: Any, a: Inputs) -> Any:
    rows = filled(tf, a)
    start = [0, a.yes, tf.TensorArray(tf.float32, 8)]
    *_, copy = tf.while_loop(lambda i, *_: i < 8, lambda i, b, out: (i + 1, b, out.write(i, rows.read(i))), start)
    return copy.stack()


CASES: dict[str, Case] = {
    "TensorArray.write": lambda tf, a: tf.TensorArray(tf.float32, 2).write(0, a.x).write(1, a.x).stack(),
    "TensorArray.gather": lambda tf, a: filled(tf, a).gather([3, 1]),
    "TensorArray.concat": lambda tf, a: filled(tf, a).concat(),
    "TensorArray.scatter": lambda tf, a: tf.TensorArray(tf.float32, 8).scatter(list(range(8)), a.x).read(2),
    "TensorArray.split": lambda tf, a: tf.TensorArray(tf.float32, 2).split(a.x, [4, 4]).read(1),
    "TensorArray in a loop": copied_in_a_loop,
    "case": lambda tf, a: tf.case([(a.no, lambda: -a.x), (a.yes, lambda: a.x * a.x)], lambda: a.x),
    "foldl": lambda tf, a: tf.foldl(lambda total, row: total + row, a.x),
    "foldr": lambda tf, a: tf.foldr(lambda total, row: total + row, a.x),
    "recompute_grad": lambda tf, a: tf.recompute_grad(tf.square)(a.x),
}
