"""Reads serialized `Example` and `SequenceExample` messages."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..api.sparse_tensor import SparseTensor
from ..core import dtypes, shapes
from ..core.dtypes import DType, DTypeLike
from ..core.native import protos
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape, ShapeLike
from ..dispatch import apply, beside, convert


class FixedLenFeature(NamedTuple):
    """A feature of float32, int64 or string values. Without a `default_value`, every example has to have it."""

    shape: ShapeLike
    dtype: DTypeLike
    default_value: TensorLike = None


class FixedLenSequenceFeature(NamedTuple):
    """A feature of any number of items of one shape. In a batch, the scalar `default_value` pads the shorter ones."""

    shape: ShapeLike
    dtype: DTypeLike
    allow_missing: bool = False
    default_value: TensorLike = None


class VarLenFeature(NamedTuple):
    """A feature of any number of values, which is parsed to a SparseTensor."""

    dtype: DTypeLike


_Dense: TypeAlias = FixedLenFeature | FixedLenSequenceFeature
Features: TypeAlias = Mapping[str, _Dense | VarLenFeature]


class _Group:
    """Checked features, apart by the kind of their results, as the ops take them."""

    def __init__(self, features: Features, *dense_kinds: type) -> None:
        if not isinstance(features, Mapping):
            raise ValueError(f"Expected a dict of features, not {features!r}")
        self._keys = list(features)
        self.dense: dict[str, _Dense] = {}
        self.sparse_types: dict[str, DType] = {}
        for key, feature in features.items():
            if not isinstance(feature, (*dense_kinds, VarLenFeature)):
                kinds = " or ".join(kind.__name__ for kind in (*dense_kinds, VarLenFeature))
                raise TypeError(f"The feature {key!r} has to be a {kinds}, not {feature!r}")
            if isinstance(feature, VarLenFeature):
                self.sparse_types[key] = _dtype(key, feature.dtype)
            else:
                self.dense[key] = feature
        self.dense_types = [_dtype(key, feature.dtype) for key, feature in self.dense.items()]
        self.shapes = [_shape(key, feature.shape) for key, feature in self.dense.items()]

    def defaults(self) -> list[Operand]:
        return list(map(_default, self.dense, self.dense.values(), self.dense_types, self.shapes))

    def results(self, dense: Sequence[Operand], *sparse_parts: Sequence[Operand]) -> dict[str, Operand]:
        sparse = map(SparseTensor.from_outputs, zip(*sparse_parts, strict=True))
        found = dict(zip([*self.dense, *self.sparse_types], [*dense, *sparse], strict=True))
        return {key: found[key] for key in self._keys}


def _dtype(key: str, given: DTypeLike) -> DType:
    dtype = dtypes.as_dtype(given)
    if dtype not in (dtypes.float32, dtypes.int64, dtypes.string):
        raise TypeError(f"The feature {key!r} cannot be {dtype.name}: examples hold float32, int64 and string")
    return dtype


def _shape(key: str, given: ShapeLike) -> tuple[int, ...]:
    shape = shapes.as_shape(given)
    if not shapes.is_known(shape):
        raise ValueError(f"The feature {key!r} needs a fully known shape, not {shape}")
    # The kernels add up to two axes and allocate the result without a check, which would end the process.
    if len(shape) > shapes.MAX_RANK - 2 or math.prod(shape) > protos.MAX_BYTES:
        raise ValueError(f"The feature {key!r} has a larger shape than an example can hold: {shape!r:.100}")
    return shape


def _default(key: str, feature: _Dense, dtype: DType, shape: tuple[int, ...]) -> Operand:
    """What stands for a missing feature, which is empty if none may be missing, or what pads a sequence."""
    value = feature.default_value
    if isinstance(feature, FixedLenSequenceFeature):
        if not feature.allow_missing:
            raise ValueError(f"In an Example, the FixedLenSequenceFeature {key!r} needs allow_missing=True")
        if 0 in shape:
            raise ValueError(f"The items of the feature {key!r} cannot be counted, as their shape is {shape}")
        value, shape = ("" if dtype is dtypes.string else 0) if value is None else value, ()
    if value is None:
        return convert([], dtype)
    default = convert(value, dtype)
    if default.static_shape == shape:
        return default
    if shapes.is_known(default.static_shape) and math.prod(default.static_shape) != math.prod(shape):
        raise ValueError(f"The feature {key!r} needs a default of the shape {shape}, not {default.static_shape}")
    return apply("Reshape", (default, convert(shape, dtypes.int64)), {})


def _keys(features: Mapping[str, object], nothing: Operand) -> Operand:
    return convert(list(features), dtypes.string) if features else nothing


def _one_string(serialized: TensorLike, function: str) -> Operand:
    example = convert(serialized, dtypes.string)
    if not shapes.compatible(example.static_shape, ()):
        raise ValueError(
            f"{function} takes one string, not the shape {example.static_shape}. For a batch, use parse_example"
        )
    return example if example.static_shape == () else apply("EnsureShape", (example,), {"shape": ()})


def parse_example(
    serialized: TensorLike, features: Features, example_names: TensorLike | None = None, name: str | None = None
) -> dict[str, Operand]:
    """A tensor for each feature, with a row for each of the serialized examples. `example_names` serve errors."""
    if not features:
        raise ValueError(f"features is a dict with at least one feature, such as a FixedLenFeature, not {features!r}")
    group = _Group(features, FixedLenFeature, FixedLenSequenceFeature)
    dense_shapes: list[Shape] = [
        (None, *shape) if isinstance(feature, FixedLenSequenceFeature) else shape
        for feature, shape in zip(group.dense.values(), group.shapes, strict=True)
    ]
    attrs = {
        "num_sparse": len(group.sparse_types),
        "sparse_types": list(group.sparse_types.values()),
        "ragged_value_types": [],
        "ragged_split_types": [],
        "dense_shapes": dense_shapes,
    }
    with beside(serialized):
        nothing = convert([], dtypes.string)
        names = nothing if example_names is None else example_names
        keys = _keys(group.sparse_types, nothing), _keys(group.dense, nothing), nothing
        parsed = apply("ParseExampleV2", (serialized, names, *keys, group.defaults()), attrs, name)
        return group.results(parsed.dense_values, parsed.sparse_indices, parsed.sparse_values, parsed.sparse_shapes)


def parse_single_example(
    serialized: TensorLike, features: Features, example_names: TensorLike | None = None, name: str | None = None
) -> dict[str, Operand]:
    """A tensor for each feature of one serialized example."""
    return parse_example(_one_string(serialized, "parse_single_example"), features, example_names, name)


def parse_single_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: TensorLike | None = None,
    name: str | None = None,
) -> tuple[dict[str, Operand], dict[str, Operand]]:
    """The context's features, and the feature lists with their steps along the first axis, of one SequenceExample."""
    if not (context_features or sequence_features):
        raise ValueError("parse_single_sequence_example needs context_features, sequence_features or both")
    context, lists = (
        _Group(context_features or {}, FixedLenFeature),
        _Group(sequence_features or {}, FixedLenSequenceFeature),
    )
    attrs = {
        "Ncontext_sparse": len(context.sparse_types),
        "context_sparse_types": list(context.sparse_types.values()),
        "context_dense_shapes": context.shapes,
        "Nfeature_list_sparse": len(lists.sparse_types),
        "Nfeature_list_dense": len(lists.dense),
        "feature_list_dense_types": lists.dense_types,
        "feature_list_sparse_types": list(lists.sparse_types.values()),
        "feature_list_dense_shapes": lists.shapes,
    }
    optional = np.array(
        [isinstance(x, FixedLenSequenceFeature) and x.allow_missing for x in lists.dense.values()], bool
    )
    example = _one_string(serialized, "parse_single_sequence_example")
    with beside(example):
        nothing = convert([], dtypes.string)
        keys = [_keys(kind, nothing) for group in (context, lists) for kind in (group.sparse_types, group.dense, {})]
        inputs = example, nothing if example_name is None else example_name, *keys, optional, context.defaults()
        parsed = apply("ParseSequenceExampleV2", inputs, attrs, name)
        sparse = (
            parsed.feature_list_sparse_indices,
            parsed.feature_list_sparse_values,
            parsed.feature_list_sparse_shapes,
        )
        return context.results(parsed.context_dense_values, *parsed[:3]), lists.results(
            parsed.feature_list_dense_values, *sparse
        )
