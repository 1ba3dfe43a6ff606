"""Rescaling images. Pixels are squares, sampled at their centres, unlike in the resizing ops' own defaults."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .. import ops
from ..api.arguments import named
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from .cropping import padded, target_size
from .sizes import (
    HEIGHT,
    Size,
    as_float,
    as_sizes,
    declared,
    larger,
    quotient,
    ranked_images,
    rounded,
    sizes_of,
    smaller,
    static_sizes,
    truncated,
)


class ResizeMethod:
    """The names of the methods of `resize`."""

    AREA = "area"
    BICUBIC = "bicubic"
    BILINEAR = "bilinear"
    GAUSSIAN = "gaussian"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    MITCHELLCUBIC = "mitchellcubic"
    NEAREST_NEIGHBOR = "nearest"


_METHODS = tuple(value for key, value in vars(ResizeMethod).items() if key.isupper())
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"}  # where ScaleAndTranslate has another name


def resize(
    images: TensorLike,
    size: TensorLike,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Operand:
    """An image or a batch at the `size` (height, width), in float32 unless the method is "nearest".

    With `preserve_aspect_ratio`, the result is the largest that fits into `size`. `antialias` widens the filter when
    an image shrinks, so that every pixel counts.
    """
    images = ranked_images(images, size)
    target = as_sizes(size, 2, "size")
    if preserve_aspect_ratio:
        target = fitted_size(images, target)
    return named(_resized(images, target, method, antialias), name)


def fitted_size(images: Operand, room: Sequence[Size]) -> list[Size]:
    """The largest height and width within `room` that keep the aspect ratio."""
    height, width = map(as_float, sizes_of(images)[HEIGHT:-1])
    scale = smaller(as_float(room[0]) / height, as_float(room[1]) / width)
    return [rounded(scale * height), rounded(scale * width)]


def resize_with_pad(
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Operand:
    """Each image rescaled without distortion until it just fits the target size, and centred among zeros."""
    return fitted_and_padded(lambda x, size: _resized(x, size, method, antialias), image, target_height, target_width)


def fitted_and_padded(
    rescale: Callable[[Operand, Sequence[Size]], Operand],
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Operand:
    """As `resize_with_pad`, with a function that gives images at a size."""
    image = ranked_images(image, target_height, target_width)
    target = target_size(target_height, target_width)
    own, room = list(map(as_float, sizes_of(image)[HEIGHT:-1])), list(map(as_float, target))
    shrinkage = larger(*map(quotient, own, room))
    exact = [length / shrinkage for length in own]
    corner = [truncated((total - length) / 2) for length, total in zip(exact, room, strict=True)]
    fitted = list(map(truncated, exact))
    return padded(rescale(image, fitted), fitted, corner, target)


def _resized(images: Operand, size: Sequence[Size], method: str, antialias: bool) -> Operand:
    if method not in _METHODS:
        raise ValueError(f"The method of resizing must be one of {', '.join(_METHODS)}, not {method!r}")
    return resized_by(lambda batch: _resized_batch(batch, size, method, antialias), images, size)


def resized_by(kernel: Callable[[Operand], Operand], images: Operand, size: Sequence[Size]) -> Operand:
    """An image or a batch at `size`, from a function that takes only batches."""
    shape = static_sizes(images)
    if any(isinstance(length, int) and length == 0 for length in size):
        raise ValueError(f"An image of shape {shape} is too narrow to keep its aspect ratio at this size")
    batch = kernel(images if len(shape) == 4 else ops.expand_dims(images, 0))
    return declared(batch if len(shape) == 4 else ops.squeeze(batch, [0]), [*shape[:HEIGHT], *size, shape[-1]])


def _resized_batch(batch: Operand, size: Sequence[Size], method: str, antialias: bool) -> Operand:
    if method == "nearest":
        return ops.resize_nearest_neighbor(batch, size, half_pixel_centers=True)
    if method == "area":
        return ops.resize_area(batch, size)
    if method == "bilinear" and not antialias:
        return ops.resize_bilinear(batch, size, half_pixel_centers=True)
    if method == "bicubic" and not antialias:
        return ops.resize_bicubic(batch, size, half_pixel_centers=True)
    scale = [as_float(new) / as_float(old) for new, old in zip(size, sizes_of(batch)[1:3], strict=True)]
    scale = [factor if isinstance(factor, Operand) else float(factor) for factor in scale]
    return ops.scale_and_translate(batch, size, scale, [0.0, 0.0], _FILTERS.get(method, method), bool(antialias))
