"""Convolutions. Each is bilinear, so it and its two backprop ops are one another's gradients."""

from __future__ import annotations

from ... import ops
from ...core.dtypes import float32, int64
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import is_known
from ...dispatch import apply
from ..registry import Gradients, RuleTable, Step
from ..sparse import value_shape
from .patches import gather_patches, scatter_patches, sizes_of, window_pixels
from .pooling import refuse_shifted_windows
from .sizes import in_shape_of, size_along

RULES = RuleTable()
_ATTRS = ("strides", "padding", "data_format", "dilations")
_TO_NHWC, _TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]
_MAX_QUICK_WIDTH = 14  # for wider filters, oneDNN's backprop kernels are up to 90 times slower


def _register_family(forward: str, for_input: str, for_filter: str, attr_names: tuple[str, ...]) -> None:
    def kernel(op_type: str, op: Step, *inputs: TensorLike) -> Operand:
        attrs = op.attrs(*attr_names)
        if op_type == for_filter and forward != "DepthwiseConv2dNative" and _skips_pixels(op):
            # With few channels, oneDNN's kernel for this writes outside its buffer. So the pixels are picked first.
            picked = inputs[0][tuple(slice(None, None, stride) for stride in op.get_attr("strides"))]
            inputs, attrs = (picked, *inputs[1:]), {**attrs, "strides": [1] * len(op.get_attr("strides"))}
        result: Operand = apply(op_type, inputs, attrs)
        return _zero_for_no_images(result, inputs[2]) if op_type == "DepthwiseConv2dNativeBackpropFilter" else result

    @RULES.register(forward)
    def _convolution(op: Step, grad: Operand) -> Gradients:
        x, filters = op.inputs
        if any(0 in (value.static_shape or ()) for value in (x, filters, op.outputs[0])):  # on which kernels crash
            return lambda: ops.zeros_like(x), lambda: ops.zeros_like(filters)
        if forward == "Conv2D" and not _suits_cpu_kernels(op):
            return _through_patches(op, grad)
        if forward == "Conv2D" and op.operation and _is_pointwise(op):
            return _as_product(op, grad)
        if forward == "Conv2D" and _has_wide_filters(op):
            return _with_narrow_filters(op, grad)
        if forward == "Conv3D":
            taps = (filters.static_shape or [None] * 3)[:3]
            refuse_shifted_windows(op, [1, 1, *taps] if op.get_attr("data_format") == b"NCDHW" else [1, *taps, 1])
        return (
            lambda: kernel(for_input, op, value_shape(x), filters, grad),
            lambda: kernel(for_filter, op, x, value_shape(filters), grad),
        )

    @RULES.register(for_input)
    def _input_backprop(op: Step, grad: Operand) -> Gradients:
        _, filters, incoming = op.inputs
        if forward == "Conv3D" and op.get_attr("padding") == b"SAME" and max(op.get_attr("strides")) > 2:
            grad = _without_margins(op, grad)
        return (
            None,
            lambda: kernel(for_filter, op, grad, value_shape(filters), incoming),
            # For no images, oneDNN's result has the shape of its input.
            lambda: in_shape_of(kernel(forward, op, grad, filters), incoming),
        )

    @RULES.register(for_filter)
    def _filter_backprop(op: Step, grad: Operand) -> Gradients:
        x, _, incoming = op.inputs
        return lambda: kernel(for_input, op, value_shape(x), grad, incoming), None, lambda: kernel(forward, op, x, grad)


_register_family(
    "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", (*_ATTRS, "explicit_paddings", "use_cudnn_on_gpu")
)
_register_family("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2", _ATTRS)
_register_family(
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropInput",
    "DepthwiseConv2dNativeBackpropFilter",
    (*_ATTRS, "explicit_paddings"),
)


def _without_margins(op: Step, volumes: Operand) -> Operand:
    """Drops what lies behind the last window. Without oneDNN, Conv3D would centre its windows in that room."""
    _, filters, incoming = op.inputs
    first = 2 if op.get_attr("data_format") == b"NCDHW" else 1
    strides, rates, parts = op.get_attr("strides"), op.get_attr("dilations"), [slice(None)] * 5
    for axis in range(first, first + 3):
        last_start = (size_along(incoming, axis) - 1) * strides[axis]
        parts[axis] = slice(last_start + (size_along(filters, axis - first) - 1) * rates[axis] + 1)
    return volumes[tuple(parts)]


def _zero_for_no_images(gradient: Operand, incoming: Operand) -> Operand:
    """With nothing to add up, the kernel leaves its result uninitialised."""
    if is_known(incoming.static_shape):
        return gradient if all(incoming.static_shape) else ops.zeros_like(gradient)
    return ops.select_v2(ops.size(incoming, int64) > 0, gradient, 0)


