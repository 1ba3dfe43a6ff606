"""Sums, products and the softmax of sparse tensors."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...core import shapes
from ...core.composite_values import SparseValue
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import apply, constant_value, convert
from ..sparse_tensor import SparseTensor, as_sparse
from .rearranging import reorder

_SPARSE = (SparseTensor, SparseValue)
_MOST_ROWS = 2**40


def add(a: TensorLike, b: TensorLike, threshold: TensorLike = 0) -> Operand:
    """The sum of two tensors of one shape, of which one may be dense. It is sparse if both are.

    A sparse sum leaves out the values whose magnitude is below `threshold`.
    """
    if not isinstance(a, _SPARSE):
        a, b = b, a
    x = as_sparse(a)
    if not isinstance(b, _SPARSE):
        return ops.sparse_tensor_dense_add(x.indices, x.values, x.dense_shape, b)
    y = as_sparse(b)
    parts = ops.sparse_add(*x.as_value(), *y.as_value(), convert(threshold, x.dtype.real_dtype, near=[x, y]))
    total = SparseTensor.from_outputs(parts)
    if not parts[0].is_tensor:
        total.set_shape(x.static_shape)
        total.set_shape(y.static_shape)
    return total


def reduce_sum(
    sp_input: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Operand:
    """The sums along `axis`, by default along all axes. They are dense, unless `output_is_sparse` is set."""
    x = as_sparse(sp_input)
    shape = x.static_shape
    if axis is None:
        axis = ops.range(0, ops.size(x.dense_shape), 1) if shape is None else list(range(len(shape)))
    total: Operand
    if output_is_sparse:
        total = SparseTensor.from_outputs(ops.sparse_reduce_sum_sparse(*x.as_value(), axis, bool(keepdims), name))
    else:
        total = ops.sparse_reduce_sum(x.indices, x.values, x.dense_shape, axis, bool(keepdims), name)
    if not total.target.is_eager and shape is not None and (axes := constant_value(axis)) is not None:
        summed = {shapes.positive_axis(place, len(shape)) for place in np.ravel(axes)}
        total.set_shape([1 if i in summed else size for i, size in enumerate(shape) if keepdims or i not in summed])
    return total


def softmax(sp_input: TensorLike, name: str | None = None) -> SparseTensor:
    """The softmax of the values in each innermost row. Empty places take no part in it."""
    x = reorder(sp_input)  # the kernel gives its results in that order, whatever the order of the indices
    return x.with_entries(x.indices, ops.sparse_softmax(x.indices, x.values, x.dense_shape, name))


def sparse_dense_matmul(
    sp_a: TensorLike, b: TensorLike, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Operand:
    """The dense product of two matrices, of which one is sparse."""
    if isinstance(b, _SPARSE) and not isinstance(sp_a, _SPARSE):
        return ops.conjugate_transpose(sparse_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a), [1, 0], name)
    a = as_sparse(sp_a)
    shape, sizes = a.static_shape, a.dense_shape
    if not (shapes.is_known(shape) and max(shape, default=0) <= _MOST_ROWS):
        # The kernel aborts on sizes that no tensor can have. A reshape refuses negative ones, and the allocator these.
        sizes = ops.minimum(ops.sparse_reshape(a.indices, sizes, sizes)[1], _MOST_ROWS)
    product = ops.sparse_tensor_dense_mat_mul(a.indices, a.values, sizes, b, adjoint_a, adjoint_b, name)
    if not product.is_tensor and shape:
        product.set_shape((shape[-1 if adjoint_a else 0], None))
    return product


def segment_sum(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Operand:
    """The sums of the rows `indices` of `data`, by their sorted `segment_ids`."""
    return by_segments("Sum", (data, indices, segment_ids), num_segments, name, sparse_gradient)


def segment_mean(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Operand:
    """The means of the rows `indices` of `data`, by their sorted `segment_ids`."""
    return by_segments("Mean", (data, indices, segment_ids), num_segments, name, sparse_gradient)


def by_segments(
    kind: str, rows: tuple[TensorLike, ...], count: TensorLike, name: str | None, sparse_gradient: bool = False
) -> Operand:
    """The op SparseSegment`kind`, in the form that takes the number of segments if there is a `count`."""
    form, inputs = ("", rows) if count is None else ("WithNumSegments", (*rows, count))
    return apply(f"SparseSegment{kind}{form}", inputs, {"sparse_gradient": sparse_gradient}, name)


def edit_distance(
    hypothesis: TensorLike, truth: TensorLike, normalize: bool = True, name: str | None = "edit_distance"
) -> Operand:
    """The Levenshtein distances of the sequences along the last axis. `normalize` divides by the truth's length."""
    given, wanted = as_sparse(hypothesis), as_sparse(truth)
    distances = ops.edit_distance(*given.as_value(), *wanted.as_value(), normalize, name)
    if not distances.is_tensor and (first := given.static_shape) and (second := wanted.static_shape):
        pairs = zip(first[:-1], second[:-1], strict=False)
        distances.set_shape([None if a is None or b is None else max(a, b) for a, b in pairs])
    return distances
