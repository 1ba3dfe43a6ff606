"""The parsers of `tf.io`, with their last two arguments in the order of `tf.compat.v1`."""

from __future__ import annotations

from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..io import parsing
from ..io.parsing import Features
from ..io.parsing import FixedLenFeature as FixedLenFeature


def parse_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike | None = None
) -> dict[str, Operand]:
    """A tensor for each feature, with a row for each of the serialized examples. `example_names` serve errors."""
    return parsing.parse_example(serialized, features, example_names, name)


def parse_single_example(
    serialized: TensorLike, features: Features, name: str | None = None, example_names: TensorLike | None = None
) -> dict[str, Operand]:
    """A tensor for each feature of one serialized example."""
    return parsing.parse_single_example(serialized, features, example_names, name)
