"""Picking elements by index, by mask, by condition or by size."""

from __future__ import annotations

import functools
import operator
import typing

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.operands.indexing import masked
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape, compatible, is_known
from ..dispatch import apply, beside, constant_value, convert, convert_all
from ..variables import Variable, assign_slice
from . import arrays
from .arguments import along, are_ints, as_indices, as_operand, named, rank_of, static_axes
from .assertions import checked
from .casting import cast
from .creation import ones_like
from .linear_algebra import clip_by_norm
from .partitioned_variables import PartitionedVariable

_AMBIGUOUS = (
    "the vector condition of `where` could mean rows or columns: use where_v2, with `condition[:, None]` for rows"
)


def slice(input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None) -> Operand:
    """The block of `size` elements that starts at `begin`; a size of -1 reaches to the end."""
    return ops.slice(input_, begin, size, name)


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Variable | None = None,
    name: str | None = None,
) -> Operand:
    """`input_[begin[0]:end[0]:strides[0], ...]`, where bit `i` of a mask gives entry `i` another meaning.

    With `var`, the result has an `assign` method, which writes to the same slice of that variable.
    """
    if strides is None:
        strides = [1] * len(begin) if are_ints(begin) else ones_like(as_operand(begin, input_, end))
    masks = {
        "begin_mask": begin_mask,
        "end_mask": end_mask,
        "ellipsis_mask": ellipsis_mask,
        "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
    }
    result: Operand = apply("StridedSlice", (input_, begin, end, strides), masks, name)
    if var is not None:
        typing.cast(typing.Any, result).assign = functools.partial(assign_slice, var, (begin, end, strides), masks)
    return result


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: TensorLike | None = None,
    batch_dims: int = 0,
) -> Operand:
    """The slices of `params` at `indices` along `axis`, by default the first axis after the shared `batch_dims`."""
    if isinstance(indices, (list, tuple)) and not indices:
        indices = as_indices(indices, params)
    if axis is None:
        axis = batch_dims
    if isinstance(params, Operand) and not batch_dims and not isinstance(axis, Operand) and axis == 0:
        return params.take_rows(indices, name)
    return ops.gather_v2(params, indices, axis, batch_dims, name)


def gather_nd(
    params: TensorLike, indices: TensorLike, name: str | None = None, batch_dims: int = 0, bad_indices_policy: str = ""
) -> Operand:
    """The slices of `params` whose coordinates are the rows of `indices`, within each of the shared `batch_dims`.

    A coordinate that is out of range is an error, or gives zeros with the policy "IGNORE".
    """
    if bad_indices_policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise ValueError(f"bad_indices_policy must be DEFAULT, ERROR or IGNORE, not {bad_indices_policy!r}")
    if isinstance(batch_dims, Operand):
        [batch_dims] = static_axes(batch_dims, "gather_nd")
    if batch_dims:
        params = as_operand(params, indices)
        indices = _with_batch_coordinates(params, convert(indices, near=(params,)), operator.index(batch_dims))
    return ops.gather_nd(params, indices, bad_indices_policy or None, name)


def _with_batch_coordinates(params: Operand, indices: Operand, batch_dims: int) -> Operand:
    if batch_dims < 0 or any(
        x.static_shape is not None and batch_dims >= len(x.static_shape) for x in (params, indices)
    ):
        raise ValueError(
            f"batch_dims cannot be {batch_dims} for shapes {params.static_shape} and {indices.static_shape}"
        )
    with beside(indices):
        sizes, rank = ops.shape(params), rank_of(indices)
        # With the batch sizes of `params`, joining fails if `indices` has others.
        target = ops.concat_v2([sizes[:batch_dims], ops.shape(indices)[batch_dims:-1], [1]], 0)
        coordinates = [
            ops.broadcast_to(along(cast(ops.range(0, sizes[axis], 1), indices.dtype), axis, rank), target)
            for axis in range(batch_dims)
        ]
    result = ops.concat_v2([*coordinates, indices], -1)
    if indices.static_shape is not None:
        depth = indices.static_shape[-1]
        result.set_shape([*indices.static_shape[:-1], None if depth is None else depth + batch_dims])
    return result


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, name: str | None = None, axis: TensorLike | None = None
) -> Operand:
    """The slices of `tensor` where `mask` is not zero. The mask covers the axes from `axis` on, which become one."""
    tensor = as_operand(tensor, mask, axis)
    mask = convert(mask, near=(tensor,))
    mask = mask if mask.dtype.is_bool else ops.not_equal(mask, 0)
    start = 0 if axis is None else axis if (known := constant_value(axis)) is None else known.item()
    return masked(tensor, mask, start, name)


