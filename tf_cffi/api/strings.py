"""`tf.strings`: functions of string tensors. The elementwise ones also take sparse and ragged arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .. import ops
from ..core import dtypes, shapes
from ..core.dtypes import DTypeLike
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import beside, convert
from ..namespaces import missing
from .arguments import static_axes
from .assertions import checked
from .composites import on_values
from .ragged_tensor import RaggedTensor

__all__ = [
    "as_string",
    "join",
    "length",
    "lower",
    "reduce_join",
    "regex_full_match",
    "regex_replace",
    "split",
    "strip",
    "substr",
    "to_hash_bucket_fast",
    "to_number",
    "unicode_decode",
    "upper",
]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.strings")


def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Operand:
    """Each number or boolean as text, formatted as by `printf`."""
    return on_values(input, ops.as_string, precision, scientific, shortest, width, fill, name)


def to_number(input: TensorLike, out_type: DTypeLike = dtypes.float32, name: str | None = None) -> Operand:
    """The number that each string spells."""
    return on_values(input, ops.string_to_number, out_type, name)


def to_hash_bucket_fast(input: TensorLike, num_buckets: int, name: str | None = None) -> Operand:
    """A number below `num_buckets` for each string, which is the same in every process and release."""
    return on_values(input, ops.string_to_hash_bucket_fast, num_buckets, name)


def length(input: TensorLike, unit: str = "BYTE", name: str | None = None) -> Operand:
    """Each string's length, in "BYTE" or "UTF8_CHAR"."""
    return on_values(input, ops.string_length, unit, name)


def lower(input: TensorLike, encoding: str = "", name: str | None = None) -> Operand:
    """In lower case. Only ASCII letters change, unless `encoding` is "utf-8"."""
    return on_values(input, ops.string_lower, encoding, name)


def upper(input: TensorLike, encoding: str = "", name: str | None = None) -> Operand:
    """In upper case. Only ASCII letters change, unless `encoding` is "utf-8"."""
    return on_values(input, ops.string_upper, encoding, name)


def strip(input: TensorLike, name: str | None = None) -> Operand:
    """Without white space at either end."""
    return on_values(input, ops.string_strip, name)


def substr(input: TensorLike, pos: TensorLike, len: TensorLike, unit: str = "BYTE", name: str | None = None) -> Operand:
    """At most `len` units of each string from `pos` on, which counts from the end if it is negative."""
    return on_values(input, ops.substr, pos, len, unit, name)


def regex_full_match(input: TensorLike, pattern: TensorLike, name: str | None = None) -> Operand:
    """Whether each whole string fits a regular expression, in the syntax of RE2."""
    is_fixed = isinstance(pattern, str | bytes)  # then it is compiled only once
    return on_values(input, ops.static_regex_full_match if is_fixed else ops.regex_full_match, pattern, name)


def regex_replace(
    input: TensorLike, pattern: TensorLike, rewrite: TensorLike, replace_global: bool = True, name: str | None = None
) -> Operand:
    r"""Replaces the matches of a regular expression in the syntax of RE2. In `rewrite`, `\1` is the first group."""
    is_fixed = isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes)
    replace = ops.static_regex_replace if is_fixed else ops.regex_replace
    return on_values(input, replace, pattern, rewrite, replace_global, name)


def join(inputs: Sequence[TensorLike], separator: str = "", name: str | None = None) -> Operand:
    """Joins the strings at each place of the inputs, which are of one shape or are scalars."""
    inputs = list(inputs)
    first = next((x for x in inputs if isinstance(x, RaggedTensor)), None)
    if first is None:
        return ops.string_join(inputs, separator, name)
    return first.with_values(join([_values_beside(first, x) for x in inputs], separator, name))


def _values_beside(first: RaggedTensor, other: TensorLike) -> Operand:
    if not isinstance(other, RaggedTensor):
        return ops.ensure_shape(convert(other, dtypes.string, near=[first.row_splits]), ())
    if other.row_splits is first.row_splits:
        return other.values
    same = ops.equal(first.row_splits, other.row_splits, incompatible_shape_error=False)
    is_same = ops.all(ops.reshape(same, [-1]), 0)
    return on_values(other.values, checked, is_same, "The rows of ragged strings have to be equally long to be joined")


