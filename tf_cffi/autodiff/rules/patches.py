"""The windows of a batch of images as an array of their own, and the way back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ... import ops
from ...core import shapes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert
from ..registry import Gradients, RuleTable, Step

RULES = RuleTable()


def sizes_of(x: Operand) -> list[TensorLike]:
    """The four sizes of a batch of images or a filter: ints where they are known."""
    if shapes.is_known(x.static_shape):
        return list(x.static_shape)
    computed = ops.unpack(ops.shape(x), 4)
    return [late if size is None else size for size, late in zip(x.static_shape or [None] * 4, computed, strict=True)]


def window_pixels(images: Operand, outputs: Operand, taps: Sequence[TensorLike], attrs: Mapping[str, Any]) -> Operand:
    """For each (output row, output column, window row, window column), the number of the pixel, or -1 in the padding.

    `attrs` are those of an NHWC Conv2D.
    """
    sizes, counts = sizes_of(images), sizes_of(outputs)
    positions = []
    for axis, shape in ((1, [-1, 1, taps[0], 1]), (2, [-1, 1, taps[1]])):
        stride, rate, window = attrs["strides"][axis], attrs["dilations"][axis], taps[axis - 1]
        starts, offsets = (ops.range(0, convert(limit, near=[images]), 1) for limit in (counts[axis], window))
        position = ops.expand_dims(starts * stride, 1) + offsets * rate
        if attrs["padding"] == b"EXPLICIT":
            position -= attrs["explicit_paddings"][2 * axis]
        elif attrs["padding"] == b"SAME":
            overhang = (counts[axis] - 1) * stride + (window - 1) * rate + 1 - sizes[axis]
            position -= ops.maximum(convert(overhang, near=[images]), 0) // 2
        positions.append(ops.reshape(position, shape))
    rows, columns = positions
    inside = (rows >= 0) & (rows < sizes[1]) & (columns >= 0) & (columns < sizes[2])
    return ops.select_v2(inside, rows * sizes[2] + columns, -1)


def gather_patches(images: Operand, pixels: Operand) -> Operand:
    """The values of these pixels, with the shape (batch, pixel, channel)."""
    batch, height, width, channels = sizes_of(images)
    after_a_zero = ops.pad(ops.reshape(images, [batch, height * width, channels]), [[0, 0], [1, 0], [0, 0]])
    return ops.gather_v2(after_a_zero, ops.reshape(pixels + 1, [-1]), 1)


def scatter_patches(patches: Operand, pixels: Operand, images: Operand) -> Operand:
    """The transpose of `gather_patches`: adds each value to its pixel, in an array of the shape of `images`."""
    batch, height, width, channels = sizes = sizes_of(images)
    by_pixel = ops.transpose(ops.reshape(patches, [batch, ops.size(pixels), channels]), [1, 0, 2])
    sums = ops.unsorted_segment_sum(by_pixel, ops.reshape(pixels, [-1]), height * width)
    return ops.reshape(ops.transpose(sums, [1, 0, 2]), sizes)


@RULES.register("ExtractImagePatches")
def _extract_image_patches(op: Step, grad: Operand) -> Gradients:
    attrs = op.attrs("strides", "padding") | {"dilations": op.get_attr("rates")}
    return scatter_patches(grad, window_pixels(op.inputs[0], grad, op.get_attr("ksizes")[1:3], attrs), op.inputs[0])
