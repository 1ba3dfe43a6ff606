"""Where an op goes, and what can be its input."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

from ..arrays import Array
from ..dtypes import DType
from ..native.protos import Message
from ..opdefs.attrs import Attrs
from ..opdefs.definitions import Call
from ..shapes import Shape

V = TypeVar("V")

# An Operand, or anything that can become a constant: a number, a string, an array, or nested lists of these.
TensorLike: TypeAlias = Any


class TargetOf(Protocol[V]):
    """A place that takes ops: a graph, a function body or the eager context. Its values are of type `V`."""

    is_eager: ClassVar[bool]  # its ops run at once
    is_traced: ClassVar[bool]  # it is a function body, whose values are of no use outside

    @property
    def seed(self) -> int | None: ...

    @property
    def collections(self) -> dict[Any, list[Any]]: ...

    @property
    def running_on(self) -> Mapping[int, frozenset[str]]:
        """The device types of each open session that holds its state."""

    def apply(self, call: Call, inputs: Sequence[V], name: str | None) -> Any:
        """Adds or runs an op on its own values. Gives the flat outputs or, if there are none, the Operation or None."""

    def constant(self, array: Array, dtype: DType, name: str | None) -> V:
        """A value of its own with a copy of an array that `as_array` returned."""

    def take(self, value: Any) -> V:
        """A value of its own for one of another target, or an error if it cannot see that one."""

    def copy_node(self, node: Message, inputs: Sequence[V]) -> Sequence[V]:
        """Applies an op with the type and attributes of a NodeDef."""

    def as_operation(self, obj: Any) -> Any:
        """The operation to wait for in place of `obj`."""

    def __hash__(self) -> int: ...

    def as_default(self) -> AbstractContextManager[object]: ...

    def name_scope(self, name: str | None) -> AbstractContextManager[str]: ...

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> AbstractContextManager[object]: ...


Target: TypeAlias = TargetOf[Any]


class Input:
    """What applying an op has to know of an `Operand`. That class adds the operators, which are ops themselves."""

    __slots__ = ()

    is_tensor: ClassVar[bool] = False  # an eager value
    is_plain: ClassVar[bool] = False  # a Tensor or an Output, which an op takes as it is

    dtype: DType
    target: Target  # where ops on it go

    @property
    def static_shape(self) -> Shape:
        """What is known of its shape, as the package reads it. Programs read `Operand.shape`."""
        raise NotImplementedError

    def as_input(self, as_handle: bool) -> Any:
        """The Output or Tensor that stands for it as an op's input. `as_handle` asks for a variable itself."""
        return self

    def apply_to_values(self, op_type: str, inputs: Sequence[TensorLike], attrs: Attrs, name: str | None) -> Any:
        """For a sparse or ragged input: the op's result, if applying it to the values gives that. Otherwise None."""
        return None

    def place_among(self, values: Iterable[TensorLike]) -> Target:
        """Where an op on it and these other values goes."""
        return self.target

    def known_array(self) -> Array | None:
        """A copy of its value, if that is known without a run."""
        return None


def shape_of(value: Input | Array) -> Shape:
    return value.static_shape if isinstance(value, Input) else value.shape
