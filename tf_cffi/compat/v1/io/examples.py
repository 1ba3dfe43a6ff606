"""Parsing `Example` messages."""

from __future__ import annotations

from typing import Any

from ....core.operands.target import TensorLike
from ....io import parsing

FixedLenFeature = parsing.FixedLenFeature
FixedLenSequenceFeature = parsing.FixedLenSequenceFeature
VarLenFeature = parsing.VarLenFeature
parse_single_sequence_example = parsing.parse_single_sequence_example


def parse_example(
    serialized: TensorLike, features: Any, name: str | None = None, example_names: TensorLike = None
) -> Any:
    return parsing.parse_example(serialized, features, example_names, name)


def parse_single_example(
    serialized: TensorLike, features: Any, name: str | None = None, example_names: TensorLike = None
) -> Any:
    return parsing.parse_single_example(serialized, features, example_names, name)
