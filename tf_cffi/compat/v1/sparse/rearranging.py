"""Joining, cutting and converting sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence

from .... import ops
from ....api import sparse, sparse_tensor
from ....api.arguments import either, required
from ....api.casting import cast
from ....api.sparse_tensor import SparseTensor, as_sparse
from ....core import dtypes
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


sparse_concat = concat
sparse_merge = merge
sparse_split = split
sparse_to_indicator = to_indicator
