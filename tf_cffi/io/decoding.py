"""Turns strings of CSV, raw bytes and serialized tensors into tensors."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..core import dtypes
from ..core.dtypes import DTypeLike
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Operand]:
    """A tensor for each column, in the shape of `records`.

    Each default gives its column's dtype, and the value of an empty field. An empty vector makes the column required.
    """
    columns = [] if select_cols is None else list(select_cols)
    if select_cols is not None and len(columns) != len(record_defaults):
        raise ValueError(f"There are {len(columns)} select_cols, but {len(record_defaults)} record_defaults")
    if columns != sorted(set(columns)) or min(columns, default=0) < 0:
        raise ValueError(f"select_cols has to rise from 0 or more, unlike {columns}")
    return ops.decode_csv(records, list(record_defaults), field_delim, use_quote_delim, na_value, columns, name)


def decode_raw(
    input_bytes: TensorLike,
    out_type: DTypeLike,
    little_endian: bool = True,
    fixed_length: TensorLike | None = None,
    name: str | None = None,
) -> Operand:
    """The numbers that each string's bytes stand for, along a new last axis. `fixed_length` cuts or pads the bytes."""
    if fixed_length is None:
        return ops.decode_raw(input_bytes, out_type, little_endian, name)
    return ops.decode_padded_raw(input_bytes, fixed_length, out_type, little_endian, name)


def parse_tensor(serialized: TensorLike, out_type: DTypeLike, name: str | None = None) -> Operand:
    """The tensor that `serialize_tensor` wrote."""
    return ops.parse_tensor(serialized, dtypes.as_dtype(out_type), name)


serialize_tensor = ops.serialize_tensor
