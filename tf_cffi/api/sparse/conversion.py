"""Between sparse and dense tensors."""

from __future__ import annotations

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert
from ..sparse_tensor import SparseTensor as SparseTensor
from ..sparse_tensor import as_sparse, zero_of


def to_dense(
    sp_input: TensorLike, default_value: TensorLike = None, validate_indices: bool = True, name: str | None = None
) -> Operand:
    """The dense tensor, with `default_value` or zeros in the empty places.

    With `validate_indices`, the indices have to be in order and without repeats: see `reorder`.
    """
    x = as_sparse(sp_input)
    filler = zero_of(x.dtype) if default_value is None else default_value
    dense = ops.sparse_to_dense(x.indices, x.dense_shape, x.values, filler, validate_indices, name)
    if not dense.is_tensor:
        dense.set_shape(x.static_shape)
    return dense


def from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """The elements that are not zero, False or the empty string."""
    x = convert(tensor)
    indices = ops.where(ops.not_equal(x, zero_of(x.dtype)))
    parts = indices, ops.gather_nd(x, indices, name=name), ops.shape(x, dtypes.int64)
    return SparseTensor.from_outputs(parts, x.static_shape)
