from functools import partial

import numpy as np
from helpers.gradient_check import case, normal, spaced

from tf_cffi import ops

IMAGES, VOLUMES = spaced(2, 4, 5, 4), spaced(1, 3, 4, 3, 2, dtype=np.float32)
POOLED, POOLED_3D = normal(2, 2, 5, 4), normal(1, 2, 4, 2, 2, dtype=np.float32)
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
EXPLICIT = WINDOW | {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 1, 1, 0, 0, 0]}
CHANNELS = {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2], "padding": "VALID"}
WINDOW_3D = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 2, 1, 2, 1], "padding": "SAME"}
ENDS = {"known": ("shape", "nothing")}


def with_windows(pool, *windows):
    return lambda x: [pool(x, **window) for window in windows]


def after_pooling(pool, kernel, x, incoming, window):
    return case(lambda x, g: kernel(x, pool(x, **window), g, **window), x, incoming, known=("nothing",))


def fractional(pool):
    settings = {"pooling_ratio": [1, 1.4, 1.7, 1], "deterministic": True, "seed": 1, "seed2": 2}
    return case(
        lambda x: [pool(x, overlapping=flag, **settings)[0] for flag in (False, True)], IMAGES, second=False, **ENDS
    )


def dilated(x, filters):
    return ops.dilation2d(x, filters, [1, 2, 1, 1], [1, 1, 2, 1], "SAME")


CASES = {
    "FractionalAvgPool": [fractional(ops.fractional_avg_pool)],
    "FractionalMaxPool": [fractional(ops.fractional_max_pool)],
    "Dilation2D": [case(dilated, IMAGES, normal(2, 2, 4), second=False, **ENDS)],
    "AvgPool": [case(with_windows(ops.avg_pool, WINDOW, WINDOW | {"padding": "VALID"}), IMAGES, **ENDS)],
    "AvgPool3D": [case(partial(ops.avg_pool3d, **WINDOW_3D), VOLUMES, **ENDS)],
    "AvgPoolGrad": [case(partial(ops.avg_pool_grad, IMAGES.shape, **WINDOW), POOLED, **ENDS)],
    "AvgPool3DGrad": [case(partial(ops.avg_pool3d_grad, VOLUMES.shape, **WINDOW_3D), POOLED_3D, **ENDS)],
    "MaxPool": [case(with_windows(ops.max_pool, WINDOW, EXPLICIT, CHANNELS), IMAGES, **ENDS)],
    "MaxPoolV2": [case(with_windows(ops.max_pool_v2, WINDOW, CHANNELS), IMAGES, **ENDS)],
    "MaxPool3D": [case(partial(ops.max_pool3d, **WINDOW_3D), VOLUMES, **ENDS)],
    "MaxPoolWithArgmax": [case(partial(ops.max_pool_with_argmax, **WINDOW), IMAGES, **ENDS)],
    "MaxPoolGrad": [after_pooling(ops.max_pool, ops.max_pool_grad, IMAGES, POOLED, WINDOW)],
    "MaxPoolGradV2": [after_pooling(ops.max_pool_v2, ops.max_pool_grad_v2, IMAGES, POOLED, WINDOW)],
    "MaxPool3DGrad": [after_pooling(ops.max_pool3d, ops.max_pool3d_grad, VOLUMES, POOLED_3D, WINDOW_3D)],
    "MaxPoolGradGrad": [after_pooling(ops.max_pool, ops.max_pool_grad_grad, IMAGES, IMAGES / 9, WINDOW)],
    "MaxPoolGradGradV2": [after_pooling(ops.max_pool_v2, ops.max_pool_grad_grad_v2, IMAGES, IMAGES / 9, WINDOW)],
    "MaxPool3DGradGrad": [after_pooling(ops.max_pool3d, ops.max_pool3d_grad_grad, VOLUMES, VOLUMES / 9, WINDOW_3D)],
}
