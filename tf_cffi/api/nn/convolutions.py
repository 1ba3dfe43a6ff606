"""Convolutions of sequences and images, and biases.

They are built only from ops and patterns that both sets of CPU kernels can run, with oneDNN and without.
"""

from __future__ import annotations

import numpy as np

from ... import ops
from ...core.graph.operation import Output
from ...core.operands.conversion import dtype_of, operands_in
from ...core.operands.indexing import dimensions
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike, shape_of
from ...core.shapes import compatible
from ...core.tensor import EAGER
from ...dispatch import apply, beside, convert, convert_all, target_of
from ..arguments import as_operand, either, required
from ..sparse_tensor import known_sizes
from . import fusion_fences
from .windows import (
    Padding,
    Window,
    channels_first,
    dilated_filter,
    emptied,
    if_sizes_are_valid,
    of_rank,
    one_row,
    padding_attributes,
    padding_mode,
    shape_with_channels_last,
    shortfall,
    split_phases,
    window_sizes,
    with_channels_last,
    with_one_batch_axis,
)


def bias_add(value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None) -> Operand:
    """`value` plus a vector along its channels: the last axis, or the second in a format that starts with "NC"."""
    if channels_first(data_format):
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
    layout, height = ("NCHW", -2) if channels_first(data_format) else ("NHWC", -3)
    with beside(value, filters):
        images = ops.expand_dims(value, height)
        kernel = ops.expand_dims(convert(filters, images.dtype), 0)
    strides, rates = one_row("stride", stride, layout), one_row("dilations", dilations, layout)
    return ops.squeeze(conv2d(images, kernel, strides, padding, use_cudnn_on_gpu, layout, rates), [height], name)


