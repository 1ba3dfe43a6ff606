"""Resizing, cropping and warping, which are linear in the image."""

from __future__ import annotations

from ... import ops
from ...api.casting import at_least_single, cast
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import apply, convert
from ..registry import Gradients, RuleTable, Step
from ..sparse import value_shape
from .patches import sizes_of

RULES = RuleTable()
_SAMPLING = ("align_corners", "half_pixel_centers")
_FILTERING = ("kernel_type", "antialias")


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


@RULES.register("ScaleAndTranslate")
def _filtered(op: Step, grad: Operand) -> Gradients:
    images, _, scale, shift = op.inputs
    found = ops.scale_and_translate_grad(grad, cast(images, dtypes.float32), scale, shift, **op.attrs(*_FILTERING))
    return cast(found, images.dtype), None, None, None


@RULES.register("ScaleAndTranslateGrad")
def _filtered_grad(op: Step, grad: Operand) -> Gradients:
    incoming, _, scale, shift = op.inputs
    size = _height_and_width(incoming)
    return ops.scale_and_translate(grad, size, scale, shift, **op.attrs(*_FILTERING)), None, None, None


@RULES.register("ResizeArea")
def _area(op: Step, grad: Operand) -> Gradients:
    """Each axis is multiplied by a matrix, which shows when the op is applied to an identity matrix."""
    images = op.inputs[0]
    for axis, equation in ((1, "nywc,yh->nhwc"), (2, "nhxc,xw->nhwc")):
        old, new = sizes_of(images)[axis], sizes_of(op.outputs[0])[axis]
        identity = ops.one_hot(ops.range(0, convert(old, near=[grad]), 1), old, 1.0, 0.0)
        weights = ops.resize_area(identity[None, :, None], [new, 1], op.get_attr("align_corners"))
        grad = ops.einsum([grad, ops.reshape(weights, [new, old])], equation)
    return cast(grad, images.dtype), None


@RULES.register("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def _warped(op: Step, grad: Operand) -> Gradients:
    """A new pixel mixes at most one old pixel of each class: an even or odd row, and an even or odd column.

    Warping a mask of each class gives that pixel's weight. Warping the mask times the row or column tells which it is.
    """
    images, transforms, size = op.inputs[:3]
    batch, height, width, _ = sizes = sizes_of(images)
    rows, columns = (ops.range(0, convert(length, near=[grad]), 1) for length in (height, width))
    rows = ops.expand_dims(rows, 1)
    masks = ops.one_hot(rows % 2 * 2 + columns % 2, 4, 1, 0)
    probe = cast(ops.concat_v2([masks, masks * rows[..., None], masks * columns[:, None]], -1), dtypes.float32)
    probes = ops.broadcast_to(probe, [ops.shape(transforms)[0], height, width, 12])
    warped = ops.image_projective_transform_v2(probes, transforms, size, **op.attrs("interpolation", "fill_mode"))
    weights, *weighted = ops.split(-1, ops.stop_gradient(warped), 3)
    row, column = (cast(ops.round(ops.div_no_nan(part, weights)), dtypes.int32) for part in weighted)
    owners = ops.reshape(ops.range(0, convert(batch, near=[grad]), 1), [-1, 1, 1, 1])
    weights = cast(weights, grad.dtype)

    def for_images() -> Operand:
        shares, pixels = weights[..., None] * grad[..., None, :], (owners * height + row) * width + column
        return ops.reshape(ops.unsorted_segment_sum(shares, pixels, batch * height * width), sizes)

    def for_fill_value() -> Operand:
        return cast(ops.sum(grad * (1 - ops.sum(weights, -1, True)), [0, 1, 2, 3]), dtypes.float32)

    return (for_images, None, None, for_fill_value)[: len(op.inputs)]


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
