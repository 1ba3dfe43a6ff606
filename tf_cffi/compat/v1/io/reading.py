"""Files, and the tensors that are stored in strings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import io, ops
from ....api.arguments import either, required
from ....api.sparse_tensor import SparseTensor, as_sparse
from ....core import dtypes
from ....core.dtypes import DTypeLike
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike

decode_and_crop_jpeg = ops.decode_and_crop_jpeg
decode_base64 = io.decode_base64
decode_bmp = ops.decode_bmp
decode_compressed = ops.decode_compressed
decode_gif = ops.decode_gif
decode_json_example = ops.decode_json_example
encode_base64 = io.encode_base64
extract_jpeg_shape = ops.extract_jpeg_shape
matching_files = io.matching_files
parse_tensor = io.parse_tensor
read_file = io.read_file
serialize_tensor = io.serialize_tensor
write_file = io.write_file


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> Any:
    return io.decode_csv(records, record_defaults, field_delim, use_quote_delim, na_value, select_cols, name)


def decode_raw(
    input_bytes: TensorLike = None,
    out_type: DTypeLike | None = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: TensorLike = None,
) -> Operand:
    input_bytes = required("input_bytes", either("input_bytes", input_bytes, "bytes", bytes))
    return io.decode_raw(input_bytes, required("out_type", out_type), little_endian, name=name)


def is_jpeg(contents: TensorLike, name: str | None = None) -> Operand:
    return ops.equal(ops.substr(contents, 0, 3), b"\xff\xd8\xff", name=name)


def serialize_sparse(sp_input: TensorLike, name: str | None = None, out_type: DTypeLike = dtypes.string) -> Operand:
    return ops.serialize_sparse(*as_sparse(sp_input).as_value(), out_type, name)


def serialize_many_sparse(
    sp_input: TensorLike, name: str | None = None, out_type: DTypeLike = dtypes.string
) -> Operand:
    return ops.serialize_many_sparse(*as_sparse(sp_input).as_value(), out_type, name)


def deserialize_many_sparse(
    serialized_sparse: TensorLike, dtype: DTypeLike, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    parts = ops.deserialize_many_sparse(serialized_sparse, dtype, name)
    return SparseTensor.from_outputs(parts, None if rank is None else (None,) * rank)
