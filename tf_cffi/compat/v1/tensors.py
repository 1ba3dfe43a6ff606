"""What counts as a tensor, and the values of sparse ones."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

from ...core import tensor
from ...core.composite_values import SparseValue
from ...core.graph.operation import Operation, Output
from ...core.operands.operand import Operand

SparseTensorValue = SparseValue


class Tensor(Operand, abc.ABC):
    """A graph's tensors and eager ones, but neither variables nor sparse tensors."""

    def __new__(cls, op: Operation, value_index: int, dtype: object) -> Any:
        return Output(op, value_index)


Tensor.register(Output)
Tensor.register(tensor.Tensor)


class IndexedSlicesValue(NamedTuple):
    """What a session gives for a sparse gradient."""

    values: Any
    indices: Any
    dense_shape: Any
