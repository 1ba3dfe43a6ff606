"""Gradients that are zero in all but a few rows, and sums of gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes, shapes
from ..core.behaviour import Behaviour
from ..core.dtypes import DType
from ..core.graph.body import outside_blocks
from ..core.native import protos
from ..core.operands.composite import Composite
from ..core.operands.conversion import index_dtype
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape
from ..dispatch import constant, constant_value, convert

_MOST_TERMS = 8


class IndexedSlices(Composite, Operand):
    """A tensor of `dense_shape` whose row `indices[i]` has `values[i]` added to it. An index may repeat.

    Optimizers update just those rows. As an op's input or a fetch it is the dense tensor.
    """

    __slots__ = ("_dense", "_shape", "dense_shape", "dtype", "indices", "target", "values")

    def __init__(self, values: TensorLike, indices: TensorLike, dense_shape: TensorLike | None = None) -> None:
        self.values = convert(values, near=[indices])
        self.indices = convert(indices, near=[self.values])
        self.dense_shape = None if dense_shape is None else convert(dense_shape, near=[self.values])
        self.dtype, self.target = self.values.dtype, self.values.target
        sizes = None if dense_shape is None else constant_value(dense_shape)
        rows = self.values.static_shape
        self._shape: Shape = tuple(sizes.tolist()) if sizes is not None else rows and (None, *rows[1:])
        self._dense: Operand | None = None
        places = self.indices.static_shape
        if Behaviour.is_v1:  # which left this check to the kernels
            return
        if self._shape and places is not None and not shapes.compatible(rows, (*places, *self._shape[1:])):
            raise ValueError(f"Values of shape {rows} do not fit {self!r} with indices of shape {places}")

    @property
    def static_shape(self) -> Shape:
        return self._shape

    @property
    def parts(self) -> list[Operand]:
        return [part for part in (self.values, self.indices, self.dense_shape) if part is not None]

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def op(self) -> Any:
        return self.values.op

    @property
    def graph(self) -> Any:
        return self.op.graph

    @property
    def device(self) -> str:
        return self.op.device

    def with_values(self, change: Callable[[Operand], Operand]) -> Operand:
        return IndexedSlices(change(self.values), self.indices, self.dense_shape)

    def as_input(self, as_handle: bool) -> Operand:
        if self.dense_shape is None:
            raise ValueError(f"{self!r} has no dense_shape, so it cannot stand for a dense tensor")
        rows = self.static_shape[0] if self.static_shape else None
        dense = ops.unsorted_segment_sum(self.values, self.indices, self.dense_shape[0] if rows is None else rows)
        dense.set_shape(self.static_shape)
        return dense

    def graph_element(self) -> Operand:
        if self._dense is None:
            with outside_blocks(self.target):
                self._dense = self.as_input(False)
        return self._dense

    def numpy(self) -> Any:
        return convert(self).numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"<IndexedSlices shape={self.static_shape} dtype={self.dtype.name}>"


def total(gradients: Sequence[Operand]) -> Operand:
    """The sum, which stays sparse if all the terms are."""
    if len(gradients) == 1:
        return gradients[0]
    sparse = [gradient for gradient in gradients if isinstance(gradient, IndexedSlices)]
    if len(sparse) < len(gradients):  # one dense tensor for all the sparse terms, not one for each
        dense = [gradient for gradient in gradients if not isinstance(gradient, IndexedSlices)]
        return ops.add_n([*dense, total(sparse)] if sparse else dense)
    indices = [part.indices for part in sparse]
    if len({index.dtype for index in indices}) > 1:
        indices = [ops.cast(index, dtypes.int64) for index in indices]
    values = ops.concat_v2([part.values for part in sparse], 0)
    return IndexedSlices(values, ops.concat_v2(indices, 0), sparse[0].dense_shape)


class RunningSum:
    """The terms of one gradient. Dense ones are added up as they come, as each is as large as the whole."""

    __slots__ = ("_dense", "_sparse", "so_far")

    def __init__(self) -> None:
        self._dense: list[Operand] = []
        self._sparse: list[Operand] = []
        self.so_far: Operand | None = None  # the latest partial sum

    def add(self, term: Operand) -> None:
        (self._sparse if type(term) is IndexedSlices else self._dense).append(term)
        if len(self._dense) == _MOST_TERMS:
            self.so_far = ops.add_n(self._dense)
            self._dense = [self.so_far]

    @property
    def terms(self) -> list[Operand]:
        return self._dense + self._sparse

    def total(self) -> Operand:
        return total(self._dense + self._sparse)


def value_type(value: Operand) -> tuple[DType, Shape]:
    """The dtype and shape of the value, or of the variable whose handle it is. Its gradient has them too."""
    if value.dtype is not dtypes.resource:
        return value.dtype, value.static_shape
    described = protos.HANDLE_DATA.FromString(getattr(value, "handle_data", b"")).shape_and_type
    if not described:
        raise TypeError(f"{value!r} is not known to be the handle of a variable, so it has no gradient")
    return dtypes.from_enum(described[0].dtype), shapes.from_proto(described[0].shape)


def value_shape(value: Operand, dtype: DType | None = None) -> TensorLike:
    """The shape of the value or variable as an op's input: an array if it is known, so that no node computes it."""
    shape = value_type(value)[1]
    if shapes.is_known(shape):
        return np.array(shape, (dtype or index_dtype(*shape)).numpy)
    return (ops.variable_shape if value.dtype is dtypes.resource else ops.shape)(value, dtype or dtypes.int32)


def filled_like(value: Operand, number: int) -> Operand:
    """Zeros or ones for the gradient of this value or variable."""
    dtype, shape = value_type(value)
    if dtype is dtypes.variant:
        return ops.zeros_like(value)
    element = constant(np.full((), number, dtype.numpy), dtype, near=[value])
    if shape == ():
        return element
    filled = ops.fill(value_shape(value), element)
    filled.set_shape(shape)
    return filled
