"""`tf.sets`: each innermost row of a dense or sparse tensor is a set."""

from __future__ import annotations

from ... import ops
from ...api.sparse_tensor import SparseTensor, as_sparse
from ...core.composite_values import SparseValue
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike

_SPARSE = (SparseTensor, SparseValue)


def _combine(a: TensorLike, b: TensorLike, operation: str, validate: bool) -> SparseTensor:
    if isinstance(a, _SPARSE) and not isinstance(b, _SPARSE):
        return _combine(b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation), validate)
    if isinstance(a, _SPARSE):
        parts = ops.sparse_to_sparse_set_operation(
            *as_sparse(a).as_value(), *as_sparse(b).as_value(), operation, validate
        )
    elif isinstance(b, _SPARSE):
        parts = ops.dense_to_sparse_set_operation(a, *as_sparse(b).as_value(), operation, validate)
    else:
        parts = ops.dense_to_dense_set_operation(a, b, operation, validate)
    return SparseTensor.from_outputs(parts)


def difference(a: TensorLike, b: TensorLike, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


def intersection(a: TensorLike, b: TensorLike, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "intersection", validate_indices)


def union(a: TensorLike, b: TensorLike, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "union", validate_indices)


def size(a: TensorLike, validate_indices: bool = True) -> Operand:
    return ops.set_size(*as_sparse(a).as_value(), validate_indices)


set_difference = difference
set_intersection = intersection
set_size = size
set_union = union