def _suits_cpu_kernels(op: Step) -> bool:
    """Conv2D's backprop kernels lack dilations, groups, and explicit padding with the channels first."""
    x, filters = (value.static_shape for value in op.inputs)
    channels_first = op.get_attr("data_format") == b"NCHW"
    if channels_first and op.get_attr("padding") == b"EXPLICIT":
        return False
    channels = x and x[1 if channels_first else 3]
    return channels is not None and channels == (filters and filters[2]) and max(op.get_attr("dilations")) == 1


def _skips_pixels(op: Step) -> bool:
    """Whether the filters have a single tap, and a stride."""
    taps = (op.inputs[1].static_shape or ())[:-2]
    return set(taps) == {1} and max(op.get_attr("strides")) > 1 and op.get_attr("padding") != b"EXPLICIT"


def _is_pointwise(op: Step) -> bool:
    shape = op.inputs[1].static_shape
    is_one_tap = is_known(shape) and shape[:2] == (1, 1) and all(shape) and max(op.get_attr("strides")) == 1
    is_plain = op.get_attr("data_format") == b"NHWC" and op.get_attr("padding") != b"EXPLICIT"
    return is_one_tap and is_plain and op.inputs[1].dtype is float32


def _has_wide_filters(op: Step) -> bool:
    shape = op.inputs[1].static_shape
    is_plain = op.get_attr("data_format") == b"NHWC" and op.get_attr("padding") != b"EXPLICIT"
    return is_plain and is_known(shape) and shape[0] <= _MAX_QUICK_WIDTH < shape[1]


def _with_narrow_filters(op: Step, grad: Operand) -> Gradients:
    """Filters that span the image, as those for text do, take its columns for channels. Others are turned upright."""
    (x, filters), (_, down, across, _), padding = op.inputs, op.get_attr("strides"), op.get_attr("padding")
    height, width, channels, count = [size_along(filters, axis) for axis in range(4)]
    if padding == b"VALID" and x.static_shape and x.static_shape[2] == width:
        rows = ops.reshape(x, ops.pack([size_along(x, 0), size_along(x, 1), 1, width * channels]))
        taps, settings = ops.reshape(filters, [height, 1, width * channels, count]), ([1, down, 1, 1], padding)
        return (
            lambda: ops.reshape(ops.conv2d_backprop_input(value_shape(rows), taps, grad, *settings), value_shape(x)),
            lambda: ops.reshape(
                ops.conv2d_backprop_filter(rows, value_shape(taps), grad, *settings), value_shape(filters)
            ),
        )

    def for_filters() -> Operand:
        images, incoming = (ops.transpose(value, [0, 2, 1, 3]) for value in (x, grad))
        sizes, strides = [width, height, channels, count], [1, across, down, 1]
        return ops.transpose(ops.conv2d_backprop_filter(images, sizes, incoming, strides, padding), [1, 0, 2, 3])

    return lambda: ops.conv2d_backprop_input(value_shape(x), filters, grad, [1, down, across, 1], padding), for_filters


def _as_product(op: Step, grad: Operand) -> Gradients:
    """Such a convolution multiplies the pixels by a matrix. Products are quicker than oneDNN's backprop kernels."""
    x, filters = op.inputs
    _, _, inputs, outputs = sizes = sizes_of(filters)
    rows = ops.reshape(grad, [-1, outputs])
    return (
        lambda: ops.reshape(ops.mat_mul(rows, ops.reshape(filters, sizes[2:]), transpose_b=True), value_shape(x)),
        lambda: ops.reshape(ops.mat_mul(ops.reshape(x, [-1, inputs]), rows, transpose_a=True), sizes),
    )


def _through_patches(op: Step, grad: Operand) -> Gradients:
    """The gradients of any Conv2D, seen as a matrix product for each group of channels of the input's patches."""
    x, filters = op.inputs
    attrs = op.attrs(*_ATTRS, "explicit_paddings")
    channels_first = attrs["data_format"] == b"NCHW"
    if channels_first:
        x, grad = ops.transpose(x, _TO_NHWC), ops.transpose(grad, _TO_NHWC)
        for name in ("strides", "dilations"):
            attrs[name] = [attrs[name][axis] for axis in _TO_NHWC]
        attrs["explicit_paddings"] = attrs["explicit_paddings"][2:]
    height, width, group_inputs, outputs = filter_sizes = sizes_of(filters)
    groups = sizes_of(x)[3] // group_inputs
    pixels = window_pixels(x, grad, (height, width), attrs)
    # The labels: w for a window, t for a tap in it, g for a group, and i and o for its input and output channels.
    by_group = ops.reshape(grad, [-1, groups, outputs // groups])

    def for_input() -> Operand:
        weights = ops.reshape(filters, [height * width, group_inputs, groups, outputs // groups])
        result = scatter_patches(ops.einsum([by_group, weights], "wgo,tigo->wtgi"), pixels, x)
        return ops.transpose(result, _TO_NCHW) if channels_first else result

    def for_filters() -> Operand:
        patches = ops.reshape(gather_patches(x, pixels), [-1, height * width, groups, group_inputs])
        return ops.reshape(ops.einsum([patches, by_group], "wtgi,wgo->tigo"), filter_sizes)

    return for_input, for_filters
