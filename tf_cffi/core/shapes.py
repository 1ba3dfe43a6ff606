"""Static shapes: tuples with None for an unknown dimension, or None for an unknown rank."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from .behaviour import Behaviour

Shape: TypeAlias = tuple[int | None, ...] | None
ShapeLike: TypeAlias = Iterable[int | None] | int | None

MAX_RANK = 254


class CheckedShape:
    """The base of the shapes that programs see, in `tensor_shape.py`."""

    __slots__ = ()

    @property
    def static(self) -> Shape:
        raise NotImplementedError


def _as_size(size: Any) -> int:
    if Behaviour.is_v1 and isinstance(size, float | np.floating) and float(size).is_integer():
        return int(size)  # as in `width / 2`
    # A Dimension of unknown size has no value.
    return -1 if getattr(size, "value", size) is None else operator.index(size)


def as_shape(value: Any) -> Shape:
    """Checks a shape, since TensorFlow aborts on those that it cannot represent. -1 also means unknown."""
    if value is None:
        return None
    if isinstance(value, CheckedShape):
        return value.static
    if type(value) in (list, tuple) and len(value) <= 4:  # so few that the usual sizes cannot overflow
        for size in value:
            if size is not None and not (type(size) is int and 0 <= size < 2**15):
                break
        else:
            return tuple(value)
    if hasattr(value, "unknown_rank"):
        value = from_proto(value)
        return None if value is None else as_shape(value)
    try:
        sizes = value if isinstance(value, Iterable) else [value]
        dims = [size if type(size) is int else _as_size(size) for size in sizes]
    except TypeError:
        raise TypeError(f"A shape is a sequence of integers and None, not {value!r}") from None
    if len(dims) > MAX_RANK:
        raise ValueError(f"A shape has at most {MAX_RANK} dimensions, not {len(dims)}")
    if dims and min(dims) < -1:
        raise ValueError(f"The shape {value!r} has a negative dimension")
    if math.prod(size for size in dims if size > 0) >= 2**63:
        raise ValueError(f"The shape {value!r} has too many elements")
    return from_dims(dims)


def from_dims(dims: Iterable[int]) -> tuple[int | None, ...]:
    return tuple([None if size < 0 else size for size in dims])


def to_dims(shape: tuple[int | None, ...]) -> list[int]:
    return [-1 if size is None else size for size in shape]


def from_proto(proto: Any) -> Shape:
    return None if proto.unknown_rank else from_dims(dim.size for dim in proto.dim)


def fill_proto(proto: Any, shape: Shape) -> None:
    proto.SetInParent()
    if shape is None:
        proto.unknown_rank = True
    else:
        for size in to_dims(shape):
            proto.dim.add(size=size)


def is_known(shape: Shape) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def compatible(first: Shape, second: Shape) -> bool:
    """Whether some value could have both shapes."""
    if first is None or second is None or first == second:
        return True
    if len(first) != len(second):
        return False
    for a, b in zip(first, second, strict=False):  # noqa: SIM110  (a generator would take twice as long)
        if a != b and a is not None and b is not None:
            return False
    return True


def common(shapes: Sequence[Shape]) -> Shape:
    """The most specific shape that each of these is a case of."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len({len(shape) for shape in known}) > 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*known, strict=True))


def positive_axis(axis: int, rank: int) -> int:
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank
