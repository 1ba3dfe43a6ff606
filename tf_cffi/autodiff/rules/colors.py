"""Contrast, hue and saturation, and the conversions between RGB and HSV. Of equal channels, the first counts."""

from __future__ import annotations

from ... import ops
from ...api.casting import cast
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step

RULES = RuleTable()


def _over_channels(x: Operand) -> Operand:
    return ops.sum(x, -1, True)


def _channels(x: Operand) -> list[Operand]:
    return list(ops.split(-1, x, 3))


def _for_scalar(terms: Operand, scalar: Operand) -> Operand:
    return cast(ops.sum(ops.reshape(terms, [-1]), 0), scalar.dtype)


def _extremes(rgb: Operand) -> tuple[Operand, Operand, Operand, Operand]:
    """Each pixel's greatest and least value, and masks of the channels that hold them."""
    is_top, is_bottom = (cast(ops.one_hot(find(rgb, -1), 3, 1, 0), rgb.dtype) for find in (ops.arg_max, ops.arg_min))
    return _over_channels(rgb * is_top), _over_channels(rgb * is_bottom), is_top, is_bottom


def _back_to_rgb(rgb: Operand, hsv_grad: Operand) -> Operand:
    """With the spread c = top - bottom: v = top, s = c / top, and 6 h = (next channel - last channel) / c + const."""
    top, bottom, is_top, is_bottom = _extremes(rgb)
    for_hue, for_saturation, for_value = _channels(hsv_grad)
    signs = ops.roll(is_top, 1, -1) - ops.roll(is_top, 2, -1)
    slope = ops.div_no_nan(_over_channels(rgb * signs), top - bottom)
    through_hue = ops.div_no_nan(for_hue, (top - bottom) * 6) * (signs - slope * (is_top - is_bottom))
    per_top = ops.div_no_nan(for_saturation, ops.relu(top))  # without a positive channel, the saturation is 0
    return through_hue + per_top * (ops.div_no_nan(bottom, top) * is_top - is_bottom) + for_value * is_top


def _back_to_hsv(hsv: Operand, rgb_grad: Operand) -> Operand:
    """Each channel is v (1 - s + s share), where its share is a trapezoid in the hue."""
    hue, saturation, value = _channels(hsv)
    distance = hue * 6 - [3, 2, 4]
    ramp = abs(distance) * [1, -1, -1] + [-1, 2, 2]
    lack = ops.minimum(ops.relu(ramp), 1) - 1
    slope = ops.sign(distance) * [6, -6, -6] * cast((ramp > 0) & (ramp < 1), hsv.dtype)
    parts = slope * saturation * value, lack * value, lack * saturation + 1
    return ops.concat_v2([_over_channels(rgb_grad * part) for part in parts], -1)


@RULES.register("RGBToHSV")
def _rgb_to_hsv(op: Step, grad: Operand) -> Gradients:
    return _back_to_rgb(op.inputs[0], grad)


@RULES.register("HSVToRGB")
def _hsv_to_rgb(op: Step, grad: Operand) -> Gradients:
    return _back_to_hsv(op.inputs[0], grad)


@RULES.register("AdjustHue")
def _hue(op: Step, grad: Operand) -> Gradients:
    """An offset of all three channels passes through the op, so the pixels may be moved to where HSV is defined."""
    before, after = (rgb - ops.min(rgb, -1, True) + 1 for rgb in (op.inputs[0], op.outputs[0]))
    hsv_grad = _back_to_hsv(ops.rgb_to_hsv(after), grad)
    return lambda: _back_to_rgb(before, hsv_grad), lambda: _for_scalar(hsv_grad[..., 0], op.inputs[1])


@RULES.register("AdjustSaturation")
def _saturation(op: Step, grad: Operand) -> Gradients:
    """The result is top + ratio (rgb - top), where the ratio is the factor until the least channel reaches 0."""
    rgb, factor = op.inputs[0], cast(op.inputs[1], grad.dtype)
    top, bottom, is_top, is_bottom = _extremes(rgb)
    has_colour = cast((top > 0) & (factor >= 0), grad.dtype)
    is_full = has_colour * cast(factor * (top - bottom) > top, grad.dtype)
    is_scaled, per_spread = has_colour - is_full, ops.div_no_nan(is_full, top - bottom)
    ratio, for_ratio = is_scaled * factor + per_spread * top, _over_channels(grad * (rgb - top))

    def for_pixels() -> Operand:
        through_limit = for_ratio * ops.square(per_spread) * (top * is_bottom - bottom * is_top)
        return grad * ratio + (1 - ratio) * _over_channels(grad) * is_top + through_limit

    return for_pixels, lambda: _for_scalar(for_ratio * is_scaled, op.inputs[1])


@RULES.register("AdjustContrastv2")
def _contrast(op: Step, grad: Operand) -> Gradients:
    images, factor = op.inputs
    return (
        lambda: ops.adjust_contrastv2(grad, factor),  # the map is linear and symmetric
        lambda: _for_scalar(grad * (images - ops.mean(images, [-3, -2], True)), factor),
    )
