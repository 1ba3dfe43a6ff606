"""Where a table's keys and values come from. They can be computed anew in each place that uses the table."""

from __future__ import annotations

import operator
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.arrays import as_array
from ...core.dtypes import DType, DTypeLike
from ...core.graph import dependencies
from ...core.graph.body import Body
from ...core.graph.operation import Output
from ...core.opdefs import traits
from ...core.operands.conversion import operands_in
from ...core.operands.operand import Operand
from ...core.operands.target import Target, TensorLike
from ...core.tensor import Tensor
from ...dispatch import convert, target_of
from ..assertions import checked
from ..file_names import local_name

if TYPE_CHECKING:
    from .tables import StaticHashTable

_NOT_CONTENT = r"^\x{FEFF}|[\r\n]+$|\r"
_UTF16_MARKS = [b"\xff\xfe", b"\xfe\xff"]


def kept(value: TensorLike, dtype: DTypeLike | None) -> Output | Tensor:
    """A value as it is now. One that no graph computes belongs to none."""
    if operands_in([value]):
        operand: Any = convert(value, dtype)
        return operand
    return Tensor(*as_array(value, None if dtype is None else dtypes.as_dtype(dtype)))


def brought_to(target: Target, value: Output | Tensor) -> Operand:
    """The value in `target`, where ops have to go now. One of another graph is computed again from its constants."""
    if not isinstance(value, Output) or value.graph is target:
        return convert(value)
    captured = value.graph.captured if isinstance(value.graph, Body) else {}
    copies: dict[Output, Any] = {}
    for op in dependencies.in_order(dependencies.needed_ops([value])):
        if op.outputs and op.outputs[0] in captured:
            copies[op.outputs[0]] = brought_to(target, captured[op.outputs[0]])
        elif op.outputs:
            if op.definition.is_stateful or op.definition.function_attrs or op.type in traits.PLACEHOLDERS:
                raise ValueError(f"A table that depends on {op!r} works only at the top level of that graph")
            results = target.copy_node(op.node_def, [copies[source] for source in op.inputs])
            copies.update(zip(op.outputs, results, strict=True))
    return copies[value]


class TableInitializer:
    key_dtype: DType
    value_dtype: DType
    given: tuple[TensorLike, ...]  # the caller's values, which decide where the table is made

    def contents(self, target: Target) -> tuple[Operand, Operand]:
        """The keys and the values in `target`, where ops have to go now."""
        raise NotImplementedError

    def initialize(self, table: StaticHashTable) -> Any:
        """Fills a table. Its constructor has already done so, or has made `table.initializer` for it."""
        handle = table.resource_handle
        return self.fill(target_of([handle]), handle)

    def fill(self, target: Target, handle: Operand) -> Any:
        with target.as_default():
            return ops.lookup_table_import_v2(handle, *self.contents(target), name="init")


class KeyValueTensorInitializer(TableInitializer):
    """Fills a table from a vector of keys and one of values."""

    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        self._keys, self._values = kept(keys, key_dtype), kept(values, value_dtype)
        self.key_dtype, self.value_dtype = self._keys.dtype, self._values.dtype
        self.given = tuple(operands_in([keys, values]))

    def contents(self, target: Target) -> tuple[Operand, Operand]:
        return brought_to(target, self._keys), brought_to(target, self._values)


class TextFileIndex:
    """What a `TextFileInitializer` can take from a line besides a column."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


def _checked_index(part: str, index: int, dtype: DType) -> int:
    if operator.index(index) < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"{part}_index is a column from 0 on, WHOLE_LINE or LINE_NUMBER, not {index}")
    if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
        raise ValueError(f"Line numbers are int64, but {part}_dtype is {dtype.name}")
    if index == TextFileIndex.WHOLE_LINE and not (dtype.is_integer or dtype is dtypes.string):
        raise ValueError(f"A whole line is a string or an integer, but {part}_dtype is {dtype.name}")
    return operator.index(index)


class TextFileInitializer(TableInitializer):
    """Fills a table from a local text file, with a key and a value from each line.

    An index is a column's number, or a `TextFileIndex`. `vocab_size` takes only the first lines, and
    `value_index_offset` is added to line numbers and to int32 columns.
    """

    def __init__(
        self,
        filename: TensorLike,
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str | bytes = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        if not isinstance(filename, Operand) and not filename:
            raise ValueError("TextFileInitializer needs a file's name")
        if vocab_size is not None and operator.index(vocab_size) <= 0:
            raise ValueError(f"vocab_size has to be positive, not {vocab_size}")
        if len(os.fsencode(delimiter)) != 1:
            raise ValueError(f"The delimiter has to be one byte, not {delimiter!r}")
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        self._key_index = _checked_index("key", key_index, self.key_dtype)
        self._value_index = _checked_index("value", value_index, self.value_dtype)
        self._size, self._delimiter, self._offset = vocab_size, delimiter, operator.index(value_index_offset)
        self._filename, self.given = kept(local_name(filename), dtypes.string), (filename,)

    def contents(self, target: Target) -> tuple[Operand, Operand]:
        # TensorFlow's own op for this would take a byte-order mark for a part of the first word.
        path = brought_to(target, self._filename)
        lines = self._lines(path)
        keys = self._part(path, lines, self._key_index, self.key_dtype)
        return keys, self._part(path, lines, self._value_index, self.value_dtype)

    def _lines(self, path: Operand) -> Operand:
        text = ops.read_file(path)
        is_utf8 = ops.all(ops.not_equal(ops.substr(text, 0, 2), _UTF16_MARKS), 0)
        text = ops.static_regex_replace(
            checked(text, is_utf8, "Save this UTF-16 file as UTF-8:", path), _NOT_CONTENT, ""
        )
        lines = ops.string_split_v2(ops.reshape(text, [1]), "\n").values
        if self._size is not None:
            demand = f"vocab_size is {self._size}, but there are fewer lines in"
            lines = checked(lines, ops.size(lines, dtypes.int64) >= self._size, demand, path)[: self._size]
        empty = ops.where(ops.equal(ops.string_length(lines), 0)) + 1
        return checked(lines, ops.equal(ops.size(empty), 0), "These lines are empty:", empty, "in", path)

    def _part(self, path: Operand, lines: Operand, index: int, dtype: DType) -> Operand:
        if index == TextFileIndex.LINE_NUMBER:
            return ops.range(np.int64(self._offset), ops.size(lines, dtypes.int64) + self._offset, np.int64(1))
        texts = lines
        if index != TextFileIndex.WHOLE_LINE:
            places, fields, _ = ops.string_split_v2(lines, self._delimiter)
            texts = ops.gather_nd(fields, ops.where(ops.equal(places[:, 1], index)))
            is_whole = ops.equal(ops.size(texts), ops.size(lines))
            texts = checked(texts, is_whole, f"Some lines have no column {index} in", path)
        if dtype is dtypes.string:
            return texts
        numbers = ops.string_to_number(texts, dtype)
        return numbers + self._offset if dtype is dtypes.int32 else numbers
