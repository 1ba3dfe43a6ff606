"""Convolutions and pooling, with strides and windows given as one size, one per spatial axis or one per axis.

They are built only from ops and patterns that both sets of CPU kernels can run, with oneDNN and without.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ... import ops
from ...core.operands.conversion import dtype_of, operands_in
from ...core.operands.indexing import dimensions
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike, shape_of
from ...core.tensor import EAGER
from ...dispatch import apply, beside, convert, convert_all, target_of
from ..arguments import as_operand, either, required, static_axes
from . import fusion_fences

Window = int | Sequence[int]
Padding = str | Sequence[Sequence[int]]

_TO_NHWC, _TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]


def bias_add(value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None) -> Operand:
    """`value` plus a vector along its channels: the last axis, or the second in a format that starts with "NC"."""
    if _channels_first(data_format):
        return ops.bias_add(fusion_fences.before_bias_along_second_axis(value), bias, "NCHW", name)
    if fusion_fences.may_be_convolved(value):
        return fusion_fences.fence_any_rank(ops.bias_add(value, bias, "NHWC"), name)
    return ops.bias_add(value, bias, "NHWC", name)


def conv1d(
    value: TensorLike | None = None,
    filters: TensorLike | None = None,
    stride: Window | None = None,
    padding: str | None = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike | None = None,
    dilations: Window | None = None,
) -> Operand:
    """Correlates a batch of sequences with `filters` of shape (width, in, out)."""
    value, filters = required("value", either("value", value, "input", input)), required("filters", filters)
    layout, height = ("NCHW", -2) if _channels_first(data_format) else ("NHWC", -3)

    def planar(argument: str, window: Window | None) -> Window:
        batch, width, channels = _window(argument, window, layout, spatial_rank=1)
        return (batch, channels, 1, width) if layout == "NCHW" else (batch, 1, width, channels)

    with beside(value, filters):
        images = ops.expand_dims(value, height)
        kernel = ops.expand_dims(convert(filters, images.dtype), 0)
    strides, rates = planar("stride", stride), planar("dilations", dilations)
    return ops.squeeze(conv2d(images, kernel, strides, padding, use_cudnn_on_gpu, layout, rates), [height], name)


def conv2d(
    input: TensorLike,
    filter: TensorLike | None = None,
    strides: Window | None = None,
    padding: Padding | None = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str = "NHWC",
    dilations: Window | None = None,
    name: str | None = None,
    filters: TensorLike | None = None,
) -> Operand:
    """Correlates a batch of images with a `filter` of shape (height, width, in, out).

    `padding` is "SAME", "VALID", or a (before, after) pair for each of the four axes.
    """
    filter = required("filter", either("filter", filter, "filters", filters))
    mode, amounts = _padding(padding, data_format)
    steps, rates = _window("strides", strides, data_format), _window("dilations", dilations, data_format)
    attrs: dict[str, object] = {"strides": steps, "padding": mode}
    if amounts or max(rates) > 1 or not use_cudnn_on_gpu:  # each attribute adds to the cost of an eager call
        attrs.update(explicit_paddings=amounts, dilations=rates, use_cudnn_on_gpu=use_cudnn_on_gpu)

    def correlate(images: TensorLike, name: str | None) -> Operand:
        if isinstance(images, (Operand, np.ndarray)) and (shape_of(images) or ())[:1] == (0,):
            # With oneDNN, the result for no images would have the shape of the input.
            one_image = ops.pad(convert(images, near=(filter,)), [[0, 1], [0, 0], [0, 0], [0, 0]])
            return ops.slice(correlate(one_image, None), [0] * 4, [0, -1, -1, -1], name)
        if target_of((images, filter)) is not EAGER:
            is_unfusable, images = (
                fusion_fences.runs_only_unfused(images, filter),
                fusion_fences.before_convolution(images),
            )
            if is_unfusable:
                return fusion_fences.fence(apply("Conv2D", (images, filter), attrs), name)
        return apply("Conv2D", (images, filter), attrs, name)

    if isinstance(input, (Operand, np.ndarray)) and len(shape_of(input) or ()) > 4:
        *batch, first, second, third = dimensions(images := convert(input, near=(filter,)), "conv2d")
        rows = _with_channels_last(
            correlate, ops.reshape(images, [-1, first, second, third]), filter, data_format, None
        )
        return ops.reshape(rows, [*batch, *dimensions(rows, "conv2d")[1:]], name)
    return _with_channels_last(correlate, input, filter, data_format, name)


def conv2d_transpose(
    value: TensorLike | None = None,
    filter: TensorLike | None = None,
    output_shape: TensorLike | None = None,
    strides: Window | None = None,
    padding: Padding = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
    filters: TensorLike | None = None,
    dilations: Window | None = None,
) -> Operand:
    """The transpose of a `conv2d` whose input has `output_shape`; `filter` has the shape (height, width, out, in)."""
    value = required("value", either("value", value, "input", input))
    filter = required("filter", either("filter", filter, "filters", filters))
    mode, amounts = _padding(padding, data_format)
    steps, rates = _window("strides", strides, data_format), _window("dilations", dilations, data_format)
    shape = required("output_shape", output_shape)
    with beside(value, filter, shape):
        value = as_operand(value) if operands_in([value]) else convert(value, dtype_of(value, filter))
        if _channels_first(data_format):
            shape = ops.gather_v2(shape, _TO_NHWC, 0) if isinstance(shape, Operand) else [shape[i] for i in _TO_NHWC]
        kernel = filter if max(rates) == 1 else _dilated(convert(filter, value.dtype), rates[1:3])

    def spread(images: TensorLike, name: str | None) -> Operand:
        return ops.conv2d_backprop_input(shape, kernel, images, steps, mode, True, amounts, name=name)

    return _with_channels_last(spread, value, kernel, data_format, name)


def _dilated(filter: Operand, rates: Sequence[int]) -> Operand:
    """The filter with zeros between its taps, for the kernels that take no dilations."""
    height, width, *channels = dimensions(ops.ensure_shape(filter, [None] * 4), "a dilated convolution")
    gaps = [[0, 0], [0, rates[0] - 1], [0, 0], [0, rates[1] - 1], [0, 0], [0, 0]]
    taps = ops.pad(ops.reshape(filter, [height, 1, width, 1, *channels]), gaps)
    spaced = ops.reshape(taps, [height * rates[0], width * rates[1], *channels])
    return spaced[: 1 - rates[0] or None, : 1 - rates[1] or None]


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Window,
    padding: Padding,
    rate: Window | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Window | None = None,
) -> Operand:
    """Correlates each channel on its own with a `filter` of shape (height, width, channels, multiplier)."""
    mode, amounts = _padding(padding, data_format)
    rate = either("rate", rate, "dilations", dilations)
    steps, rates = _window("strides", strides, data_format), _window("rate", rate, data_format)
    if max(rates) > 1 and max(steps) > 1:
        raise ValueError(f"a dilated depthwise convolution needs strides of 1, not {strides}")

    def correlate(images: TensorLike, name: str | None) -> Operand:
        if max(rates) > 1:
            return _dilated_depthwise(images, filter, mode, amounts, rates, name)
        if not amounts:
            return ops.depthwise_conv2d_native(images, filter, steps, mode, name=name)
        if any(amounts[:2] + amounts[6:]):
            raise ValueError(f"only the height and the width can be padded, not {padding!r}")
        # With oneDNN, the optimizer aborts on the op's own explicit padding before a bias.
        with beside(images, filter):
            padded = ops.pad(convert(images, dtype_of(images, filter)), np.reshape(amounts, (4, 2)))
        return ops.depthwise_conv2d_native(padded, filter, steps, "VALID", name=name)

    return _with_channels_last(correlate, input, filter, data_format, name)


def _dilated_depthwise(
    input: TensorLike, filter: TensorLike, mode: str, amounts: Sequence[int], rates: Sequence[int], name: str | None
) -> Operand:
    """The CPU kernel ignores dilations, so each phase of the dilated grid becomes an image of its own."""
    with beside(input, filter):
        images, kernel = (x if x.static_shape else ops.ensure_shape(x, [None] * 4) for x in convert_all(input, filter))
    sizes, taps = dimensions(images, "a dilated convolution"), dimensions(kernel, "a dilated convolution")
    paddings, crops = [], []
    for axis in (1, 2):
        reach = (taps[axis - 1] - 1) * rates[axis] if mode == "SAME" else 0
        before, after = amounts[2 * axis : 2 * axis + 2] if amounts else (reach // 2, reach - reach // 2)
        surplus = -(sizes[axis] + before + after) % rates[axis]
        paddings.append([before, after + surplus])
        crops.append([0, surplus])
    phases = ops.space_to_batch_nd(images, rates[1:3], paddings)
    correlated = ops.depthwise_conv2d_native(phases, kernel, [1] * 4, "VALID")
    return ops.batch_to_space_nd(correlated, rates[1:3], crops, name)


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
    sizes, steps = _window("ksize", required("ksize", ksize), data_format), _window("strides", strides, data_format)
    mode, amounts = _padding(padding, data_format)
    return _with_channels_last(
        lambda x, name: ops.max_pool(x, sizes, steps, mode, amounts, name=name), value, None, data_format, name
    )


def avg_pool(
    value: TensorLike | None = None,
    ksize: Window | None = None,
    strides: Window | None = None,
    padding: str | None = None,
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike | None = None,
) -> Operand:
    """The mean of each `ksize` window in a batch of images. Padding does not count towards it."""
    value = required("value", either("value", value, "input", input))
    sizes, steps = _window("ksize", required("ksize", ksize), data_format), _window("strides", strides, data_format)
    mode, _ = _padding(padding, data_format)
    return _with_channels_last(
        lambda x, name: ops.avg_pool(x, sizes, steps, mode, name=name), value, None, data_format, name
    )


def _with_channels_last(
    layer: Callable[[TensorLike, str | None], Operand],
    images: TensorLike,
    filter: TensorLike | None,
    data_format: str | None,
    name: str | None,
) -> Operand:
    """Only oneDNN's CPU kernels take the channels first."""
    if not _channels_first(data_format):
        return layer(images, name)
    images = convert(images, dtype_of(images, filter), near=(filter,))
    return ops.transpose(layer(ops.transpose(images, _TO_NHWC), None), _TO_NCHW, name)


