"""One size of a static shape, as TensorFlow 1 gave it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any


def _arithmetic(compute: Callable[[int, int], int], reflected: bool = False) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        if not _is_size(other):
            return NotImplemented
        sizes = (self.value, size_of(other))[:: -1 if reflected else 1]
        return Dimension(None if sizes[0] is None or sizes[1] is None else compute(sizes[0], sizes[1]))

    return method


def _comparison(compare: Callable[[int, int], bool]) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        if not _is_size(other):
            return NotImplemented
        size = size_of(other)
        return None if self.value is None or size is None else compare(self.value, size)

    return method


def _is_size(value: Any) -> bool:
    if value is None or isinstance(value, int | Dimension):
        return True
    return value.is_integer() if isinstance(value, float) else getattr(value, "ndim", 1) == 0 and value.dtype == int


def size_of(dimension: Any) -> int | None:
    """The size that a Dimension, a whole number or None stands for."""
    if dimension is None or isinstance(dimension, Dimension):
        return None if dimension is None else dimension.value
    return int(dimension) if isinstance(dimension, float) and dimension.is_integer() else operator.index(dimension)


class Dimension:
    """A size, whose `value` is None if it is unknown. Arithmetic keeps it unknown, and comparisons then give None."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = size_of(value)
        if self.value is not None and self.value < 0:
            raise ValueError(f"A dimension cannot be negative, as {self.value} is")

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

    def __reduce__(self) -> tuple[type, tuple[int | None]]:
        return Dimension, (self.value,)

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv), _arithmetic(operator.floordiv, True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
