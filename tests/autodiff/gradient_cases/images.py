import itertools
from functools import partial

import numpy as np
from helpers.gradient_check import case, normal

import tf_cffi as tf
from tf_cffi import ops

IMAGES, RESIZED = normal(2, 3, 5, 2, dtype=np.float32), normal(2, 7, 3, 2, dtype=np.float32)
BOXES, OWNERS = np.float32([[0.1, 0.15, 0.8, 0.7], [1.2, 0.9, 0.15, 0.3]]), [1, 0]
WARPS = np.float32([[0.9, -0.6, 0.7, 0.5, 1.2, -1.3, 0.02, -0.03], [2, 0, -3, 0, 0.5, 0, 0, 0]])
ENDS = {"known": ("shape", "nothing")}


def every_sampling(kernel, second_input):
    return lambda x: [kernel(x, second_input, *flags) for flags in ((False, False), (True, False), (False, True))]


def crops(images, boxes):
    return [ops.crop_and_resize(images, boxes, OWNERS, [2, 3], method, 0.5) for method in ("bilinear", "nearest")]


def uncropped(incoming, boxes):
    return ops.crop_and_resize_grad_image(incoming, boxes, OWNERS, IMAGES.shape, tf.float32)


def filtered(x):
    kinds = ("lanczos3", True), ("triangle", False)
    return [ops.scale_and_translate(x, [7, 3], [2.1, 0.6], [0.3, -0.2], *kind) for kind in kinds]


def unfiltered(incoming):
    return ops.scale_and_translate_grad(incoming, IMAGES, [2.1, 0.6], [0.3, -0.2], "gaussian")


def warped_v2(x):
    return ops.image_projective_transform_v2(x, WARPS[:1], [4, 6], "BILINEAR")


def warped_v3(x, fill):
    modes = itertools.product(("BILINEAR", "NEAREST"), ("CONSTANT", "REFLECT", "WRAP", "NEAREST"))
    return [ops.image_projective_transform_v3(x, WARPS, [4, 6], fill, *mode) for mode in modes]


resize_case = partial(case, **ENDS)
CASES = {
    "ResizeBilinear": [resize_case(every_sampling(ops.resize_bilinear, [7, 3]), IMAGES)],
    "ResizeBicubic": [resize_case(every_sampling(ops.resize_bicubic, [7, 3]), IMAGES)],
    "ResizeNearestNeighbor": [resize_case(every_sampling(ops.resize_nearest_neighbor, [7, 3]), normal(2, 3, 5, 2))],
    "ResizeBilinearGrad": [resize_case(partial(ops.resize_bilinear_grad, align_corners=True), RESIZED, IMAGES)],
    "ResizeBicubicGrad": [resize_case(ops.resize_bicubic_grad, RESIZED, IMAGES)],
    "ResizeNearestNeighborGrad": [resize_case(partial(ops.resize_nearest_neighbor_grad, size=[3, 5]), RESIZED)],
    "ResizeArea": [resize_case(lambda x: [ops.resize_area(x, [7, 3], flag) for flag in (False, True)], IMAGES)],
    "ScaleAndTranslate": [resize_case(filtered, IMAGES)],
    "ScaleAndTranslateGrad": [resize_case(unfiltered, RESIZED)],
    "ImageProjectiveTransformV2": [resize_case(warped_v2, IMAGES)],
    "ImageProjectiveTransformV3": [case(warped_v3, IMAGES, np.float32(0.5), second=False, known=("rank",))],
    "CropAndResize": [
        resize_case(crops, IMAGES, BOXES, second=False),
        resize_case(partial(crops, boxes=BOXES), IMAGES),
    ],
    "CropAndResizeGradImage": [resize_case(uncropped, normal(2, 2, 3, 2, dtype=np.float32), BOXES, second=False)],
}
