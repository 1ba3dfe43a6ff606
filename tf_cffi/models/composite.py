"""The inputs and outputs of signatures, of which a sparse or ragged one is several edges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from ..core.composite_values import RaggedValue, SparseValue  # stored pickles look for them here

if TYPE_CHECKING:  # `tf-cffi show` needs this module, but not the C library
    from ..core.graph.operation import Output

# What stands for one input or output of a signature: an Output, or a SparseValue, RaggedValue or tuple of them.
Edges: TypeAlias = "Output | tuple[Edges, ...]"


def composed(kind: str, parts: Sequence[Edges]) -> Edges:
    """`kind` is "dense", "sparse", "ragged" or "composite". The parts are in TensorFlow's order."""
    if kind == "sparse":
        return SparseValue(*parts)
    if kind == "composite":
        return tuple(parts)
    values, *splits = parts  # the outermost splits come first
    for row_splits in reversed(splits):
        values = RaggedValue(values, row_splits)
    return values
