"""What graph edges, values and variables have in common: they can be the input of an op."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import shapes
from ..behaviour import Behaviour
from ..dtypes import bool_
from ..shapes import ShapeLike
from ..tensor_shape import TensorShape, public_shape
from . import indexing, operators, scopes
from .application import apply
from .target import Input, TensorLike

# Unlike the functions, `==` and `!=` give a single answer for shapes that do not broadcast.
_ANY_SHAPES = {"incompatible_shape_error": False}


def _compares_elements(operand: Operand, other: Any) -> bool:
    """Whether `==` makes an op. Outside traces, what belongs to a graph is a feed key and equals only itself."""
    if not (operand.target.is_eager or (scopes.body.get() and not Behaviour.is_v1)):
        return False
    if isinstance(other, str | bytes):
        return operand.dtype.name == "string"
    is_value = isinstance(other, Operand | int | float | complex | list | tuple | range | np.ndarray | np.generic)
    return is_value and not (operand.dtype.is_opaque or (isinstance(other, Operand) and other.dtype.is_opaque))


class Operand(Input):
    """An `Output`, a `Tensor` or a `Variable`. Op functions return the first in a graph and the second otherwise."""

    __slots__ = ()
    __array_ufunc__ = None  # makes `array + operand` use the operand's operator

    def with_values(self, change: Callable[[Operand], Operand]) -> Operand:
        """`change(self)`. A sparse gradient changes just the rows that it holds, and stays sparse."""
        return change(self)

    def take_rows(self, indices: TensorLike, name: str | None = None) -> Operand:
        """The rows at `indices`. A variable reads only those."""
        return apply("GatherV2", (self, indices, 0), {}, name)

    @property
    def shape(self) -> TensorShape:
        """What is known of the shape before a run."""
        return public_shape(self.static_shape)

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        self.set_shape(shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Declares the static shape, which must agree with what is known of it."""
        declared = shapes.as_shape(shape)
        if not shapes.compatible(self.static_shape, declared):
            raise ValueError(f"{self!r} cannot have the shape {declared}")

    def numpy(self) -> Any:
        raise TypeError(f"{self!r} has no value until it is run: use `session.run` or `.eval()`")

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: scopes.Runner | None = None) -> Any:
        """Its value, computed by `session` or the default session."""
        return scopes.runner(session).run(self, feed_dict)

    if TYPE_CHECKING:  # in graphs only

        @property
        def name(self) -> str: ...
        @property
        def op(self) -> Any: ...

    def __bool__(self) -> bool:
        raise TypeError(f"Python cannot branch on {self!r}, which has no value yet: use `tf.cond` or `tf.while_loop`")

    def __iter__(self) -> Iterator[Operand]:
        if not self.static_shape or self.static_shape[0] is None:
            raise TypeError(f"Cannot iterate over {self!r}: it has no first dimension of known size")
        return (self[index] for index in range(self.static_shape[0]))

    def __getitem__(self, key: Any) -> Operand:
        return indexing.getitem(self, key)

    def __neg__(self) -> Operand:
        return apply("Neg", (self,), {})

    def __pos__(self) -> Operand:
        return self

    def __abs__(self) -> Operand:
        return operators.absolute(self)

    def __invert__(self) -> Operand:
        return apply("LogicalNot" if self.dtype.is_bool else "Invert", (self,), {})

    def __eq__(self, other: Any) -> Any:
        return apply("Equal", (self, other), _ANY_SHAPES) if _compares_elements(self, other) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return apply("NotEqual", (self, other), _ANY_SHAPES) if _compares_elements(self, other) else NotImplemented

    __hash__ = object.__hash__

    def __lt__(self, other: TensorLike) -> Operand:
        return apply("Less", (self, other), {})

    def __le__(self, other: TensorLike) -> Operand:
        return apply("LessEqual", (self, other), {})

    def __gt__(self, other: TensorLike) -> Operand:
        return apply("Greater", (self, other), {})

    def __ge__(self, other: TensorLike) -> Operand:
        return apply("GreaterEqual", (self, other), {})

    def __add__(self, other: TensorLike) -> Operand:
        return operators.add(self, other, "add")

    def __radd__(self, other: TensorLike) -> Operand:
        return operators.add(other, self, "add")

    def __sub__(self, other: TensorLike) -> Operand:
        return apply("Sub", (self, other), {}, "sub")

    def __rsub__(self, other: TensorLike) -> Operand:
        return apply("Sub", (other, self), {}, "sub")

    def __mul__(self, other: TensorLike) -> Operand:
        return apply("LogicalAnd" if self.dtype is bool_ else "Mul", (self, other), {}, "mul")

    def __rmul__(self, other: TensorLike) -> Operand:
        return apply("LogicalAnd" if self.dtype is bool_ else "Mul", (other, self), {}, "mul")

    def __truediv__(self, other: TensorLike) -> Operand:
        return operators.truediv(self, other, "truediv")

    def __rtruediv__(self, other: TensorLike) -> Operand:
        return operators.truediv(other, self, "truediv")

    def __floordiv__(self, other: TensorLike) -> Operand:
        return apply("FloorDiv", (self, other), {}, "floordiv")

    def __rfloordiv__(self, other: TensorLike) -> Operand:
        return apply("FloorDiv", (other, self), {}, "floordiv")

    def __mod__(self, other: TensorLike) -> Operand:
        return apply("FloorMod", (self, other), {}, "mod")

    def __rmod__(self, other: TensorLike) -> Operand:
        return apply("FloorMod", (other, self), {}, "mod")

    def __pow__(self, other: TensorLike) -> Operand:
        return apply("Pow", (self, other), {}, "pow")

    def __rpow__(self, other: TensorLike) -> Operand:
        return apply("Pow", (other, self), {}, "pow")

    def __matmul__(self, other: TensorLike) -> Operand:
        return operators.matmul(self, other, "matmul")

    def __rmatmul__(self, other: TensorLike) -> Operand:
        return operators.matmul(other, self, "matmul")

    def __and__(self, other: TensorLike) -> Operand:
        return apply("LogicalAnd" if self.dtype.is_bool else "BitwiseAnd", (self, other), {}, "and")

    def __rand__(self, other: TensorLike) -> Operand:
        return apply("LogicalAnd" if self.dtype.is_bool else "BitwiseAnd", (other, self), {}, "and")

    def __or__(self, other: TensorLike) -> Operand:
        return apply("LogicalOr" if self.dtype.is_bool else "BitwiseOr", (self, other), {}, "or")

    def __ror__(self, other: TensorLike) -> Operand:
        return apply("LogicalOr" if self.dtype.is_bool else "BitwiseOr", (other, self), {}, "or")

    def __xor__(self, other: TensorLike) -> Operand:
        return apply("NotEqual" if self.dtype.is_bool else "BitwiseXor", (self, other), {}, "xor")

    def __rxor__(self, other: TensorLike) -> Operand:
        return apply("NotEqual" if self.dtype.is_bool else "BitwiseXor", (other, self), {}, "xor")
