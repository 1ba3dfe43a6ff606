"""Bounding boxes, each of which is (top, left, bottom, right)."""

from __future__ import annotations

import math

from .. import ops
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import Results, convert
from .sizes import as_size, provided, smaller

_MAX_PADDED_BOXES = 2**24  # the kernel ends the process if it cannot allocate them


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_indices: TensorLike,
    crop_size: TensorLike,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Operand:
    """Each box of the image with its index, rescaled to `crop_size`. Coordinates from 0 to 1 span the image."""
    return ops.crop_and_resize(image, boxes, box_indices, crop_size, method, extrapolation_value, name)


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, colors: TensorLike | None, name: str | None = None
) -> Operand:
    """A batch of float images with the outlines of each one's boxes, which take the rows of `colors` in turn."""
    if colors is None:
        return ops.draw_bounding_boxes(images, boxes, name)
    return ops.draw_bounding_boxes_v2(images, boxes, colors, name)


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Operand:
    """The indices of the best boxes, without those that overlap a better one by more than `iou_threshold`."""
    return ops.non_max_suppression_v3(boxes, scores, max_output_size, iou_threshold, score_threshold, name)


def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: TensorLike,
    max_total_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Results:
    """`non_max_suppression` for each class and each image of a batch: padded boxes, scores and classes, and counts."""
    per_class, total = (
        as_size(max_output_size_per_class, "max_output_size_per_class"),
        as_size(max_total_size, "max_total_size"),
    )
    padded_size = smaller(per_class, total) if pad_per_class else total
    boxes = provided(
        convert(boxes, dtypes.float32, near=(scores, per_class, total)),
        padded_size <= _MAX_PADDED_BOXES,
        "The results must be padded to at most 2**24 boxes: lower max_total_size",
    )
    limits = per_class, total, iou_threshold, score_threshold
    return ops.combined_non_max_suppression(boxes, scores, *limits, pad_per_class, clip_boxes, name)
