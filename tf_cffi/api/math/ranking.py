"""The largest elements along the last axis, and orders of elements."""

from __future__ import annotations

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import Results

invert_permutation = ops.invert_permutation


def top_k(
    input: TensorLike,
    k: TensorLike = 1,
    sorted: bool = True,
    index_type: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Results:
    """The `values` and `indices` of the `k` largest elements along the last axis."""
    return ops.top_kv2(input, k, sorted, index_type, name)


def in_top_k(predictions: TensorLike, targets: TensorLike, k: TensorLike, name: str | None = None) -> Operand:
    """Whether each row's target class is among its `k` largest predictions."""
    return ops.in_top_kv2(predictions, targets, k, name)
