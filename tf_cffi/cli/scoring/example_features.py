"""The features that a graph parses from serialized `tf.Example`s, and rows encoded as such."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...core import dtypes, shapes
from ...core.arrays import Array
from ...core.dtypes import DType
from ...models.examples import encode_example
from ...models.inspecting.flow import Flow, Step, downstream
from .cells import Cells


class Feature(NamedTuple):
    dtype: DType
    size: int | None = None  # the number of values, if that is fixed
    is_required: bool = False


def parsed_features(flow: Flow, tensor_name: str) -> dict[str, Feature]:
    """Empty if the tensor reaches no parser."""
    features: dict[str, Feature] = {}
    for step in downstream([flow.ends[tensor_name]]):
        if step.node.op in ("ParseExample", "ParseExampleV2", "ParseSingleExample"):
            for name, feature in _features_of(step):
                if name not in features or feature.is_required:
                    features[name] = feature
    return features


def _features_of(parser: Step) -> Iterator[tuple[str, Feature]]:
    attrs = parser.node.attr
    sparse, dense, ragged = (
        [dtypes.from_enum(enum) for enum in attrs[name].list.type] if name in attrs else []
        for name in ("sparse_types", "Tdense", "ragged_value_types")
    )
    first_default = len(parser.inputs) - len(dense)
    if parser.node.op == "ParseSingleExample":
        keys = [*attrs["sparse_keys"].list.s, *attrs["dense_keys"].list.s]
    else:
        constants = [step.node for step in parser.inputs[2:first_default] if step.node.op == "Const"]
        keys = [key for node in constants for key in node.attr["value"].tensor.string_val]
    features = [Feature(dtype) for dtype in sparse]
    for dtype, proto, default in zip(
        dense, attrs["dense_shapes"].list.shape, parser.inputs[first_default:], strict=True
    ):
        sizes = [-1 if size is None else size for size in shapes.from_proto(proto) or ()]
        features.append(Feature(dtype) if -1 in sizes else Feature(dtype, math.prod(sizes), 0 in (default.shape or ())))
    features += [Feature(dtype) for dtype in ragged]
    if len(keys) != len(features):
        raise ValueError(f"The model computes the names of the features that {parser.name} parses: use --input")
    return zip([key.decode(errors="replace") for key in keys], features, strict=True)


def encode_rows(features: Mapping[str, Cells], count: int) -> Array:
    """Protocol buffers merge when they are joined, so each feature is encoded alone."""
    columns = [_encode_column(name, cells) for name, cells in features.items()]
    return np.array(list(map(b"".join, zip([b""] * count, *columns, strict=True))), object)


def _encode_column(name: str, cells: Cells) -> list[bytes]:
    values, encoded = cells.values, np.full(len(cells.counts), b"", object)
    if cells.counts.max() > 1:
        rows = np.split(values, cells.splits[1:-1])
        return [encode_example({name: row}) if len(row) else b"" for row in rows]
    if values.dtype == np.float32:  # the number is the message's last four bytes
        messages = np.tile(np.frombuffer(encode_example({name: 0.0}), np.uint8), (len(values), 1))
        messages[:, -4:] = values.astype("<f4").view(np.uint8).reshape(-1, 4)
        encoded[cells.counts > 0] = messages.view(f"V{messages.shape[1]}").ravel().astype(object)
    else:
        items = values.tolist()
        distinct = {item: encode_example({name: item}) for item in set(items)}
        encoded[cells.counts > 0] = np.array([distinct[item] for item in items], object)
    return encoded.tolist()
