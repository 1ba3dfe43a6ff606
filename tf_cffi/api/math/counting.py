"""Counting how often values occur."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike, as_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside, convert
from ..arguments import as_indices, named
from ..assertions import checked, shaped_like
from ..casting import cast, saturate_cast
from ..creation import ones_like
from ..sparse_tensor import SparseTensor
from .reductions import reduce_all, reduce_max


def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Operand:
    """How often each integer from 0 on occurs, or the sum of its `weights`. With `axis=-1`, each row is counted apart.

    The result reaches to the largest integer, within `minlength` and `maxlength`. `binary_output` stops counts at 1.
    """
    if weights is not None and binary_output:
        raise ValueError("bincount takes weights or binary_output, not both")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be None, 0 or -1, not {axis!r}")
    if isinstance(minlength, int) and isinstance(maxlength, int) and maxlength < minlength:
        raise ValueError(f"maxlength {maxlength} is below minlength {minlength}")
    sparse = arr if isinstance(arr, SparseTensor) else None
    if sparse is not None:
        arr, weights = sparse.values, None if weights is None else _weights_of_values(sparse, weights)
    arr = as_indices(arr, weights, minlength, maxlength)
    arr = arr if arr.dtype is dtypes.int64 else cast(arr, dtypes.int32)
    if weights is not None:
        weights = convert(weights, near=(arr,))
        if weights.static_shape != (0,):  # which stands for ones
            weights = shaped_like(weights, arr, "weights and arr must have the same shape")
    if arr.static_shape == () or (axis != -1 and len(arr.static_shape or ()) != 1):
        arr, weights = ops.reshape(arr, [-1]), None if weights is None else ops.reshape(weights, [-1])
    size = ops.maximum(reduce_max(arr), -1) + 1
    for limit, bound in ((minlength, ops.maximum), (maxlength, ops.minimum)):
        if limit is not None:
            size = bound(size, saturate_cast(limit, arr.dtype) if isinstance(limit, Operand) else limit)
    if sparse is not None and axis == -1:
        counts = _counted_by_row(sparse, arr, ones_like(arr, dtype) if weights is None else weights, size)
        return ops.minimum(counts, 1, name) if binary_output else named(counts, name)
    if axis == -1 and arr.dtype is dtypes.int64:  # the kernel aborts if the size of its result overflows
        fits = size < (2**63 - 1) // (ops.shape(arr, dtypes.int64)[0] + 1)
        size = checked(size, fits, "bincount would need too many bins:", size)
    if weights is None:
        weights = np.zeros(0, as_dtype(dtype).numpy)
    return ops.dense_bincount(arr, size, weights, binary_output, name)


def _weights_of_values(sparse: SparseTensor, weights: TensorLike) -> Operand:
    if not isinstance(weights, SparseTensor):
        return ops.gather_nd(weights, sparse.indices)
    same = ops.equal(weights.indices, sparse.indices, incompatible_shape_error=False)
    return checked(weights.values, reduce_all(same), "weights and arr must have the same indices")


def _counted_by_row(sparse: SparseTensor, values: Operand, weights: Operand, size: Operand) -> Operand:
    # Values that are too large go to one more bin, which is then dropped.
    bins = cast(ops.minimum(values, size), dtypes.int64)
    places = ops.concat_v2([sparse.indices[:, :-1], bins[:, None]], 1)
    shape = ops.concat_v2([sparse.dense_shape[:-1], cast(size, dtypes.int64)[None] + 1], 0)
    return ops.scatter_nd(places, weights, shape)[..., :-1]


def histogram_fixed_width(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Operand:
    """How many values fall in each of `nbins` equal parts of `value_range`. Those outside count for the nearest."""
    return ops.histogram_fixed_width(values, value_range, nbins, dtype, name)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike | None = None,
    weights: TensorLike | None = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Operand:
    """How often each class (the row) was predicted as each class (the column), or the sum of those `weights`."""
    with beside(labels, predictions, num_classes, weights):
        labels, predictions = cast(labels, dtypes.int64), cast(predictions, dtypes.int64)
        labels, predictions = _without_spare_axis(labels, predictions), _without_spare_axis(predictions, labels)
        pairs = ops.pack([labels, predictions], -1)
        size = ops.maximum(reduce_max(pairs), -1) + 1 if num_classes is None else num_classes
        if weights is None:
            weights = ops.ones_like(labels)
        sizes = [cast(size, dtypes.int64) if isinstance(size, Operand) else np.int64(size)] * 2
        return ops.scatter_nd(pairs, cast(weights, dtype), sizes, name=name)


def _without_spare_axis(x: Operand, other: Operand) -> Operand:
    """`x` without its last axis, if that has length 1 and `other` lacks it."""
    own, others = x.static_shape, other.static_shape
    if own is not None and others is not None:
        return ops.squeeze(x, [-1]) if len(own) == len(others) + 1 and own[-1] in (1, None) else x
    return ops.reshape(x, ops.shape(x)[: ops.maximum(ops.rank(other), ops.rank(x) - 1)])
