"""Values that are made of several tensors, and go into and out of bodies and runs part by part."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from .. import shapes
from ..specs import ShapedSpec, Spec, TensorSpec
from .operand import Operand
from .target import TensorLike


class Composite:
    """Unless it says otherwise, its class makes it again when called with its `parts`."""

    __slots__ = ()

    @property
    def parts(self) -> list[Operand]:
        raise NotImplementedError

    def with_parts(self, parts: Sequence[Operand]) -> Any:
        """A value like this one, made of other tensors."""
        return type(self)(*parts)

    @property
    def spec(self) -> CompositeSpec:
        """Equal for values that can share a trace."""
        return _PartsSpec(type(self), tuple([TensorSpec(part.static_shape, part.dtype) for part in self.parts]))

    def covering(self, others: Sequence[Any]) -> Composite | CompositeSpec:
        """An example for a value that may be this one or any of the others, which are of its kind."""
        return self


class CompositeSpec(Spec):
    """Describes composites. It has parts as they do, so it can stand for one as an example."""

    @property
    def parts(self) -> Sequence[TensorSpec]:
        """What holds for the parts of every such value."""
        raise NotImplementedError

    def with_parts(self, parts: Sequence[Operand]) -> Any:
        """The value that is made of these tensors."""
        raise NotImplementedError

    def parts_from(self, value: TensorLike) -> Sequence[Operand]:
        """The parts of a value that has to fit."""
        if not isinstance(value, Composite) or value.spec != self:
            raise TypeError(f"{value!r} does not fit {self}")
        return value.parts


@dataclasses.dataclass(frozen=True)
class _PartsSpec(CompositeSpec):
    kind: type
    part_specs: tuple[TensorSpec, ...]

    @property
    def parts(self) -> Sequence[TensorSpec]:
        return self.part_specs

    def with_parts(self, parts: Sequence[Operand]) -> Any:
        return self.kind(*parts)


class CompositeArraySpec(ShapedSpec, CompositeSpec):
    """Describes a `CompositeArray`."""

    def require_fit(self, value: CompositeArray) -> None:
        """Raises for a dtype or a static shape that rules the value out."""
        if value.dtype is not self.dtype:
            raise TypeError(f"{value!r} does not have the dtype of {self}")
        if not shapes.compatible(value.static_shape, self.static_shape):
            raise ValueError(f"{value!r} does not have the shape of {self}")


class CompositeArray(Composite, Operand):
    """A sparse or ragged array. It has a dtype and a shape, but no op takes it whole."""

    __slots__ = ()

    values: Operand

    @property
    def spec(self) -> CompositeArraySpec:
        raise NotImplementedError

    def with_parts(self, parts: Sequence[Operand]) -> Any:
        return self.spec.with_parts(parts)

    def with_flat_values(self, new_values: TensorLike) -> Any:
        """The same places with other values."""
        return self.with_values(lambda _: new_values)

    def covering(self, others: Sequence[Any]) -> Any:
        return self.spec.with_shape(shapes.common([array.static_shape for array in (self, *others)]))

    def as_value(self) -> tuple[Any, ...]:
        """Its parts as the SparseValue or RaggedValue that a run takes and gives."""
        raise NotImplementedError

    def require_fit(self, fed: Sequence[TensorLike]) -> None:
        """Checks what the feeds of single parts cannot. They come in the order of `as_value`."""

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return True


def spec_of(value: Any) -> Any:
    """The spec of a composite or an operand. A spec is its own."""
    if isinstance(value, Spec):
        return value
    return value.spec if isinstance(value, Composite) else TensorSpec(value.static_shape, value.dtype)


def parts_of(value: Any) -> Sequence[Any]:
    return value.parts if isinstance(value, (Composite, CompositeSpec)) else [value]


def from_parts(example: object, parts: Iterator[Operand]) -> Any:
    """A value like `example`, which may be a spec, made of as many of the next parts as that has."""
    if isinstance(example, (Composite, CompositeSpec)):
        return example.with_parts([next(parts) for _ in example.parts])
    return next(parts)
