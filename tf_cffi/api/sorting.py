"""Sorting, and searching what is sorted."""

from __future__ import annotations

import math

from .. import ops
from ..core import dtypes
from ..core.dtypes import DTypeLike
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import is_known
from ..dispatch import convert_all
from .arguments import as_operand, shape_input, size_of, static_axes
from .math.normalization import along_axis


def sort(values: TensorLike, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> Operand:
    """`values` sorted along `axis`, in ASCENDING or DESCENDING order."""
    return _sorted(values, axis, direction, name, gives_indices=False)


def argsort(
    values: TensorLike, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Operand:
    """The int32 positions that sort `values` along `axis`. Equal elements keep their order, whatever `stable` says."""
    return _sorted(values, axis, direction, name, gives_indices=True)


def _sorted(values: TensorLike, axis: TensorLike, direction: str, name: str | None, gives_indices: bool) -> Operand:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be ASCENDING or DESCENDING, not {direction!r}")
    values = as_operand(values)
    if not (values.dtype.is_integer or values.dtype.is_floating):
        raise TypeError(f"only real numbers can be sorted, not {values.dtype.name}")
    if values.static_shape == ():
        raise ValueError("a scalar has no axis to sort along")
    if type(axis) is not int:
        [axis] = static_axes(axis, "sorting")
    # The kernel puts the largest first. Inverting the bits reverses the order of integers, and cannot overflow.
    reverse = ops.invert if values.dtype.is_integer else ops.neg

    def sort_rows(x: Operand, name: str | None = None) -> Operand:
        keys = reverse(x) if direction == "ASCENDING" else x
        needs_restoring = keys is not x and not gives_indices
        ranked = ops.top_kv2(keys, size_of(x, -1), name=None if needs_restoring else name)
        result: Operand = reverse(ranked.values, name) if needs_restoring else ranked[gives_indices]
        return result

    return along_axis(sort_rows, values, axis, name)


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Operand:
    """Where each value belongs in its row of `sorted_sequence`: to the "left" or "right" of its equals."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    search = ops.lower_bound if side == "left" else ops.upper_bound
    sorted_sequence, values = convert_all(sorted_sequence, values)
    rows, wanted = sorted_sequence.static_shape, values.static_shape
    if rows == () or wanted == ():
        raise ValueError(f"searchsorted needs rows to search and rows of values, not shapes {rows} and {wanted}")
    if len(rows or ()) == len(wanted or ()) == 2:
        return search(sorted_sequence, values, out_type, name)
    found = search(_as_matrix(sorted_sequence), _as_matrix(values), out_type)
    return ops.reshape(found, shape_input(wanted) if is_known(wanted) else ops.shape(values), name)


def _as_matrix(x: Operand) -> Operand:
    shape = x.static_shape
    if is_known(shape):
        return ops.reshape(x, [math.prod(shape[:-1]), shape[-1]])
    sizes = ops.shape(x)
    return ops.reshape(x, [ops.prod(sizes[:-1], 0), sizes[-1]])
