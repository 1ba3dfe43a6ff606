"""`TensorArray`."""

from __future__ import annotations

import copy
import dataclasses
import operator
from collections.abc import Sequence
from typing import NoReturn, cast

import numpy as np

from .. import ops
from ..api.assertions import checked
from ..core import dtypes, shapes
from ..core.dtypes import DType, DTypeLike
from ..core.graph.operation import Operation
from ..core.operands.composite import Composite, CompositeSpec
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike, shape_of
from ..core.shapes import Shape, ShapeLike
from ..core.specs import TensorSpec
from ..core.tensor import EAGER, Tensor
from ..core.tensor_shape import TensorShape, public_shape
from ..dispatch import beside, constant, constant_value, convert, peek_constant, target_of
from ..errors import OutOfRangeError

MAX_SIZE = 2**26  # the kernels reserve a place for every element, and abort if there is no memory


@dataclasses.dataclass
class _Elements:
    """What is known of the elements. Arrays that come from one another share it, so a loop's writes tell its result."""

    shape: Shape


class TensorArray(Composite):
    """A list of tensors of one dtype that can go through branches and loops. Each change gives the array to use next.

    It has `size` places, and with `dynamic_size` a write past the end adds more. An element that was never written
    reads as zeros. With `infer_shape`, all elements have one shape. An element can be read any number of times,
    whatever `clear_after_read` says. The names and `colocate_with_first_write_call` have no effect.
    """

    handle = None  # only TensorFlow 1's arrays are resources

    def __init__(
        self,
        dtype: DTypeLike,
        size: TensorLike | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: Operand | None = None,
        infer_shape: bool = True,
        element_shape: ShapeLike = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None or (size is None) == (flow is None):
            raise ValueError("A TensorArray needs either a size or the flow of another one, and takes no handle")
        self.dtype, self.dynamic_size, self._infers = dtypes.as_dtype(dtype), bool(dynamic_size), bool(infer_shape)
        self._elements = _Elements(shapes.as_shape(element_shape))
        # Until a graph needs it as a TensorList, Python holds the elements: an eager write to such a list copies it.
        self._list = None if flow is None else convert(flow, dtypes.variant)
        self._held: dict[int, Operand] = {}
        self._size: int | None = None  # always known while Python holds the elements
        if size is None:
            return
        if isinstance(size, Operand) and target_of([size]) is not EAGER:
            size = _bounded(_integers(size, 0, "size"), MAX_SIZE + 1, "size")
            known = None if dynamic_size else constant_value(size)
            self._size = None if known is None else int(known)
            self._list = ops.tensor_list_reserve(_as_input(self._elements.shape), size, self.dtype)
            return
        self._size = _number(size, "size")
        if not 0 <= self._size <= MAX_SIZE:
            raise ValueError(f"A TensorArray has from 0 to {MAX_SIZE} elements, not {self._size}")

    @property
    def element_shape(self) -> TensorShape:
        return public_shape(self._elements.shape)

    @property
    def operands(self) -> list[Operand]:
        """What ties it to a graph or to eager code. A new array can go to either."""
        return [next(iter(self._held.values()))] if self._held else [] if self._list is None else [self._list]

    @property
    def flow(self) -> Operand:
        """The array as one tensor."""
        return self._list_for()

    @property
    def parts(self) -> list[Operand]:
        return [self._list_in(target_of(self.operands, EAGER)) if self._list is None else self._list]

    @property
    def spec(self) -> TensorArraySpec:
        return TensorArraySpec(self._elements.shape, self.dtype, self.dynamic_size, self._infers, self._fixed_size)

    def with_parts(self, parts: Sequence[Operand]) -> TensorArray:
        return self.spec.with_parts(parts)

    def covering(self, others: Sequence[TensorArray]) -> TensorArraySpec:
        """Describes an array that may be this one or any of the others."""
        is_related = all(array._elements is self._elements for array in others)
        return self.spec.covering([array.spec for array in others], self._elements if is_related else None)

    def __copy__(self) -> TensorArray:
        twin = object.__new__(TensorArray)
        twin.__dict__.update(vars(self), _held=dict(self._held))
        return twin

    @property
    def _fixed_size(self) -> int | None:
        return None if self.dynamic_size else self._size

    def _is_held(self, *inputs: TensorLike) -> bool:
        """Whether an operation with these inputs runs at once, on elements that Python holds."""
        return self._list is None and target_of((*inputs, next(iter(self._held.values()), None))) is EAGER

    def _list_in(self, target: Target) -> Operand:
        if self._list is not None:
            return self._list
        with target.as_default():
            items = ops.tensor_list_reserve(_as_input(self._elements.shape), self._size, self.dtype)
            if len({value.static_shape for value in self._held.values()}) == 1:
                rows = ops.pack(list(self._held.values()))
                return ops.tensor_list_scatter_into_existing_list(items, rows, list(self._held))
            for index, value in self._held.items():
                items = ops.tensor_list_set_item(items, index, value)
            return items

    def _list_for(self, *inputs: TensorLike) -> Operand:
        return self._list_in(target_of([*inputs, *self.operands]))

    def _with_list(self, items: Operand, size: int | None) -> TensorArray:
        changed = copy.copy(self)
        changed._list, changed._held, changed._size = items, {}, None if self.dynamic_size else size
        return changed

    def _value(self, value: TensorLike, *inputs: TensorLike) -> Operand:
        return convert(value, self.dtype, near=[*inputs, *self.operands])

    def _admit(self, shape: Shape) -> None:
        """Checks the shape of a new element, and learns from it."""
        known = self._elements.shape
        if shape == known:
            return
        if not shapes.compatible(shape, known):
            hint = ": make it with infer_shape=False if they differ" if self._infers else ""
            raise ValueError(f"A TensorArray with elements of shape {known} cannot take one of shape {shape}{hint}")
        if self._infers and shape is not None:
            pairs = zip(shape, known or shape, strict=True)
            self._elements.shape = tuple([size if old is None else old for size, old in pairs])

    def _place(self, index: TensorLike, may_grow: bool = False) -> int:
        number = _number(index, "index")
        if not 0 <= number < (limit := MAX_SIZE if may_grow else self._size or 0):
            raise OutOfRangeError(f"The index {number} is outside a TensorArray that has room for {limit} elements")
        return number

    def _taken(self, places: Sequence[int]) -> list[Operand]:
        if all(place in self._held for place in places):
            return [self._held[place] for place in places]
        found = {value.static_shape for value in self._held.values()}
        shape = found.pop() if len(found) == 1 else self._elements.shape
        if not shapes.is_known(shape):
            raise ValueError(f"An element of {self!r} was never written, and its shape is not known")
        with EAGER.as_default():
            zeros = self._zeros(shape)
        return [self._held.get(place, zeros) for place in places]

    def _zeros(self, shape: Sequence[int | None]) -> Operand:
        with beside(*self.operands):
            zero = constant(b"" if self.dtype is dtypes.string else np.zeros((), self.dtype.numpy), self.dtype)
            return ops.fill(np.array([size or 0 for size in shape], np.int64), zero)

    def _stack_held(self, places: Sequence[int]) -> Operand:
        if places:
            return ops.pack(self._taken(places))
        with EAGER.as_default():
            return self._no_rows()

    def _no_rows(self) -> Operand:
        return self._zeros((0, *(self._elements.shape or ())))

    def size(self, name: str | None = None) -> Operand:
        if self._size is None:
            return ops.tensor_list_length(self._list, name)
        return constant(self._size, dtypes.int32, name, self.operands)

    def read(self, index: TensorLike, name: str | None = None) -> Operand:
        if self._is_held(index):
            return self._taken([self._place(index)])[0]
        items, shape = self._list_for(index), self._elements.shape
        item = ops.tensor_list_get_item(items, _integers(index, 0, "index"), _as_input(shape), self.dtype, name)
        item.set_shape(shape)
        return item

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        if self._is_held(index, value):
            place = self._place(index, self.dynamic_size)
            if type(value) is not Tensor or value.dtype is not self.dtype:
                value = self._value(value, index)
            self._admit(value.static_shape)
            self._held[place], self._size = value, max(self._size or 0, place + 1)
            return self
        items, index = self._list_for(index, value), _integers(index, 0, "index")
        value = self._value(value, items)
        self._admit(value.static_shape)
        if self.dynamic_size:
            index = _bounded(index, MAX_SIZE, "index")
        return self._with_list(ops.tensor_list_set_item(items, index, value, self.dynamic_size, name), self._size)

    def stack(self, name: str | None = None) -> Operand:
        """All elements, as the rows of one tensor."""
        if self._size == 0:
            return self._no_rows()
        if self._is_held():
            return self._stack_held(range(self._size or 0))
        return stack_list(self._list_for(), self.dtype, self._elements.shape, self._size, name)

    def gather(self, indices: TensorLike, name: str | None = None) -> Operand:
        """These elements, as the rows of one tensor."""
        if self._is_held(indices):
            return self._stack_held(list(map(self._place, _listed(indices, "indices"))))
        indices = _integers(indices, 1, "indices")
        items, shape = self._list_for(indices), self._elements.shape
        rows = ops.tensor_list_gather(items, indices, _as_input(shape), self.dtype, name)
        rows.set_shape(None if shape is None else (_length(indices), *shape))
        return rows

    def concat(self, name: str | None = None) -> Operand:
        """All elements, joined along their first axis."""
        shape = self._elements.shape
        if shape == ():
            raise ValueError(f"The elements of {self!r} are scalars, which have no axis to join along: use `stack`")
        if self._size == 0:
            return self._zeros((0, *(shape or ())[1:]))
        if self._is_held():
            pieces = self._taken(range(self._size or 0))
            return ops.concat_v2(pieces, 0) if len(pieces) > 1 else pieces[0]
        no_lengths = np.zeros(0, np.int64)
        joined = ops.tensor_list_concat_v2(self._list_for(), _as_input(shape), no_lengths, self.dtype, name).tensor
        joined.set_shape(shape and (None, *shape[1:]))
        return joined

    def _rows(self, value: TensorLike, *inputs: TensorLike) -> Operand:
        rows = self._value(value, *inputs)
        if rows.static_shape == ():
            raise ValueError(f"A TensorArray cannot take the rows of the scalar {rows!r}")
        return rows

    def _require_room(self, count: int | None) -> int | None:
        """The size after the array is filled anew with `count` elements."""
        room = MAX_SIZE if self._fixed_size is None else self._fixed_size
        if count is not None and count > room:
            raise ValueError(f"A TensorArray that has room for {room} elements cannot take {count}")
        return self._fixed_size if count is None else count

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        """Replaces all elements with the rows of `value`."""
        rows = self._rows(value)
        size = self._require_room(_length(rows))
        self._admit(rows.static_shape and rows.static_shape[1:])
        if self._is_held(rows):
            self._held, self._size = dict(enumerate(_unpacked(rows))), size
            return self
        return self._with_list(ops.tensor_list_from_tensor(rows, -1, name), size)

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """Writes each row of `value` at its index."""
        rows, indices = self._rows(value, indices), _integers(indices, 1, "indices")
        if not shapes.compatible((_length(rows),), (_length(indices),)):
            raise ValueError(f"scatter needs an index for each row, not {_length(indices)} for {_length(rows)}")
        self._admit(rows.static_shape and rows.static_shape[1:])
        if self._is_held(rows, indices):
            places = [self._place(index, self.dynamic_size) for index in np.asarray(indices).tolist()]
            self._held.update(zip(places, _unpacked(rows), strict=True))
            self._size = max(self._size or 0, max(places, default=-1) + 1)
            return self
        items = self._list_for(rows, indices)
        room = MAX_SIZE if self.dynamic_size else ops.tensor_list_length(items) if self._size is None else self._size
        indices = _bounded(convert(indices, near=[items]), room, "indices")
        return self._with_list(ops.tensor_list_scatter_into_existing_list(items, rows, indices, name), self._size)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        """Replaces all elements with consecutive pieces of `value` that have these numbers of rows."""
        rows, lengths = self._rows(value, lengths), _integers(lengths, 1, "lengths", dtypes.int64)
        size, known = self._require_room(_length(lengths)), constant_value(lengths)
        counts = set() if known is None else set(known.tolist())
        self._admit(rows.static_shape and (min(counts) if len(counts) == 1 else None, *rows.static_shape[1:]))
        if size and min(counts, default=0) >= 0 and self._is_held(rows, lengths):
            self._held, self._size = dict(enumerate(ops.split_v(rows, lengths, 0, size))), size
            return self
        return self._with_list(ops.tensor_list_split(rows, -1, lengths, name), size)

    def identity(self) -> TensorArray:
        """The same array, after the control dependencies in force."""
        return self if self._is_held() else self._with_list(ops.identity(self._list_for()), self._size)

    def close(self, name: str | None = None) -> Operation | None:
        """Does nothing: an array is freed with its last use."""
        with beside(*self.operands):
            return ops.no_op(name)

    def grad(self, source: str, flow: Operand | None = None, name: str | None = None) -> NoReturn:
        raise NotImplementedError("As in TensorFlow 2, a TensorArray has no `grad`: use tf.gradients or a tape")

    def __repr__(self) -> str:
        return f"<TensorArray size={self._size} element_shape={self._elements.shape} dtype={self.dtype.name}>"


@dataclasses.dataclass(frozen=True, init=False)
class TensorArraySpec(CompositeSpec):
    """Describes a TensorArray."""

    element_shape: Shape
    dtype: DType
    dynamic_size: bool
    infer_shape: bool
    size: int | None

    def __init__(
        self,
        element_shape: ShapeLike = None,
        dtype: DTypeLike = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
        size: int | None = None,
        shared: _Elements | None = None,
    ) -> None:
        self.__dict__.update(element_shape=shapes.as_shape(element_shape), dtype=dtypes.as_dtype(dtype), size=size)
        self.__dict__.update(dynamic_size=dynamic_size, infer_shape=infer_shape, _shared=shared)

    @property
    def parts(self) -> Sequence[TensorSpec]:
        return [TensorSpec((), dtypes.variant)]

    def with_parts(self, parts: Sequence[Operand]) -> TensorArray:
        array = TensorArray(self.dtype, None, self.dynamic_size, flow=parts[0], infer_shape=self.infer_shape)
        array._elements, array._size = vars(self)["_shared"] or _Elements(self.element_shape), self.size
        return array

    def covering(self, others: Sequence[TensorArraySpec], shared: _Elements | None = None) -> TensorArraySpec:
        """Describes the arrays of this spec and of the others."""
        specs = [self, *others]
        if any(spec.dtype is not self.dtype for spec in others):
            raise TypeError(f"The TensorArrays differ in dtype: {specs}")
        return TensorArraySpec(
            shapes.common([spec.element_shape for spec in specs]),
            self.dtype,
            any(spec.dynamic_size for spec in specs),
            all(spec.infer_shape for spec in specs),
            self.size if all(spec.size == self.size for spec in others) else None,
            shared,
        )

    def store(self, value: TensorArray) -> Operand:
        return value.flow

    def restore(self, stored: Operand) -> TensorArray:
        return self.with_parts([stored])

    def parts_from(self, value: TensorLike) -> Sequence[Operand]:
        if not isinstance(value, TensorArray) or value.dtype is not self.dtype:
            raise TypeError(f"{value!r} does not fit {self}")
        if not shapes.compatible(value.spec.element_shape, self.element_shape) or self.size not in (None, value._size):
            raise ValueError(f"{value!r} does not have the size and the element shape of {self}")
        return value.parts


def stack_list(
    items: Operand, dtype: DType, shape: Shape, known_length: int | None, name: str | None = None
) -> Operand:
    """A TensorList of values of this shape, as one tensor. If there are none, unknown sizes become 0."""
    sizes: TensorLike = _as_input(shape)
    if not shapes.is_known(shape) and shape is not None:
        sizes = ops.select_v2(ops.tensor_list_length(items) > 0, sizes, np.maximum(sizes, 0))
    stacked = ops.tensor_list_stack(items, sizes, dtype, -1 if known_length is None else known_length, name)
    if shape is not None:
        stacked.set_shape((known_length, *shape))
    return stacked


def _as_input(shape: Shape) -> TensorLike:
    return np.array(-1 if shape is None else shapes.to_dims(shape), np.int32)


def _length(value: TensorLike) -> int | None:
    shape = shape_of(value)
    return shape[0] if shape else None


def _unpacked(rows: Operand) -> Sequence[Operand]:
    count = _length(rows)
    return ops.unpack(rows, count) if count else []


def _number(value: TensorLike, role: str) -> int:
    if type(value) is int:
        return value
    try:
        return operator.index(Tensor(value) if isinstance(value, Operand) and not value.is_plain else value)
    except TypeError:
        raise TypeError(f"The {role} of a TensorArray is an integer, not {value!r}") from None


def _listed(indices: TensorLike, role: str) -> list[int]:
    is_plain = type(indices) is list and all(type(index) is int for index in indices)
    return cast("list[int]", indices if is_plain else np.asarray(_integers(indices, 1, role)).tolist())


def _integers(value: TensorLike, rank: int, role: str, dtype: DType = dtypes.int32) -> TensorLike:
    """An input of this rank and dtype: an array if it holds no operand. The kernels abort on other ranks."""
    given = convert(value) if operands_in([value]) else np.array(value, None if np.size(value) else np.int64)
    if not (given.dtype.is_integer if isinstance(given, Operand) else given.dtype.kind in "iu"):
        raise TypeError(f"The {role} of a TensorArray must be of an integer dtype, not {value!r}")
    if (shape := shape_of(given)) is not None and len(shape) != rank:
        raise ValueError(f"The {role} of a TensorArray must have the rank {rank}, not the shape {shape}")
    if not isinstance(given, Operand):
        return given.astype(np.int64).clip(-1, np.iinfo(dtype.numpy).max).astype(dtype.numpy)
    if shape is None:
        given = ops.ensure_shape(given, [None] * rank)
    if given.dtype is not dtype:  # what does not fit has to stay out of range
        wide = ops.cast(given, dtypes.int64)
        given = ops.cast(ops.maximum(ops.minimum(wide, np.iinfo(dtype.numpy).max), -1), dtype)
    return given


def _bounded(indices: TensorLike, limit: TensorLike, role: str) -> TensorLike:
    """The kernels that make a list grow write to any index that they get."""
    known = None if isinstance(limit, Operand) else peek_constant(indices)
    if known is not None and known.size and not 0 <= known.min() <= known.max() < limit:
        raise ValueError(f"The {role} of a TensorArray must be at least 0 and below {limit}, not {known}")
    if known is not None and constant_value(indices) is not None:
        return indices
    fits = ops.logical_and(indices >= 0, indices < limit)
    demand = f"The {role} of a TensorArray must be at least 0 and below"
    return checked(indices, ops.all(fits, 0) if indices.static_shape else fits, demand, limit, "but got", indices)