def conv2d(
    input: TensorLike,
    filter: TensorLike | None = None,
    strides: Window | None = None,
    padding: Padding | None = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Window | None = None,
    name: str | None = None,
    filters: TensorLike | None = None,
) -> Operand:
    """Correlates a batch of images with a `filter` of shape (height, width, in, out).

    `padding` is "SAME", "VALID", or a (before, after) pair for each of the four axes.
    """
    filter = required("filter", either("filter", filter, "filters", filters))
    mode, amounts = padding_attributes(padding, data_format)
    steps, rates = window_sizes("strides", strides, data_format), window_sizes("dilations", dilations, data_format)
    attrs: dict[str, object] = {"strides": steps, "padding": mode}
    if amounts or max(rates) > 1 or not use_cudnn_on_gpu:  # each attribute adds to the cost of an eager call
        attrs.update(explicit_paddings=amounts, dilations=rates, use_cudnn_on_gpu=use_cudnn_on_gpu)

    def correlate(images: TensorLike, name: str | None) -> Operand:
        if lacking := shortfall(images, filter, steps, rates, mode, amounts):
            return emptied(correlate, convert(images, near=(filter,)), lacking, name)
        if target_of((images, filter)) is not EAGER:
            is_unfusable, images = (
                fusion_fences.runs_only_unfused(images, filter),
                fusion_fences.before_convolution(images),
            )
            if is_unfusable:
                return fusion_fences.fence(apply("Conv2D", (images, filter), attrs), name)
        return apply("Conv2D", (images, filter), attrs, name)

    if isinstance(input, (Operand, np.ndarray)) and len(shape_of(input) or ()) > 4:
        return with_one_batch_axis(
            lambda x, name: with_channels_last(correlate, x, filter, data_format, name),
            convert(input, near=(filter,)),
            4,
            name,
        )
    return with_channels_last(correlate, input, filter, data_format, name)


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
    mode, amounts = padding_attributes(padding, data_format)
    steps, rates = window_sizes("strides", strides, data_format), window_sizes("dilations", dilations, data_format)
    shape = required("output_shape", output_shape)
    with beside(value, filter, shape):
        value = as_operand(value) if operands_in([value]) else convert(value, dtype_of(value, filter))
        if channels_first(data_format):
            shape = shape_with_channels_last(shape, 4)
        if operands_in([shape]):
            shape = convert(shape)
            value = if_sizes_are_valid(value, shape)
        kernel = filter if max(rates) == 1 else dilated_filter(convert(filter, value.dtype), rates[1:3])

    def spread(images: TensorLike, name: str | None) -> Operand:
        output = ops.conv2d_backprop_input(shape, kernel, images, steps, mode, True, amounts, name=name)
        if isinstance(output, Output) and (output.static_shape or (0,))[0] is None:
            sizes = known_sizes(output.op.inputs[0])
            output.set_shape(sizes if len(sizes or ()) == 4 else None)  # the op takes the batch size from `images`
        return output

    return with_channels_last(spread, value, kernel, data_format, name)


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
    mode, amounts = padding_attributes(padding, data_format)
    rate = either("rate", rate, "dilations", dilations)
    steps, rates = window_sizes("strides", strides, data_format), window_sizes("rate", rate, data_format)
    if max(rates) > 1 and max(steps) > 1:
        raise ValueError(f"a dilated depthwise convolution needs strides of 1, not {strides}")

    def correlate(images: TensorLike, name: str | None) -> Operand:
        if lacking := shortfall(images, filter, steps, rates, mode, amounts):
            return emptied(correlate, convert(images, near=(filter,)), lacking, name)
        if max(rates) > 1:
            with beside(images, filter):  # the CPU kernel ignores dilations
                images, kernel = (of_rank(x, 4) for x in convert_all(images, filter))
            phases, crops = split_phases(images, dimensions(kernel, "a dilated convolution"), rates, mode, amounts)
            correlated = ops.depthwise_conv2d_native(phases, kernel, [1] * 4, "VALID")
            return ops.batch_to_space_nd(correlated, rates[1:3], crops, name)
        if not amounts:
            return ops.depthwise_conv2d_native(images, filter, steps, mode, name=name)
        if any(amounts[:2] + amounts[6:]):
            raise ValueError(f"only the height and the width can be padded, not {padding!r}")
        # With oneDNN, the optimizer aborts on the op's own explicit padding before a bias.
        with beside(images, filter):
            padded = ops.pad(convert(images, dtype_of(images, filter)), np.reshape(amounts, (4, 2)))
        return ops.depthwise_conv2d_native(padded, filter, steps, "VALID", name=name)

    return with_channels_last(correlate, input, filter, data_format, name)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Window,
    padding: Padding,
    data_format: str | None = None,
    dilations: Window | None = None,
    name: str | None = None,
) -> Operand:
    """A `depthwise_conv2d`, whose channels a `pointwise_filter` of shape (1, 1, in, out) then mixes."""
    images, spatial, mixing = convert_all(input, depthwise_filter, pointwise_filter)
    if not compatible(mixing.static_shape, (1, 1, None, None)):
        raise ValueError(f"pointwise_filter must have the shape (1, 1, in, out), not {mixing.static_shape}")
    spread = depthwise_conv2d(images, spatial, strides, padding, dilations, None, data_format)
    return conv2d(spread, mixing, None, "VALID", True, data_format, None, name)


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Window,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Window | None = None,
    name: str | None = None,
) -> Operand:
    """The transpose of a `conv1d` whose input has `output_shape`; `filters` has the shape (width, out, in)."""
    layout, height = ("NCHW", 2) if channels_first(data_format) else ("NHWC", 1)
    with beside(input, filters, output_shape):
        images, kernel = convert_all(input, filters)
        if isinstance(output_shape, Operand):
            output_shape = ops.unpack(output_shape, 3)
        if len(output_shape) != 3:
            raise ValueError(f"output_shape must have three sizes, not {output_shape!r}")
    shape = [*output_shape[:height], 1, *output_shape[height:]]
    steps, rates = one_row("strides", strides, layout), one_row("dilations", dilations, layout)
    images, kernel = ops.expand_dims(images, height), ops.expand_dims(kernel, 0)
    return ops.squeeze(conv2d_transpose(images, kernel, shape, steps, padding, layout, dilations=rates), [height], name)


def dilation2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Window,
    padding: str,
    data_format: str | None,
    dilations: Window,
    name: str | None = None,
) -> Operand:
    """Grayscale dilation: for each channel, the largest sum of a pixel and its tap in (height, width, channels)."""
    steps, rates = window_sizes("strides", strides, data_format), window_sizes("dilations", dilations, data_format)
    mode = padding_mode(padding)
    return with_channels_last(
        lambda x, name: ops.dilation2d(x, filters, steps, rates, mode, name), input, filters, data_format, name
    )
