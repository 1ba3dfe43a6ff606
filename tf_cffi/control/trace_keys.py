"""Keys that differ wherever the traces for two sets of arguments would."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ..core import dtypes, nest
from ..core.operands.composite import Composite
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import Tensor
from ..variables import Variable

_EXACT = frozenset({int, bool, str, bytes, type(None)})  # equal values of one of these types cannot be told apart


def is_tensor(value: object) -> bool:
    return isinstance(value, (np.ndarray, np.generic, Operand, Composite)) and not isinstance(value, Variable)


def key_of(
    value: Any, tensors: list[TensorLike], variables: list[Variable], depth_left: int = nest.MAX_DEPTH
) -> Hashable:
    """Lists the tensors and variables that it finds, in the order of `flatten`."""
    kind: Any = type(value)
    if kind is Tensor or kind is np.ndarray or (kind is not tuple and is_tensor(value)):
        if isinstance(value, Composite):
            tensors += value.parts
            return value.spec
        tensors.append(value)
        if isinstance(value, Operand):
            return value.dtype.enum, value.static_shape
        return dtypes.from_numpy(value.dtype).enum, value.shape
    if kind in _EXACT:
        return kind, value
    if not depth_left:
        raise ValueError(f"The arguments are nested more than {nest.MAX_DEPTH} deep, or contain themselves")
    if isinstance(value, (tuple, list)):
        return kind, *[key_of(item, tensors, variables, depth_left - 1) for item in value]
    if nest.is_nested(value):
        items = value.items()
        return kind, *[(_snapshot(name, {}), key_of(item, tensors, variables, depth_left - 1)) for name, item in items]
    if isinstance(value, Variable):
        variables.append(value)
    try:
        hash(value)
    except TypeError:
        raise TypeError(f"A tf.function takes tensors, arrays and hashable values, not {kind.__name__}") from None
    return _snapshot(value, {})


class _Same:
    """Equal only for the very same object, which it keeps alive."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def _snapshot(value: Any, seen: dict[int, tuple[int, object]]) -> Hashable:
    """What the value holds now. Its own `==` will not do: that takes 1 for 1.0, skips fields, and follows changes."""
    kind: Any = type(value)
    if kind in _EXACT:
        return kind, value
    if kind in (float, complex):
        return kind, repr(value)  # NaN equals nothing, and -0.0 equals 0.0
    if kind.__eq__ is object.__eq__ or isinstance(value, (Operand, type)):
        return _Same(value)
    if id(value) in seen:
        return seen[id(value)][0]
    seen[id(value)] = len(seen), value  # holding the value keeps its id from being used again
    if kind in (tuple, list, dict):
        return kind, *[_snapshot(item, seen) for item in (value.items() if kind is dict else value)]
    try:
        _, *state = value.__reduce_ex__(4)  # all that a copy would be made of
    except TypeError:
        return (kind, value) if kind.__hash__ else _Same(value)
    return kind, *[_snapshot(list(part) if isinstance(part, Iterator) else part, seen) for part in state]
