"""Flipping, transposing and rotating images."""

from __future__ import annotations

import functools

from .. import ops
from ..api import arrays
from ..api.arguments import named
from ..control.branches import switch_case
from ..core import shapes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import beside
from .sizes import HEIGHT, WIDTH, as_images, as_size, declared, product, sizes_of


def flip_left_right(image: TensorLike) -> Operand:
    """Each image with its columns in reverse order."""
    return flipped(as_images(image), WIDTH)


def flip_up_down(image: TensorLike) -> Operand:
    """Each image with its rows in reverse order."""
    return flipped(as_images(image), HEIGHT)


def transpose(image: TensorLike, name: str | None = None) -> Operand:
    """Each image with its rows as columns."""
    image = as_images(image)
    if image.static_shape is None:
        batch_axes = ops.rank(image) - 3
        return ops.transpose(image, ops.concat_v2([ops.range(0, batch_axes, 1), batch_axes + [1, 0, 2]], 0), name)  # noqa: RUF005
    return arrays.transpose(image, [1, 0, 2] if len(image.static_shape) == 3 else [0, 2, 1, 3], name)


def rot90(image: TensorLike, k: TensorLike = 1, name: str | None = None) -> Operand:
    """Each image after `k` quarter turns counter-clockwise."""
    image = as_images(image, k)
    turns = as_size(k, "k", -(2**31)) % 4
    if isinstance(turns, int):
        return named(_turned(image, turns), name)
    with beside(image, turns):
        result: Operand = switch_case(turns, [functools.partial(_turned, image, n) for n in range(4)], name=name)
    return result


def _turned(images: Operand, turns: int) -> Operand:
    if turns in (1, 2):
        images = flipped(images, WIDTH)
    if turns in (2, 3):
        images = flipped(images, HEIGHT)
    return transpose(images) if turns % 2 else named(images, None)


def flipped(images: Operand, axis: int) -> Operand:
    """The kernel moves whole blocks of memory only if it reverses the middle one of three axes."""
    shape = images.static_shape
    if shape is None or (len(shape) == 3 and axis == WIDTH):
        return ops.reverse_v2(images, [axis])
    sizes = sizes_of(images)
    blocks = ops.reshape(images, [product(sizes[:axis]), sizes[axis], product(sizes[axis + 1 :])])
    result = ops.reshape(ops.reverse_v2(blocks, [1]), sizes)
    return result if shapes.is_known(shape) else declared(result, shape)
