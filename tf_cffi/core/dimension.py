"""One size of a static shape, as TensorFlow 1 gave it."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any

_Method = Callable[["Dimension", Any], Any]


def _is_size(value: object) -> bool:
    return value is None or isinstance(value, Dimension | numbers.Integral)


def size_of(dimension: Any) -> int | None:
    """The size that a Dimension, a whole number or None stands for."""
    if dimension is None or isinstance(dimension, Dimension):
        return None if dimension is None else dimension.value
    if isinstance(dimension, float) and not dimension.is_integer():
        raise ValueError(f"A dimension is a whole number, not {dimension}")
    return int(dimension) if isinstance(dimension, float) else operator.index(dimension)


def _arithmetic(compute: Callable[[int, int], int]) -> tuple[_Method, _Method]:
    """An operator and its reflection."""

    def method(first: Any, second: Any) -> Any:
        if not (_is_size(first) and _is_size(second)):
            return NotImplemented
        left, right = size_of(first), size_of(second)
        result = None if left is None or right is None else compute(left, right)
        return result if result is not None and result < 0 else Dimension(result)

    return method, lambda second, first: method(first, second)


def _comparison(compare: Callable[[int, int], bool]) -> _Method:
    def method(self: Dimension, other: Any) -> Any:
        if not _is_size(other):
            return NotImplemented
        size = size_of(other)
        return None if self.value is None or size is None else compare(self.value, size)

    return method


class Dimension:
    """A size, whose `value` is None if it is unknown. Arithmetic keeps it unknown, and comparisons then give None.

    A known one is also an int, so every function that takes a size takes it.
    """

    __slots__ = ()

    def __new__(cls, value: Any) -> Dimension:
        if (size := size_of(value)) is None:
            return object.__new__(Dimension)
        if size < 0:
            raise ValueError(f"A dimension cannot be negative, as {size} is")
        return int.__new__(_Known, size)

    @property
    def value(self) -> int | None:
        return None

    def is_compatible_with(self, other: Any) -> bool:
        return self.value is None or size_of(other) in (None, self.value)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> Dimension:
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("The size of this dimension is not known before a run: use `tf.shape`")
        return self.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[int | None]]:
        return Dimension, (self.value,)

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


class _Known(Dimension, int):
    __slots__ = ()

    @property
    def value(self) -> int:
        return int.__index__(self)
