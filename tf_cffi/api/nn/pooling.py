"""Pooling of sequences, images and volumes. Padding never counts towards a maximum or a mean."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.operands.indexing import dimensions
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import Results, apply, convert
from .. import onednn_kernels
from ..arguments import either, named, required
from .windows import (
    Padding,
    Window,
    of_rank,
    padding_attributes,
    padding_mode,
    same_padding,
    spatial_sizes,
    split_phases,
    window_sizes,
    with_channels_last,
)


def _pooled(
    op_type: str,
    spatial_rank: int,
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: Padding | None,
    data_format: str | None,
    name: str | None,
) -> Operand:
    """`op_type` is that for images."""
    sizes = window_sizes("ksize", ksize, data_format, spatial_rank)
    steps = window_sizes("strides", strides, data_format, spatial_rank)
    if op_type == "MaxPool" and spatial_rank < 3:
        mode, amounts = padding_attributes(padding, data_format, spatial_rank + 2)
    else:
        mode, amounts = padding_mode(padding), ()
    if spatial_rank == 1:
        sizes, steps, amounts = (
            (sizes[0], 1, *sizes[1:]),
            (steps[0], 1, *steps[1:]),
            amounts and (*amounts[:2], 0, 0, *amounts[2:]),
        )
    attrs: dict[str, object] = {"ksize": sizes, "strides": steps, "padding": mode}
    if amounts:
        attrs["explicit_paddings"] = amounts

    def layer(batch: TensorLike, name: str | None) -> Operand:
        if (
            spatial_rank == 3
            and mode == "SAME"
            and any(step > size + 1 for size, step in zip(sizes, steps, strict=True))
        ):
            return _far_apart(op_type, of_rank(convert(batch), 5), sizes, steps, name)
        if op_type == "MaxPool" and (maxima := onednn_kernels.max_pool(batch, sizes, steps, mode)) is not None:
            return maxima
        return apply(op_type if spatial_rank < 3 else f"{op_type}3D", (batch,), attrs, name)

    def as_one_row(batch: TensorLike, name: str | None) -> Operand:
        return ops.squeeze(layer(ops.expand_dims(batch, 1), None), [1], name)

    return with_channels_last(
        as_one_row if spatial_rank == 1 else layer, input, None, data_format, name, spatial_rank + 2
    )


def _far_apart(op_type: str, volumes: Operand, sizes: Sequence[int], steps: Sequence[int], name: str | None) -> Operand:
    """Without oneDNN, the 3-D kernels misplace such windows of "SAME" padding. So they are picked from all windows."""
    everywhere = _pooled(op_type, 3, volumes, sizes, None, "SAME", None, None)
    picks = [
        slice((size - 1) // 2 - same_padding(length, size, step)[0] if size > 1 else 0, None, step)
        for length, size, step in zip(dimensions(volumes, "pooling"), sizes, steps, strict=True)
    ]
    return named(everywhere[tuple(picks)], name)


def max_pool(
    value: TensorLike | None = None,
    ksize: Window | None = None,
    strides: Window | None = None,
    padding: Padding | None = None,
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
) -> Operand:
    """The largest element of each `ksize` window in a batch of images."""
    value = required("value", either("value", value, "input", input))
    return _pooled("MaxPool", 2, value, required("ksize", ksize), strides, padding, data_format, name)


def avg_pool(
    value: TensorLike | None = None,
    ksize: Window | None = None,
    strides: Window | None = None,
    padding: str | None = None,
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
) -> Operand:
    """The mean of each `ksize` window in a batch of images."""
    value = required("value", either("value", value, "input", input))
    return _pooled("AvgPool", 2, value, required("ksize", ksize), strides, padding, data_format, name)


def max_pool1d(
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: Padding,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Operand:
    """The largest element of each `ksize` window in a batch of sequences."""
    return _pooled("MaxPool", 1, input, ksize, strides, padding, data_format, name)


def max_pool2d(
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: Padding,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Operand:
    """The largest element of each `ksize` window in a batch of images."""
    return _pooled("MaxPool", 2, input, ksize, strides, padding, data_format, name)


def max_pool3d(
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Operand:
    """The largest element of each `ksize` window in a batch of volumes."""
    return _pooled("MaxPool", 3, input, ksize, strides, padding, data_format, name)


def avg_pool1d(
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Operand:
    """The mean of each `ksize` window in a batch of sequences."""
    return _pooled("AvgPool", 1, input, ksize, strides, padding, data_format, name)


def avg_pool2d(
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Operand:
    """The mean of each `ksize` window in a batch of images."""
    return _pooled("AvgPool", 2, input, ksize, strides, padding, data_format, name)


def avg_pool3d(
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Operand:
    """The mean of each `ksize` window in a batch of volumes."""
    return _pooled("AvgPool", 3, input, ksize, strides, padding, data_format, name)


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Window,
    strides: Window | None,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: DTypeLike = dtypes.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> Results:
    """The `output` of `max_pool2d`, and as `argmax` the index of each maximum in its flattened image, or batch."""
    if data_format != "NHWC":
        raise ValueError(f"max_pool_with_argmax takes only the data_format NHWC, not {data_format!r}")
    sizes, steps = spatial_sizes("ksize", ksize, None, 2), spatial_sizes("strides", strides, None, 2)
    return ops.max_pool_with_argmax(
        input, sizes, steps, padding_mode(padding), output_dtype, include_batch_in_index, name
    )


def pool(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    strides: Window | None = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Window | None = None,
    name: str | None = None,
) -> Operand:
    """The "MAX" or "AVG" of each window, over as many spatial axes as `window_shape` has sizes."""
    op_type = {"MAX": "MaxPool", "AVG": "AvgPool"}.get(pooling_type)
    if op_type is None:
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}")
    if np.shape(window_shape) not in ((1,), (2,), (3,)):
        raise ValueError(f"window_shape must have 1, 2 or 3 sizes, not {window_shape!r}")
    count, mode = len(window_shape), padding_mode(padding)
    rates = spatial_sizes("dilations", dilations, data_format, count)
    if max(rates) == 1:
        return _pooled(op_type, count, input, window_shape, strides, mode, data_format, name)
    if mode == "SAME" or max(window_sizes("strides", strides, data_format, count)) > 1:
        raise ValueError(f"dilated pooling needs 'VALID' padding and strides of 1, not {padding!r} and {strides}")

    def layer(batch: TensorLike, name: str | None) -> Operand:
        phases, crops = split_phases(of_rank(convert(batch), count + 2), window_shape, rates, mode)
        pooled = _pooled(op_type, count, phases, window_shape, None, mode, None, None)
        return ops.batch_to_space_nd(pooled, rates[1:-1], crops, name)

    return with_channels_last(layer, input, None, data_format, name, count + 2)
