"""Counts and sizes, kept to what TensorFlow's dataset kernels survive.

Several of them reserve memory for a whole buffer or batch before they read an element, and abort if there is none.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .. import ops
from ..api.assertions import checked
from ..core import dtypes, shapes
from ..core.graph.operation import Output
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import Tensor
from ..dispatch import constant_value, convert

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2  # as the size of a shuffle's buffer: one that grows to hold all elements
MAX_HELD = 2**26
MAX_PARALLEL_CALLS = 1024
MAX_SKIPPED = 2**31 - 1  # the kernel cuts the count down to 32 bits
_HARMLESS = 2**12

Integer: TypeAlias = np.int64 | Operand


class Late:
    """An input that is computed where the dataset is built, from `inputs` as they are there."""

    def __init__(self, compute: Callable[..., Operand], *inputs: object) -> None:
        self.compute, self.inputs = compute, inputs


def given_inputs(value: object) -> object:
    """The value or, for a late one, a list of what it is computed from."""
    return list(map(given_inputs, value.inputs)) if isinstance(value, Late) else value


def integer(value: TensorLike, name: str, minimum: int | None = None, *special: int) -> Integer:
    """An int64 input. One that is known now has to be at least `minimum`, or else a `special` value."""
    if isinstance(value, Operand) and not isinstance(value, Tensor):
        if not value.dtype.is_integer or not shapes.compatible(value.static_shape, ()):
            raise TypeError(f"{name} is an integer, not {value!r}")
        return convert(value) if value.dtype is dtypes.int64 else ops.cast(value, dtypes.int64)
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is an integer, not {value!r}") from None
    if minimum is not None and number < minimum and number not in special:
        raise ValueError(f"{name} must be at least {', or '.join(map(str, (minimum, *special)))}, not {number}")
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{name} has to fit in 64 bits, which {number} does not")
    return np.int64(number)


def flag(value: TensorLike) -> bool | Operand:
    """A Python bool, unless only a run can tell."""
    known = constant_value(value) if isinstance(value, Output) else value
    return value if isinstance(value, Output) and known is None else bool(known)


def is_harmless(size: Integer) -> bool:
    return not isinstance(size, Operand) and bool(size <= _HARMLESS)


def capped(size: Integer, most: int) -> Integer:
    """For a size that only tunes the speed."""
    return ops.minimum(size, most) if isinstance(size, Operand) else min(size, np.int64(most))


def skip_count(count: Integer) -> Integer | Late:
    return _limited(count, MAX_SKIPPED, f"skip takes a count of at most {MAX_SKIPPED}, or -1 for all, not")


def at_most(count: Integer, most: int, name: str) -> Integer | Late:
    return _limited(count, most, f"{name} must be at most {most}, not")


def _limited(count: Integer, most: int, demand: str) -> Integer | Late:
    if isinstance(count, Operand):
        return Late(lambda count: checked(count, count <= most, demand, count), count)
    if count > most:
        raise ValueError(f"{demand} {count}")
    return count


def buffer_size_for(dataset: object, size: Integer) -> Integer | Late:
    """A shuffle's buffer grows as needed if it is to hold the whole dataset."""

    def fitted(handle: Operand, size: Operand) -> Operand:
        size, length = convert(size), ops.dataset_cardinality(handle)
        is_whole = ops.select_v2(
            ops.equal(length, UNKNOWN_CARDINALITY), size > MAX_HELD, (length >= 0) & (length < size)
        )
        return _held(ops.select_v2(is_whole, np.int64(UNKNOWN_CARDINALITY), size), "A shuffle buffer")

    return size if is_harmless(size) else Late(fitted, dataset, size)


def batch_size_for(dataset: object, size: Integer, drop_remainder: bool) -> Integer | Late:
    """All sizes from the dataset's length on give the same batch, if that may be a partial one."""

    def fitted(handle: Operand, size: Operand) -> Operand:
        size, length = convert(size), ops.dataset_cardinality(handle)
        if not drop_remainder:
            size = ops.select_v2((length >= 0) & (length < size), length + 1, size)
        return _held(size, "A padded batch, or one with drop_remainder,")

    return size if is_harmless(size) else Late(fitted, dataset, size)


def _held(size: Operand, holder: str) -> Operand:
    return checked(size, size <= MAX_HELD, f"{holder} holds at most {MAX_HELD} elements, not", size)
