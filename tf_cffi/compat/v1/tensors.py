"""What counts as a tensor, and the values of sparse ones."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...core import tensor
from ...core.behaviour import Behaviour
from ...core.composite_values import SparseValue
from ...core.graph.operation import Operation, Output
from ...core.operands import scopes
from ...core.operands.operand import Operand

SparseTensorValue = SparseValue
_KINDS = (Output, tensor.Tensor)


class _AnyTensor(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _KINDS)

    def __subclasscheck__(cls, kind: type) -> bool:
        return kind is cls or issubclass(kind, _KINDS)

    def __eq__(cls, kind: object) -> bool:
        """For `type(x) == tf.Tensor`."""
        return kind is cls or kind is Output

    __hash__ = type.__hash__

    def at_present(cls) -> type:
        """A program for TensorFlow 1 that is not eager has one kind of tensor, and may ask `type(x) is tf.Tensor`."""
        return Output if Behaviour.is_v1 and scopes.block.get() is not tensor.EAGER else cls


class Tensor(Operand, metaclass=_AnyTensor):
    """A graph's tensors and eager ones, but neither variables nor sparse tensors."""

    def __new__(cls, op: Operation, value_index: int, dtype: object) -> Any:
        return Output(op, value_index)


class IndexedSlicesValue(NamedTuple):
    """What a session gives for a sparse gradient."""

    values: Any
    indices: Any
    dense_shape: Any
