"""What is known of a value before a run: of a function's argument, a loop's variable or a dataset's element."""

from __future__ import annotations

import dataclasses
from typing import Any

from . import dtypes, shapes
from .dtypes import DType, DTypeLike
from .shapes import Shape, ShapeLike
from .tensor_shape import TensorShape, public_shape


class Spec:
    """Describes a kind of value. In a dataset, every value is stored as one tensor."""

    @property
    def stored(self) -> TensorSpec:
        """Describes what `store` gives."""
        return TensorSpec(None, dtypes.variant)

    def store(self, value: Any) -> Any:
        """The value as one tensor."""
        raise TypeError(f"A dataset cannot hold {value!r}")

    def store_rows(self, value: Any) -> Any:
        """A tensor whose rows are the stored rows of the value."""
        raise TypeError(f"{value!r} has no rows")

    def restore(self, stored: Any) -> Any:
        """The value that a stored tensor, or a stack of such, stands for."""
        raise NotImplementedError

    def batched(self, rows: int | None) -> Spec:
        """Describes a stack of such values."""
        raise TypeError(f"Values of {self} cannot be batched")

    def unbatched(self) -> Spec:
        """Describes one row of such a value."""
        raise TypeError(f"Values of {self} have no rows")


@dataclasses.dataclass(frozen=True)
class ShapedSpec(Spec):
    """Describes an array, whether it is dense or not."""

    static_shape: Shape
    dtype: DType

    @property
    def shape(self) -> TensorShape:
        return public_shape(self.static_shape)

    def with_shape(self, shape: ShapeLike) -> ShapedSpec:
        return type(self)(shapes.as_shape(shape), self.dtype)

    def batched(self, rows: int | None) -> ShapedSpec:
        return self.with_shape(None if self.static_shape is None else (rows, *self.static_shape))

    def unbatched(self) -> ShapedSpec:
        if self.static_shape == ():
            raise ValueError(f"A scalar has no rows: {self}")
        return self.with_shape(self.static_shape and self.static_shape[1:])


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class TensorSpec(ShapedSpec):
    """The dtype and static shape of an argument."""

    name: str | None

    def __init__(self, shape: ShapeLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> None:
        self.__dict__.update(static_shape=shapes.as_shape(shape), dtype=dtypes.as_dtype(dtype), name=name)

    @property
    def stored(self) -> TensorSpec:
        return self

    def store(self, value: Any) -> Any:
        return value

    def store_rows(self, value: Any) -> Any:
        return value

    def restore(self, stored: Any) -> Any:
        return stored

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.static_shape}, dtype={self.dtype!r}, name={self.name!r})"
