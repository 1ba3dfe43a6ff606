"""Summaries that are named after their tensors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from .....api import nn
from .....core.graph.collections import GraphKeys
from .....core.operands.operand import Operand
from .....dispatch import graph_of
from ... import summary

_Summarizer = Callable[[Operand], Operand]


def summarize_tensor(tensor: Operand, tag: str | None = None) -> Operand:
    """A scalar summary of a scalar, and otherwise a histogram."""
    kind = summary.scalar if tensor.static_shape == () else summary.histogram
    return kind(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Operand) -> Operand:
    if op.op.type in ("Relu", "Softplus", "Relu6"):
        summary.scalar(f"{op.op.name}/zeros", nn.zero_fraction(op))
    return summary.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(tensors: Iterable[Operand], summarizer: _Summarizer = summarize_tensor) -> list[Operand]:
    return [summarizer(tensor) for tensor in tensors]


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: _Summarizer = summarize_tensor
) -> list[Operand]:
    tensors = graph_of().get_collection(collection)
    return [summarizer(each) for each in tensors if name_filter is None or re.match(name_filter, each.op.name)]


def summarize_variables(name_filter: str | None = None, summarizer: _Summarizer = summarize_tensor) -> list[Operand]:
    return summarize_collection(GraphKeys.GLOBAL_VARIABLES, name_filter, summarizer)


def summarize_activations(
    name_filter: str | None = None, summarizer: _Summarizer = summarize_activation
) -> list[Operand]:
    return summarize_collection("activations", name_filter, summarizer)
