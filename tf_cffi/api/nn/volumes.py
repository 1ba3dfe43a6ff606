"""Convolutions of volumes.

Without oneDNN, the CPU's kernels take neither dilations nor the channels first. They also misplace the windows of
"SAME" padding if a stride exceeds the window by 2 or more. Such convolutions are built from plainer ones.
"""

from __future__ import annotations

from collections.abc import Sequence

from ... import ops
from ...core.operands.indexing import dimensions
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside, convert, convert_all
from . import fusion_fences
from .windows import (
    Window,
    channels_first,
    dilated_filter,
    emptied,
    if_sizes_are_valid,
    of_rank,
    padding_mode,
    same_padding,
    shape_with_channels_last,
    shortfall,
    spatial_sizes,
    split_phases,
    with_channels_last,
    with_one_batch_axis,
)

_PLAIN = (1,) * 5


def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: Window,
    padding: str,
    data_format: str | None = "NDHWC",
    dilations: Window | None = None,
    name: str | None = None,
) -> Operand:
    """Correlates a batch of volumes with `filters` of shape (depth, height, width, in, out)."""
    steps, rates = (
        spatial_sizes("strides", strides, data_format, 3),
        spatial_sizes("dilations", dilations, data_format, 3),
    )
    mode, (batch, kernel) = padding_mode(padding), convert_all(input, filters)

    def correlate(volumes: Operand, name: str | None) -> Operand:
        if lacking := shortfall(volumes, kernel, steps, rates, mode, ()):
            return emptied(correlate, volumes, lacking, name)
        if rates != _PLAIN or (mode == "SAME" and max(steps) > 2):
            result = _padded_by_hand(of_rank(volumes, 5), of_rank(kernel, 5), steps, mode, rates, name)
            if mode == "SAME" and volumes.static_shape:  # which tells the sizes even if the filters' are unknown
                sizes = zip(volumes.static_shape[:4], steps, strict=False)
                result.set_shape([*(size and -(-size // step) for size, step in sizes), None])
            return result
        return ops.conv3d(fusion_fences.before_convolution(volumes, 5), kernel, steps, mode, name=name)

    return with_one_batch_axis(
        lambda x, name: with_channels_last(correlate, x, kernel, data_format, name, 5), batch, 5, name
    )


def _padded_by_hand(
    volumes: Operand, kernel: Operand, steps: Sequence[int], mode: str, rates: Sequence[int], name: str | None
) -> Operand:
    sizes, taps = dimensions(volumes, "conv3d"), dimensions(kernel, "conv3d")
    paddings = [
        same_padding(sizes[axis], (taps[axis - 1] - 1) * rates[axis] + 1, steps[axis])
        if mode == "SAME" and 0 < axis < 4
        else [0, 0]
        for axis in range(5)
    ]
    if rates == _PLAIN:
        return ops.conv3d(fusion_fences.fence(ops.pad(volumes, paddings), rank=5), kernel, steps, "VALID", name=name)
    phases, crops = split_phases(volumes, taps, rates, "EXPLICIT", [amount for pair in paddings for amount in pair])
    correlated = ops.conv3d(phases, kernel, _PLAIN, "VALID")
    if steps == _PLAIN:
        return ops.batch_to_space_nd(correlated, rates[1:4], crops, name)
    dense = ops.batch_to_space_nd(correlated, rates[1:4], crops)
    return ops.strided_slice(dense, [0] * 5, [0] * 5, steps, end_mask=0b11111, name=name)


def conv3d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Window,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    dilations: Window | None = None,
    name: str | None = None,
) -> Operand:
    """The transpose of a `conv3d` whose input has `output_shape`; `filters` is (depth, height, width, out, in)."""
    steps, rates = (
        spatial_sizes("strides", strides, data_format, 3),
        spatial_sizes("dilations", dilations, data_format, 3),
    )
    mode = padding_mode(padding)
    with beside(input, filters, output_shape):
        batch, kernel = convert_all(input, filters)
        shape = convert(shape_with_channels_last(output_shape, 5) if channels_first(data_format) else output_shape)
    batch = if_sizes_are_valid(batch, shape)
    if rates != _PLAIN:
        kernel = dilated_filter(kernel, rates[1:4])
    return with_channels_last(
        lambda x, name: ops.conv3d_backprop_input_v2(shape, kernel, x, steps, mode, name=name),
        batch,
        kernel,
        data_format,
        name,
        5,
    )
