"""Convolutions and pooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .... import ops
from ....api import nn
from ....api.arguments import either, required
from ....api.nn.windows import Window
from ....core import dtypes
from ....core.dtypes import DTypeLike
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert, convert_all
from ..float_sizes import whole

conv3d_backprop_filter = conv3d_backprop_filter_v2 = ops.conv3d_backprop_filter_v2


def _filters(filter: TensorLike, filters: TensorLike) -> TensorLike:
    return required("filters", either("filters", filters, "filter", filter))


def convolution(
    input: TensorLike,
    filter: TensorLike,
    padding: str,
    strides: Window | None = None,
    dilation_rate: Window | None = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: TensorLike = None,
    dilations: Window | None = None,
) -> Operand:
    dilations = either("dilations", dilations, "dilation_rate", dilation_rate)
    return nn.convolution(
        input, _filters(filter, filters), strides, padding, data_format, dilations, name or "convolution"
    )


def conv2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Window | None = None,
    name: str | None = None,
    filters: TensorLike = None,
) -> Operand:
    return nn.conv2d(input, filter, whole(strides), padding, use_cudnn_on_gpu, data_format, dilations, name, filters)


def conv3d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NDHWC",
    dilations: Window = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Operand:
    return nn.conv3d(input, _filters(filter, filters), strides, padding, data_format, dilations, name)


def conv3d_transpose(
    value: TensorLike,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Window | None = None,
) -> Operand:
    input, filters = either("input", input, "value", value), _filters(filter, filters)
    return nn.conv3d_transpose(input, filters, output_shape, strides, padding, data_format, dilations, name)


def atrous_conv2d_transpose(
    value: TensorLike, filters: TensorLike, output_shape: TensorLike, rate: int, padding: str, name: str | None = None
) -> Operand:
    return nn.conv2d_transpose(value, filters, output_shape, 1, padding, name=name, dilations=rate)


def conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike = None,
    out_backprop: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Window = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Operand:
    return nn.conv2d_transpose(
        out_backprop, _filters(filter, filters), input_sizes, strides, padding, data_format, name, dilations=dilations
    )


def conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Sequence[int],
    padding: str | Sequence[Sequence[int]],
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Operand:
    mode, sizes = (
        (padding, []) if isinstance(padding, str) else ("EXPLICIT", [size for pair in padding for size in pair])
    )
    return ops.conv2d_backprop_filter(
        input, filter_sizes, out_backprop, strides, mode, use_cudnn_on_gpu, sizes, data_format, dilations, name
    )


def depthwise_conv2d_native(
    input: TensorLike,
    filter: TensorLike,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Operand:
    rates = dilations[2:] if data_format == "NCHW" else dilations[1:3]
    return nn.depthwise_conv2d(input, filter, strides, padding, rates, name, data_format)


def depthwise_conv2d_native_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike,
    out_backprop: TensorLike,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Operand:
    return ops.depthwise_conv2d_native_backprop_input(
        input_sizes, filter, out_backprop, strides, padding, (), data_format, dilations, name
    )


def depthwise_conv2d_native_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Operand:
    return ops.depthwise_conv2d_native_backprop_filter(
        input, filter_sizes, out_backprop, strides, padding, (), data_format, dilations, name
    )


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Sequence[int],
    padding: str,
    rate: Window | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Window | None = None,
) -> Operand:
    dilations = either("dilations", dilations, "rate", rate)
    return nn.separable_conv2d(
        input, depthwise_filter, pointwise_filter, strides, padding, data_format, dilations, name or "separable_conv2d"
    )


def dilation2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Operand:
    dilations = required("rates", either("dilations", dilations, "rates", rates))
    return nn.dilation2d(input, _filters(filter, filters), strides, padding, "NHWC", dilations, name)


def erosion2d(
    value: TensorLike,
    kernel: TensorLike,
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Operand:
    value, kernel = convert_all(value, kernel)
    return ops.neg(dilation2d(-value, ops.reverse_v2(kernel, [0, 1]), strides, rates, padding), name)


def pool(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Window | None = None,
    strides: Window | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Window | None = None,
) -> Operand:
    dilations = either("dilations", dilations, "dilation_rate", dilation_rate)
    return nn.pool(input, window_shape, pooling_type, strides, padding, data_format, dilations, name)


def max_pool(
    value: TensorLike,
    ksize: Window,
    strides: Window,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Operand:
    return nn.max_pool(value, whole(ksize), whole(strides), padding, data_format, name, input)


def avg_pool(
    value: TensorLike,
    ksize: Window,
    strides: Window,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Operand:
    return nn.avg_pool(value, whole(ksize), whole(strides), padding, data_format, name, input)


def _spatial_axes(batch: Operand, data_format: str | None) -> int:
    rank = len(batch.static_shape or data_format or ())
    if not 3 <= rank <= 5:
        raise ValueError(f"Pooling needs 1, 2 or 3 spatial axes, not the shape {batch.static_shape}")
    return rank - 2


def max_pool_v2(
    input: TensorLike, ksize: Window, strides: Window, padding: str, data_format: Any = None, name: str | None = None
) -> Operand:
    input = convert(input)
    pooling: Callable[..., Operand] = (nn.max_pool1d, nn.max_pool2d, nn.max_pool3d)[
        _spatial_axes(input, data_format) - 1
    ]
    return pooling(input, ksize, strides, padding, data_format, name)


def avg_pool_v2(
    input: TensorLike, ksize: Window, strides: Window, padding: str, data_format: Any = None, name: str | None = None
) -> Operand:
    input = convert(input)
    pooling: Callable[..., Operand] = (nn.avg_pool1d, nn.avg_pool2d, nn.avg_pool3d)[
        _spatial_axes(input, data_format) - 1
    ]
    return pooling(input, ksize, strides, padding, data_format, name)


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Window,
    strides: Window,
    padding: str,
    data_format: str = "NHWC",
    Targmax: DTypeLike | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
    include_batch_in_index: bool = False,
) -> Any:
    dtype = either("output_dtype", output_dtype, "Targmax", Targmax)
    return nn.max_pool_with_argmax(
        input,
        ksize,
        strides,
        padding,
        data_format,
        dtypes.int64 if dtype is None else dtype,
        include_batch_in_index,
        name,
    )


avg_pool2d = avg_pool
depthwise_conv2d_backprop_filter = depthwise_conv2d_native_backprop_filter
depthwise_conv2d_backprop_input = depthwise_conv2d_native_backprop_input
fractional_avg_pool = ops.fractional_avg_pool
fractional_max_pool = ops.fractional_max_pool
