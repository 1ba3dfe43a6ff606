"""Pooling layers for sequences, images and volumes."""

from __future__ import annotations

from typing import Any, ClassVar

from ....api import nn
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from .arguments import Sizes, format_of, function_of, layout_of, one_of, sizes_of
from .layer import InputSpec, Layer, Scope


class _Pooling(Layer):
    rank: ClassVar[int]
    summary: ClassVar[str]

    def __init__(
        self,
        pool_size: Sizes,
        strides: Sizes,
        padding: str = "valid",
        data_format: str | None = "channels_last",
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = sizes_of("pool_size", pool_size, self.rank)
        self.strides = sizes_of("strides", strides, self.rank)
        self.padding, self.data_format = one_of("padding", padding, "valid", "same"), format_of(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def call(self, inputs: TensorLike) -> Operand:
        layout = layout_of(self.data_format, self.rank)
        return nn.pool(inputs, self.pool_size, self.summary, self.strides, self.padding.upper(), layout)


class MaxPooling1D(_Pooling):
    rank, summary = 1, "MAX"


class MaxPooling2D(_Pooling):
    rank, summary = 2, "MAX"


class MaxPooling3D(_Pooling):
    rank, summary = 3, "MAX"


class AveragePooling1D(_Pooling):
    rank, summary = 1, "AVG"


class AveragePooling2D(_Pooling):
    rank, summary = 2, "AVG"


class AveragePooling3D(_Pooling):
    rank, summary = 3, "AVG"


max_pooling1d = function_of(MaxPooling1D, "max_pooling1d", reuses=False)
max_pooling2d = function_of(MaxPooling2D, "max_pooling2d", reuses=False)
max_pooling3d = function_of(MaxPooling3D, "max_pooling3d", reuses=False)
average_pooling1d = function_of(AveragePooling1D, "average_pooling1d", reuses=False)
average_pooling2d = function_of(AveragePooling2D, "average_pooling2d", reuses=False)
average_pooling3d = function_of(AveragePooling3D, "average_pooling3d", reuses=False)
