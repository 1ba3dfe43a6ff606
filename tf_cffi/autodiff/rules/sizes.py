"""Shapes and indices for the rules that move elements. Numbers where they are known, so that no node computes them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ... import ops
from ...api.casting import cast
from ...core import dtypes, shapes
from ...core.operands.conversion import index_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ..sparse import value_shape, value_type


def size_along(x: Operand, axis: TensorLike) -> TensorLike:
    size = x.static_shape[axis] if x.static_shape is not None and isinstance(axis, int) else None
    return ops.shape(x)[axis] if size is None else size


def reshape_target(sizes: Sequence[int | None] | None) -> TensorLike:
    """These sizes as a constant for Reshape, which can work out one unknown. None if that is not enough."""
    if sizes is None or (None in sizes and (0 in sizes or sizes.count(None) > 1)):
        return None
    dims = shapes.to_dims(tuple(sizes))
    return np.array(dims, index_dtype(*dims).numpy)


def in_shape_of(gradient: Operand, x: Operand) -> Operand:
    """Reshapes a gradient that has as many elements as the value or variable `x`."""
    shape = value_type(x)[1]
    target = reshape_target(shape)
    if target is None:
        return ops.reshape(gradient, value_shape(x, dtypes.int64))
    return gradient if gradient.static_shape == shape else ops.reshape(gradient, target)


def widened(indices: Operand) -> Operand:
    """Some kernels take narrow indices, but their counterparts only int32 and int64."""
    return indices if indices.dtype is dtypes.int64 else cast(indices, dtypes.int32)


def numbered(shape: TensorLike, start: TensorLike = 0) -> tuple[Operand, TensorLike]:
    """An int64 tensor of this int64 shape that counts up from `start`, and the next free number."""
    count = int(shape.prod()) if isinstance(shape, np.ndarray) else ops.prod(shape, 0)
    stop = count if isinstance(start, int) and not start else start + count
    numbers = ops.range(start, stop, np.int64(1))
    return numbers if isinstance(shape, np.ndarray) and len(shape) == 1 else ops.reshape(numbers, shape), stop


def aligned(leading: Operand, values: Operand) -> Operand:
    """Appends axes of size 1, so that a tensor over the first axes of `values` broadcasts along the others."""
    if leading.static_shape is None or values.static_shape is None:
        ones = ops.fill([ops.rank(values) - ops.rank(leading)], 1)
        return ops.reshape(leading, ops.concat_v2([ops.shape(leading), ones], 0))
    return leading[(..., *[None] * (len(values.static_shape) - len(leading.static_shape)))]


def sum_of_all(x: Operand) -> Operand:
    return ops.sum(ops.reshape(x, [-1]), 0)
