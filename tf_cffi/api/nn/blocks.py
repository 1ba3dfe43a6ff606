"""Moving square blocks of pixels into the channels, and back."""

from __future__ import annotations

from ... import ops
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from .windows import with_channels_last


def space_to_depth(input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Operand:
    """Makes each block of `block_size` by `block_size` pixels one pixel, with all of their channels."""
    if data_format != "NCHW":
        return ops.space_to_depth(input, block_size, data_format, name)
    return with_channels_last(lambda x, _: ops.space_to_depth(x, block_size), input, None, data_format, name)


def depth_to_space(input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Operand:
    """The inverse of `space_to_depth`."""
    if data_format != "NCHW":
        return ops.depth_to_space(input, block_size, data_format, name)
    return with_channels_last(lambda x, _: ops.depth_to_space(x, block_size), input, None, data_format, name)
