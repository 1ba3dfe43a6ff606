"""Writes results, a row for each row of the input, as CSV or JSON Lines."""

from __future__ import annotations

import base64
import functools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...core import dtypes
from ...core.arrays import Array
from ...core.composite_values import RaggedValue, SparseValue
from ...models.composite import Edges
from .blocks import Column, listed
from .cells import items_of

Rows: TypeAlias = "Array | RaggedValue"

_NUMBER = r"^[+-]?[\d.,]+([eE][+-]?\d+)?$"
_FORMULA = r"^\s*[=+\-@]"
_NOT_IN_JSON = {"nan": '"NaN"', "-nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"'}


def as_rows(key: str, value: object, count: int, kept: int) -> Rows:
    """The first `kept` rows of a result for `count` rows."""
    if isinstance(value, SparseValue):
        value = _ragged(key, value)
    if isinstance(value, RaggedValue):
        if len(value.row_splits) == count + 1:
            return RaggedValue(value.values, value.row_splits[: kept + 1])
    elif not isinstance(value, tuple) and value is not None:
        array = np.asarray(value, object if isinstance(value, bytes) else None)
        if array.shape[:1] == (count,):
            return array[:kept]
        if count == 1:
            return array[np.newaxis]
    raise ValueError(
        f"The output {key!r} does not have a row for each of {count} rows. Choose others with --fetch, "
        "or give --batch 1"
    )


def _ragged(key: str, value: SparseValue) -> RaggedValue:
    if len(value.dense_shape) == 2:
        rows, positions = value.indices.T
        splits = np.searchsorted(rows, np.arange(value.dense_shape[0] + 1))
        if (np.diff(rows) >= 0).all() and (positions == np.arange(len(rows)) - splits[rows]).all():
            return RaggedValue(value.values, splits)
    raise ValueError(f"The sparse output {key!r} is not a list of values for each row. Choose others with --fetch")


def _joined(parts: Sequence[Rows]) -> Sequence[Rows]:
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    return [np.concatenate(arrays)] if len({array.shape[1:] for array in arrays}) == 1 else parts


def _jsonable(item: bytes) -> object:
    try:
        return item.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(item).decode()}


_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_jsonable).encode


def _numbers(values: Array) -> pa.Array:
    if values.dtype.kind == "c":
        raise TypeError("A row cannot hold complex numbers. Choose other outputs with --fetch")
    if values.dtype.isbuiltin == 2 or values.dtype == np.float16:
        values = values.astype(np.float32 if dtypes.from_numpy(values.dtype).is_floating else np.int32)
    return pa.array(values)


def _json_texts(rows: Rows) -> pa.StringArray:
    if isinstance(rows, RaggedValue):
        items, splits = _json_texts(rows.values), rows.row_splits
    elif rows.ndim > 1:
        items = _json_texts(rows.reshape(len(rows) * rows.shape[1], *rows.shape[2:]))
        splits = np.arange(len(rows) + 1) * rows.shape[1]
    elif rows.dtype == object:
        return pa.array(map(functools.cache(_to_json), rows), pa.string())
    else:
        texts = _numbers(rows).cast(pa.string())
        if np.isfinite(rows).all():
            return texts
        return pa.array([_NOT_IN_JSON.get(text, text) for text in texts.to_pylist()])
    lists = pa.ListArray.from_arrays(pa.array(splits, pa.int32()), items)
    return pc.binary_join_element_wise("[", pc.binary_join(lists, ","), "]", "")


def _as_text(item: object) -> str | None:
    item = _jsonable(item) if isinstance(item, bytes) else item
    return item if item is None or isinstance(item, str) else _to_json(item)


def _inert(texts: pa.StringArray) -> pa.StringArray:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    could_run = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(could_run).as_py():
        return texts
    is_formula = pc.and_not(could_run, pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)


def _cells(values: Array) -> pa.Array:
    if values.dtype != object:
        return _numbers(values)
    try:
        return _inert(pa.array(values, pa.binary()).cast(pa.string()))
    except pa.ArrowInvalid:
        return _inert(pa.array(map(_as_text, values), pa.string()))


def _require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"The results would have two columns of one name: {listed(names)}. Change --keep or --fetch")


class CsvWriter:
    """An output whose size the graph fixes has a column for each value. Any other has one, with JSON for a list."""

    def __init__(self, file: BinaryIO, kept: Sequence[str], outputs: Mapping[str, Edges]) -> None:
        self._file, self._widths = file, {key: _width(edges) for key, edges in outputs.items()}
        self._names = list(kept)
        for key, width in self._widths.items():
            self._names += [key] if width in (None, 1) else [f"{key}[{index}]" for index in range(width or 0)]
        _require_distinct(self._names)
        self._write([_inert(pa.array([name])) for name in self._names])

    def write(self, kept: Sequence[Column], results: Mapping[str, Sequence[Rows]]) -> None:
        columns = [
            _inert(pa.array(map(_as_text, column), pa.string()) if isinstance(column, list) else column)
            for column in kept
        ]
        for key, parts in results.items():
            columns += self._columns(_joined(parts), self._widths[key])
        self._write(columns)

    def _columns(self, parts: Sequence[Rows], width: int | None) -> Iterator[pa.Array]:
        first = parts[0]
        if len(parts) == 1 and isinstance(first, np.ndarray) and first[:1].size == (1 if width is None else width):
            yield from map(_cells, first.reshape(len(first), -1).T)
        elif width in (None, 1):
            yield pa.concat_arrays([_json_texts(part) for part in parts])
        else:
            raise ValueError("An output has no row for each input row, so it fits no columns. Give --format jsonl")

    def _write(self, columns: list[pa.Array]) -> None:
        rows = pa.record_batch(columns, names=self._names)
        pyarrow.csv.write_csv(rows, self._file, pyarrow.csv.WriteOptions(include_header=False))


def _width(edges: Edges) -> int | None:
    shape = getattr(edges, "static_shape", None)
    return None if shape is None or None in shape[1:] else math.prod(shape[1:])


class JsonLinesWriter:
    def __init__(self, file: BinaryIO, kept: Sequence[str], outputs: Mapping[str, Edges]) -> None:
        _require_distinct(names := [*kept, *outputs])
        self._file = file
        self._labels = [("," if position else "{") + _to_json(name) + ":" for position, name in enumerate(names)]

    def write(self, kept: Sequence[Column], results: Mapping[str, Sequence[Rows]]) -> None:
        columns = [pa.array(map(_to_json, items_of(column)), pa.string()) for column in kept]
        columns += [pa.concat_arrays([_json_texts(part) for part in _joined(parts)]) for parts in results.values()]
        pieces = [piece for pair in zip(self._labels, columns, strict=True) for piece in pair]
        lines = pc.binary_join_element_wise(*pieces, "}\n", "")
        self._file.write("".join(lines.to_pylist()).encode())
