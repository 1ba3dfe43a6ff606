"""Sparse and ragged values: several arrays that stand for one. Nothing here needs the C library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class SparseValue(NamedTuple):
    """`values[i]` is the element at `indices[i]` of an array of `dense_shape`."""

    indices: Any
    values: Any
    dense_shape: Any


class RaggedValue(NamedTuple):
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. For deeper nesting, `values` is a RaggedValue too."""

    values: Any
    row_splits: Any

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if isinstance(self.values, RaggedValue) else np.asarray(self.values).tolist()
        return [items[start:end] for start, end in zip(self.row_splits[:-1], self.row_splits[1:], strict=True)]


def check_row_splits(row_splits: Any, values: Any) -> None:
    """Refuses arrays of splits that do not cut up the values, since kernels abort on some. Tensors pass unseen."""
    rows = values.row_splits if hasattr(values, "row_splits") else values
    if any(hasattr(part, "target") for part in (rows, row_splits)) or not (_is_row(rows) and _is_row(row_splits)):
        return
    splits, count = np.asarray(row_splits), len(rows) - (rows is not values)
    if splits.ndim != 1 or not splits.size or splits[0] != 0 or splits[-1] != count or (splits[1:] < splits[:-1]).any():
        raise ValueError(f"The row splits have to rise from 0 to the number of values, {count}, unlike {splits}")


def _is_row(value: object) -> bool:
    return type(value) in (list, tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def parts_like(template: object, value: Any, key: object) -> Sequence[Any]:
    """The arrays of `value`, in the order in which `nest.flatten` gives the edges of `template`."""
    if type(value) is np.ndarray and not isinstance(template, tuple):
        return [value]
    if type(value) is type(template) is SparseValue and (hasattr(value.indices, "target") or len(value.indices)):
        return value
    if isinstance(template, SparseValue):
        if not isinstance(value, tuple) and all(hasattr(value, part) for part in SparseValue._fields):
            value = value.indices, value.values, value.dense_shape
        if not isinstance(value, tuple) or len(value) != 3:
            raise TypeError(f"The input {key!r} is sparse: give a SparseValue(indices, values, dense_shape)")
        indices, values, dense_shape = value
        return [
            indices if hasattr(indices, "target") or len(indices) else np.empty((0, len(dense_shape)), np.int64),
            values,
            dense_shape,
        ]
    if isinstance(template, RaggedValue):
        if not hasattr(value, "row_splits"):
            if not (_is_row(value) and all(map(_is_row, value))):
                raise TypeError(f"The input {key!r} is ragged: give a list of rows or a RaggedValue")
            value = RaggedValue([item for row in value for item in row], np.cumsum([0, *map(len, value)]))
        check_row_splits(value.row_splits, value.values)
        return [*parts_like(template.values, value.values, key), value.row_splits]
    if isinstance(template, tuple):
        if not isinstance(value, tuple | list) or len(value) != len(template):
            raise TypeError(f"The input {key!r} has {len(template)} components: give a value for each")
        return list(value)
    if isinstance(value, SparseValue | RaggedValue) or hasattr(value, "as_value"):
        raise TypeError(f"The input {key!r} is dense, so it cannot take a {type(value).__name__}")
    return [value]
