"""Variables that are kept in parts, and saved as one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core.native import protos
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import apply, convert, graph_of
from ..variables import Variable

Partitioner = Callable[..., Sequence[int]]  # from `shape=` and `dtype=`, the number of parts along each axis


class Part(NamedTuple):
    """Where a part lies in the whole. Initializers get it as `partition_info`."""

    full_shape: list[int]
    var_offset: list[int]
    var_shape: list[int]

    def as_slice_info(self, full_name: str) -> protos.Message:
        return protos.SaveSliceInfoDef(full_name=full_name, **self._asdict())

    def taken_from(self, whole: Operand) -> Operand:
        return apply("Slice", (whole, self.var_offset, self.var_shape), {})


def split_axis(counts: Sequence[int]) -> int:
    return next((axis for axis, count in enumerate(counts) if count > 1), 0)


def layout(shape: Sequence[int], counts: Sequence[int]) -> list[Part]:
    """Parts as even as can be, the larger ones first."""
    axis = split_axis(counts)
    if len(counts) != len(shape) or min(counts) < 1 or max(counts[axis + 1 :], default=1) > 1:
        raise ValueError(f"A variable of shape {shape} can be split along one axis, not into {counts} parts")
    size, extra = divmod(shape[axis], counts[axis])
    if not size and counts[axis] > 1:
        raise ValueError(f"A variable of shape {shape} is too small for {counts} parts")
    parts = [Part(list(shape), [0] * len(shape), list(shape)) for _ in range(counts[axis])]
    for index, part in enumerate(parts):
        part.var_offset[axis], part.var_shape[axis] = index * size + min(index, extra), size + (index < extra)
    return parts


class PartitionedVariable(Operand):
    """As an input it is the whole value. Iterating over it gives the variables that hold the parts."""

    def __init__(self, name: str, parts: Sequence[Variable], layout: Sequence[Part], axis: int) -> None:
        self._name, self._parts, self.layout, self._axis = name, parts, layout, axis
        self.dtype, self.target = parts[0].dtype, parts[0].target

    @property
    def name(self) -> str:
        return self._name

    @property
    def static_shape(self) -> tuple[int, ...]:
        return tuple(self.layout[0].full_shape)

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def as_tensor(self) -> Operand:
        with graph_of(self).name_scope(None):
            return apply("Identity", (self.as_input(False),), {}, self.name)

    def as_input(self, as_handle: bool) -> Operand:
        if as_handle:
            raise TypeError(f"{self!r} is not one variable: give each of its parts instead")
        return apply("ConcatV2", (list(self), self._axis), {}) if len(self) > 1 else self._parts[0].read_value()

    def graph_element(self) -> Operand:
        with scopes.setting(scopes.body, None):
            return self.as_tensor()

    def assign(self, value: TensorLike, *args: Any, **kwargs: Any) -> list[Any]:
        """Gives the update of each part."""
        whole = convert(value, self.dtype, near=[self])
        whole.set_shape(self.static_shape)
        return [v.assign(part.taken_from(whole), *args, **kwargs) for v, part in zip(self, self.layout, strict=True)]

    def __repr__(self) -> str:
        return f"<PartitionedVariable {self.name!r} shape={self.static_shape} dtype={self.dtype.name}>"
