"""Cutting a signal into overlapping frames, and adding frames up again."""

from __future__ import annotations

import math

from ... import ops
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import MAX_RANK, positive_axis
from ...dispatch import beside, convert
from ..arguments import rank_of, size_of
from ..axis_sizes import (
    Size,
    as_size,
    cropped,
    larger,
    padded,
    product,
    require_rank,
    reshaped,
    resized,
    sizes_of,
    smaller,
    static_size,
)

_LARGEST_TRIED_BLOCK = 1024  # larger blocks are copied no faster


def frame(
    signal: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: TensorLike = -1,
    name: str | None = None,
) -> Operand:
    """`signal` with `axis` replaced by two axes: the frames, which start `frame_step` apart, and their samples.

    Frames that would reach past the end are dropped, or with `pad_end` filled up with `pad_value`.
    """
    x = require_rank(convert(signal, near=(frame_length, frame_step, pad_value, axis)), 1, "the signal")
    length, step = as_size(frame_length, "frame_length"), as_size(frame_step, "frame_step", 1)
    place, rank = as_size(axis, "axis", -MAX_RANK), rank_of(x)
    place = positive_axis(place, rank) if isinstance(place, int) and isinstance(rank, int) else _counted(place, x)
    return frames_of(x, length, step, place, pad_value if pad_end else None, name)


def _counted(axis: Size, x: Operand) -> Operand:
    """An axis as counted from the start. The run fails if there is no such axis."""
    return ops.range(0, ops.rank(x), 1)[axis]


def frames_of(
    x: Operand, length: Size, step: Size, axis: Size, fill: TensorLike | None, name: str | None = None
) -> Operand:
    """Frames are gathered in the largest blocks that they are made of, which is far quicker than sample by sample."""
    samples, block = size_of(x, axis), _common_divisor(length, step)
    if fill is None:
        count, blocks = larger((samples - length) // step + 1, 0), samples // block
    else:
        count = -(-samples // step)
        blocks = ((count - 1) * step + length) * smaller(count, 1) // block
    before, after = sizes_of(x, None, axis), [] if static_size(axis) == -1 else sizes_of(x, axis + 1, None)
    whole = cropped(x, axis, blocks * block) if fill is None else resized(x, axis, blocks * block, fill)
    with beside(x):
        picks = _positions(count, step // block, length // block * smaller(count, 1))
    gathered = ops.gather_v2(reshaped(whole, [product(before), blocks, block * product(after)]), picks, 1)
    result = reshaped(gathered, before, [count, length], after, name=name)
    if x.static_shape is not None and isinstance(axis, int):
        shape, place = x.static_shape, axis % len(x.static_shape)
        result.set_shape([*shape[:place], static_size(count), static_size(length), *shape[place + 1 :]])
    elif x.static_shape is not None:
        result.set_shape([None] * (len(x.static_shape) + 1))
    return result


def _common_divisor(length: Size, step: Size) -> Size:
    if isinstance(length, int) and isinstance(step, int):
        return math.gcd(length, step)
    tried = ops.range(1, ops.clip_by_value(smaller(length, step), 1, _LARGEST_TRIED_BLOCK) + 1, 1)
    return ops.max(ops.select_v2(ops.equal(length % tried + step % tried, 0), tried, 1), 0)


def _positions(count: Size, step: Size, length: Size) -> Operand:
    """A row of `length` consecutive numbers for each of `count` starts that lie `step` apart."""
    return ops.expand_dims(ops.range(0, count, 1) * step, 1) + ops.range(0, length, 1)


def overlap_and_add(signal: TensorLike, frame_step: TensorLike, name: str | None = None) -> Operand:
    """The sum of frames of shape `[..., frames, samples]`, each of which starts `frame_step` after the last."""
    frames = require_rank(convert(signal, near=(frame_step,)), 2, "the frames")
    return overlapped(frames, as_size(frame_step, "frame_step", 1), name)


def overlapped(frames: Operand, step: Size, name: str | None) -> Operand:
    batch, count, length = sizes_of(frames, None, -2), size_of(frames, -2), size_of(frames, -1)
    rows, samples = product(batch), larger((count - 1) * step + length, 0)
    # Blocks of one step either coincide or lie apart. A lone frame needs no gap after it.
    block = larger(smaller(step, samples), 1)
    parts = -(-length // block)
    blocks = larger(count + parts - 1, 0)
    pieces = reshaped(padded(frames, -1, parts * block), [rows, count, parts, block])
    with beside(frames):
        places = _positions(count, 1, parts)
    sums = ops.unsorted_segment_sum(ops.transpose(pieces, [1, 2, 0, 3]), places, blocks)
    joined = reshaped(ops.transpose(sums, [1, 0, 2]), [rows, blocks * block])
    result = reshaped(resized(joined, 1, samples), batch, [samples], name=name)
    if frames.static_shape is not None:
        result.set_shape([*frames.static_shape[:-2], static_size(samples)])
    return result
