"""Making, joining and cutting tensors, with the names that TensorFlow 1 gives their nodes."""

from __future__ import annotations

from ... import ops
from ...api import arrays, creation
from ...api.arguments import either, required
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.graph.graph import Graph
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import CheckedShape, ShapeLike


def concat(values: TensorLike, axis: TensorLike, name: str | None = "concat") -> Operand:
    return arrays.concat(values, axis, name)


def stack(values: TensorLike, axis: int = 0, name: str | None = "stack") -> Operand:
    return arrays.stack(values, axis, name)


def parallel_stack(values: TensorLike, name: str | None = "parallel_stack") -> Operand:
    return arrays.stack(values, 0, name)


def unstack(value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Operand]:
    return arrays.unstack(value, num, axis, name)


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Operand]:
    return arrays.split(value, num_or_size_splits, axis, num, name)


def transpose(
    a: TensorLike, perm: TensorLike = None, name: str | None = "transpose", conjugate: bool = False
) -> Operand:
    return arrays.transpose(a, perm, name, conjugate)


def range(
    start: TensorLike,
    limit: TensorLike = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = "range",
) -> Operand:
    return creation.range(start, limit, delta, dtype, name)


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Operand:
    seq_axis = either("seq_axis", seq_axis, "seq_dim", seq_dim)
    return arrays.reverse_sequence(
        input, seq_lengths, seq_axis, either("batch_axis", batch_axis, "batch_dim", batch_dim), name
    )


def batch_to_space(
    input: TensorLike, crops: TensorLike, block_size: int, name: str | None = None, block_shape: int | None = None
) -> Operand:
    size = required("block_size", either("block_size", block_size, "block_shape", block_shape))
    return ops.batch_to_space_nd(input, [size, size], crops, name)


def broadcast_static_shape(shape_x: ShapeLike, shape_y: ShapeLike) -> CheckedShape:
    with Graph().as_default():
        return (ops.placeholder(dtypes.float32, shape_x) + ops.placeholder(dtypes.float32, shape_y)).shape


lin_space = creation.linspace
reverse_v2 = arrays.reverse