def reduce_join(
    inputs: TensorLike,
    axis: TensorLike | None = None,
    keepdims: bool = False,
    separator: str = "",
    name: str | None = None,
) -> Operand:
    """Joins the strings along some axes, or all. Ragged strings can be joined along their last axis, or all."""
    if isinstance(inputs, RaggedTensor):
        return _join_ragged(inputs, axis, keepdims, separator)
    if axis is None:
        inputs = convert(inputs, dtypes.string)
        shape = inputs.static_shape
        if shape is not None:
            axis = list(range(len(shape) - 1, -1, -1)) or convert([], dtypes.int32, near=[inputs])
        else:
            axis = ops.range(ops.rank(inputs) - 1, -1, -1)
    return ops.reduce_join(inputs, axis, keepdims, separator, name)


def _join_ragged(rows: RaggedTensor, axis: TensorLike | None, keepdims: bool, separator: str) -> Operand:
    rank, values = len(rows.static_shape or ()), rows.values
    if axis is None:
        joined = reduce_join(values, separator=separator)
        return ops.reshape(joined, [1] * rank) if keepdims else joined
    if static_axes(axis, "Joining ragged strings") not in ([-1], [rank - 1]):
        raise ValueError(f"Ragged strings can be joined along their last axis or all axes, not along {axis}")
    if rank > 2:
        return rows.with_values(reduce_join(values, -1, keepdims, separator))
    joined = ops.unsorted_segment_join(values, rows.value_rowids(), rows.nrows(), separator)
    joined.set_shape(rows.static_shape and rows.static_shape[:1])
    return ops.expand_dims(joined, 1) if keepdims else joined


def split(input: TensorLike, sep: TensorLike | None = None, maxsplit: int = -1, name: str | None = None) -> Operand:
    """The parts of each string between the separators, or between runs of white space, as `str.split` gives them.

    One string gives a vector. Several give a ragged array with one more axis. An unknown rank is taken to be 1.
    """
    if isinstance(input, RaggedTensor):
        return input.with_values(split(input.values, sep, maxsplit, name))
    input = convert(input, dtypes.string, near=[sep])
    flat = _flat(input)
    places, parts, sizes = ops.string_split_v2(flat, "" if sep is None else sep, maxsplit, name)
    if input.static_shape == ():
        return parts
    row_numbers = ops.range(np.int64(0), sizes[0] + 1, np.int64(1))
    rows = RaggedTensor(parts, ops.lower_bound(places[None, :, 0], row_numbers[None], dtypes.int64)[0])
    if not input.is_tensor:
        rows.set_shape(((flat.static_shape or (None,))[0], None))
    return _in_rows_like(input, rows)


def unicode_decode(
    input: TensorLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Operand:
    """The int32 code points of each string. One string gives a vector, and several a ragged array with one more axis.

    `errors` is "replace", "ignore" or "strict".
    """
    options = input_encoding, errors, replacement_char, replace_control_characters
    if isinstance(input, RaggedTensor):
        return input.with_values(unicode_decode(input.values, *options, name))
    input = convert(input, dtypes.string)
    if input.static_shape is None:
        raise ValueError("unicode_decode needs strings of a known rank: use set_shape")
    row_splits, points = ops.unicode_decode(_flat(input), *options, name=name)
    return points if input.static_shape == () else _in_rows_like(input, RaggedTensor(points, row_splits))


def _flat(strings: Operand) -> Operand:
    shape = strings.static_shape
    return strings if shape is None or len(shape) == 1 else ops.reshape(strings, [-1])


def _in_rows_like(strings: Operand, rows: RaggedTensor) -> RaggedTensor:
    """Nests `rows`, which has one for each of the strings, as those are nested."""
    shape = strings.static_shape or (None,)
    sizes: TensorLike = (
        shape if shapes.is_known(shape) or len(shape) == 1 else ops.unpack(ops.shape(strings, dtypes.int64), len(shape))
    )
    for axis in range(len(shape) - 1, 0, -1):
        with beside(strings):
            splits = ops.range(convert(0, dtypes.int64), math.prod(sizes[:axis]) + 1, 1) * sizes[axis]
        rows = RaggedTensor(rows, splits)
    return rows
