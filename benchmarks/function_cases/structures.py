"""Shapes, nested structures, static values and summaries."""

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case

_LOGS = tempfile.TemporaryDirectory()


class Inputs:
    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        self.values = np.random.default_rng(0).uniform(0, 1, (side, side)).astype(np.float32)
        self.x, self.image = make(self.values), make(self.values[None, :, :, None])
        self.number, self.words = make(np.array(0.5, np.float32)), make(np.full(side, b"word", object))
        self.nested = {f"layer{number}": (self.x, [self.x, self.x]) for number in range(side)}
        self.leaves = [self.x] * (3 * side)
        self.proto: Any = None
        self.writer: Any = None


def summary(kind: str, data: str) -> Case:
    def write(tf: Any, i: Inputs) -> Any:
        i.writer = i.writer or tf.summary.create_file_writer(_LOGS.name)
        with i.writer.as_default():
            return getattr(tf.summary, kind)(kind, getattr(i, data), 1)

    return write


def make_ndarray(tf: Any, i: Inputs) -> Any:
    i.proto = i.proto or tf.make_tensor_proto(i.values)
    return tf.make_ndarray(i.proto)


CASES: dict[str, Case] = {
    "x.shape.as_list": lambda tf, i: i.x.shape.as_list(),
    "TensorShape": lambda tf, i: tf.TensorShape([None, 3]).is_compatible_with(i.x.shape),
    "ensure_shape": lambda tf, i: tf.ensure_shape(i.x, [None, None]),
    "executing_eagerly": lambda tf, i: tf.executing_eagerly(),
    "get_static_value": lambda tf, i: tf.get_static_value(i.x),
    "is_tensor": lambda tf, i: tf.is_tensor(i.x),
    "make_ndarray": make_ndarray,
    "make_tensor_proto": lambda tf, i: tf.make_tensor_proto(i.values),
    "nest.assert_same_structure": lambda tf, i: tf.nest.assert_same_structure(i.nested, i.nested),
    "nest.flatten": lambda tf, i: tf.nest.flatten(i.nested),
    "nest.is_nested": lambda tf, i: tf.nest.is_nested(i.nested),
    "nest.map_structure": lambda tf, i: tf.nest.map_structure(id, i.nested),
    "nest.pack_sequence_as": lambda tf, i: tf.nest.pack_sequence_as(i.nested, i.leaves),
    "summary.histogram": summary("histogram", "x"),
    "summary.image": summary("image", "image"),
    "summary.scalar": summary("scalar", "number"),
    "summary.text": summary("text", "words"),
}
