"""Resizing and cropping, which are linear in the image."""

from __future__ import annotations

from ... import ops
from ...api.casting import at_least_single, cast
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import apply
from ..registry import Gradients, RuleTable, Step
from ..sparse import value_shape

RULES = RuleTable()
_SAMPLING = ("align_corners", "half_pixel_centers")


def _height_and_width(images: Operand) -> TensorLike:
    sizes = images.static_shape[1:3] if images.static_shape else (None,)
    return ops.shape(images)[1:3] if None in sizes else sizes


@RULES.register("ResizeBilinear", "ResizeBicubic")
def _interpolated(op: Step, grad: Operand) -> Gradients:
    images = op.inputs[0]
    return cast(apply(f"{op.type}Grad", (grad, at_least_single(images)), op.attrs(*_SAMPLING)), images.dtype), None


@RULES.register("ResizeNearestNeighbor")
def _nearest(op: Step, grad: Operand) -> Gradients:
    return ops.resize_nearest_neighbor_grad(grad, _height_and_width(op.inputs[0]), **op.attrs(*_SAMPLING)), None


@RULES.register("ResizeBilinearGrad", "ResizeBicubicGrad", "ResizeNearestNeighborGrad")
def _resize_grad(op: Step, grad: Operand) -> Gradients:
    """The second input only tells the size."""
    resize = op.type.removesuffix("Grad")
    return lambda: apply(resize, (grad, _height_and_width(op.inputs[0])), op.attrs(*_SAMPLING)), None


def _for_boxes(op: Step, crops_grad: Operand, images: Operand) -> Operand:
    boxes, owners = op.inputs[1:3]
    if op.get_attr("method") == b"nearest":
        return ops.zeros_like(boxes)
    return ops.crop_and_resize_grad_boxes(crops_grad, images, boxes, owners)


@RULES.register("CropAndResize")
def _crop(op: Step, grad: Operand) -> Gradients:
    images, boxes, owners, _ = op.inputs

    def for_images() -> Operand:
        sizes, method = value_shape(images), op.get_attr("method")
        return cast(ops.crop_and_resize_grad_image(grad, boxes, owners, sizes, dtypes.float32, method), images.dtype)

    return for_images, lambda: _for_boxes(op, grad, images), None, None


@RULES.register("CropAndResizeGradImage")
def _crop_grad(op: Step, grad: Operand) -> Gradients:
    incoming, boxes, owners, _ = op.inputs
    return (
        lambda: ops.crop_and_resize(grad, boxes, owners, _height_and_width(incoming), op.get_attr("method")),
        lambda: _for_boxes(op, incoming, grad),
        None,
        None,
    )
