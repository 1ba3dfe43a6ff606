"""Images from the bytes of their files, and back."""

from __future__ import annotations

from .. import ops
from ..core import dtypes
from ..core.dtypes import DTypeLike, as_dtype
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from .conversion import convert_image_dtype

decode_jpeg, decode_png, encode_jpeg, encode_png = ops.decode_jpeg, ops.decode_png, ops.encode_jpeg, ops.encode_png


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: DTypeLike = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Operand:
    """Decodes a JPEG, PNG, BMP, GIF or WebP file. An animation has a first axis of frames, if `expand_animations`."""
    dtype = as_dtype(dtype)
    if dtype in (dtypes.uint8, dtypes.uint16, dtypes.float32):
        return ops.decode_image(contents, channels or 0, dtype, expand_animations, name)
    image = ops.decode_image(contents, channels or 0, dtypes.uint16, expand_animations)
    return convert_image_dtype(image, dtype, name=name)
