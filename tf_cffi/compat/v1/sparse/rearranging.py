"""Joining, cutting and converting sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence

from .... import ops
from ....api import sparse, sparse_tensor
from ....api.arguments import either, required
from ....api.assertions import checked
from ....api.casting import cast
from ....api.sparse_tensor import SparseTensor, as_sparse
from ....core import dtypes
from ....core.dtypes import DTypeLike
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike

placeholder = sparse_tensor.sparse_placeholder
sparse_fill_empty_rows = sparse.fill_empty_rows
sparse_reorder = sparse.reorder
sparse_reshape = sparse.reshape
sparse_retain = sparse.retain
sparse_slice = sparse.slice
sparse_tensor_to_dense = sparse.to_dense
sparse_transpose = sparse.transpose


def concat(
    axis: int,
    sp_inputs: Sequence[TensorLike],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    axis = required("axis", either("axis", axis, "concat_dim", concat_dim))
    return sparse.concat(axis, sp_inputs, bool(expand_nonconcat_dim or expand_nonconcat_dims), name)


def split(
    keyword_required: None = None,
    sp_input: TensorLike = None,
    num_split: int | None = None,
    axis: TensorLike = None,
    name: str | None = None,
    split_dim: TensorLike = None,
) -> list[SparseTensor]:
    if keyword_required is not None:
        raise ValueError("sparse_split takes its arguments by keyword only")
    x, axis = as_sparse(sp_input), required("axis", either("axis", axis, "split_dim", split_dim))
    parts = ops.sparse_split(axis, x.indices, x.values, x.dense_shape, required("num_split", num_split), name)
    return [SparseTensor.from_outputs(part) for part in zip(*parts, strict=True)]


def merge(
    sp_ids: TensorLike, sp_values: TensorLike, vocab_size: int, name: str | None = None, already_sorted: bool = False
) -> SparseTensor:
    """The values, each with its id as its place along the last axis."""
    ids = as_sparse(sp_ids)
    indices = ops.concat_v2([ids.indices[:, :-1], cast(ids.values, dtypes.int64)[:, None]], 1)
    shape = ops.concat_v2([ids.dense_shape[:-1], [vocab_size]], 0)
    merged = SparseTensor(indices, as_sparse(sp_values).values, shape)
    return merged if already_sorted else sparse.reorder(merged, name)


def to_indicator(sp_input: TensorLike, vocab_size: int, name: str | None = None) -> Operand:
    """For each innermost row, which of `vocab_size` ids are among its values."""
    ids = as_sparse(sp_input)
    marks = merge(ids, ids.with_values(ops.fill(ops.shape(ids.values), True)), vocab_size)
    return sparse.to_dense(marks, False, False, name)


def expand_dims(sp_input: TensorLike, axis: TensorLike = None, name: str | None = None) -> SparseTensor:
    x = as_sparse(sp_input)
    place = (-1 if axis is None else axis) % (ops.size(x.dense_shape) + 1)
    return sparse.reshape(x, ops.concat_v2([x.dense_shape[:place], [1], x.dense_shape[place:]], 0), name)


def eye(
    num_rows: TensorLike, num_columns: TensorLike = None, dtype: DTypeLike = dtypes.float32, name: str | None = None
) -> SparseTensor:
    shape = cast([num_rows, num_rows if num_columns is None else num_columns], dtypes.int64)
    places = ops.range(0, ops.min(shape, 0), 1)
    return SparseTensor(ops.pack([places, places], 1), cast(ops.ones_like(places), dtype, name), shape)


def reset_shape(sp_input: TensorLike, new_shape: TensorLike = None) -> SparseTensor:
    """The same entries within a larger dense shape, or by default the smallest that holds them."""
    x = as_sparse(sp_input)
    if new_shape is None:
        return SparseTensor(x.indices, x.values, ops.maximum(ops.max(x.indices, 0) + 1, 0))
    shape = cast(new_shape, dtypes.int64)
    indices = checked(x.indices, ops.all(shape >= x.dense_shape, 0), "new_shape is smaller than", x.dense_shape)
    return SparseTensor(indices, x.values, shape)


sparse_reset_shape = reset_shape
sparse_concat = concat
sparse_merge = merge
sparse_split = split
sparse_to_indicator = to_indicator
