"""Makes up inputs that a model is likely to accept: as values, and as Python source."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...core import dtypes, nest
from ...core.arrays import Array
from ...core.composite_values import RaggedValue, SparseValue
from ...core.shapes import Shape
from .flow import Flow, Step, downstream
from .outline import Entry, Outline, Port, Spec, dtype_name

_IMAGE_SIDE = 64
_LOOK_AHEAD = 40
_SAMPLE_RATE = 16000
_PAIRWISE = re.compile(r"Mul|Sub|SquaredDifference|SoftmaxCrossEntropyWithLogits")


class Example(NamedTuple):
    """A serialized tf.Example. Each feature is one item, so many times."""

    features: dict[str, tuple[float | bytes, int]]

    def __repr__(self) -> str:
        listed = (f"{key!r}: {_repeated(repr(item), size)}" for key, (item, size) in self.features.items())
        return f"tf.encode_example({{{', '.join(listed)}}})"

    def __bytes__(self) -> bytes:
        from ..examples import encode_example

        return encode_example({key: [item] * size for key, (item, size) in self.features.items()})


class Encoded(NamedTuple):
    """The contents of an image or sound file, as one of `ops` makes them."""

    encoder: str
    arguments: tuple[Sample, ...]

    def __repr__(self) -> str:
        return f"tf.Session().run(tf.ops.{self.encoder}({', '.join(map(repr, self.arguments))}))"

    def __bytes__(self) -> bytes:
        from ... import ops
        from ...core.graph.graph import Graph
        from ...core.session.session import Session

        with Session(Graph()) as session:
            return session.run(getattr(ops, self.encoder)(*[sample.value() for sample in self.arguments]))


@dataclass(repr=False)
class Sample:
    """A dense value. Its `repr` is the source of an array of `fill`; as a value, floats are random."""

    dtype: str
    shape: tuple[int, ...]
    fill: int = 0
    text: bytes | Example | Encoded = b"text"

    def __repr__(self) -> str:
        if self.dtype == "string":
            return functools.reduce(_repeated, reversed(self.shape), repr(self.text))
        if self.fill:
            return str(self.fill)
        dtype = repr(self.dtype) if self.dtype == "bool" or hasattr(np, self.dtype) else f"tf.{self.dtype}.numpy"
        return f"np.zeros({list(self.shape)}, {dtype})"

    def value(self) -> Array:
        dtype = dtypes.as_dtype(self.dtype)
        if dtype.is_floating and not self.fill:
            return np.array(np.random.default_rng(0).random(self.shape), dtype.numpy)
        array = np.empty(self.shape, dtype.numpy)
        array.fill(bytes(self.text) if dtype is dtypes.string else self.fill)
        return array


def _repeated(source: str, size: int) -> str:
    return f"[{source}]" if size == 1 else f"[{source}] * {size}"


_SOUND = Encoded("encode_wav", (Sample("float32", (_SAMPLE_RATE, 1)), Sample("int32", (), _SAMPLE_RATE)))
_IMAGE = Encoded("encode_jpeg", (Sample("uint8", (_IMAGE_SIDE, _IMAGE_SIDE, 3)),))
_FILES = {"DecodeWav": _SOUND, **dict.fromkeys(("DecodeJpeg", "DecodePng", "DecodeImage"), _IMAGE)}


class Sampler:
    """`outline` is called only for an input of strings or of unknown rank."""

    def __init__(self, outline: Callable[[], Outline], entry: Entry, batch: int = 1) -> None:
        self._outline, self._entry, self._batch = functools.cache(outline), entry, batch

    def sample(self, port: Port) -> Sample | tuple[object, ...]:
        """Samples and lists, in the structure that a signature takes. A sparse or ragged one has one element."""
        if port.kind == "sparse":
            rank = len(port.shape or (None, None))
            return SparseValue([[0] * rank], Sample(port.dtype, (1,)), [self._batch] + [1] * (rank - 1))
        if port.kind == "ragged":
            value: Sample | RaggedValue = self._dense(port.parts[0])
            for _ in port.parts[1:]:
                value = RaggedValue(value, list(range(self._batch + 1)))
            return value
        return self._dense(port.parts[0]) if port.kind == "dense" else tuple(map(self._dense, port.parts))

    def value(self, key: str) -> Any:
        samples = self.sample(self._entry.inputs[key])
        return nest.map_structure(lambda leaf: leaf.value() if isinstance(leaf, Sample) else leaf, samples)

    @functools.cached_property
    def _flow(self) -> Flow:
        inputs, outputs = self._entry.tensor_names()
        return Flow(self._outline(), inputs, outputs)

    def _users(self, spec: Spec) -> list[Step]:
        return downstream([self._flow.ends[spec.name]])[1:_LOOK_AHEAD]

    def _dense(self, spec: Spec) -> Sample:
        shape = self._shape_for(spec) if spec.shape is None else spec.shape
        usual = [self._batch, _IMAGE_SIDE, _IMAGE_SIDE, 3] if len(shape) == 4 else [self._batch, *[1] * len(shape)]
        sizes = tuple(usual[axis] if size is None else size for axis, size in enumerate(shape))
        if spec.dtype == "string":
            return Sample(spec.dtype, sizes, text=_text_for(self._users(spec)))
        # A lone float is often a rate or a scale, for which zero is out of range.
        return Sample(spec.dtype, sizes, int(not sizes and "float" in spec.dtype))

    def _shape_for(self, spec: Spec) -> tuple[int | None, ...]:
        """For an input of unknown rank: what the first telling op that it reaches requires, or else a vector."""
        start, users = self._flow.ends[spec.name], self._users(spec)
        for user in users:
            op = user.node.op
            if op in _FILES or (start in user.inputs and "dropout" in user.name and "keep" in spec.name):
                return ()
            if len(user.inputs) < 2 or spec.dtype == "string":
                continue
            other = user.inputs[user.inputs[1] is not start]
            shape = self._shape_of(other)
            if op.startswith("Assign") and shape is not None:
                return shape
            if shape and len(shape) == 4 and "Conv" in op:
                return None, None, None, shape[2]
            if shape and len(shape) == 2 and op == "MatMul":
                return None, shape[user.node.attr["transpose_b"].b]
            if start in user.inputs and other.inputs and _PAIRWISE.fullmatch(op) and shape and len(shape) > 1:
                return shape  # a label, which is compared with a prediction
        return (None,)

    def _shape_of(self, step: Step) -> Shape:
        is_inferable = step.shape is None and self._outline().nodes.get(step.name) is step.node
        return self._outline().spec(step.name).shape if is_inferable else step.shape


def _text_for(users: list[Step]) -> bytes | Example | Encoded:
    for user in users:
        if user.node.op in _FILES:
            return _FILES[user.node.op]
        if user.node.op in ("ParseExample", "ParseExampleV2"):
            return Example(_dense_features(user))
    return b"text"


def _dense_features(parser: Step) -> dict[str, tuple[float | bytes, int]]:
    """The features of fixed length, as those are the ones that a model can require."""
    attrs = parser.node.attr
    types = attrs["Tdense"].list.type
    first, count = (2 + attrs["Nsparse"].i, len(types)) if parser.node.op == "ParseExample" else (3, 1)
    constants = [step.node for step in parser.inputs[first : first + count] if step.node.op == "Const"]
    keys = [key.decode(errors="replace") for node in constants for key in node.attr["value"].tensor.string_val]
    items: dict[str, float | bytes] = {"string": b"text", "int64": 0}
    return {
        key: (items.get(dtype_name(enum), 0.0), math.prod(abs(dim.size) for dim in shape.dim))
        for key, enum, shape in zip(keys, types, attrs["dense_shapes"].list.shape, strict=False)
    }
