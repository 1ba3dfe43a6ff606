"""Convolutional layers for sequences, images and volumes."""

from __future__ import annotations

from typing import Any, ClassVar

from .... import ops
from ....api import nn
from ....core.operands.indexing import dimensions
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.shapes import ShapeLike
from ....dispatch import convert
from .arguments import Sizes, format_of, function_of, known_size, layout_of, one_of, sizes_of
from .basic import ZEROS, Affine
from .layer import Initializer, InputSpec, Scope, Transform


class _Convolution(Affine):
    rank: ClassVar[int]

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str | None = "channels_last",
        dilation_rate: Sizes = 1,
        activation: Transform | str = None,
        use_bias: bool = True,
        kernel_initializer: Initializer = None,
        bias_initializer: Initializer = ZEROS,
        kernel_regularizer: Transform = None,
        bias_regularizer: Transform = None,
        activity_regularizer: Transform = None,
        kernel_constraint: Transform = None,
        bias_constraint: Transform = None,
        trainable: bool = True,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        initializers, constraints = (kernel_initializer, bias_initializer), (kernel_constraint, bias_constraint)
        regularizers = kernel_regularizer, bias_regularizer, activity_regularizer
        super().__init__(
            filters, activation, use_bias, *initializers, *regularizers, *constraints, trainable, name, **kwargs
        )
        self.filters, self.data_format = self.units, format_of(data_format)
        self.kernel_size = sizes_of("kernel_size", kernel_size, self.rank)
        self.strides = sizes_of("strides", strides, self.rank)
        self.dilation_rate = sizes_of("dilation_rate", dilation_rate, self.rank)
        self.padding = one_of("padding", padding, "valid", "same", *["causal"] * (self.rank == 1))
        self.input_spec = InputSpec(ndim=self.rank + 2)
        self._layout = layout_of(self.data_format, self.rank)

    def build(self, input_shape: ShapeLike) -> None:
        axis = self._layout.index("C")
        channels = known_size(input_shape, axis, self.name)
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={axis: channels})
        self._make_kernels(channels)
        self.bias = self._part("bias", [self.filters]) if self.use_bias else None
        self.built = True

    def _make_kernels(self, channels: int) -> None:
        self.kernel = self._part("kernel", [*self.kernel_size, channels, self.filters])

    def call(self, inputs: TensorLike) -> Operand:
        x = convert(inputs)
        if self.padding == "causal":
            past = self.dilation_rate[0] * (self.kernel_size[0] - 1)
            x = ops.pad(x, [[past * (axis == "W"), 0] for axis in self._layout])
        return self._finished(self._convolve(x, "SAME" if self.padding == "same" else "VALID"), self._layout)

    def _convolve(self, x: Operand, padding: str) -> Operand:
        return nn.convolution(x, self.kernel, self.strides, padding, self._layout, self.dilation_rate)


class _Transposed(_Convolution):
    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str | None = "channels_last",
        activation: Transform | str = None,
        use_bias: bool = True,
        kernel_initializer: Initializer = None,
        bias_initializer: Initializer = ZEROS,
        kernel_regularizer: Transform = None,
        bias_regularizer: Transform = None,
        activity_regularizer: Transform = None,
        kernel_constraint: Transform = None,
        bias_constraint: Transform = None,
        trainable: bool = True,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        window = filters, kernel_size, strides, padding, data_format, 1
        initializers, constraints = (kernel_initializer, bias_initializer), (kernel_constraint, bias_constraint)
        regularizers = kernel_regularizer, bias_regularizer, activity_regularizer
        super().__init__(
            *window, activation, use_bias, *initializers, *regularizers, *constraints, trainable, name, **kwargs
        )

    def _make_kernels(self, channels: int) -> None:
        self.kernel = self._part("kernel", [*self.kernel_size, self.filters, channels])

    def _convolve(self, x: Operand, padding: str) -> Operand:
        sizes = list(dimensions(x, self.name))
        sizes[self._layout.index("C")] = self.filters
        spatial = [axis for axis, letter in enumerate(self._layout) if letter not in "NC"]
        for axis, taps, stride in zip(spatial, self.kernel_size, self.strides, strict=True):
            sizes[axis] = sizes[axis] * stride + (max(taps - stride, 0) if padding == "VALID" else 0)
        spread, name = (
            (nn.conv2d_transpose, "conv2d_transpose") if self.rank == 2 else (nn.conv3d_transpose, "conv3d_transpose")
        )
        output: Operand = spread(x, self.kernel, sizes, self.strides, padding, self._layout, name=name)
        output.set_shape([None if isinstance(size, Operand) else size for size in sizes])
        return output


