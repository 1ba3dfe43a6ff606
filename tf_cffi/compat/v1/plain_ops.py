"""Top-level functions that are just an op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike

arg_max = ops.arg_max
arg_min = ops.arg_min
batch_to_space_nd = ops.batch_to_space_nd
diag = ops.diag
diag_part = ops.diag_part
extract_volume_patches = ops.extract_volume_patches
floor_div = ops.floor_div
guarantee_const = ops.guarantee_const
space_to_batch_nd = ops.space_to_batch_nd
sparse_matmul = ops.sparse_mat_mul


def setdiff1d(x: TensorLike, y: TensorLike, index_dtype: DTypeLike = dtypes.int32, name: str | None = None) -> Any:
    """The elements of `x` that are not in `y`, and their places."""
    return ops.list_diff(x, y, index_dtype, name)


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Operand:
    return ops.sparse_to_dense(sparse_indices, output_shape, sparse_values, default_value, validate_indices, name)


def scatter_nd(indices: TensorLike, updates: TensorLike, shape: TensorLike, name: str | None = None) -> Operand:
    return ops.scatter_nd(indices, updates, shape, name=name)


def tensor_scatter_nd_add(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Operand:
    return ops.tensor_scatter_add(tensor, indices, updates, name=name)


def tensor_scatter_nd_sub(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Operand:
    return ops.tensor_scatter_sub(tensor, indices, updates, name=name)


def Print(
    input_: TensorLike,
    data: Sequence[TensorLike],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Operand:
    """`input_`. Each time that it is computed, `data` is written to the standard error."""
    first_n, summarize = -1 if first_n is None else first_n, 3 if summarize is None else summarize
    return ops.print(input_, list(data), message or "", first_n, summarize, name)


tensor_scatter_add = tensor_scatter_nd_add
tensor_scatter_sub = tensor_scatter_nd_sub
