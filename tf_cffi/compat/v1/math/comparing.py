"""Ranking values, and comparing them with labels or with each other."""

from __future__ import annotations

from typing import Any

from .... import ops
from ....api import math
from ....core import dtypes
from ....core.dtypes import DTypeLike
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike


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