def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Operand:
    """`x` where `condition` holds and `y` elsewhere; without them, the coordinates of the true elements.

    If `x` and `y` have one shape, a vector condition with one element per row picks whole rows. Otherwise the arguments
    broadcast, and a vector that could mean rows as well as columns is refused.
    """
    if x is None or y is None:
        return where_v2(condition, x, y, name)
    if not (isinstance(condition, Operand) and isinstance(x, Operand) and isinstance(y, Operand)):
        with beside(condition, x, y):
            condition = convert(condition, dtypes.bool_)
            x, y = convert_all(x, y)
    shape = condition.static_shape
    if shape == x.static_shape == y.static_shape and is_known(shape):  # for which Select is twice as fast
        return ops.select(condition, x, y, name)
    if compatible(shape, (None,)):
        if _may_pick_rows(shape, x.static_shape, y.static_shape):
            return ops.select(condition, x, y, name)
        condition = _unless_ambiguous(condition, x, y)
    return ops.select_v2(condition, x, y, name)


def _unless_ambiguous(condition: Operand, x: Operand, y: Operand) -> Operand:
    """`condition`, which is refused if it is a vector with an element for each row of what `x` and `y` broadcast to."""
    if condition.static_shape == (1,):
        return condition
    if x.static_shape is not None and y.static_shape is not None:
        rank = max(len(x.static_shape), len(y.static_shape))
        if rank < 2:
            return condition
        if condition.static_shape is not None:
            rows = [shape[0] for shape in (x.static_shape, y.static_shape) if len(shape) == rank and shape[0] != 1] or [
                1
            ]
            if all(compatible(condition.static_shape, (count,)) for count in rows):
                raise ValueError(
                    f"{_AMBIGUOUS}; the shapes are {condition.static_shape}, {x.static_shape} and {y.static_shape}"
                )
            return condition
    sizes, length = ops.broadcast_args(ops.shape(x), ops.shape(y)), ops.size(condition)
    is_vector = ops.equal(ops.rank(condition), 1) & ops.not_equal(length, 1)
    has_those_rows = (ops.size(sizes) > 1) & ops.equal(ops.sum(sizes[:1], 0), length)
    return checked(condition, ~(is_vector & has_those_rows), _AMBIGUOUS)


def where_v2(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Operand:
    """Like `where`, but the arguments always broadcast, as in NumPy."""
    if (x is None) != (y is None):
        raise ValueError("where needs both x and y, or neither")
    if x is None:
        return ops.where(as_operand(condition), name)
    return ops.select_v2(condition, x, y, name)


def embedding_lookup(
    params: TensorLike,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: TensorLike | None = None,
) -> Operand:
    """The rows `ids` of a table, each clipped to `max_norm` if given. A variable is not read as a whole.

    A list of tensors is a table in partitions, which take the rows in turn ("mod") or in runs ("div").
    """
    params = list(params) if isinstance(params, PartitionedVariable) else params
    is_partitioned = isinstance(params, (list, tuple)) and all(isinstance(p, (Operand, np.ndarray)) for p in params)
    shards = list(params) if is_partitioned else [params]
    if not shards:
        raise ValueError("embedding_lookup needs at least one table")
    if len(shards) == 1 and max_norm is None:
        return gather(shards[0], ids, name=name)
    ids = as_indices(ids, shards)
    rows = gather(shards[0], ids) if len(shards) == 1 else _partitioned_rows(shards, ids, partition_strategy)
    if max_norm is None:
        return named(rows, name)
    first, stop = rank_of(ids), rank_of(rows)
    row_axes = [*range(first, stop)] if isinstance(first, int) and isinstance(stop, int) else ops.range(first, stop, 1)
    return clip_by_norm(rows, max_norm, row_axes, name)


def _partitioned_rows(shards: list[TensorLike], ids: Operand, strategy: str) -> Operand:
    if strategy not in ("mod", "div"):
        raise ValueError(f"partition_strategy must be 'mod' or 'div', not {strategy!r}")
    with beside(ids, shards):
        shards, count = [as_operand(shard) for shard in shards], len(shards)
        flat = ops.reshape(cast(ids, dtypes.int64), [-1])
        if strategy == "mod":
            owners, rows = flat % count, flat // count
        else:
            lengths = [arrays.shape(shard, out_type=dtypes.int64)[0] for shard in shards]
            starts = ops.cumsum(lengths, 0, exclusive=True)
            owners = ops.upper_bound(starts[None], flat[None])[0] - 1
            rows = flat - gather(starts, owners)
        owners = cast(owners, dtypes.int32)
        places = ops.dynamic_partition(ops.range(0, ops.size(flat), 1), owners, count)
        parts = list(map(gather, shards, ops.dynamic_partition(rows, owners, count)))
        stitched = ops.dynamic_stitch(places, parts)
        result = ops.reshape(stitched, ops.concat_v2([ops.shape(ids), ops.shape(stitched)[1:]], 0))
    for shard in shards:
        if ids.static_shape is not None and shard.static_shape is not None:
            result.set_shape((*ids.static_shape, *shard.static_shape[1:]))
    return result


def _may_pick_rows(condition: Shape, x: Shape, y: Shape) -> bool:
    return compatible(x, y) and all(
        shape is None or (len(shape) > 1 and compatible(condition, shape[:1])) for shape in (x, y)
    )
