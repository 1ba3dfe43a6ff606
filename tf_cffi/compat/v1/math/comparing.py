"""Ranking values, and comparing them with labels or with each other."""

from __future__ import annotations

from typing import Any

from .... import ops
from ....api import math
from ....api.casting import cast
from ....core import dtypes
from ....core.dtypes import DTypeLike
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert_all


def top_k(input: TensorLike, k: TensorLike = 1, sorted: bool = True, name: str | None = None) -> Any:
    return math.top_k(input, k, sorted, name=name)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
    weights: TensorLike = None,
) -> Operand:
    return math.confusion_matrix(labels, predictions, num_classes, weights, dtype, name)


def is_non_decreasing(x: TensorLike, name: str | None = None) -> Operand:
    flat = ops.reshape(x, [-1])
    return ops.all(flat[:-1] <= flat[1:], 0, name=name)


def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Operand:
    flat = ops.reshape(x, [-1])
    return ops.all(flat[:-1] < flat[1:], 0, name=name)


def histogram_fixed_width_bins(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Operand:
    """The bin of each value. Those outside the range are in the first or the last bin."""
    values, bounds = convert_all(values, value_range)
    shares = (values - bounds[0]) / (bounds[1] - bounds[0])
    count = cast(nbins, shares.dtype)
    return cast(ops.clip_by_value(ops.floor(shares * count), 0, count - 1), dtype, name)
