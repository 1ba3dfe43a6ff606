"""Sums, products and extremes of sparse tensors."""

from __future__ import annotations

from collections.abc import Callable

from .... import ops
from ....api import sparse
from ....api.arguments import either
from ....api.sparse.arithmetic import by_segments
from ....api.sparse_tensor import SparseTensor, as_sparse
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike

sparse_softmax = sparse.softmax
sparse_tensor_dense_matmul = matmul = sparse.sparse_dense_matmul


def add(a: TensorLike, b: TensorLike, threshold: TensorLike = None, thresh: TensorLike = None) -> Operand:
    threshold = either("threshold", threshold, "thresh", thresh)
    return sparse.add(a, b, 0 if threshold is None else threshold)


def _reduction(reduce: Callable[[SparseTensor, TensorLike, bool], Operand]) -> Callable[..., Operand]:
    def reduction(
        sp_input: TensorLike,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        reduction_axes: TensorLike = None,
        keep_dims: bool | None = None,
    ) -> Operand:
        x, axis = as_sparse(sp_input), either("axis", axis, "reduction_axes", reduction_axes)
        keepdims = bool(either("keepdims", keepdims, "keep_dims", keep_dims))
        return reduce(x, ops.range(0, ops.size(x.dense_shape), 1) if axis is None else axis, keepdims)

    return reduction


sparse_reduce_sum = reduce_sum = _reduction(sparse.reduce_sum)
sparse_reduce_sum_sparse = reduce_sum_sparse = _reduction(lambda x, axis, keep: sparse.reduce_sum(x, axis, keep, True))
sparse_reduce_max = reduce_max = _reduction(lambda x, axis, keep: ops.sparse_reduce_max(*x.as_value(), axis, keep))


def maximum(sp_a: TensorLike, sp_b: TensorLike, name: str | None = None) -> SparseTensor:
    a, b = as_sparse(sp_a), as_sparse(sp_b)
    return a.with_entries(*ops.sparse_sparse_maximum(*a.as_value(), *b.as_value(), name=name))


def minimum(sp_a: TensorLike, sp_b: TensorLike, name: str | None = None) -> SparseTensor:
    a, b = as_sparse(sp_a), as_sparse(sp_b)
    return a.with_entries(*ops.sparse_sparse_minimum(*a.as_value(), *b.as_value(), name=name))


def segment_sum(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: TensorLike = None,
) -> Operand:
    return sparse.segment_sum(data, indices, segment_ids, num_segments, name)


def segment_mean(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: TensorLike = None,
) -> Operand:
    return sparse.segment_mean(data, indices, segment_ids, num_segments, name)


def segment_sqrt_n(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    name: str | None = None,
    num_segments: TensorLike = None,
) -> Operand:
    return by_segments("SqrtN", (data, indices, segment_ids), num_segments, name)


sparse_add = add
sparse_maximum = maximum
sparse_minimum = minimum
sparse_segment_mean = segment_mean
sparse_segment_sqrt_n = segment_sqrt_n
sparse_segment_sum = segment_sum
