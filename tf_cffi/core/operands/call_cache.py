"""Remembers what the inputs of an eager op came to, so that the next call like it goes straight to the kernel.

A call's key is all that `apply` decides by: the op type, the open blocks, the attributes, each input's dtype, and
the whole of any small value, such as an axis or a factor.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..dtypes import DType
from ..opdefs.definitions import Call
from .target import Input, Target, TensorLike

_MAX_ENTRIES = 2048
_SMALL = 8
_NUMBERS, _SEQUENCES = frozenset({int, float, bool}), frozenset({list, tuple})
_dtype_of = operator.attrgetter("dtype")


class Entry:
    """A bound call, and what to do at those positions of its flat inputs that hold no Tensor."""

    __slots__ = ("call", "constants", "conversions", "target")

    def __init__(self, target: Target, call: Call) -> None:
        self.target, self.call = target, call
        self.constants: list[tuple[int, Input]] = []
        self.conversions: list[tuple[int, DType]] = []


entries: dict[Any, Entry] = {}


def describe(value: TensorLike, key: list[Any], given: list[Any]) -> bool:
    """Adds an input to a key and to the flat inputs, there as None if the key says all. False if it has no key."""
    kind = type(value)
    if kind in _SEQUENCES and _is_tensor_list(value):
        key.append(len(value))
        key += map(_dtype_of, value)
        given += value
    elif kind in _NUMBERS or (kind in _SEQUENCES and _is_small(value)):
        key.append(repr(value))  # unlike the value, this tells 1 from 1.0 and 0.0 from -0.0
        given.append(None)
    elif isinstance(value, Input):
        key.append((kind, value.dtype, value.target))
        given.append(value)
    elif (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufc":
        is_small = value.size <= _SMALL
        key.append((value.dtype, value.shape, value.tobytes()) if is_small else (value.dtype,))
        given.append(None if is_small else value)
    else:
        return False
    return True


def _is_tensor_list(values: Sequence[TensorLike]) -> bool:
    return bool(values) and isinstance(values[0], Input) and values[0].is_tensor and len(set(map(type, values))) == 1


def _is_small(values: Sequence[TensorLike]) -> bool:
    """Whether these are a few numbers, or a few rows of them."""
    if len(values) > _SMALL:
        return False
    return _NUMBERS.issuperset(map(type, values)) or all(
        type(row) in _SEQUENCES and len(row) <= _SMALL and _NUMBERS.issuperset(map(type, row)) for row in values
    )


def remember(
    key: Any, target: Target, call: Call, inputs: Sequence[TensorLike], given: list[Any], operands: Sequence[Input]
) -> None:
    """`given` is from `describe`, and `operands` is what the op then got."""
    if call.lengths != [len(v) if type(v) in _SEQUENCES and _is_tensor_list(v) else -1 for v in inputs]:
        return  # a list was stacked, or an array taken for a list
    entry = Entry(target, call)
    for position, (value, operand) in enumerate(zip(given, operands, strict=True)):
        if value is None:
            entry.constants.append((position, operand))
        elif value is not operand:
            entry.conversions.append((position, operand.dtype))
    if len(entries) >= _MAX_ENTRIES:
        entries.clear()
    entries[key] = entry
