"""The switches that make the whole process behave as TensorFlow 1 did."""

from __future__ import annotations

from typing import Any

from ...core.behaviour import Behaviour
from ...core.dimension import Dimension as Dimension
from ...core.shapes import CheckedShape, ShapeLike, as_shape
from ...core.tensor_shape import DimensionShape, public_shape


def disable_v2_tensorshape() -> None:
    """From now on, the items of a shape are Dimensions, with a `value`."""
    DimensionShape.is_default = True


def enable_v2_tensorshape() -> None:
    DimensionShape.is_default = False


def disable_v2_behavior() -> None:
    Behaviour.is_v1 = True
    disable_v2_tensorshape()


class _AnyShape(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, CheckedShape)


class TensorShape(metaclass=_AnyShape):
    """Makes the kind of shape that tensors have at present."""

    def __new__(cls, dims: ShapeLike) -> Any:
        return public_shape(as_shape(dims))
