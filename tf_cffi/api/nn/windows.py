"""What convolutions and pooling share: layouts, strides, padding and dilation.

Strides and windows are given as one size, one per spatial axis or one per axis. The kernels get the channels last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ... import ops
from ...core.operands.conversion import dtype_of
from ...core.operands.indexing import dimensions
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike, shape_of
from ...dispatch import convert
from ..arguments import static_axes
from ..assertions import checked

Window = int | Sequence[int]
Padding = str | Sequence[Sequence[int]]
Size = int | Operand
Layer = Callable[[TensorLike, str | None], Operand]  # takes a batch, and the name of its result


def channels_first(data_format: str | None) -> bool:
    if data_format is None or data_format == "NHWC":
        return False
    if not data_format.startswith("NC") and not (data_format.startswith("N") and data_format.endswith("C")):
        raise ValueError(f"data_format must have the channels second or last, like NCHW or NHWC, not {data_format!r}")
    return data_format.startswith("NC")


def _order_with_channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def with_channels_last(
    layer: Layer, batch: TensorLike, filter: TensorLike | None, data_format: str | None, name: str | None, rank: int = 4
) -> Operand:
    """Only oneDNN's CPU kernels take the channels first."""
    if not channels_first(data_format):
        return layer(batch, name)
    batch = convert(batch, dtype_of(batch, filter), near=(filter,))
    result = layer(ops.transpose(batch, _order_with_channels_last(rank)), None)
    return ops.transpose(result, [0, rank - 1, *range(1, rank - 1)], name)


def shape_with_channels_last(shape: TensorLike, rank: int) -> TensorLike:
    order = _order_with_channels_last(rank)
    if isinstance(shape, Operand):
        return ops.gather_v2(shape, order, 0)
    if len(shape) != rank:
        raise ValueError(f"output_shape must have {rank} sizes, not {shape!r}")
    return [shape[axis] for axis in order]


def if_sizes_are_valid(batch: Operand, output_shape: Operand) -> Operand:
    """oneDNN ends the process on a negative size. `crash_checks` refuses only one that is known before the run."""
    if output_shape.known_array() is not None:
        return batch
    is_valid = ops.min(output_shape, 0) >= 0
    return checked(batch, is_valid, "output_shape cannot have negative sizes:", output_shape)


def with_one_batch_axis(layer: Layer, batch: Operand, rank: int, name: str | None) -> Operand:
    """Applies a layer for inputs of this rank to one that may have more batch axes."""
    if len(batch.static_shape or ()) <= rank:
        return layer(batch, name)
    sizes = dimensions(batch, "a convolution")
    rows = layer(ops.reshape(batch, [-1, *sizes[1 - rank :]]), None)
    return ops.reshape(rows, [*sizes[: 1 - rank], *dimensions(rows, "a convolution")[1:]], name)


def shortfall(
    batch: TensorLike, filter: TensorLike, steps: Sequence[int], rates: Sequence[int], mode: str, amounts: Sequence[int]
) -> list[int] | None:
    """If the convolution is known to be empty, how many elements each axis of `batch` lacks for a result."""
    shape = shape_of(batch) if isinstance(batch, (Operand, np.ndarray)) else None
    if not shape or len(shape) != len(steps) or (mode == "SAME" and 0 not in shape):
        return None
    taps = (mode != "SAME" and isinstance(filter, (Operand, np.ndarray)) and shape_of(filter)) or ()
    lacking = [int(size == 0) for size in shape[:-1]]
    for axis, count in enumerate(taps[: len(shape) - 2], 1):
        if count and (size := shape[axis]) is not None:
            missing = (count - 1) * rates[axis] + 1 - size - (sum(amounts[2 * axis : 2 * axis + 2]) if amounts else 0)
            lacking[axis] = missing if 0 < missing < 2 * steps[axis] else 0  # the kernels refuse a larger one
    return [*lacking, 0] if any(lacking) else None


def emptied(layer: Layer, batch: Operand, lacking: Sequence[int], name: str | None) -> Operand:
    """With oneDNN, a convolution that should be empty would have the shape of its input."""
    enough = ops.pad(batch, [[0, amount] for amount in lacking])
    return ops.slice(layer(enough, None), [0] * len(lacking), [0 if amount else -1 for amount in lacking], name)


def of_rank(x: Operand, rank: int) -> Operand:
    if x.static_shape is None:
        return ops.ensure_shape(x, [None] * rank)
    if len(x.static_shape) != rank:
        raise ValueError(f"a tensor of rank {rank} is needed, not one of shape {x.static_shape}")
    return x


