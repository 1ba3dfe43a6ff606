"""Functions of strings. Splitting gives sparse tensors by default."""

from __future__ import annotations

from .... import ops
from ....api import strings
from ....api.arguments import either, required
from ....api.ragged_tensor import RaggedTensor
from ....api.sparse_tensor import SparseTensor
from ....core import dtypes
from ....core.dtypes import DTypeLike
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert

regex_replace = strings.regex_replace
string_join = strings.join
string_strip = strings.strip
string_to_hash_bucket_fast = strings.to_hash_bucket_fast
string_to_hash_bucket_strong = to_hash_bucket_strong = ops.string_to_hash_bucket_strong
unicode_script = ops.unicode_script
unicode_transcode = ops.unicode_transcode


def length(input: TensorLike, name: str | None = None, unit: str = "BYTE") -> Operand:
    return strings.length(input, unit, name)


def substr(input: TensorLike, pos: TensorLike, len: TensorLike, name: str | None = None, unit: str = "BYTE") -> Operand:
    return strings.substr(input, pos, len, unit, name)


def reduce_join(
    inputs: TensorLike,
    axis: TensorLike = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keepdims: bool | None = None,
) -> Operand:
    axis = either("axis", axis, "reduction_indices", reduction_indices)
    return strings.reduce_join(
        inputs, axis, bool(either("keepdims", keepdims, "keep_dims", keep_dims)), separator, name
    )


def to_number(
    string_tensor: TensorLike = None,
    out_type: DTypeLike = dtypes.float32,
    name: str | None = None,
    input: TensorLike = None,
) -> Operand:
    return strings.to_number(either("input", input, "string_tensor", string_tensor), out_type, name)


def to_hash_bucket(
    string_tensor: TensorLike = None, num_buckets: int | None = None, name: str | None = None, input: TensorLike = None
) -> Operand:
    input = either("input", input, "string_tensor", string_tensor)
    return ops.string_to_hash_bucket(input, required("num_buckets", num_buckets), name)


def split(
    input: TensorLike = None,
    sep: TensorLike = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: TensorLike = None,
    name: str | None = None,
) -> Operand:
    """The parts of each string, as `str.split` gives them."""
    input = convert(either("input", input, "source", source), dtypes.string, near=[sep])
    if _is_ragged(result_type):
        return strings.split(input, sep, maxsplit, name)
    vector = ops.expand_dims(input, 0) if input.static_shape == () else input
    return SparseTensor.from_outputs(
        ops.string_split_v2(vector, "" if sep is None else sep, maxsplit, name), (None, None)
    )


def string_split(
    source: TensorLike,
    sep: TensorLike = None,
    skip_empty: bool = True,
    delimiter: TensorLike = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Operand:
    """The parts of each string of a vector between any of the bytes of `sep`, or its bytes if `sep` is empty."""
    sep = either("sep", sep, "delimiter", delimiter)
    parts = SparseTensor.from_outputs(
        ops.string_split(source, " " if sep is None else sep, skip_empty, name), (None, None)
    )
    if not _is_ragged(result_type):
        return parts
    return RaggedTensor.from_value_rowids(parts.values, parts.indices[:, 0], parts.dense_shape[0])


def format(
    template: str, inputs: TensorLike, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Operand:
    tensors = [inputs] if isinstance(inputs, Operand) else list(inputs)
    return ops.string_format(tensors, template, placeholder, summarize, name)


def _is_ragged(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type is 'SparseTensor' or 'RaggedTensor', not {result_type!r}")
    return result_type == "RaggedTensor"


string_to_hash_bucket = to_hash_bucket
string_to_number = to_number
