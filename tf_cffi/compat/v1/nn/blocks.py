"""Moving blocks of pixels between axes."""

from __future__ import annotations

from .... import ops
from ....api import nn
from ....api.arguments import either, required
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike


def depth_to_space(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Operand:
    return nn.depth_to_space(input, block_size, data_format, name)


def space_to_depth(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Operand:
    return nn.space_to_depth(input, block_size, data_format, name)


def space_to_batch(
    input: TensorLike,
    paddings: TensorLike,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: int | None = None,
) -> Operand:
    size = required("block_size", either("block_size", block_size, "block_shape", block_shape))
    return ops.space_to_batch_nd(input, [size, size], paddings, name)
