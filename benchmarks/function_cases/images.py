"""`tf.image`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case


class Inputs:
    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        random, side = np.random.default_rng(0), max(side, 12)
        pixels = random.random((side, side, 3), np.float32)
        self.side, self.half = side, side // 2
        self.image, self.other, self.gray = make(pixels), make(pixels[::-1].copy()), make(pixels[..., :1].copy())
        self.bytes, self.batch = make((pixels * 255).astype(np.uint8)), make(np.stack([pixels, pixels]))
        corners = np.sort(random.random((side, 2, 2), np.float32), 1).reshape(side, 4)
        self.boxes, self.scores = make(corners), make(random.random(side, np.float32))
        self.owners, self.colors = make(np.zeros(side, np.int32)), make(np.ones((1, 4), np.float32))
        self.batch_boxes = make(np.stack([corners, corners]))
        self.class_boxes, self.class_scores = make(corners[None, :, None]), make(pixels[None, 0])
        self.files: dict[str, Any] = {}

    def file(self, tf: Any, codec: str) -> Any:
        if codec not in self.files:
            self.files[codec] = getattr(tf.image, codec)(self.bytes)
        return self.files[codec]


def _of(names: str, arguments: Callable[[Inputs], Any]) -> dict[str, Case]:
    def case(name: str) -> Case:
        return lambda tf, x: getattr(tf.image, name)(*arguments(x))

    return {name: case(name) for name in names.split()}


def _resize(method: str, antialias: bool = False) -> Case:
    return lambda tf, x: tf.image.resize(x.image, [x.half, x.half], method, antialias=antialias)


CASES: dict[str, Case] = {
    **_of("flip_left_right flip_up_down transpose rot90 total_variation", lambda x: [x.image]),
    **_of("random_flip_left_right random_flip_up_down per_image_standardization", lambda x: [x.image]),
    **_of("rgb_to_grayscale rgb_to_hsv hsv_to_rgb rgb_to_yuv yuv_to_rgb", lambda x: [x.image]),
    **_of("grayscale_to_rgb", lambda x: [x.gray]),
    **_of("image_gradients sobel_edges", lambda x: [x.batch]),
    **_of("adjust_brightness adjust_contrast adjust_gamma adjust_hue adjust_saturation", lambda x: [x.image, 0.4]),
    **_of("random_brightness random_hue central_crop", lambda x: [x.image, 0.4]),
    **_of("random_contrast random_saturation", lambda x: [x.image, 0.5, 1.5]),
    **_of("random_crop", lambda x: [x.image, [x.half, x.half, 3]]),
    **_of("crop_to_bounding_box", lambda x: [x.image, 1, 2, x.half, x.half]),
    **_of("pad_to_bounding_box", lambda x: [x.image, 1, 2, x.side + 4, x.side + 4]),
    **_of("resize_with_crop_or_pad resize_with_pad", lambda x: [x.image, x.half, x.side + 4]),
    **_of("psnr ssim", lambda x: [x.image, x.other, 1.0]),
    **_of("convert_image_dtype", lambda x: [x.bytes, "float32"]),
    **_of("encode_jpeg encode_png", lambda x: [x.bytes]),
    **_of("extract_patches", lambda x: [x.batch, [1, 3, 3, 1], [1, 3, 3, 1], [1, 1, 1, 1], "VALID"]),
    **_of("crop_and_resize", lambda x: [x.batch, x.boxes, x.owners, [7, 7]]),
    **_of("draw_bounding_boxes", lambda x: [x.batch, x.batch_boxes, x.colors]),
    **_of("non_max_suppression", lambda x: [x.boxes, x.scores, 10]),
    **_of("combined_non_max_suppression", lambda x: [x.class_boxes, x.class_scores, 5, 10]),
    **{f"resize, {method}": _resize(method) for method in ("bilinear", "nearest", "bicubic", "area", "lanczos3")},
    "resize, antialiased": _resize("bilinear", antialias=True),
    "adjust_brightness, uint8": lambda tf, x: tf.image.adjust_brightness(x.bytes, 0.1),
    "convert_image_dtype, saturating": lambda tf, x: tf.image.convert_image_dtype(x.image, "uint8", True),
    "random_flip_left_right, batch": lambda tf, x: tf.image.random_flip_left_right(x.batch),
    "decode_jpeg": lambda tf, x: tf.image.decode_jpeg(x.file(tf, "encode_jpeg")),
    "decode_png": lambda tf, x: tf.image.decode_png(x.file(tf, "encode_png")),
    "decode_image": lambda tf, x: tf.image.decode_image(x.file(tf, "encode_jpeg")),
}
