"""Crops, boxes and patches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import image as base
from .... import ops
from ....api.arguments import either, required
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike

random_crop = base.random_crop
resize_image_with_crop_or_pad = base.resize_with_crop_or_pad
transpose_image = base.transpose


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike = None,
    crop_size: TensorLike = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: TensorLike = None,
) -> Operand:
    indices = required("box_indices", either("box_indices", box_indices, "box_ind", box_ind))
    return base.crop_and_resize(image, boxes, indices, crop_size, method, extrapolation_value, name)


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, name: str | None = None, colors: TensorLike = None
) -> Operand:
    return base.draw_bounding_boxes(images, boxes, colors, name)


def extract_image_patches(
    images: TensorLike,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Any = None,
) -> Operand:
    sizes = required("sizes", either("sizes", sizes, "ksizes", ksizes))
    return base.extract_patches(images, sizes, strides, rates, required("padding", padding), name)


def extract_glimpse(
    input: TensorLike,
    size: TensorLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Operand:
    return ops.extract_glimpse(input, size, offsets, centered, normalized, uniform_noise, name=name)


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of one of the boxes: its `begin` and `size` for `tf.slice`, and its box."""
    limits = (
        aspect_ratio_range or (0.75, 1.33),
        area_range or (0.05, 1.0),
        100 if max_attempts is None else max_attempts,
    )
    return ops.sample_distorted_bounding_box_v2(
        image_size,
        bounding_boxes,
        min_object_covered,
        seed or 0,
        seed2 or 0,
        *limits,
        bool(use_image_if_no_bounding_boxes),
        name,
    )


def non_max_suppression_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    overlap_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    name: str | None = None,
) -> Operand:
    return ops.non_max_suppression_with_overlaps(
        overlaps, scores, max_output_size, overlap_threshold, score_threshold, name
    )


def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> Any:
    return ops.non_max_suppression_v4(
        boxes, scores, max_output_size, iou_threshold, score_threshold, pad_to_max_output_size, name
    )


def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> Any:
    return ops.non_max_suppression_v5(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma, name=name
    )[:2]
