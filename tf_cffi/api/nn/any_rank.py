"""The convolution that takes its number of spatial axes from its arguments."""

from __future__ import annotations

from collections.abc import Sequence

from ... import ops
from ...core.operands.indexing import dimensions
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert_all
from .convolutions import conv1d, conv2d
from .volumes import conv3d
from .windows import Window, of_rank, padding_mode, spatial_sizes, split_phases, with_channels_last, with_one_batch_axis


def convolution(
    input: TensorLike,
    filters: TensorLike,
    strides: Window | None = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Window | None = None,
    name: str | None = None,
) -> Operand:
    """Correlates a batch of sequences, images or volumes with `filters` of shape (*window, in, out)."""
    mode, (batch, kernel) = padding_mode(padding), convert_all(input, filters)
    rank = len(kernel.static_shape or batch.static_shape or data_format or ())
    rank = rank or max(len(sizes) + 2 if isinstance(sizes, Sequence) else 0 for sizes in (strides, dilations))
    if not 3 <= rank <= 5:
        shapes = f"{batch.static_shape} and {kernel.static_shape}"
        raise ValueError(f"convolution needs an input and filters with 1, 2 or 3 spatial axes, not of shapes {shapes}")
    steps = spatial_sizes("strides", strides, data_format, rank - 2)
    rates = spatial_sizes("dilations", dilations, data_format, rank - 2)
    if max(rates) > 1 and max(steps) > 1:
        raise ValueError(f"a dilated convolution needs strides of 1, not {strides}")
    plain = (conv1d, conv2d, conv3d)[rank - 3]
    if max(rates) == 1:
        return plain(batch, kernel, steps[1:-1], mode, data_format=data_format, name=name)

    def correlate(x: Operand, name: str | None) -> Operand:
        """The CPU has no kernels for the gradients of a dilated convolution, and these are quicker than patches."""
        weights = of_rank(kernel, rank)
        phases, crops = split_phases(of_rank(x, rank), dimensions(weights, "convolution"), rates, mode)
        return ops.batch_to_space_nd(plain(phases, weights, 1, "VALID"), rates[1:-1], crops, name)

    return with_one_batch_axis(
        lambda x, name: with_channels_last(correlate, x, kernel, data_format, name, rank), batch, rank, name
    )


def atrous_conv2d(
    value: TensorLike, filters: TensorLike, rate: Window, padding: str, name: str | None = None
) -> Operand:
    """A `conv2d` whose taps lie `rate` pixels apart."""
    return convolution(value, filters, None, padding, "NHWC", rate, name)
