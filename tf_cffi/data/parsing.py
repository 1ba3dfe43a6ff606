"""Reads serialized `Example` messages."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..core import dtypes, shapes
from ..core.dtypes import DTypeLike
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import ShapeLike
from ..dispatch import apply, beside, convert

_DENSE_ONLY: dict[str, object] = {
    "num_sparse": 0,
    "sparse_types": [],
    "ragged_value_types": [],
    "ragged_split_types": [],
}


class FixedLenFeature(NamedTuple):
    """A feature of float32, int64 or string values. Without a `default_value`, every example has to have it."""

    shape: ShapeLike
    dtype: DTypeLike
    default_value: TensorLike = None


def _default(key: str, feature: FixedLenFeature) -> Operand:
    """The checked feature's default, which is empty if it has none."""
    if not isinstance(feature, FixedLenFeature):
        raise TypeError(f"The feature {key!r} has to be a FixedLenFeature, not {feature!r}")
    shape, dtype = shapes.as_shape(feature.shape), dtypes.as_dtype(feature.dtype)
    if not shapes.is_known(shape):
        raise ValueError(f"The feature {key!r} needs a fully known shape, not {shape}")
    if dtype not in (dtypes.float32, dtypes.int64, dtypes.string):
        raise TypeError(f"The feature {key!r} cannot be {dtype.name}: examples hold float32, int64 and string")
    if feature.default_value is None:
        return convert([], dtype)
    default = convert(feature.default_value, dtype)
    if shapes.is_known(default.static_shape) and math.prod(default.static_shape) != math.prod(shape):
        raise ValueError(f"The feature {key!r} has the shape {shape}, but its default has {default.static_shape}")
    return apply("Reshape", (default, convert(shape, dtypes.int64)), {})


def parse_example(
    serialized: TensorLike,
    features: Mapping[str, FixedLenFeature],
    name: str | None = None,
    example_names: TensorLike | None = None,
) -> dict[str, Operand]:
    """A tensor for each feature, with a row for each of the serialized examples. `example_names` serve errors."""
    if not isinstance(features, Mapping) or not features:
        raise ValueError(f"features is a dict with at least one FixedLenFeature, not {features!r}")
    with beside(serialized):
        defaults = [_default(key, feature) for key, feature in features.items()]
        nothing = convert([], dtypes.string)
        names = nothing if example_names is None else example_names
        attrs = _DENSE_ONLY | {"dense_shapes": [shapes.as_shape(feature.shape) for feature in features.values()]}
        parsed = apply("ParseExampleV2", (serialized, names, nothing, list(features), nothing, defaults), attrs, name)
    return dict(zip(features, parsed.dense_values, strict=True))


def parse_single_example(
    serialized: TensorLike,
    features: Mapping[str, FixedLenFeature],
    name: str | None = None,
    example_names: TensorLike | None = None,
) -> dict[str, Operand]:
    """A tensor for each feature of one serialized example."""
    example = convert(serialized, dtypes.string)
    if not shapes.compatible(example.static_shape, ()):
        raise ValueError(
            f"parse_single_example takes one string, not the shape {example.static_shape}: use parse_example"
        )
    return parse_example(example, features, name, example_names)
