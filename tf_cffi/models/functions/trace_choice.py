"""Chooses the trace of a saved function that fits a call's arguments best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import dtypes, nest, shapes
from ...core.arrays import as_array, first_leaf, has_dtype
from ...core.composite_values import RaggedValue, SparseValue
from ...core.operands.composite import CompositeArray
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike, shape_of
from .traces import Slot, Trace

# What it costs to make a tensor of a value: a trace for that very Python value costs nothing.
_NATURAL, _SAME_KIND, _OTHER_KIND = 1, 2, 3


def choose(
    name: str, traces: Sequence[Trace], positional: Sequence[object], keywords: dict[str, object]
) -> tuple[Trace, dict[Slot, TensorLike]]:
    """The one that needs the least conversion, and then has the most exact shapes, with a value for each slot."""
    fitting, problems = [], []
    for trace in traces:
        values: dict[Slot, TensorLike] = {}
        try:
            given = trace.bind_call(positional, keywords)
            cost = sum(_match(key, wanted, given[key], values) for key, wanted in trace.arguments.items())
        except (TypeError, ValueError) as error:
            problems.append(f"\n  {name}{trace}\n    {error}")
        else:
            unknown = sum(slot.shape is None for slot in values), sum((s.shape or ()).count(None) for s in values)
            fitting.append(((cost, unknown), trace, values))
    if not fitting:
        raise TypeError(f"The function {name!r} was not saved for these arguments. It takes:{''.join(problems)}")
    return min(fitting, key=lambda item: item[0])[1:]


def _match(label: str, wanted: Any, given: Any, values: dict[Slot, TensorLike]) -> int:
    cost = 0
    for leaf, value in zip(
        nest.flatten(wanted), nest.flatten_like(wanted, given, f"{label!r} and its value"), strict=True
    ):
        if isinstance(leaf, Slot):
            values[leaf], more = _converted(label, leaf, value)
            cost += more
        elif not _is_same(leaf, value):
            raise ValueError(f"{label!r} is fixed at {leaf!r}, not {value!r:.100}")
    return cost


def _is_same(fixed: object, value: object) -> bool:
    value = value.item() if isinstance(value, np.generic) else value
    is_comparable = isinstance(value, int | float | str) and isinstance(value, bool) == isinstance(fixed, bool)
    return value is fixed or (is_comparable and value == fixed)


def _converted(label: str, slot: Slot, value: Any) -> tuple[TensorLike, int]:
    if slot.kind != "dense":  # the signature takes it apart, and checks the parts
        if slot.kind == "sparse" and not (isinstance(value, tuple) or hasattr(value, "dense_shape")):
            raise TypeError(f"{label!r} is sparse: give a SparseValue(indices, values, dense_shape)")
        if slot.kind == "ragged" and not (type(value) in (list, tuple, np.ndarray) or hasattr(value, "row_splits")):
            raise TypeError(f"{label!r} is ragged: give a list of rows or a RaggedValue")
        items = value
        while hasattr(items, "row_splits") or hasattr(items, "dense_shape"):
            items = items.values
        return value, _cost(items, slot) + (_OTHER_KIND if items is value else 0)
    if isinstance(value, SparseValue | RaggedValue | CompositeArray):
        raise TypeError(f"{label!r} is dense, so it cannot take a {type(value).__name__}")
    cost = _cost(value, slot)
    if not isinstance(value, Operand):
        try:
            value = as_array(value, slot.dtype)[0]
        except (TypeError, ValueError) as error:
            raise TypeError(f"{label!r}: {error}") from None
    elif value.dtype is not slot.dtype:
        raise TypeError(f"{label!r} is a tensor of {value.dtype.name}")
    if not shapes.compatible(slot.shape, shape_of(value)):
        raise ValueError(f"{label!r} has the shape {shape_of(value)}")
    return value, cost


def _cost(value: Any, slot: Slot) -> int:
    leaf = first_leaf(value)
    if slot.dtype is None or (isinstance(leaf, Operand) and leaf.dtype is slot.dtype):
        return 0
    own, wanted = np.asarray(leaf).dtype if not isinstance(leaf, Operand) else None, np.dtype(slot.dtype.numpy)
    if own is None or own.kind.translate(_KINDS) != wanted.kind.translate(_KINDS):
        return _OTHER_KIND
    if has_dtype(leaf) and not isinstance(leaf, str | bytes):
        return 0 if own == wanted or slot.dtype is dtypes.string else _SAME_KIND
    return _NATURAL if slot.dtype in (dtypes.float32, dtypes.int32, dtypes.string) else _SAME_KIND


_KINDS = str.maketrans("uSUT", "iOOO")
