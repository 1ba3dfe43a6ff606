"""Takes a signature's inputs from a dict or a pandas DataFrame. pandas is used only through the caller's objects."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.arrays import first_leaf
from ..core.composite_values import SparseValue
from ..core.graph.operation import Output
from ..core.operands.target import TensorLike
from .composite import Edges


def _is_pandas(value: object, class_name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), class_name, ()))


def named_inputs(inputs: Mapping[str, Edges], given: Any) -> dict[str, TensorLike] | None:
    """The values by key. None if `given` is a single value, though the signature has no single input."""
    if _is_pandas(given, "DataFrame"):
        keys = [key for key in inputs if key in given.columns]
        if keys or len(inputs) != 1:  # else the whole frame is the one input
            if repeated := [key for key in keys if given[key].ndim > 1]:
                raise ValueError(f"The DataFrame has several columns named {repeated[0]!r}")
            given = {key: given[key] for key in keys}
    if not isinstance(given, Mapping):
        if len(inputs) != 1:
            return None
        if not _is_pandas(given, "Series"):
            return dict.fromkeys(inputs, given)
        given = dict.fromkeys(inputs, given)
    return {key: _fitted(key, inputs[key], value) if key in inputs else value for key, value in given.items()}


def _fitted(key: str, edges: Edges, value: TensorLike) -> TensorLike:
    if _is_pandas(value, "Series"):
        value = _column(key, edges, value)
    if not (isinstance(edges, Output) and edges.static_shape is not None and edges.static_shape[1:] == (1,)):
        return value
    if isinstance(value, np.ndarray):
        return value[:, None] if value.ndim == 1 else value
    if not isinstance(value, list | tuple):
        return value
    if not value:
        return np.empty((0, 1), edges.dtype.numpy)
    is_flat = first_leaf(value) is value[0] and not getattr(value[0], "shape", ())
    return [[item] for item in value] if is_flat else value


def _column(key: str, edges: Edges, series: Any) -> TensorLike:
    is_missing = series.isna().to_numpy()
    if isinstance(edges, SparseValue):
        return _sparse(series, is_missing)
    if not is_missing.any():
        values = series.to_numpy()
        return values.tolist() if values.dtype.kind == "O" else values
    if not (isinstance(edges, Output) and edges.dtype.is_floating):
        raise ValueError(
            f"The column {key!r} has no value in row {series.index[is_missing].tolist()[0]!r}, and only an input of "
            "floats can take that, as NaN. Use the DataFrame's `fillna` or `dropna` first."
        )
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return series.to_numpy()
    return np.where(is_missing, np.nan, series.to_numpy(object)).tolist()


def _sparse(series: Any, is_missing: Any) -> SparseValue:
    """A cell holds one value, a list of them or none."""
    rows = [
        [] if missing else list(cell) if isinstance(cell, list | tuple | np.ndarray) else [cell]
        for cell, missing in zip(series.tolist(), is_missing, strict=True)
    ]
    indices = [(row, place) for row, cells in enumerate(rows) for place in range(len(cells))]
    return SparseValue(indices, [cell for cells in rows for cell in cells], [len(rows), max([1, *map(len, rows)])])
