"""Asking for a tensor's shape, and rearranging, joining and splitting tensors."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.composite_values import SparseValue
from ..core.dtypes import DTypeLike
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import is_known, positive_axis
from ..dispatch import constant, peek_constant
from . import onednn_kernels
from .arguments import are_ints, as_operand, either, named, required, static_axes
from .sparse_tensor import SparseTensor

broadcast_to = ops.broadcast_to
identity_n = ops.identity_n
reshape = ops.reshape
reverse = ops.reverse_v2
roll = ops.roll
shape_n = ops.shape_n
stop_gradient = ops.stop_gradient
tile = ops.tile
unravel_index = ops.unravel_index


def identity(input: TensorLike, name: str | None = None) -> Operand:
    """The same value from a new op, to which the open scopes apply."""
    return as_operand(input).with_values(lambda values: ops.identity(values, name))


def _with_shape(value: TensorLike) -> Operand:
    return SparseTensor.from_value(value) if isinstance(value, SparseValue) else as_operand(value)


def shape(
    input: TensorLike, name: str | None = None, out_type: DTypeLike | None = None, optimize: bool = True
) -> Operand:
    """The shape as a vector, by default of int32. With `optimize`, it is a constant if the static shape is complete."""
    input, out_type = _with_shape(input), dtypes.int32 if out_type is None else out_type
    if optimize and is_known(input.static_shape):
        return constant(np.array(input.static_shape, np.int64).tolist(), out_type, name, near=(input,))
    if isinstance(input, SparseTensor):
        return ops.cast(input.dense_shape, out_type, name=name)
    return ops.shape(input, out_type, name)


def size(input: TensorLike, name: str | None = None, out_type: DTypeLike | None = None) -> Operand:
    """The number of elements."""
    input, out_type = _with_shape(input), dtypes.int32 if out_type is None else out_type
    if is_known(input.static_shape):
        return constant(math.prod(input.static_shape), out_type, name, near=(input,))
    if isinstance(input, SparseTensor):
        return ops.cast(ops.prod(input.dense_shape, 0), out_type, name=name)
    return ops.size(input, out_type, name)


def rank(input: TensorLike, name: str | None = None) -> Operand:
    """The number of axes."""
    input = _with_shape(input)
    if input.static_shape is not None:
        return constant(len(input.static_shape), dtypes.int32, name, near=(input,))
    return ops.size(input.dense_shape, name=name) if isinstance(input, SparseTensor) else ops.rank(input, name)


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Operand:
    """The shape that tensors of these two shapes broadcast to."""
    return ops.broadcast_args(shape_x, shape_y)


def transpose(
    a: TensorLike, perm: TensorLike | None = None, name: str | None = None, conjugate: bool = False
) -> Operand:
    """`a` with its axes in the order `perm`, by default reversed."""
    a = as_operand(a, perm)
    if perm is None:
        perm = ops.range(ops.rank(a) - 1, -1, -1) if a.static_shape is None else [*reversed(range(len(a.static_shape)))]
    elif (known := peek_constant(perm)) is not None and known.dtype.kind == "i" and min(known.flat, default=0) < 0:
        # Older libraries abort on a negative axis.
        if (known < -known.size).any():
            raise ValueError(f"{known.tolist()} is not an order of {known.size} axes")
        perm = perm % known.size if isinstance(perm, Operand) else [axis % known.size for axis in perm]
    if a.is_tensor and (result := onednn_kernels.transpose(a, perm)) is not None:
        return result
    return (ops.conjugate_transpose if conjugate and a.dtype.is_complex else ops.transpose)(a, perm, name)


def expand_dims(
    input: TensorLike, axis: TensorLike | None = None, name: str | None = None, dim: TensorLike | None = None
) -> Operand:
    """`input` with a new axis of length 1."""
    return ops.expand_dims(input, required("axis", either("axis", axis, "dim", dim)), name)


def squeeze(
    input: TensorLike,
    axis: int | Sequence[int] | None = None,
    name: str | None = None,
    squeeze_dims: int | Sequence[int] | None = None,
) -> Operand:
    """`input` without the given axes of length 1, by default without all of them."""
    axis = either("axis", axis, "squeeze_dims", squeeze_dims)
    return ops.squeeze(input, None if axis is None else static_axes(axis, "squeeze"), name)


def concat(values: TensorLike, axis: TensorLike, name: str | None = None) -> Operand:
    """The tensors in `values` joined along an existing axis."""
    if not isinstance(values, (list, tuple)):
        values = [values]
    if not values:
        raise ValueError("concat needs at least one tensor")
    return named(values[0], name) if len(values) == 1 else ops.concat_v2(list(values), axis, name)


def stack(values: TensorLike, axis: int = 0, name: str | None = None) -> Operand:
    """The tensors in `values` joined along a new axis."""
    values = unstack(values) if isinstance(values, Operand) else list(values)
    if not values and axis == 0:
        return constant([], name=name)
    return ops.pack(values, axis, name)


def unstack(value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = None) -> list[Operand]:
    """The `num` slices of `value` along `axis`; `num` is needed only if the static shape does not give it."""
    value = as_operand(value)
    if num is None and value.static_shape is not None:
        num = value.static_shape[positive_axis(axis, len(value.static_shape))]
    if num is None:
        raise ValueError(
            f"unstack needs num, because the length of axis {axis} is not known in shape {value.static_shape}"
        )
    return ops.unpack(value, num, axis, name)


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = None,
) -> list[Operand]:
    """`value` cut along `axis` into a number of equal parts, or into parts of given sizes, of which one may be -1."""
    if isinstance(num_or_size_splits, (int, np.integer)):
        return ops.split(axis, value, operator.index(num_or_size_splits), name)
    sizes = as_operand(num_or_size_splits, value, axis)
    if sizes.static_shape is not None and len(sizes.static_shape) != 1:
        raise ValueError(f"num_or_size_splits must be an int or a vector of sizes, but has shape {sizes.static_shape}")
    if num is None and sizes.static_shape is not None:
        num = sizes.static_shape[0]
    if num is None:
        raise ValueError("split needs num, because the length of num_or_size_splits is not known")
    if isinstance(axis, Operand) and peek_constant(axis) is None:
        # Shape inference would put constant sizes on the last axis, so they must look computed too.
        sizes = sizes + ops.cast(axis * 0, sizes.dtype)
    return ops.split_v(value, sizes, axis, num, name)


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: TensorLike = 0,
) -> Operand:
    """`tensor` with `paddings[axis] = (before, after)` elements added; `mode` is CONSTANT, REFLECT or SYMMETRIC."""
    tensor, mode = as_operand(tensor, paddings, constant_values), mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        result = ops.mirror_pad(tensor, paddings, mode, name)
    elif mode != "CONSTANT":
        raise ValueError(f"mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}")
    elif isinstance(constant_values, (int, float)) and constant_values == 0:
        result = ops.pad(tensor, paddings, name)
    else:
        result = ops.pad_v2(tensor, paddings, constant_values, name)
    if isinstance(paddings, (list, tuple)) and tensor.static_shape is not None and operands_in(paddings):
        # Shape inference gives up on every axis if one width is computed.
        sizes = zip(tensor.static_shape, paddings, strict=True)
        result.set_shape([size + sum(pair) if size is not None and are_ints(pair) else None for size, pair in sizes])
    return result


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
) -> Operand:
    """`input` with the first `seq_lengths[i]` steps along `seq_axis` reversed, for each `i` along `batch_axis` (0)."""
    return ops.reverse_sequence(input, seq_lengths, required("seq_axis", seq_axis), batch_axis, name)


def space_to_batch(
    input: TensorLike, block_shape: TensorLike, paddings: TensorLike, name: str | None = None
) -> Operand:
    """Pads the axes after the first, and makes a batch element of each position within a block of `block_shape`."""
    return ops.space_to_batch_nd(input, block_shape, paddings, name)


def batch_to_space(input: TensorLike, block_shape: TensorLike, crops: TensorLike, name: str | None = None) -> Operand:
    """The inverse of `space_to_batch`. An int as `block_shape` stands for a square."""
    return ops.batch_to_space_nd(input, [block_shape] * 2 if isinstance(block_shape, int) else block_shape, crops, name)
