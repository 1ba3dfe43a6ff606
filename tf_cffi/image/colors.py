"""Colour spaces, and adjustments of brightness and colour. Integer images are adjusted as floats, and rounded back."""

from __future__ import annotations

import numpy as np

from .. import ops
from ..api.arguments import as_operand, rank_of
from ..api.casting import cast
from ..core import dtypes
from ..core.dtypes import DType
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import convert, peek_constant
from .conversion import convert_image_dtype
from .sizes import as_images, as_number, declared, product, provided, sizes_of

hsv_to_rgb, rgb_to_hsv = ops.hsv_to_rgb, ops.rgb_to_hsv

# A row for each input channel, by ITU-R BT.601.
_GRAY_OF_RGB = [[0.2989], [0.587], [0.114]]
_YUV_OF_RGB = [[0.299, -0.14714119, 0.61497538], [0.587, -0.28886916, -0.51496512], [0.114, 0.43601035, -0.10001026]]
_RGB_OF_YUV = [[1.0, 1.0, 1.0], [0.0, -0.394642334, 2.03206185], [1.13988303, -0.58062185, 0.0]]


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Operand:
    """Adds `delta`, on a scale on which white is 1."""
    image = as_operand(image, delta)
    floats = _as_floats(image)
    return _restored(ops.add_v2(floats, as_number(delta, floats.dtype, image)), image.dtype)


def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Operand:
    """Multiplies each value's distance from the mean of its channel in its image."""
    images = as_operand(images, contrast_factor)
    factor = as_number(contrast_factor, dtypes.float32, images)
    return _restored(ops.adjust_contrastv2(convert_image_dtype(images, dtypes.float32), factor), images.dtype)


def adjust_gamma(image: TensorLike, gamma: TensorLike = 1, gain: TensorLike = 1) -> Operand:
    """`gain * image**gamma`, on a scale on which white is 1."""
    image = as_operand(image, gamma, gain)
    floats = _as_floats(image)
    gamma = as_number(gamma, floats.dtype, image)
    known = peek_constant(gamma) if isinstance(gamma, Operand) else gamma
    holds = ops.all(ops.reshape(gamma >= 0, [-1]), 0) if known is None else bool(np.all(known >= 0))
    powers = ops.pow(provided(floats, holds, "gamma must not be negative"), gamma)
    return _restored(ops.mul(powers, as_number(gain, floats.dtype, image)), image.dtype)


def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Operand:
    """Turns the hues of an RGB image by `delta`, from -1 to 1, where 1 is a full turn."""
    image = as_operand(image, delta)
    turn = as_number(delta, dtypes.float32, image)
    if isinstance(turn, Operand) or abs(turn) > 1:  # the kernel takes whole turns off one by one, maybe for ever
        turn = ops.truncate_mod(convert(turn, dtypes.float32, near=(image,)), 1.0)
    turned = ops.adjust_hue(convert_image_dtype(image, dtypes.float32), turn)
    return convert_image_dtype(turned, image.dtype, name=name)


def adjust_saturation(image: TensorLike, saturation_factor: TensorLike, name: str | None = None) -> Operand:
    """Multiplies the saturation of an RGB image."""
    image = as_operand(image, saturation_factor)
    factor = as_number(saturation_factor, dtypes.float32, image)
    adjusted = ops.adjust_saturation(convert_image_dtype(image, dtypes.float32), factor)
    return convert_image_dtype(adjusted, image.dtype, name=name)


def per_image_standardization(image: TensorLike) -> Operand:
    """Each image in float32, with a mean of 0 and a variance of 1. A uniform image becomes zeros."""
    floats, axes = cast(as_images(image, ranks=None), dtypes.float32), [-3, -2, -1]
    count = ops.prod(ops.shape(floats)[-3:], 0) if floats.static_shape is None else product(sizes_of(floats)[-3:])
    least = ops.reciprocal(ops.cast(count, dtypes.float32)) if isinstance(count, Operand) else 1 / count
    centred = ops.sub(floats, ops.mean(floats, axes, True))
    result = ops.mul(centred, ops.rsqrt(ops.maximum(ops.mean(ops.square(centred), axes, True), least)))
    return result if floats.static_shape is None else declared(result, floats.static_shape)


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Operand:
    """The luminance, as the one channel of the last axis."""
    images = as_operand(images)
    gray = _mixed(convert_image_dtype(images, dtypes.float32), _GRAY_OF_RGB)
    return convert_image_dtype(gray, images.dtype, name=name)


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Operand:
    """Three copies of the one channel of the last axis."""
    gray = _with_channels(as_operand(images), 1)
    rank = rank_of(gray)
    return ops.tile(gray, [*[1] * (rank - 1), 3] if isinstance(rank, int) else ops.one_hot(rank - 1, rank, 3, 1), name)


def rgb_to_yuv(images: TensorLike) -> Operand:
    """Float RGB images, from 0 to 1, as luminance and two colour differences."""
    return _mixed(as_operand(images), _YUV_OF_RGB)


def yuv_to_rgb(images: TensorLike) -> Operand:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(as_operand(images), _RGB_OF_YUV)


def _as_floats(images: Operand) -> Operand:
    return images if images.dtype is dtypes.float16 else convert_image_dtype(images, dtypes.float32)


def _restored(floats: Operand, dtype: DType) -> Operand:
    return convert_image_dtype(floats, dtype, saturate=True)


def _with_channels(images: Operand, count: int) -> Operand:
    shape, demand = images.static_shape, f"The last axis of these images must have the size {count}"
    if shape is None:
        return provided(images, ops.equal(ops.shape(images)[-1], count), demand)
    provided(images, shape[-1:] in ((count,), (None,)), demand)
    return images if shape[-1] else ops.ensure_shape(images, [*shape[:-1], count])


def _mixed(images: Operand, weights: list[list[float]]) -> Operand:
    """Each pixel times a matrix."""
    images, count = _with_channels(images, 3), len(weights[0])
    if not (images.dtype.is_floating or images.dtype.is_complex):
        raise TypeError(f"This conversion needs floats, not {images.dtype.name}: use convert_image_dtype first")
    pixels = ops.mat_mul(ops.reshape(images, [-1, 3]), weights)
    if images.static_shape is None:
        return ops.reshape(pixels, ops.concat_v2([ops.shape(images)[:-1], [count]], 0))
    sizes = [*sizes_of(images)[:-1], count]
    return declared(ops.reshape(pixels, sizes), sizes)
