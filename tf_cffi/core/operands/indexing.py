"""NumPy-style indexing: a StridedSlice for the basic part of a key, then a gather for its one array or mask."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import dtypes
from ..arrays import first_leaf
from ..behaviour import Behaviour
from ..dtypes import DType
from ..shapes import Shape, compatible, is_known, positive_axis
from .application import apply
from .conversion import convert_at, find_target, index_dtype, operands_in
from .operators import cast
from .target import Input, TensorLike, shape_of

if TYPE_CHECKING:
    from .operand import Operand

# One part of a key: None, Ellipsis, a slice, an int, or an array or operand of integers or booleans.
_Item: TypeAlias = Any

# Python allows any int in a slice; this one is beyond every axis and still safe to compute with in 64 bits.
_FARTHEST = 2**62


def getitem(x: Operand, key: object) -> Operand:
    """`x[key]`, with the result that NumPy would give."""
    items = _items(x, key)
    arrays = [position for position, item in enumerate(items) if _is_array(item)]
    if len(arrays) > 1:
        raise IndexError("only one index can be an array or a mask: use gather_nd to combine several")
    return _select(x, items, arrays[0]) if arrays else _near(x, _strided_slice(x, items))


def slice_arguments(x: Operand, key: object) -> tuple[tuple[Operand, Operand, Operand], dict[str, int]]:
    """The inputs `begin`, `end` and `strides` and the attributes with which the strided slice ops mean `x[key]`."""
    items = _items(x, key)
    if any(map(_is_array, items)):
        raise IndexError("only a slice without an array or a mask among its indices can be assigned to")
    return _bounds(x, items or [Ellipsis])


def _items(x: Operand, key: object) -> list[_Item]:
    if isinstance(key, list) and Behaviour.is_v1 and not isinstance(first_leaf(key), (bool, np.bool_)):
        key = tuple(key)  # TensorFlow 1 reads a list as one index for each axis
    items = [_item(item, x) for item in (key if isinstance(key, tuple) else (key,))]
    _check(items, x.static_shape)
    return items


def _near(x: Operand, value: TensorLike, dtype: DType | None = None) -> Operand:
    return convert_at(find_target((value, x)), value, dtype)


def _op(op_type: str, *inputs: TensorLike) -> Operand:
    return apply(op_type, inputs, {})


def _item(item: _Item, x: Operand) -> _Item:
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, slice):
        start, stop, step = (None if bound is None else _scalar(bound) for bound in (item.start, item.stop, item.step))
        if isinstance(step, int) and step == 0:
            raise ValueError("the step of a slice cannot be zero")
        return slice(start, stop, step)
    if isinstance(item, (list, tuple, range, np.ndarray)) and not operands_in([item]):
        array = np.asarray(item)
        if array.dtype.kind == "b":
            item = _near(x, array)
        elif array.ndim and (array.dtype.kind in "iu" or not (array.size or isinstance(item, np.ndarray))):
            return (np.minimum(array, _FARTHEST) if array.dtype == np.uint64 else array).astype(np.int64)
    elif isinstance(item, (list, tuple)):
        item = _near(x, item)
    if isinstance(item, Input) and item.static_shape and (item.dtype.is_bool or item.dtype.is_integer):
        return item
    return _scalar(item)


def _scalar(value: TensorLike) -> int | Input:
    if isinstance(value, Input):
        if value.dtype.is_integer and not value.static_shape:
            return value
    elif not isinstance(value, bool):
        try:
            return max(-_FARTHEST, min(operator.index(value), _FARTHEST))
        except TypeError:
            pass
    raise TypeError(
        f"cannot index with {value!r}: a key is made of integers, slices with scalar integer bounds, None, ..., "
        "and at most one integer array or boolean mask of known rank"
    )


def _is_array(item: _Item) -> bool:
    return isinstance(item, (Input, np.ndarray)) and bool(shape_of(item))


def _is_mask(item: _Item) -> bool:
    return isinstance(item, Input) and item.dtype.is_bool


def _axes_used(item: _Item) -> int:
    return 0 if item is None or item is Ellipsis else len(item.static_shape) if _is_mask(item) else 1


def _check(items: list[_Item], shape: Shape) -> None:
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("a key can have only one ellipsis")
    if shape is None:
        return
    spare = len(shape) - sum(map(_axes_used, items))
    if spare < 0:
        raise IndexError(f"too many indices for shape {shape}")
    axis = 0
    for item in items:
        if isinstance(item, (int, np.ndarray)) and (size := shape[axis]) is not None:
            for index in (item,) if isinstance(item, int) else (item.min(), item.max()) if item.size else ():
                if not -size <= index < size:
                    raise IndexError(f"index {index} is out of range for axis {axis} of shape {shape}")
        axis += spare if item is Ellipsis else _axes_used(item)


def _strided_slice(x: Operand, items: list[_Item]) -> Operand:
    if all(
        item is Ellipsis or (isinstance(item, slice) and item.start is item.stop is item.step is None) for item in items
    ):
        return x
    bounds, masks = _bounds(x, items)
    result = apply("StridedSlice", (x, *bounds), masks, "strided_slice")
    if x.static_shape is not None and any(isinstance(item, slice) and isinstance(item.step, Input) for item in items):
        # Shape inference gives up even on the rank when a step is not a constant.
        result.set_shape([None] * (len(x.static_shape) + sum(_keeps_axis(item) - _axes_used(item) for item in items)))
    return result


def _bounds(x: Operand, items: list[_Item]) -> tuple[tuple[Operand, Operand, Operand], dict[str, int]]:
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    bounds: list[tuple[Any, Any, Any]] = []
    for position, item in enumerate(items):
        start, stop, step = None, None, None
        if isinstance(item, slice):
            start, stop, step = item.start, item.stop, item.step
            masks["begin_mask"] |= (start is None) << position
            masks["end_mask"] |= (stop is None) << position
        elif item is Ellipsis:
            masks["ellipsis_mask"] |= 1 << position
        elif item is None:
            masks["new_axis_mask"] |= 1 << position
        else:
            start, stop = item, item + 1 if isinstance(item, int) else None  # the kernel ignores this stop
            masks["shrink_axis_mask"] |= 1 << position
        bounds.append((0 if start is None else start, 0 if stop is None else stop, 1 if step is None else step))

    flat = [bound for triple in bounds for bound in triple]
    dtype = index_dtype(*(bound for bound in flat if isinstance(bound, int)))
    if any(isinstance(bound, Input) and bound.dtype is not dtypes.int32 for bound in flat):
        dtype = dtypes.int64
    begin, end, strides = (
        _near(x, [bound if isinstance(bound, int) else cast(bound, dtype) for bound in column], dtype)
        for column in zip(*bounds, strict=True)
    )
    return (begin, end, strides), masks


def _select(x: Operand, items: list[_Item], position: int) -> Operand:
    index, before, after = items[position], items[:position], items[position + 1 :]
    whole = [slice(None)] * _axes_used(index)
    x = _strided_slice(x, before + whole + after)
    if any(item is Ellipsis for item in before):
        axis = len(known_shape(x, "an array index after an ellipsis")) - sum(map(_keeps_axis, whole + after))
    else:
        axis = sum(map(_keeps_axis, before))

    if _is_mask(index):
        result, new_axes = masked(x, _near(x, index), axis), 1
    else:
        result, new_axes = _gather(x, _from_the_start(index, x, axis), axis), len(shape_of(index) or ())

    # NumPy counts ints as array indices here, and puts the new axes first if anything stands between them.
    picking = [place for place, item in enumerate(items) if item is not Ellipsis and not _keeps_axis(item)]
    if axis and picking[-1] - picking[0] >= len(picking):
        order = list(range(len(known_shape(result, "an array index apart from an integer index"))))
        return _op("Transpose", result, order[axis : axis + new_axes] + order[:axis] + order[axis + new_axes :])
    return result


def _keeps_axis(item: _Item) -> bool:
    return item is None or isinstance(item, slice)


def _from_the_start(indices: TensorLike, x: Operand, axis: int) -> TensorLike:
    """`indices` with the negative ones counted from the start, because the gather kernels refuse them."""
    if isinstance(indices, np.ndarray) and not (indices < 0).any():
        return indices
    static_size = None if x.static_shape is None else x.static_shape[axis]
    size = _op("Shape", x)[axis] if static_size is None else static_size
    if isinstance(indices, np.ndarray) and isinstance(size, int):
        return np.where(indices < 0, indices + size, indices)
    indices = _near(x, indices)
    if indices.dtype is not dtypes.int32:
        indices = cast(indices, dtypes.int64)
    return _op(
        "SelectV2", indices < 0, indices + (size if isinstance(size, int) else cast(size, indices.dtype)), indices
    )


def _gather(x: Operand, indices: TensorLike, axis: TensorLike, name: str | None = None) -> Operand:
    if isinstance(axis, int) and axis == 0:
        return x.take_rows(indices, name)
    return apply("GatherV2", (x, indices, axis), {}, name)


def masked(tensor: Operand, mask: Operand, start: TensorLike, name: str | None = None) -> Operand:
    """The slices of an operand where a boolean one is true. The mask covers the axes from `start` on."""
    mask_rank = len(known_shape(mask, "masking"))
    if not mask_rank:
        raise ValueError("a mask cannot be a scalar")
    is_static = isinstance(start, int) and tensor.static_shape is not None
    if is_static:
        start = positive_axis(start, len(tensor.static_shape or ()))
    elif not isinstance(start, int) or start < 0:
        start = cast(_near(tensor, start), dtypes.int32) % _op("Rank", tensor)
    stop = start + mask_rank
    covered = (tensor.static_shape or ())[start:stop] if is_static else None
    if not compatible(covered, mask.static_shape):
        raise ValueError(
            f"a mask of shape {mask.static_shape} does not match shape {tensor.static_shape} from axis {start} on"
        )
    if not (is_known(covered) and is_known(mask.static_shape)):
        # Select refuses unequal shapes, so a short mask fails the run instead of dropping the last rows.
        mask = _op("Select", mask, mask, _op("Fill", _op("Shape", tensor)[start:stop], False))
    if mask_rank > 1:
        mask = _op("Reshape", mask, [-1])
        if is_static:
            sizes = dimensions(tensor, "masking")
            tensor = _op("Reshape", tensor, [*sizes[:start], math.prod(sizes[start:stop]), *sizes[stop:]])
        else:
            shape = _op("Shape", tensor)
            tensor = _op("Reshape", tensor, _op("ConcatV2", [shape[:start], _op("Shape", mask), shape[stop:]], 0))
    return _gather(tensor, apply("Squeeze", (_op("Where", mask),), {"squeeze_dims": [1]}), start, name)


def known_shape(value: Input, purpose: str) -> tuple[int | None, ...]:
    shape = value.static_shape
    if shape is None:
        raise ValueError(f"{purpose} needs the rank of {value!r}: give it a shape with set_shape")
    return shape


def dimensions(value: Input, purpose: str) -> list[int | Operand]:
    """The size of each axis: an int where it is known, else a scalar that is computed at run time."""
    shape = known_shape(value, purpose)
    if is_known(shape):
        return list(shape)
    computed = apply("Unpack", (_op("Shape", value),), {"num": len(shape)})
    return [late if size is None else size for size, late in zip(shape, computed, strict=True)]
