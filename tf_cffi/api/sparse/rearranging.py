"""Functions that move, select or add the values of sparse tensors, without changing them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ... import ops
from ...core import dtypes, shapes
from ...core.operands import operators
from ...core.operands.conversion import operands_in
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import Shape
from ...dispatch import constant_value, convert
from ..arguments import static_axes
from ..assertions import shaped_like
from ..sparse_tensor import SparseTensor, as_sparse, known_sizes


def reorder(sp_input: TensorLike, name: str | None = None) -> SparseTensor:
    """The same tensor with its indices in row-major order, which most functions expect."""
    x = as_sparse(sp_input)
    return x.with_entries(*ops.sparse_reorder(x.indices, x.values, x.dense_shape, name))


def transpose(sp_input: TensorLike, perm: TensorLike = None, name: str | None = None) -> SparseTensor:
    """Axis `i` of the result is axis `perm[i]`. By default the axes are reversed."""
    x = as_sparse(sp_input)
    shape = x.static_shape
    if perm is None:
        indices, sizes = ops.reverse_v2(x.indices, [1]), ops.reverse_v2(x.dense_shape, [0])
        shape = shape and shape[::-1]
    else:
        if (order := constant_value(perm)) is not None:
            axes = order.tolist()
            if order.ndim != 1 or sorted(axes) != list(range(len(axes if shape is None else shape))):
                raise ValueError(f"perm has to name each axis of {x!r} once, unlike {axes}")
            shape = tuple([shape[axis] if shape else None for axis in axes])
        else:
            shape = shape and (None,) * len(shape)
        indices, sizes = ops.gather_v2(x.indices, perm, 1), ops.gather_v2(x.dense_shape, perm, 0)
    return SparseTensor.from_outputs([*ops.sparse_reorder(indices, x.values, sizes, name), sizes], shape)


def reshape(sp_input: TensorLike, shape: TensorLike, name: str | None = None) -> SparseTensor:
    """The same elements in row-major order, in another dense shape. One size may be -1."""
    x = as_sparse(sp_input)
    sizes = _sizes(shape, x)
    indices, dense_shape = ops.sparse_reshape(x.indices, x.dense_shape, sizes, name)
    if indices.is_tensor:
        return SparseTensor.from_outputs((indices, x.values, dense_shape))
    wanted, own = known_sizes(sizes), x.static_shape
    if wanted is not None and shapes.is_known(own) and wanted.count(None) <= 1:
        count, given = math.prod(own), math.prod(size for size in wanted if size is not None)
        if (None in wanted and given and count % given) or (None not in wanted and given != count):
            raise ValueError(f"{x!r} cannot be reshaped to {wanted}")
        wanted = tuple([count // given if size is None and given else size for size in wanted])
    return SparseTensor.from_outputs((indices, convert(x.values, near=[indices]), dense_shape), wanted)


def slice(sp_input: TensorLike, start: TensorLike, size: TensorLike, name: str | None = None) -> SparseTensor:
    """The block of at most `size` that begins at `start`."""
    x = as_sparse(sp_input)
    parts = ops.sparse_slice(x.indices, x.values, x.dense_shape, _sizes(start, x), _sizes(size, x), name)
    return SparseTensor.from_outputs(parts, None if parts[0].is_tensor else _of_same_rank(x))


def concat(
    axis: int, sp_inputs: Sequence[TensorLike], expand_nonconcat_dims: bool = False, name: str | None = None
) -> SparseTensor:
    """Joins the tensors along `axis`. With `expand_nonconcat_dims`, the other axes grow to the largest size."""
    if not isinstance(sp_inputs, list | tuple) or not sp_inputs:
        raise TypeError(f"concat takes a list of sparse tensors, not {sp_inputs!r:.200}")
    inputs = list(map(as_sparse, sp_inputs))
    if len(inputs) == 1:
        return inputs[0]
    (axis,) = static_axes(axis, "concat")
    sizes = [x.dense_shape for x in inputs]
    if expand_nonconcat_dims:
        largest, rank = ops.max(ops.pack(sizes), 0), ops.size(sizes[0])
        is_joined = ops.one_hot(axis % rank, rank, True, False)
        sizes = [ops.select_v2(is_joined, own, largest) for own in sizes]
    parts = ops.sparse_concat([x.indices for x in inputs], [x.values for x in inputs], sizes, axis, name)
    shape = None if parts[0].is_tensor else _joined([x.static_shape for x in inputs], axis, expand_nonconcat_dims)
    return SparseTensor.from_outputs(parts, shape)


def _joined(given: Sequence[Shape], axis: int, expands: bool) -> Shape:
    known = [shape for shape in given if shape is not None]
    if not known:
        return None
    rank = len(known[0])
    if any(len(shape) != rank for shape in known):
        raise ValueError(f"Sparse tensors of the shapes {known} cannot be joined")
    joined: list[int | None] = []
    for place in range(rank):
        sizes = [size for shape in known if (size := shape[place]) is not None]
        is_complete = len(sizes) == len(given)
        if place == shapes.positive_axis(axis, rank):
            joined.append(sum(sizes) if is_complete else None)
        else:
            joined.append(max(sizes) if is_complete or (sizes and not expands) else None)
    return tuple(joined)


def retain(sp_input: TensorLike, to_retain: TensorLike) -> SparseTensor:
    """Only the values for which the boolean vector `to_retain` is true."""
    x = as_sparse(sp_input)
    mask = shaped_like(convert(to_retain, near=[x]), x.values, "to_retain needs one element for each value")
    kept = ops.reshape(ops.where(mask), [-1])
    return x.with_entries(ops.gather_v2(x.indices, kept, 0), ops.gather_v2(x.values, kept, 0))


def fill_empty_rows(
    sp_input: TensorLike, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Operand]:
    """The matrix with `default_value` at the start of each empty row, and a vector of which rows were empty."""
    x = as_sparse(sp_input)
    indices, values, were_empty, _ = ops.sparse_fill_empty_rows(x.indices, x.values, x.dense_shape, default_value, name)
    if not were_empty.is_tensor and (shape := x.static_shape):
        were_empty.set_shape(shape[:1])
    return x.with_entries(indices, values), were_empty


def _sizes(value: TensorLike, near: SparseTensor) -> Operand:
    if operands_in([value]):
        return operators.cast(convert(value, near=[near]), dtypes.int64)
    return convert(value, dtypes.int64, near=[near])


def _of_same_rank(x: SparseTensor) -> Shape:
    shape = x.static_shape
    return shape and (None,) * len(shape)