class _Separable(_Convolution):
    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: str = "valid",
        data_format: str | None = "channels_last",
        dilation_rate: Sizes = 1,
        depth_multiplier: int = 1,
        activation: Transform | str = None,
        use_bias: bool = True,
        depthwise_initializer: Initializer = None,
        pointwise_initializer: Initializer = None,
        bias_initializer: Initializer = ZEROS,
        depthwise_regularizer: Transform = None,
        pointwise_regularizer: Transform = None,
        bias_regularizer: Transform = None,
        activity_regularizer: Transform = None,
        depthwise_constraint: Transform = None,
        pointwise_constraint: Transform = None,
        bias_constraint: Transform = None,
        trainable: bool = True,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        window = filters, kernel_size, strides, padding, data_format, dilation_rate
        options = None, bias_initializer, None, bias_regularizer, activity_regularizer, None, bias_constraint
        super().__init__(*window, activation, use_bias, *options, trainable, name, **kwargs)
        self.depth_multiplier = int(depth_multiplier)
        self.depthwise_initializer, self.pointwise_initializer = depthwise_initializer, pointwise_initializer
        self.depthwise_regularizer, self.pointwise_regularizer = depthwise_regularizer, pointwise_regularizer
        self.depthwise_constraint, self.pointwise_constraint = depthwise_constraint, pointwise_constraint

    def _make_kernels(self, channels: int) -> None:
        spread = channels * self.depth_multiplier
        self.depthwise_kernel = self._part("depthwise_kernel", [*self.kernel_size, channels, self.depth_multiplier])
        self.pointwise_kernel = self._part("pointwise_kernel", [*[1] * self.rank, spread, self.filters])

    def _convolve(self, x: Operand, padding: str) -> Operand:
        layout, kernels = layout_of(self.data_format, 2), (self.depthwise_kernel, self.pointwise_kernel)
        if self.rank == 2:
            return nn.separable_conv2d(
                x, *kernels, self.strides, padding, layout, self.dilation_rate, "separable_conv2d"
            )
        height = layout.index("H")
        row, (spatial, mixing) = ops.expand_dims(x, height), (ops.expand_dims(kernel, 0) for kernel in kernels)
        row = nn.separable_conv2d(row, spatial, mixing, self.strides * 2, padding, layout, (1, *self.dilation_rate))
        return ops.squeeze(row, [height])


class Conv1D(_Convolution):
    rank = 1


class Conv2D(_Convolution):
    rank = 2


class Conv3D(_Convolution):
    rank = 3


class Conv2DTranspose(_Transposed):
    rank = 2


class Conv3DTranspose(_Transposed):
    rank = 3


class SeparableConv1D(_Separable):
    rank = 1


class SeparableConv2D(_Separable):
    rank = 2


conv1d = function_of(Conv1D, "conv1d")
conv2d = function_of(Conv2D, "conv2d")
conv3d = function_of(Conv3D, "conv3d")
conv2d_transpose = function_of(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = function_of(Conv3DTranspose, "conv3d_transpose")
separable_conv1d = function_of(SeparableConv1D, "separable_conv1d")
separable_conv2d = function_of(SeparableConv2D, "separable_conv2d")
