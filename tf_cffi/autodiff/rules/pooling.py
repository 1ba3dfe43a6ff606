"""Pooling. Given the places of the maxima it is linear, so each gradient op's own gradient is its transpose."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...dispatch import apply, constant_value
from ..registry import Gradients, NoGradientError, RuleTable, Step
from ..sparse import value_shape
from .sizes import in_shape_of

RULES = RuleTable()
_WINDOW = ("ksize", "strides", "padding", "data_format")
_TRANSPOSES = {
    "MaxPoolGrad": "MaxPoolGradGrad",
    "MaxPoolGradV2": "MaxPoolGradGradV2",
    "MaxPool3DGrad": "MaxPool3DGradGrad",
}
_TRANSPOSES |= {transpose: op_type for op_type, transpose in _TRANSPOSES.items()}


def refuse_shifted_windows(op: Step, window: Sequence[int | None]) -> None:
    """Where SAME padding leaves a margin over, the CPU's 3-D kernels centre the windows, but not their gradients'."""
    if op.get_attr("padding") != b"SAME":
        return
    for size, taps, stride in zip(op.inputs[0].static_shape or [None] * 5, window, op.get_attr("strides"), strict=True):
        last_stretch = stride if size is None else (size - 1) % stride + 1
        if last_stretch - (taps or 1) > 1:
            raise NoGradientError(
                f"TensorFlow's kernels give a wrong gradient for {op.type} {op.name!r}, whose SAME padding has a "
                "stride that may exceed its window by 2 or more. Pad the input yourself and use VALID."
            )


@RULES.register("AvgPool")
def _average(op: Step, grad: Operand) -> Gradients:
    return ops.avg_pool_grad(value_shape(op.inputs[0]), grad, **op.attrs(*_WINDOW))


@RULES.register("AvgPool3D")
def _average_3d(op: Step, grad: Operand) -> Gradients:
    refuse_shifted_windows(op, op.get_attr("ksize"))
    return ops.avg_pool3d_grad(value_shape(op.inputs[0]), grad, **op.attrs(*_WINDOW))


@RULES.register("AvgPoolGrad", "AvgPool3DGrad")
def _average_grad(op: Step, grad: Operand) -> Gradients:
    return None, apply(op.type.removesuffix("Grad"), (grad,), op.attrs(*_WINDOW))


@RULES.register("MaxPool")
def _maximum(op: Step, grad: Operand) -> Gradients:
    if (depth := _window_depth(op, op.get_attr("ksize"))) > 1:
        return _across_channels(op, grad, depth)
    x = op.inputs[0]
    if _is_empty(op):
        return ops.zeros_like(x)
    return ops.max_pool_grad(x, op.outputs[0], grad, **op.attrs(*_WINDOW, "explicit_paddings"))


@RULES.register("MaxPoolV2")
def _maximum_v2(op: Step, grad: Operand) -> Gradients:
    x, ksize, strides = op.inputs
    window = constant_value(ksize)
    if window is not None and (depth := _window_depth(op, window.tolist())) > 1:
        return _across_channels(op, grad, depth), None, None
    attrs = op.attrs("padding", "data_format")
    return ops.max_pool_grad_v2(x, op.outputs[0], grad, ksize, strides, **attrs), None, None


def _is_empty(op: Step) -> bool:
    """oneDNN's kernels for the gradient of a maximum abort then."""
    return 0 in (op.outputs[0].static_shape or ())


def _window_depth(op: Step, ksize: list[int]) -> int:
    return ksize[3 if op.get_attr("data_format") == b"NHWC" else 1]


def _across_channels(op: Step, grad: Operand, depth: int) -> Operand:
    """The gradient kernel only pools over space, so each window of channels becomes a little image."""
    window = [1, 1, depth, 1]
    rows = ops.reshape(op.inputs[0], [-1, 1, depth, 1])
    maxima, grad = (ops.reshape(value, [-1, 1, 1, 1]) for value in (op.outputs[0], grad))
    return in_shape_of(ops.max_pool_grad(rows, maxima, grad, window, window, "VALID"), op.inputs[0])


@RULES.register("MaxPoolWithArgmax")
def _maximum_with_places(op: Step, grad: Operand, _: None) -> Gradients:
    return ops.max_pool_grad(op.inputs[0], op.outputs[0], grad, **op.attrs("ksize", "strides", "padding"))


@RULES.register("MaxPool3D")
def _maximum_3d(op: Step, grad: Operand) -> Gradients:
    refuse_shifted_windows(op, op.get_attr("ksize"))
    if _is_empty(op):
        return ops.zeros_like(op.inputs[0])
    return ops.max_pool3d_grad(op.inputs[0], op.outputs[0], grad, **op.attrs(*_WINDOW))


@RULES.register(*_TRANSPOSES)
def _maximum_grad(op: Step, grad: Operand) -> Gradients:
    x, maxima, _, *window = op.inputs

    def transposed() -> Operand:
        attrs = op.attrs("padding", "data_format") if window else op.attrs(*_WINDOW)
        inputs = x, maxima, grad, *window
        if attrs["padding"] == b"EXPLICIT":  # which MaxPoolGradGrad does not take
            amounts = np.reshape(op.get_attr("explicit_paddings"), (4, 2))
            inputs = ops.pad_v2(x, amounts, -np.inf), maxima, ops.pad(grad, amounts)
            attrs["padding"] = "VALID"
        return apply(_TRANSPOSES[op.type], inputs, attrs)

    return lambda: ops.zeros_like(x), None, transposed, *[None] * len(window)


@RULES.register("FractionalAvgPool")
def _fractional_average(op: Step, grad: Operand, *_: None) -> Gradients:
    shape = value_shape(op.inputs[0], dtypes.int64)
    return ops.fractional_avg_pool_grad(shape, grad, op.outputs[1], op.outputs[2], op.get_attr("overlapping"))


@RULES.register("FractionalMaxPool")
def _fractional_maximum(op: Step, grad: Operand, *_: None) -> Gradients:
    maxima, rows, columns = op.outputs
    return ops.fractional_max_pool_grad(op.inputs[0], maxima, grad, rows, columns, op.get_attr("overlapping"))


@RULES.register("Dilation2D")
def _dilation(op: Step, grad: Operand) -> Gradients:
    inputs, attrs = (*op.inputs, grad), op.attrs("strides", "rates", "padding")
    return lambda: apply("Dilation2DBackpropInput", inputs, attrs), lambda: apply(
        "Dilation2DBackpropFilter", inputs, attrs
    )
