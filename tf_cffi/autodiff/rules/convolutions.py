"""Convolutions. Each is bilinear, so it and its two backprop ops are one another's gradients."""

from __future__ import annotations

from ... import ops
from ...core.dtypes import float32, int64
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import is_known
from ...dispatch import apply, convert
from ..registry import Gradients, RuleTable, Step
from ..sparse import value_shape
from .patches import gather_patches, scatter_patches, sizes_of, window_pixels
from .pooling import refuse_shifted_windows
from .sizes import in_shape_of, size_along

RULES = RuleTable()
_ATTRS = ("strides", "padding", "data_format", "dilations")
_TO_NHWC, _TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]
_MAX_QUICK_WIDTH = 14  # for wider filters, oneDNN's kernel for their gradient is up to 90 times slower


def _register_family(forward: str, for_input: str, for_filter: str, attr_names: tuple[str, ...]) -> None:
    def kernel(op_type: str, op: Step, *inputs: TensorLike) -> Operand:
        attrs = op.attrs(*attr_names)
        if op_type == "Conv2DBackpropFilter" and _has_wide_filters(op):
            return _for_wide_filters(op, convert(inputs[0]), convert(inputs[2]))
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
        if forward == "Conv2D" and _has_wide_filters(op) and _spans_the_image(op):
            return _with_columns_as_channels(op, grad)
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
    return is_plain and max(op.get_attr("dilations")) == 1 and is_known(shape) and shape[1] > _MAX_QUICK_WIDTH


def _spans_the_image(op: Step) -> bool:
    """As the filters for text do."""
    x, filters = (value.static_shape for value in op.inputs)
    return op.get_attr("padding") == b"VALID" and x is not None and filters is not None and x[2] == filters[1]


def _with_columns_as_channels(op: Step, grad: Operand) -> Gradients:
    x, filters = op.inputs
    height, width, channels, count = [size_along(filters, axis) for axis in range(4)]
    rows = ops.reshape(x, ops.pack([size_along(x, 0), size_along(x, 1), 1, width * channels]))
    taps = ops.reshape(filters, [height, 1, width * channels, count])
    settings = [1, op.get_attr("strides")[1], 1, 1], op.get_attr("padding")
    return (
        lambda: ops.reshape(ops.conv2d_backprop_input(value_shape(rows), taps, grad, *settings), value_shape(x)),
        lambda: ops.reshape(ops.conv2d_backprop_filter(rows, value_shape(taps), grad, *settings), value_shape(filters)),
    )


def _for_wide_filters(op: Step, x: Operand, grad: Operand) -> Operand:
    """The filters' gradient, from narrow ones: low filters are turned upright, and tall ones are cut into strips."""
    (_, down, across, _), padding = op.get_attr("strides"), op.get_attr("padding")
    height, width, channels, count = op.inputs[1].static_shape or ()
    assert height is not None and width is not None
    if height <= _MAX_QUICK_WIDTH:
        x, grad = (ops.transpose(value, [0, 2, 1, 3]) for value in (x, grad))
        upright = ops.conv2d_backprop_filter(x, [width, height, channels, count], grad, [1, across, down, 1], padding)
        return ops.transpose(upright, [1, 0, 2, 3])
    last_top, last_left = (size_along(grad, 1) - 1) * down, (size_along(grad, 2) - 1) * across  # of the last window
    if padding == b"SAME":
        margins = [
            ops.maximum(end - size_along(x, axis), 0) for axis, end in ((1, last_top + height), (2, last_left + width))
        ]
        x = ops.pad(x, [[0, 0], *[[margin // 2, margin - margin // 2] for margin in margins], [0, 0]])
    strips = []
    for left in range(0, width, _MAX_QUICK_WIDTH):
        columns = min(_MAX_QUICK_WIDTH, width - left)
        pixels, sizes = x[:, :, left : left + last_left + columns], [height, columns, channels, count]
        strips.append(ops.conv2d_backprop_filter(pixels, sizes, grad, [1, down, across, 1], "VALID"))
    return ops.concat_v2(strips, 1)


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
