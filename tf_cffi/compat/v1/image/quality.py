"""Measuring and lowering the quality of images."""

from __future__ import annotations

from collections.abc import Sequence

from .... import ops
from ....api.random.distributions import random_uniform
from ....core import dtypes
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert
from ....image.conversion import convert_image_dtype
from ....image.similarity import comparable, ssim_factors
from ....image.sizes import HEIGHT, ranked_images, sizes_of


def ssim_multiscale(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Operand:
    """The structural similarity over several scales (Wang et al., 2003), each half the size of the one before."""
    x, y, peak = comparable(img1, img2, max_val)
    terms = []
    for scale in range(len(power_factors)):
        if scale:
            x, y = _halved(x), _halved(y)
        luminance, structure = ssim_factors(x, y, peak, filter_size, filter_sigma, k1, k2)
        is_last = scale == len(power_factors) - 1
        terms.append(ops.relu(ops.mean(luminance * structure if is_last else structure, [-3, -2])))
    return ops.mean(ops.prod(ops.pack(terms, -1) ** list(power_factors), -1), -1)


def _halved(images: Operand) -> Operand:
    sizes = sizes_of(ranked_images(images, ranks=(4, 3, 5)))
    height, width, channels = sizes[HEIGHT:]
    batch = ops.avg_pool(ops.reshape(images, [-1, height, width, channels]), [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    return ops.reshape(batch, [*sizes[:HEIGHT], (height + 1) // 2, (width + 1) // 2, channels])


def adjust_jpeg_quality(image: TensorLike, jpeg_quality: TensorLike, name: str | None = None) -> Operand:
    """The image as it is after being stored as a JPEG of this quality, from 0 to 100."""
    image = convert(image, near=[jpeg_quality])
    stored = ops.encode_jpeg_variable_quality(convert_image_dtype(image, dtypes.uint8), jpeg_quality)
    return convert_image_dtype(ops.decode_jpeg(stored), image.dtype, name=name)


def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Operand:
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError(f"The qualities must rise within 0 to 100, unlike {min_jpeg_quality} and {max_jpeg_quality}")
    return adjust_jpeg_quality(image, random_uniform([], min_jpeg_quality, max_jpeg_quality, dtypes.int32, seed))
