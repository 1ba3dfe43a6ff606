"""`tf.image` against the official package, on generated calls."""

import numpy as np
import pytest
from helpers.generated_calls import FLOATS, INTEGERS, Call, Recipes

recipes = Recipes(dialect=2)
PIXELS = ("float32", "float32", "float32", "uint8", "uint8", "float64", "float16", "int32", "uint16")
METHODS = ("bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")


def add(names, **options):
    return recipes.add(" ".join(f"image.{name}" for name in names.split()), **{"differs": is_documented, **options})


def is_documented(aspect, call, ours, theirs):
    if has_a_gradient_only_here(aspect, call, ours, theirs) and call.inputs[0].dtype == "float16":
        return "bicubic" in [argument for argument in call.arguments if isinstance(argument, str)]
    if aspect == "gradient" and isinstance(ours.gradients, list) and call.inputs[0].dtype == "float64":
        pairs = zip(ours.gradients, theirs.gradients, strict=True)  # both computed these in float32
        return all(a is b if a is None or b is None else np.allclose(a, b, 1e-5, 1e-5) for a, b in pairs)
    # Unknown ranks, and dtypes for which the official composition lacks a kernel.
    unknown = any(given.static_shape is None for given in call.inputs)
    return aspect == "accepts" and (unknown or call.inputs[0].dtype not in ("float32", "uint8"))


def has_a_gradient_only_here(aspect, call, ours, theirs):
    return aspect == "gradient" and theirs.gradients[0] is None and isinstance(ours.gradients, list)


def pixels(draw, shape, dtype=PIXELS):
    dtype = dtype if isinstance(dtype, str) else draw.choice(*dtype)
    if dtype in FLOATS:
        return draw.random.random(shape).astype(dtype)
    return draw.random.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def images(draw, dtype=PIXELS, channels=(1, 2, 3, 3), ranks=(3, 4), least=1):
    sides = draw.integer(least, 12), draw.integer(least, 12)
    shape = (*(draw.integer(1, 3) for _ in range(draw.choice(*ranks) - 3)), *sides, draw.choice(*channels))
    return draw.fed(pixels(draw, shape, dtype))


def ranked(draw, **options):
    """Images whose rank is unknown only if it is 3."""
    x = images(draw, **options)
    if x.static_shape is None and x.ndim != 3:
        x.static_shape = [None] * x.ndim
    return x


def is_sized(x):
    return x.static_shape == list(x.shape)


def length(draw, low=1, high=14):
    return draw.maybe_fed(draw.integer(low, high) if draw.flag(0.97) else low - 1)


def number(draw, low, high):
    return draw.maybe_fed(float(draw.random.uniform(low, high)), "float32")


@add("resize")
def resize(draw):
    size = draw.choice([length(draw), length(draw)], draw.maybe_fed((draw.integer(1, 14), draw.integer(1, 14))))
    return Call(ranked(draw), size, draw.choice(*METHODS), preserve_aspect_ratio=draw.flag(0.3), antialias=draw.flag())


@add("resize_with_pad")
def resize_with_pad(draw):
    x = ranked(draw)
    # With an unknown size, the official rounding is the same only for divisors with an exact reciprocal.
    target = [length(draw) if is_sized(x) else draw.choice(4, 8, 16, draw.fed(11, "int32")) for _ in range(2)]
    return Call(x, *target, draw.choice(*METHODS), draw.flag())


@add("resize_with_crop_or_pad")
def to_a_target(draw):
    return Call(ranked(draw), length(draw), length(draw))


@add("crop_to_bounding_box")
def crop(draw):
    return Call(ranked(draw, least=4), length(draw, 0, 3), length(draw, 0, 3), length(draw, 1, 5), length(draw, 1, 5))


@add("pad_to_bounding_box")
def pad(draw):
    return Call(ranked(draw), length(draw, 0, 3), length(draw, 0, 3), length(draw, 9, 16), length(draw, 9, 16))


@add("central_crop")
def central_crop(draw):
    x = ranked(draw)
    inexact = (0.8, 0.6, 0.9) if is_sized(x) else ()  # with an unknown size, officially rounded to float32
    return Call(x, draw.maybe_fed(draw.choice(0.875, 0.5, 0.33, 0.01, 1.0, 1.5, 0.0, *inexact), "float32"))


@add("flip_left_right flip_up_down transpose total_variation")
def one_or_a_batch(draw):
    return Call(images(draw, (*PIXELS, "float32", "int64"), ranks=(3, 3, 3, 4, 4, 4)))


@add("rot90")
def rot90(draw):
    return Call(ranked(draw), draw.maybe_fed(draw.integer(-5, 6)))


@add("random_flip_left_right random_flip_up_down")
def random_flip(draw):
    return Call(images(draw), seed=draw.integer(0, 99))


@add("random_crop")
def random_crop(draw):
    x = images(draw)
    size = [draw.integer(1, own + draw.flag(0.05)) for own in x.shape]
    return Call(x, draw.choice(draw.maybe_fed(size), [*map(draw.maybe_fed, size)]), seed=draw.integer(0, 99))


@add("random_brightness random_hue")
def random_offset(draw):
    return Call(images(draw, channels=[3]), draw.choice(0.0, 0.1, 0.3, 0.5, 0.7, -0.1), seed=draw.integer(0, 99))


@add("random_contrast random_saturation")
def random_factor(draw):
    x = images(draw, ("float32", "uint8", "float16"), [3])
    return Call(x, draw.choice(0, 0.5, 0.8, -1), draw.choice(0.8, 1.5, 2), draw.integer(0, 99))


