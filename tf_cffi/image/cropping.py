"""Cutting parts out of images, and putting zeros around them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import ops
from ..api.casting import cast
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import constant_value
from .sizes import (
    HEIGHT,
    Number,
    Size,
    as_float,
    as_size,
    declared,
    provided,
    ranked_images,
    sizes_of,
    smaller,
    static_sizes,
    truncated,
)


def crop_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Operand:
    """The part of each image that has the target size, and its top left corner at the offsets."""
    image = ranked_images(image, offset_height, offset_width, target_height, target_width)
    corner, target = _corner(offset_height, offset_width), target_size(target_height, target_width)
    for start, length, limit in zip(corner, target, static_sizes(image)[HEIGHT:], strict=False):
        if isinstance(length, Operand):  # to Slice, -1 would mean all the rest
            image = provided(image, length > 0, "target_height and target_width must be positive")
        elif isinstance(start, int) and limit is not None:
            provided(image, start + length <= limit, "The box must lie inside the image")
    return _cropped(image, corner, target)


def pad_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Operand:
    """Zeros of the target size, in which each image has its top left corner at the offsets."""
    image = ranked_images(image, offset_height, offset_width, target_height, target_width)
    corner, target = _corner(offset_height, offset_width), target_size(target_height, target_width)
    return padded(image, sizes_of(image)[HEIGHT:-1], corner, target)


def resize_with_crop_or_pad(image: TensorLike, target_height: TensorLike, target_width: TensorLike) -> Operand:
    """Each image at the target size without rescaling: it is cropped or padded evenly on both sides."""
    image = ranked_images(image, target_height, target_width)
    target = target_size(target_height, target_width)
    for length in target:
        image = provided(image, length > 0, "target_height and target_width must be positive")
    own = sizes_of(image)[HEIGHT:-1]
    kept = list(map(smaller, own, target))
    return padded(_cropped(image, _centred(kept, own), kept), kept, _centred(kept, target), target)


def central_crop(image: TensorLike, central_fraction: TensorLike) -> Operand:
    """The middle of each image, with this fraction of its height and of its width."""
    image = ranked_images(image, central_fraction)
    known = constant_value(central_fraction) if isinstance(central_fraction, Operand) else central_fraction
    fraction: Number = cast(central_fraction, dtypes.float64) if known is None else float(known)
    image = provided(image, (fraction > 0) & (fraction <= 1), "central_fraction must be above 0 and at most 1")
    own = sizes_of(image)[HEIGHT:-1]
    lengths = [as_float(length, dtypes.float64) for length in own]
    margins = [truncated((length - length * fraction) / 2) for length in lengths]
    return _cropped(image, margins, [length - 2 * margin for length, margin in zip(own, margins, strict=True)])


def extract_patches(
    images: TensorLike,
    sizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Operand:
    """For each place of a sliding window over a batch, the pixels in the window, flattened into the last axis."""
    if math.prod(map(int, sizes)) >= 2**31:  # the kernel aborts where the size of its result overflows
        raise ValueError(f"A patch must have fewer than 2**31 pixels, but sizes is {sizes}")
    return ops.extract_image_patches(images, sizes, strides, rates, padding, name)


def target_size(height: TensorLike, width: TensorLike) -> list[Size]:
    return [as_size(height, "target_height"), as_size(width, "target_width")]


def padded(images: Operand, own: Sequence[Size], corner: Sequence[Size], target: Sequence[Size]) -> Operand:
    """Images of the height and width `own`, at `corner` among zeros."""
    margins = [[start, total - length - start] for start, length, total in zip(corner, own, target, strict=True)]
    for _, rest in margins:
        provided(images, isinstance(rest, Operand) or rest >= 0, "The image at its offset must fit into the target")
    shape = static_sizes(images)
    if not all(isinstance(margin, int) and margin == 0 for pair in margins for margin in pair) or not images.is_plain:
        images = ops.pad(images, [*[[0, 0]] * (len(shape) - 3), *margins, [0, 0]])
    return declared(images, [*shape[:HEIGHT], *target, shape[-1]])


def _cropped(images: Operand, corner: Sequence[Size], target: Sequence[Size]) -> Operand:
    shape = static_sizes(images)
    batch_axes = len(shape) - 3
    part = ops.slice(images, [*[0] * batch_axes, *corner, 0], [*[-1] * batch_axes, *target, -1])
    return declared(part, [*shape[:HEIGHT], *target, shape[-1]])


def _corner(row: TensorLike, column: TensorLike) -> list[Size]:
    return [as_size(row, "offset_height", 0), as_size(column, "offset_width", 0)]


def _centred(inner: Sequence[Size], outer: Sequence[Size]) -> list[Size]:
    return [(total - length) // 2 for length, total in zip(inner, outer, strict=True)]
