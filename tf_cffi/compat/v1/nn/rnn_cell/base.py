"""What all cells share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..... import ops
from .....api import nest
from .....api.variable_scopes import VariableScope, get_variable_scope, variable_scope
from .....core import dtypes, shapes
from .....core.dtypes import DType, DTypeLike
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....core.tensor_shape import TensorShape
from .....dispatch import constant_value, convert, graph_of
from .....variables import Variable
from ...layers.layer import Layer

Nested: TypeAlias = Any  # a tensor or a size, or lists, tuples and dicts of them
Scope: TypeAlias = str | VariableScope | None
Activation: TypeAlias = Callable[[Operand], Operand]


class LSTMStateTuple(NamedTuple):
    """An LSTM's memory `c` and its output `h`."""

    c: Any
    h: Any

    @property
    def dtype(self) -> DType:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"The parts of an LSTM's state differ in dtype: {self.c.dtype} and {self.h.dtype}")
        return dtypes.as_dtype(self.c.dtype)


class RNNCell(Layer):
    """One step of a recurrent network: `cell(inputs, state)` gives the output and the next state.

    A subclass has `state_size` and `output_size`, and either `call` or a `__call__` of its own.
    """

    @property
    def state_size(self) -> Nested:
        raise NotImplementedError(f"{type(self).__name__} does not define state_size")

    @property
    def output_size(self) -> Nested:
        raise NotImplementedError(f"{type(self).__name__} does not define output_size")

    def can_sweep(self) -> bool:
        """Whether one call can do all the steps of a `Sweep`. It counts only in the very class that defines it."""
        return False

    def __call__(self, inputs: Nested, state: Nested, scope: Scope = None) -> Any:
        around = get_variable_scope() if scope is None else scope
        with variable_scope(around, custom_getter=self._adopt, auxiliary_name_scope=scope is not None) as opened:
            return super().__call__(inputs, state, scope=None if scope is None else opened)

    def _adopt(self, getter: Callable[..., TensorLike], *args: Any, **kwargs: Any) -> TensorLike:
        """What `call` gets from `get_variable` is among the cell's weights."""
        variable = getter(*args, **kwargs)
        if isinstance(variable, Variable):
            weights = self._trainable_weights if variable.trainable else self._non_trainable_weights
            if not any(variable is known for known in weights):
                weights.append(variable)
        return variable

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Nested:
        with graph_of(batch_size).name_scope(f"{type(self).__name__}ZeroState"):
            return nest.map_structure(lambda size: zeros_for(batch_size, size, dtype), self.state_size)

    def get_initial_state(
        self, inputs: Nested = None, batch_size: TensorLike = None, dtype: DTypeLike | None = None
    ) -> Nested:
        if inputs is not None:
            first = convert(inputs)
            batch_size, dtype = size_of(first, 0), first.dtype
        if batch_size is None or dtype is None:
            raise ValueError("get_initial_state needs either inputs, or a batch_size and a dtype")
        return self.zero_state(batch_size, dtype)


class LayerRNNCell(RNNCell):
    """A cell that makes its variables in `build`."""

    def __call__(self, inputs: Nested, state: Nested, scope: Scope = None, *args: Any, **kwargs: Any) -> Any:
        return Layer.__call__(self, inputs, state, *args, scope=scope, **kwargs)


def can_sweep(cell: RNNCell) -> bool:
    """A program's subclass may change any part of a step, so it runs step by step."""
    return "can_sweep" in vars(type(cell)) and cell.can_sweep()


def assert_like_rnncell(cell_name: str, cell: object) -> None:
    has = {name: hasattr(type(cell), name) or hasattr(cell, name) for name in ("output_size", "state_size", "__call__")}
    if not all(has.values()):
        lacks = " and no ".join(name for name, found in has.items() if not found)
        raise TypeError(f"The argument {cell_name!r} is not an RNNCell: {cell!r} has no {lacks}")


def paired(first: Nested, second: Nested) -> Iterator[tuple[Any, Any]]:
    """The leaves of two structures that have to be alike, though a list may stand for a tuple."""
    nest.assert_same_structure(first, second, check_types=False)
    return zip(nest.flatten(first), nest.flatten(second), strict=True)


def size_of(x: Operand, axis: int) -> int | Operand:
    known = None if x.static_shape is None else x.static_shape[axis]
    return ops.shape(x)[axis] if known is None else known


def zeros_for(batch_size: TensorLike, size: TensorLike | TensorShape, dtype: DTypeLike) -> Operand:
    """Zeros for a batch of values of this size, which is a number or a shape."""
    batch, dtype = ops.cast(convert(batch_size), dtypes.int32), dtypes.as_dtype(dtype)
    if isinstance(size, Operand):
        row = ops.reshape(size, [-1])
    else:
        row = convert(np.array(shapes.as_shape(size) if isinstance(size, shapes.CheckedShape) else [size], np.int32))
    zero = convert(np.zeros((), dtype.numpy), dtype)
    zeros = ops.fill(ops.concat_v2([ops.reshape(batch, [1]), row], 0), zero, "zeros")
    count, rest = constant_value(batch), constant_value(row)
    if rest is not None:
        zeros.set_shape((None if count is None else count.item(), *rest.tolist()))
    return zeros


def width_of(input_shape: TensorShape) -> int:
    shape = shapes.as_shape(input_shape)
    if shape is None or len(shape) != 2 or shape[1] is None:
        raise ValueError(f"A cell takes a matrix whose last size is known, not inputs of shape {shape}")
    return shape[1]