@add("convert_image_dtype")
def conversion(draw):
    source, target = draw.choice(*FLOATS, *INTEGERS), draw.choice(*FLOATS, *INTEGERS)
    if "float16" in (source, target) and {source, target} & {*INTEGERS} - {"uint8", "int8", "int16"}:
        source = target = "float32"  # officially infinite
    values, saturate = pixels(draw, draw.shape(), source), draw.flag()
    saturate = saturate and not target.endswith("int64")  # officially these overflow all the same
    if source in FLOATS:
        values = (values * 3 - 1 if saturate else values * 0.9).astype(source)
    return Call(draw.fed(values), target, saturate)


@add("adjust_brightness adjust_hue")
def offset(draw):
    return Call(images(draw, channels=[3], ranks=(3, 4, 5)), number(draw, -1, 1))


@add("adjust_contrast adjust_saturation")
def factor(draw):
    return Call(images(draw, channels=[3], ranks=(3, 4, 5)), number(draw, 0, 3))


@add("adjust_gamma")
def gamma(draw):
    return Call(images(draw, ("float32", "uint8", "float64")), number(draw, -0.2, 3), number(draw, 0.5, 2))


@add("per_image_standardization")
def standardization(draw):
    return Call(images(draw, ranks=(3, 4, 5)))


@add("hsv_to_rgb", differs=has_a_gradient_only_here)
@add("rgb_to_grayscale rgb_to_hsv rgb_to_yuv yuv_to_rgb")
def colour_space(draw):
    return Call(images(draw, channels=(3, 3, 3, 3, 3, 3, 2), ranks=(3, 4, 5)))


@add("grayscale_to_rgb")
def gray(draw):
    return Call(images(draw, channels=(1, 1, 1, 1, 3), ranks=(3, 4, 5)))


@add("image_gradients sobel_edges")
def edges(draw):
    return Call(images(draw, ranks=[4]))


@add("extract_patches")
def patches(draw):
    sizes, strides, rates = ([1, draw.integer(1, 3), draw.integer(1, 3), 1] for _ in range(3))
    return Call(images(draw, ranks=[4], least=7), sizes, strides, rates, draw.choice("SAME", "VALID"))


@add("psnr ssim")
def similarity(draw):
    x = images(draw, ("float32", "uint8", "float64"), ranks=(3, 4, 5), least=4)
    y = draw.fed(pixels(draw, draw.choice(x.shape, x.shape, x.shape, x.shape[-3:], (*x.shape[:-1], 1)), x.dtype))
    peak = 255 if x.dtype == "uint8" else draw.maybe_fed(draw.choice(1.0, 2.0), "float32")
    if draw.name.endswith("psnr"):
        return Call(x, y, peak)
    return Call(x, y, peak, draw.integer(2, 5), draw.choice(1.5, 0.8), 0.02, 0.2, return_index_map=draw.flag())


def boxes(draw, *batch):
    return draw.fed(np.sort(draw.random.uniform(-0.1, 1.1, (*batch, 2, 2)), -2).reshape(*batch, 4), "float32")


@add("crop_and_resize")
def crop_and_resize(draw):
    x, count = images(draw, ranks=[4]), draw.integer(0, 3)
    owners = draw.fed(draw.random.integers(0, x.shape[0], count), "int32")
    size = draw.maybe_fed([draw.integer(1, 4), draw.integer(1, 4)])
    method, corners = draw.choice("bilinear", "nearest"), boxes(draw, count)
    # Officially, "nearest" has the bilinear gradient for its boxes, in place of zeros.
    return Call(x, corners if method == "bilinear" else corners.value, owners, size, method, draw.choice(0.0, 0.5))


@add("draw_bounding_boxes")
def outlines(draw):
    x = images(draw, ("float32", "float16"), channels=(1, 3, 4), ranks=[4])
    return Call(x, boxes(draw, x.shape[0], 2), draw.choice(None, draw.fed(pixels(draw, (2, 4), "float32"))))


@add("non_max_suppression")
def suppression(draw):
    count = draw.integer(0, 9)
    thresholds = [number(draw, 0, 1), number(draw, 0, 0.5)][: draw.integer(0, 2)]
    return Call(boxes(draw, count), draw.fed(pixels(draw, count, "float32")), length(draw, 1, 5), *thresholds)


@add("combined_non_max_suppression")
def combined_suppression(draw):
    scores = draw.fed(pixels(draw, (2, 6, 3), "float32"))
    options = {"pad_per_class": draw.flag(), "clip_boxes": draw.flag(), "iou_threshold": number(draw, 0, 1)}
    return Call(boxes(draw, 2, 6, draw.choice(1, 3)), scores, draw.integer(1, 3), draw.integer(1, 9), **options)


@add("encode_jpeg")
def jpeg(draw):
    return Call(images(draw, "uint8", (1, 3), [3]), quality=draw.integer(1, 100), progressive=draw.flag())


@add("encode_png")
def png(draw):
    return Call(images(draw, ("uint8", "uint16"), (1, 2, 3, 4)), draw.integer(-1, 9))


def decoding(tf, name):
    def round_trip(x, codec, **options):
        return getattr(tf.image, name.removeprefix("image."))(getattr(tf.image, codec)(x), **options)

    return round_trip


@add("decode_jpeg decode_png decode_image", function=decoding)
def decode(draw):
    options = {"channels": draw.choice(0, 1, 3)}
    if draw.name.endswith("image"):
        dtype = draw.choice("uint8", "uint16", "float32", "float64", "int32")
        options = {"channels": draw.choice(None, 1, 3), "dtype": dtype, "expand_animations": draw.flag()}
    return Call(images(draw, "uint8", (1, 3), [3]), draw.choice("encode_jpeg", "encode_png"), **options)


BY_ONEDNN = ("image.ssim", "image.sobel_edges")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.kernels] * (name in BY_ONEDNN)) for name in recipes]
)
def test_namesake(official, name):
    recipes.check(official, name)