def window_sizes(
    argument: str, window: Window | None, data_format: str | None, spatial_rank: int = 2
) -> tuple[int, ...]:
    """One size for every axis, with the channels last. One may be given for all spatial axes, or for each of them."""
    if window is None:
        return (1,) * (spatial_rank + 2)
    sizes = (window,) if type(window) is int else tuple(static_axes(window, argument))
    if len(sizes) not in (1, spatial_rank, spatial_rank + 2) or min(sizes) < 1:
        raise ValueError(f"{argument} must be 1, {spatial_rank} or {spatial_rank + 2} positive sizes, not {window!r}")
    if len(sizes) < spatial_rank + 2:
        return (1, *sizes * (spatial_rank // len(sizes)), 1)
    return (sizes[0], *sizes[2:], sizes[1]) if channels_first(data_format) else sizes


def spatial_sizes(argument: str, window: Window | None, data_format: str | None, spatial_rank: int) -> tuple[int, ...]:
    """As `window_sizes`, for a window that cannot span the batch or the channels."""
    sizes = window_sizes(argument, window, data_format, spatial_rank)
    if sizes[0] != 1 or sizes[-1] != 1:
        raise ValueError(f"{argument} must be 1 for the batch and the channels, not {window!r}")
    return sizes


def one_row(argument: str, window: Window | None, layout: str) -> tuple[int, ...]:
    """A window over sequences as one over images of a single row, which have this layout."""
    batch, width, channels = window_sizes(argument, window, layout, spatial_rank=1)
    return (batch, channels, 1, width) if layout == "NCHW" else (batch, 1, width, channels)


def padding_mode(padding: Padding | None) -> str:
    if not isinstance(padding, str) or padding.upper() not in ("SAME", "VALID"):
        raise ValueError(f"padding must be 'SAME' or 'VALID', not {padding!r}")
    return padding.upper()


def padding_attributes(padding: Padding | None, data_format: str | None, rank: int = 4) -> tuple[str, tuple[int, ...]]:
    """The `padding` and `explicit_paddings` attributes, for a batch with the channels last."""
    if isinstance(padding, str) and padding.upper() in ("SAME", "VALID"):
        return padding.upper(), ()
    if padding is None or isinstance(padding, str) or [np.shape(pair) for pair in padding] != [(2,)] * rank:
        raise ValueError(f"padding must be 'SAME', 'VALID' or {rank} (before, after) pairs, not {padding!r}")
    axes = _order_with_channels_last(rank) if channels_first(data_format) else range(rank)
    return "EXPLICIT", tuple(amount for axis in axes for amount in padding[axis])


def same_padding(size: Size, extent: Size, stride: int) -> list[Size]:
    """What "SAME" adds before and after an axis, for a window that spans `extent` elements."""
    overhang = extent - 1 if stride == 1 else extent - 1 - (size - 1) % stride
    total = max(overhang, 0) if isinstance(overhang, int) else ops.maximum(overhang, 0)
    return [total // 2, total - total // 2]


def split_phases(
    batch: Operand, taps: Sequence[Size], rates: Sequence[int], mode: str, amounts: Sequence[Size] = ()
) -> tuple[Operand, list[list[Size]]]:
    """Makes each phase of a dilated grid an example of its own, over which a plain window then runs as "VALID".

    Also gives the crops with which `batch_to_space_nd` joins the results. `taps` starts at the first spatial axis.
    """
    sizes, paddings, crops = dimensions(batch, "a dilated window"), [], []
    for axis in range(1, len(rates) - 1):
        before, after = amounts[2 * axis : 2 * axis + 2] or (0, 0)
        if mode == "SAME":
            before, after = same_padding(sizes[axis], (taps[axis - 1] - 1) * rates[axis] + 1, 1)
        surplus = -(sizes[axis] + before + after) % rates[axis] if rates[axis] > 1 else 0
        paddings.append([before, after + surplus])
        crops.append([0, surplus])
    return ops.space_to_batch_nd(batch, rates[1:-1], paddings), crops


def dilated_filter(filter: Operand, rates: Sequence[int]) -> Operand:
    """The filter with zeros between its taps, for the kernels that take no dilations."""
    sizes = dimensions(of_rank(filter, len(rates) + 2), "a dilated convolution")
    for axis, rate in enumerate(rates):
        if rate > 1:
            gaps = [[0, rate - 1 if place == axis + 1 else 0] for place in range(len(sizes) + 1)]
            sizes[axis] *= rate
            filter = ops.reshape(ops.pad(ops.expand_dims(filter, axis + 1), gaps), sizes)
    return filter[tuple(slice(1 - rate or None) for rate in rates)]
