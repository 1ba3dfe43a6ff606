"""The shapes that programs see. The package itself works on the plain tuples of `shapes.py`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from . import shapes
from .dimension import Dimension
from .native import protos
from .shapes import Shape, ShapeLike, as_shape

if TYPE_CHECKING:
    from typing_extensions import Self


class ShapeMethods(shapes.CheckedShape):
    """All that follows from `static`. A subclass is made from anything that `as_shape` takes."""

    __slots__ = ()

    def _like(self, shape: ShapeLike) -> Self:
        make: Any = type(self)
        return make(shape)

    def _sizes(self) -> tuple[int | None, ...]:
        if (sizes := self.static) is None:
            raise ValueError("The rank of this shape is unknown, so it has no list of sizes: use `tf.shape`")
        return sizes

    @property
    def rank(self) -> int | None:
        """The number of dimensions, or None if that is unknown."""
        return None if (sizes := self.static) is None else len(sizes)

    @property
    def ndims(self) -> int | None:
        return self.rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if (sizes := self.static) is None else [Dimension(size) for size in sizes]

    def as_list(self) -> list[int | None]:
        return list(self._sizes())

    def as_proto(self) -> protos.Message:
        proto = protos.TensorShapeProto()
        shapes.fill_proto(proto, self.static)
        return proto

    def is_fully_defined(self) -> bool:
        return shapes.is_known(self.static)

    def num_elements(self) -> int | None:
        return math.prod(sizes) if shapes.is_known(sizes := self.static) else None

    def is_compatible_with(self, other: ShapeLike) -> bool:
        """Whether some value could have both shapes."""
        return shapes.compatible(self.static, as_shape(other))

    def concatenate(self, other: ShapeLike) -> Self:
        first, second = self.static, as_shape(other)
        return self._like(None if first is None or second is None else first + second)

    def merge_with(self, other: ShapeLike) -> Self:
        """All that either shape tells."""
        self.assert_is_compatible_with(other)
        first, second = self.static, as_shape(other)
        if first is None or second is None:
            return self._like(second if first is None else first)
        return self._like([b if a is None else a for a, b in zip(first, second, strict=True)])

    def most_specific_compatible_shape(self, other: ShapeLike) -> Self:
        return self._like(shapes.common([self.static, as_shape(other)]))

    def with_rank(self, rank: int) -> Self:
        self.assert_has_rank(rank)
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> Self:
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> Self:
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: ShapeLike) -> None:
        if (sizes := as_shape(other)) is not None:
            self.assert_has_rank(len(sizes))

    def assert_is_compatible_with(self, other: ShapeLike) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {self._like(other)} are incompatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __getitem__(self, key: Any) -> Any:
        if (sizes := self.static) is not None:
            return self._like(sizes[key]) if isinstance(key, slice) else sizes[key]
        if not isinstance(key, slice):
            return None
        is_counted = key.stop is not None and key.step is None and min(key.start or 0, key.stop) >= 0
        return self._like([None] * (key.stop - (key.start or 0)) if is_counted else None)

    def __add__(self, other: Any) -> Self:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> Self:
        return self._like(other).concatenate(self.static)

    def __eq__(self, other: Any) -> bool:
        try:
            sizes = as_shape(other)
        except (TypeError, ValueError):
            return NotImplemented
        # `as_shape` reads -1 as unknown and a number as a vector's shape, which would be surprising here.
        return self.static == sizes and (sizes is None or (hasattr(other, "__iter__") and -1 not in list(other)))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.static)

    def __reduce__(self) -> tuple[type, tuple[Shape]]:
        return type(self), (self.static,)


class TensorShape(ShapeMethods, tuple[int | None, ...]):
    """A tuple of sizes, with None for each that is unknown. `TensorShape(None)` stands for an unknown rank."""

    __slots__ = ()

    def __new__(cls, dims: ShapeLike) -> TensorShape:
        sizes = as_shape(dims)
        return _UNKNOWN_RANK if sizes is None else _new_tuple(TensorShape, sizes)

    @property
    def static(self) -> Shape:
        return tuple(self)

    def as_list(self) -> list[int | None]:
        return [*self]

    def _like(self, shape: ShapeLike) -> Any:
        return TensorShape(shape)

    def __add__(self, other: Any) -> Any:
        return _joined(self, other)

    def __radd__(self, other: Any) -> Any:
        return _joined(other, self)

    def __repr__(self) -> str:
        return repr(self.static)


def _joined(first: Any, second: Any) -> tuple[Any, ...]:
    """Like tuples, they join with what a shape cannot hold, such as the -1 or the tensor in a call of `reshape`."""
    if _UNKNOWN_RANK is first or _UNKNOWN_RANK is second:
        return _UNKNOWN_RANK
    sizes = (*first, *second)
    return TensorShape(sizes) if all(size is None or (type(size) is int and size >= 0) for size in sizes) else sizes


class _UnknownRank(TensorShape):
    __slots__ = ()

    @property
    def static(self) -> Shape:
        return None

    def __bool__(self) -> bool:
        return False

    def __len__(self) -> int:
        return len(self._sizes())

    def __iter__(self) -> Iterator[int | None]:
        return iter(self._sizes())

    def __contains__(self, size: object) -> bool:
        return size in self._sizes()

    def __repr__(self) -> str:
        return "<unknown>"


_new_tuple = tuple.__new__
_UNKNOWN_RANK = _new_tuple(_UnknownRank)


class DimensionShape(ShapeMethods):
    """TensorFlow 1's shape: its items are Dimensions, and it is true if its rank is known.

    It is no tuple, because programs write `"%s" % shape`.
    """

    __slots__ = ("_static",)
    is_default: ClassVar[bool] = False  # whether `shape` gives one of these, throughout the process

    def __init__(self, dims: ShapeLike) -> None:
        self._static = as_shape(dims)

    @property
    def static(self) -> Shape:
        return self._static

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return found if isinstance(key, slice) else Dimension(found)

    def __eq__(self, other: Any) -> bool:
        """A number stands for the shape of a vector."""
        return super().__eq__([other] if isinstance(other, int) else other)

    __hash__ = ShapeMethods.__hash__

    def __bool__(self) -> bool:
        return self._static is not None

    def __len__(self) -> int:
        return len(self._sizes())

    def __iter__(self) -> Iterator[Dimension]:
        return map(Dimension, self._sizes())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Of objects, so that `np.prod(shape)` is a Dimension."""
        return np.array([*self], dtype or object)

    def __str__(self) -> str:
        if self._static is None:
            return "<unknown>"
        return f"({', '.join(map(str, self))}{',' * (len(self) == 1)})"

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"


def public_shape(shape: Shape) -> TensorShape:
    """What a program gets as the `shape` of anything."""
    if DimensionShape.is_default:
        return cast(TensorShape, DimensionShape(shape))
    return _UNKNOWN_RANK if shape is None else _new_tuple(TensorShape, shape)
