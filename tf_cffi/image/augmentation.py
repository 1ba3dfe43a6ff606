"""Random changes of images. With the same seeds, each makes the choices that a graph of the official package makes."""

from __future__ import annotations

from .. import ops
from ..api.arguments import are_ints, as_operand
from ..api.casting import cast
from ..api.random.distributions import random_uniform
from ..control.branches import cond
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import beside, convert, peek_constant
from .colors import adjust_brightness, adjust_contrast, adjust_hue, adjust_saturation
from .orientation import flipped
from .sizes import HEIGHT, WIDTH, as_images, as_sizes, declared, provided, sizes_of

_CROP_DEMAND = "The size of a crop must fit into the value"


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Operand:
    """Mirrors the columns of each image with a chance of one half."""
    return _randomly_flipped(convert(as_images(image)), WIDTH, seed)


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Operand:
    """Mirrors the rows of each image with a chance of one half."""
    return _randomly_flipped(convert(as_images(image)), HEIGHT, seed)


def _randomly_flipped(images: Operand, axis: int, seed: int | None) -> Operand:
    """Officially a low draw flips a single image, and a high one an image of a batch."""
    shape = images.static_shape
    with beside(images):
        if shape is None:
            draws = random_uniform(ops.shape(images)[:HEIGHT], seed=seed)
            flips = ops.select_v2(ops.equal(ops.rank(images), 3), draws < 0.5, draws > 0.5)
            return ops.select(flips, flipped(images, axis), images)
        if len(shape) == 4:
            draws = random_uniform(sizes_of(images)[:1], seed=seed)
            return declared(ops.select(draws > 0.5, flipped(images, axis), images), shape)
        result: Operand = cond(random_uniform([], seed=seed) < 0.5, lambda: flipped(images, axis), lambda: images)
    return result


def random_crop(value: TensorLike, size: TensorLike, seed: int | None = None, name: str | None = None) -> Operand:
    """A part of the shape `size`, which has an entry for every axis, from a random place."""
    value = as_operand(value, size)
    with beside(value, size):
        if value.static_shape is None:
            count = (size.static_shape or [None])[0] if isinstance(size, Operand) else len(size)
            if count is None:
                size = cast(size, dtypes.int32)
                return ops.slice(value, _random_corner(ops.shape(value) - size, size, seed), size, name)
            value = ops.ensure_shape(value, [None] * count)
        own = sizes_of(value)
        size = as_sizes(size, len(own), "size", 0)
        room = [total - length for total, length in zip(own, size, strict=True)]
        provided(value, all(isinstance(spare, Operand) or spare >= 0 for spare in room), _CROP_DEMAND)
        return declared(ops.slice(value, _random_corner(room, size, seed), size, name), size)


def _random_corner(room: TensorLike, size: TensorLike, seed: int | None) -> Operand:
    """Offsets from 0 up to and including `room`."""
    count = [len(room)] if isinstance(room, list) else ops.shape(room)
    if are_ints(room):
        places: TensorLike = [spare + 1 for spare in room]
    else:
        room = convert(room)
        places = provided(room, ops.min(ops.minimum(room, size), 0) >= 0, _CROP_DEMAND) + 1
    return ops.floor_mod(random_uniform(count, 0, dtypes.int32.max, dtypes.int32, seed), places)


def random_brightness(image: TensorLike, max_delta: TensorLike, seed: int | None = None) -> Operand:
    """`adjust_brightness` by at most `max_delta` either way."""
    if _known(max_delta) < 0:
        raise ValueError(f"max_delta must not be negative, but is {max_delta}")
    return adjust_brightness(image, _between(-max_delta, max_delta, seed, image))


def random_hue(image: TensorLike, max_delta: TensorLike, seed: int | None = None) -> Operand:
    """`adjust_hue` by at most `max_delta` either way."""
    if _known(max_delta) < 0 or _known(max_delta) > 0.5:
        raise ValueError(f"max_delta must be from 0 to 0.5, not {max_delta}")
    return adjust_hue(image, _between(-max_delta, max_delta, seed, image))


def random_contrast(image: TensorLike, lower: TensorLike, upper: TensorLike, seed: int | None = None) -> Operand:
    """`adjust_contrast` by a factor between `lower` and `upper`."""
    return adjust_contrast(image, _factor(lower, upper, seed, image))


def random_saturation(image: TensorLike, lower: TensorLike, upper: TensorLike, seed: int | None = None) -> Operand:
    """`adjust_saturation` by a factor between `lower` and `upper`."""
    return adjust_saturation(image, _factor(lower, upper, seed, image))


def _factor(lower: TensorLike, upper: TensorLike, seed: int | None, image: TensorLike) -> Operand:
    if _known(lower) < 0 or _known(upper) <= _known(lower):
        raise ValueError(f"The factors must have 0 <= lower < upper, but are {lower} and {upper}")
    return _between(lower, upper, seed, image)


def _between(lower: TensorLike, upper: TensorLike, seed: int | None, image: TensorLike) -> Operand:
    with beside(image, lower, upper):
        return random_uniform([], lower, upper, seed=seed)


def _known(limit: TensorLike) -> float:
    """NaN, which passes every check here, if only a run can tell."""
    value = peek_constant(limit) if isinstance(limit, Operand) else limit
    return float("nan" if value is None else value)
