"""Reading the arguments of conveniences without adding nodes: dtypes, ranks, axes and alternative keywords."""

from __future__ import annotations

import operator
from typing import TypeVar

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.operands import scopes
from ..core.operands.composite import CompositeArray
from ..core.operands.conversion import index_dtype, operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import positive_axis
from ..dispatch import constant_value, convert

_T = TypeVar("_T")
_INT = frozenset({int})


def either(name: str, value: _T | None, alias: str, alias_value: _T | None) -> _T | None:
    """The value of an argument that goes by two keywords."""
    if alias_value is None:
        return value
    if value is not None:
        raise ValueError(f"{name} and {alias} are two names for one argument: pass only one of them")
    return alias_value


def required(name: str, value: _T | None) -> _T:
    """An argument that has a default only because it follows one with two keywords."""
    if value is None:
        raise TypeError(f"the argument {name} is required")
    return value


def as_operand(value: TensorLike, *neighbours: object) -> Operand:
    """Something with a dtype and a shape, where `neighbours` live. Unlike `convert`, this does not read a variable."""
    return value if isinstance(value, Operand) else convert(value, near=neighbours)


def as_dense(value: TensorLike, *neighbours: object) -> Operand:
    """As `as_operand`, for a function that cannot be applied to just the values of a sparse or ragged tensor."""
    return convert(value) if isinstance(value, CompositeArray) else as_operand(value, *neighbours)


def as_indices(value: TensorLike, *neighbours: object) -> Operand:
    """As `as_operand`, but an empty list is made of integers."""
    if isinstance(value, Operand):
        return value
    return convert(value, dtypes.int32 if isinstance(value, (list, tuple)) and not value else None, near=neighbours)


def named(value: TensorLike, name: str | None) -> Operand:
    """The result of a convenience that had nothing to compute; a node only if it must carry a name."""
    return convert(value) if name is None else ops.identity(value, name)


def rank_of(value: Operand) -> int | Operand:
    """The rank: an int if it is known, else a scalar that is computed at run time."""
    return ops.rank(value) if value.static_shape is None else len(value.static_shape)


def size_of(value: Operand, axis: int | Operand) -> int | Operand:
    """The length of one axis: an int if it is known, else a scalar that is computed at run time."""
    shape = value.static_shape
    size = None if shape is None or isinstance(axis, Operand) else shape[positive_axis(axis, len(shape))]
    return ops.shape(value)[axis] if size is None else size


def along(vector: TensorLike, axis: int, rank: int | Operand) -> Operand:
    """`vector` laid along one of `rank` axes, so that it broadcasts over the others."""
    if isinstance(rank, int):
        return ops.reshape(vector, [-1 if place == positive_axis(axis, rank) else 1 for place in range(rank)])
    return ops.reshape(vector, ops.one_hot(axis % rank, rank, -1, 1))


def within_shape(limit: TensorLike, x: Operand) -> TensorLike:
    """A limit for the elements of `x`, which is refused if broadcasting against it would enlarge `x`."""
    if isinstance(limit, (int, float)):
        return limit
    limit = convert(limit, x.dtype, near=(x,))
    if limit.static_shape == ():
        return limit
    if x.static_shape is not None and limit.static_shape is not None:
        pairs = list(zip(reversed(limit.static_shape), reversed(x.static_shape), strict=False))
        if len(pairs) < len(limit.static_shape) or any(
            None not in pair and pair[0] not in (1, pair[1]) for pair in pairs
        ):
            raise ValueError(f"a limit of shape {limit.static_shape} does not broadcast to shape {x.static_shape}")
        if all(own == 1 or size not in (1, None) for own, size in pairs):
            return limit
    return ops.broadcast_to(limit, ops.shape(x))  # only a run can tell


def is_watched() -> bool:
    """Whether a tape, or the gradient of a function being traced, may follow what is done with an eager value."""
    return bool(scopes.recorders.get() or scopes.body.get())


def without_gradient(x: TensorLike) -> TensorLike:
    """`stop_gradient`, with no op where no gradient can come."""
    return x if isinstance(x, Operand) and x.is_tensor and not is_watched() else ops.stop_gradient(x)


def are_ints(value: TensorLike) -> bool:
    """Whether this is a list or tuple of Python ints, as most shapes and axes are, which needs no NumPy to read."""
    return type(value) in (list, tuple) and _INT.issuperset(map(type, value))


def static_axes(axes: TensorLike, purpose: str) -> list[int]:
    """One axis or several, as ints."""
    if are_ints(axes):
        return list(axes)
    value = constant_value(axes)
    if value is None:
        raise ValueError(f"{purpose} needs axes that are known while the graph is built, not {axes!r}")
    return [operator.index(axis) for axis in value.ravel()]


def shape_input(shape: TensorLike) -> TensorLike:
    """A shape argument as an op's input: an integer array if it is made of numbers, else an operand."""
    if isinstance(shape, Operand):
        return ops.reshape(shape, [1]) if shape.static_shape == () else shape
    sizes = shape
    if not are_ints(shape):
        if operands_in([shape]):
            return convert(shape)
        try:
            sizes = [operator.index(size) for size in (shape if np.ndim(shape) else [shape])]
        except TypeError:
            raise TypeError(f"a shape must be made of integers, not {shape!r}; tf.shape gives unknown sizes") from None
    if sizes and min(sizes) < 0:
        raise ValueError(f"a shape cannot have negative sizes: {shape!r}")
    return np.array(sizes, index_dtype(*sizes).numpy)
