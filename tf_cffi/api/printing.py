"""`tf.print` and `tf.timestamp`: what a run can tell of itself."""

from __future__ import annotations

import dataclasses
import os
import pprint
import sys
from typing import Any

from .. import ops
from ..core import dtypes, nest
from ..core.graph.operation import Operation
from ..core.native.paths import local_path
from ..core.operands.composite import CompositeArray
from ..core.operands.operand import Operand
from ..dispatch import beside, convert
from .sparse_tensor import SparseTensor

timestamp = ops.timestamp

_FILE = "file://"
_SLOT = "<\x01>"  # where a tensor goes in the text. `repr` escapes this character


@dataclasses.dataclass
class _Text:
    """Appears as it is inside a formatted structure."""

    text: str

    def __repr__(self) -> str:
        return self.text


def print(*inputs: Any, **kwargs: Any) -> Operation | None:
    """Prints tensors, and any structures that hold them, each time that the op runs.

    The keywords are `output_stream` (`sys.stderr`, `sys.stdout` or "file://path"), `summarize` (how many elements to
    show at each end of an axis: 3, or -1 for all), `sep`, `end` and `name`.
    """
    options: dict[str, Any] = {"output_stream": sys.stderr, "summarize": 3, "sep": " ", "end": os.linesep, "name": None}
    if unknown := kwargs.keys() - options.keys():
        raise ValueError(f"tf.print has no keyword {', '.join(sorted(unknown))}. It has: {', '.join(options)}")
    stream, summarize, sep, end, name = (options | kwargs).values()
    tensors: list[Operand] = []

    def shown(leaf: Any) -> Any:
        if isinstance(leaf, CompositeArray):
            parts = [f"{name}={shown(getattr(leaf, attribute))!r}" for name, attribute in _parts_of(leaf).items()]
            return _Text(f"'{type(leaf).__name__}({', '.join(parts)})'")
        if not isinstance(leaf, Operand):
            return leaf
        tensors.append(leaf)
        return _Text(f"{_SLOT}{len(tensors) - 1}{_SLOT}")  # numbered, because `pprint` sorts dicts

    def text_of(item: Any) -> str:
        if isinstance(item, str):
            return item.replace(_SLOT, "")
        has_tensors = any(isinstance(x, Operand) for x in nest.flatten(item))
        return pprint.pformat(nest.map_structure(shown, item) if has_tensors else item)

    parts = str(sep).join(map(text_of, inputs)).split(_SLOT)  # texts, with the number of a tensor between each two
    with beside(*tensors):
        values = [convert(tensors[int(number)]) for number in parts[1::2]]
        if len(inputs) == 1 and len(values) == 1 and isinstance(inputs[0], Operand) and _is_one_string(values[0]):
            text = values[0]
        else:
            text = ops.string_format(values, _SLOT.join(parts[::2]), _SLOT, summarize)
        return ops.print_v2(text, _stream_name(stream), end, name)


def _parts_of(value: CompositeArray) -> dict[str, str]:
    """The label and the attribute of each part."""
    if isinstance(value, SparseTensor):
        return {"indices": "indices", "values": "values", "shape": "dense_shape"}
    return {"values": "values", "row_splits": "row_splits"}


def _is_one_string(value: Operand) -> bool:
    return value.dtype is dtypes.string and value.static_shape == ()


def _stream_name(stream: object) -> str:
    for name in "stdout", "stderr":
        if stream is getattr(sys, name) or stream is getattr(sys, f"__{name}__"):
            return name
    if isinstance(stream, str) and stream.startswith(_FILE):
        return _FILE + local_path(stream.removeprefix(_FILE))
    raise ValueError(f'output_stream is sys.stdout, sys.stderr or "file://path", not {stream!r}')
