"""Differences between neighbouring pixels."""

from __future__ import annotations

import numpy as np

from .. import ops
from ..api.arguments import as_operand
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from .sizes import Size, as_images, declared, provided, ranked_images, sizes_of

_SOBEL_DOWN = np.outer([-1, 0, 1], [1, 2, 1])
_SOBEL = np.stack([_SOBEL_DOWN, _SOBEL_DOWN.T], -1)[:, :, None]


def image_gradients(image: TensorLike) -> tuple[Operand, Operand]:
    """For a batch, the steps to the next row and to the next column, which are zero in the last of each."""
    image = ranked_images(image, ranks=[4])
    down, right = _steps(image)
    shape = image.static_shape or ()
    return (
        declared(ops.pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), shape),
        declared(ops.pad(right, [[0, 0], [0, 0], [0, 1], [0, 0]]), shape),
    )


def total_variation(images: TensorLike, name: str | None = None) -> Operand:
    """For each image, the sum of the absolute differences between neighbouring pixels."""
    down, right = (ops.sum(abs(steps), [-3, -2, -1]) for steps in _steps(as_images(images)))
    return ops.add_v2(down, right, name)


def _steps(images: Operand) -> tuple[Operand, Operand]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def sobel_edges(image: TensorLike) -> Operand:
    """For a float batch, the Sobel filters down and to the right, along a new last axis. Borders are mirrored."""
    image = ranked_images(as_operand(image), ranks=[4])
    provided(image, image.dtype.is_floating, f"sobel_edges needs floats, not {image.dtype.name}")
    sizes = sizes_of(image)
    framed = ops.mirror_pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    edges = each_channel_filtered(framed, for_channels(_SOBEL.astype(image.dtype.numpy), sizes[-1]))
    return declared(ops.reshape(edges, [*sizes, 2]), [*sizes, 2])


def for_channels(filters: TensorLike, channels: Size) -> TensorLike:
    """Filters of the shape (height, width, 1, count), repeated for each channel."""
    is_known = isinstance(channels, int) and isinstance(filters, np.ndarray)
    return filters.repeat(channels, 2) if is_known else ops.tile(filters, [1, 1, channels, 1])


def each_channel_filtered(batch: Operand, filters: TensorLike) -> Operand:
    return ops.depthwise_conv2d_native(batch, filters, [1, 1, 1, 1], "VALID")
