"""How alike two images are."""

from __future__ import annotations

import math

import numpy as np

from .. import ops
from ..api.casting import cast
from ..core import dtypes, shapes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import convert
from .conversion import convert_image_dtype
from .edges import each_channel_filtered, for_channels
from .sizes import HEIGHT, Size, as_images, as_size, declared, provided, sizes_of


def psnr(a: TensorLike, b: TensorLike, max_val: TensorLike, name: str | None = None) -> Operand:
    """The peak signal-to-noise ratio of each pair of images, in decibels. `max_val` is the range of their values."""
    a, b, peak = comparable(a, b, max_val)
    error = ops.mean(ops.squared_difference(a, b), [-3, -2, -1])
    return ops.mul(ops.log(peak) * 2 - ops.log(error), 10 / math.log(10), name)


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    filter_size: TensorLike = 11,
    filter_sigma: TensorLike = 1.5,
    k1: TensorLike = 0.01,
    k2: TensorLike = 0.03,
    return_index_map: bool = False,
) -> Operand:
    """The structural similarity (Wang et al., 2004) of each pair of images, which is 1 for equal ones.

    It is averaged over the channels and, unless `return_index_map` is set, over the places of a Gaussian window.
    """
    luminance, structure = ssim_factors(*comparable(img1, img2, max_val), filter_size, filter_sigma, k1, k2)
    return ops.mean(luminance * structure, -1 if return_index_map else [-3, -2, -1])


def ssim_factors(
    x: Operand,
    y: Operand,
    peak: Operand,
    filter_size: TensorLike,
    filter_sigma: TensorLike,
    k1: TensorLike,
    k2: TensorLike,
) -> tuple[Operand, Operand]:
    """How alike the luminance is in each window, and how alike the contrast and the structure are."""
    window = as_size(filter_size, "filter_size")
    pairs = zip(_image_sizes(x), _image_sizes(y), strict=True)
    height, width, channels = (own if isinstance(own, int) else other for own, other in pairs)
    fits, demand = (height >= window) & (width >= window), "The images must be at least as large as filter_size"
    if isinstance(window, Operand):  # before its weights are made
        window = provided(window, fits, demand)
    else:
        x = provided(x, fits, demand)
    weights = _gaussian(window, filter_sigma, x)
    filters = [for_channels(ops.reshape(weights, shape), channels) for shape in ([-1, 1, 1, 1], [1, -1, 1, 1])]
    inner = [height - window + 1, width - window + 1, channels]

    def local_mean(images: Operand) -> Operand:
        shape = images.static_shape
        batch = images if shape and len(shape) == 4 else ops.reshape(images, [-1, height, width, channels])
        means = each_channel_filtered(each_channel_filtered(batch, filters[0]), filters[1])
        if shape is None:
            return ops.reshape(means, ops.concat_v2([ops.shape(images)[:HEIGHT], inner], 0))
        means = means if len(shape) == 4 else ops.reshape(means, [*sizes_of(images)[:HEIGHT], *inner])
        return declared(means, [*shape[:HEIGHT], *inner])

    mean_x, mean_y = local_mean(x), local_mean(y)
    cross, squares = mean_x * mean_y * 2, ops.square(mean_x) + ops.square(mean_y)
    covariance, variances = local_mean(x * y) * 2 - cross, local_mean(ops.square(x) + ops.square(y)) - squares
    c1, c2 = ops.square(peak * k1), ops.square(peak * k2)
    return (cross + c1) / (squares + c1), (covariance + c2) / (variances + c2)


def comparable(first: TensorLike, second: TensorLike, max_val: TensorLike) -> tuple[Operand, Operand, Operand]:
    """The images and their range in float32. Batch axes may broadcast, but not those of an image."""
    first, second = as_images(first, second, ranks=None), as_images(second, first, ranks=None)
    peak = cast(convert(max_val, near=(first, second)), first.dtype)
    own, other = (images.static_shape and images.static_shape[HEIGHT:] for images in (first, second))
    demand = "The two images must have the same height, width and channels"
    if not shapes.compatible(own, other):
        raise ValueError(f"{demand}, not {own} and {other}")
    if not (shapes.is_known(own) and shapes.is_known(other)):
        same = ops.equal(ops.shape(first)[HEIGHT:], ops.shape(second)[HEIGHT:], incompatible_shape_error=False)
        first = provided(first, ops.all(ops.reshape(same, [-1]), 0), demand)
    first, second, peak = (convert_image_dtype(value, dtypes.float32) for value in (first, second, peak))
    return first, second, peak


def _image_sizes(images: Operand) -> list[Size]:
    if images.static_shape is None:
        return list(ops.unpack(ops.shape(images)[HEIGHT:], 3))
    return sizes_of(images)[HEIGHT:]


def _gaussian(size: Size, sigma: TensorLike, near: Operand) -> Operand:
    """Weights that sum to 1. A window is their outer product, so it is applied along one axis after the other."""
    if isinstance(size, int):
        offsets = convert(np.arange(size, dtype=np.float32) - np.float32((size - 1) / 2), near=(near, sigma))
    else:
        offsets = ops.cast(ops.range(1 - size, size, 2), dtypes.float32) / 2
    return ops.softmax(ops.square(offsets / sigma) * -0.5)