def _channels_first(data_format: str | None) -> bool:
    if data_format is None or data_format == "NHWC":
        return False
    if not data_format.startswith("NC") and not (data_format.startswith("N") and data_format.endswith("C")):
        raise ValueError(f"data_format must have the channels second or last, like NCHW or NHWC, not {data_format!r}")
    return data_format.startswith("NC")


def _window(argument: str, window: Window | None, data_format: str | None, spatial_rank: int = 2) -> tuple[int, ...]:
    """One size for every axis, with the channels last. One may be given for all spatial axes, or for each of them."""
    if window is None:
        return (1,) * (spatial_rank + 2)
    sizes = (window,) if type(window) is int else tuple(static_axes(window, argument))
    if len(sizes) not in (1, spatial_rank, spatial_rank + 2) or min(sizes) < 1:
        raise ValueError(f"{argument} must be 1, {spatial_rank} or {spatial_rank + 2} positive sizes, not {window!r}")
    if len(sizes) < spatial_rank + 2:
        return (1, *sizes * (spatial_rank // len(sizes)), 1)
    return (sizes[0], *sizes[2:], sizes[1]) if _channels_first(data_format) else sizes


def _padding(padding: Padding | None, data_format: str | None) -> tuple[str, tuple[int, ...]]:
    """The `padding` and `explicit_paddings` attributes, for images with the channels last."""
    if isinstance(padding, str) and padding.upper() in ("SAME", "VALID"):
        return padding.upper(), ()
    if padding is None or isinstance(padding, str) or [np.shape(pair) for pair in padding] != [(2,)] * 4:
        raise ValueError(f"padding must be 'SAME', 'VALID' or four (before, after) pairs, not {padding!r}")
    axes = _TO_NHWC if _channels_first(data_format) else range(4)
    return "EXPLICIT", tuple(amount for axis in axes for amount in padding[axis])
