"""Rescaling images as TensorFlow 1 does: pixels are sampled at their upper left corners."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .... import ops
from ....api.arguments import named
from ....api.casting import cast
from ....core import dtypes
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....image import resizing
from ....image.sizes import HEIGHT, Size, as_sizes, ranked_images, static_sizes


class ResizeMethod:
    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


resize_area = ops.resize_area


def resize_bilinear(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Operand:
    return ops.resize_bilinear(images, size, align_corners, half_pixel_centers, name)


def resize_nearest_neighbor(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Operand:
    return ops.resize_nearest_neighbor(images, size, align_corners, half_pixel_centers, name)


def resize_bicubic(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Operand:
    return ops.resize_bicubic(images, size, align_corners, half_pixel_centers, name)


_KERNELS: dict[int, Callable[..., Operand]] = {
    ResizeMethod.BILINEAR: resize_bilinear,
    ResizeMethod.NEAREST_NEIGHBOR: resize_nearest_neighbor,
    ResizeMethod.BICUBIC: resize_bicubic,
    ResizeMethod.AREA: resize_area,
}


def resize(
    images: TensorLike,
    size: TensorLike,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Operand:
    """An image or a batch at the `size` (height, width). One that is known to have that size keeps its dtype too."""
    if method not in _KERNELS:
        raise ValueError(f"The method of resizing must be one of tf.image.ResizeMethod, not {method!r}")
    images, target = ranked_images(images, size), as_sizes(size, 2, "size")
    if preserve_aspect_ratio:
        target = resizing.fitted_size(images, target)
    if _has_size(images, target):
        return named(images, name)
    return named(
        resizing.resized_by(lambda batch: _KERNELS[method](batch, target, align_corners), images, target), name
    )


def _has_size(images: Operand, size: Sequence[Size]) -> bool:
    return all(isinstance(length, int) for length in size) and static_sizes(images)[HEIGHT:-1] == tuple(size)


def resize_image_with_pad(
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Operand:
    def in_floats(images: Operand, size: Sequence[Size]) -> Operand:
        resized = resize(images, size, method, align_corners)
        return resized if method == ResizeMethod.NEAREST_NEIGHBOR else cast(resized, dtypes.float32)

    return resizing.fitted_and_padded(in_floats, image, target_height, target_width)


resize_images = resize
