"""Discrete cosine transforms, as Fourier transforms of signals twice as long."""

from __future__ import annotations

import math

from ... import ops
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside, convert
from ..arguments import named, size_of
from ..axis_sizes import Size, as_size, cropped, require_rank, resized
from ..math.elementwise import complex, real
from .fourier import COMPLEX_DTYPES, inverse_real_transform, real_signal, real_transform
from .windows import as_double, counting

_INVERSE_TYPES = {2: 3, 3: 2}


def dct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Operand:
    """The cosine transform of type 1 to 4 over the last axis, cropped or padded to `n`, scaled as in SciPy."""
    if type not in (1, 2, 3, 4):
        raise ValueError(f"type must be 1, 2, 3 or 4, not {type!r}")
    if axis != -1:
        raise NotImplementedError(f"axis must be -1, not {axis!r}: transpose the input first")
    if norm not in (None, "ortho") or (norm and type == 1):
        raise ValueError(f"norm must be None, or 'ortho' for the types 2 to 4, not {norm!r} for type {type}")
    x = require_rank(real_signal(convert(input)), 1, "the signal")
    size = as_size(size_of(x, -1) if n is None else n, f"the length of a type {type} transform", 2 if type == 1 else 1)
    if n is not None:
        x = resized(x, -1, size)
    scale = (2 * as_double(size)) ** -0.5 if norm else 1.0
    if type == 1:
        result = real(real_transform(ops.concat_v2([x, x[..., -2:0:-1]], -1), [2 * size - 2]), name)
    elif type == 2:
        result = second_type(x, size, scale, math.sqrt(0.5) if norm else 1.0, name)
    elif type == 3:
        turns = _turns(x, size, 1, 2 * as_double(size) * scale, math.sqrt(2) if norm else 1.0)
        result = named(cropped(inverse_real_transform(ops.cast(x, turns.dtype) * turns, [2 * size]), -1, size), name)
    else:
        result = named(second_type(x, 2 * size, scale)[..., 1::2], name)
    result.set_shape(x.static_shape)
    return result


def idct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Operand:
    """The inverse of `dct`: exactly with `norm="ortho"`, and otherwise up to a factor."""
    return dct(input, _INVERSE_TYPES.get(type, type), n, axis, norm, name)


def second_type(x: Operand, size: Size, scale: float | Operand, first: float = 1.0, name: str | None = None) -> Operand:
    """The transform of type 2 times `scale`, with its first coefficient also times `first`."""
    return real(cropped(real_transform(x, [2 * size]), -1, size) * _turns(x, size, -1, 2 * scale, first), name)


def _turns(x: Operand, size: Size, direction: int, scale: float | Operand, first: float) -> Operand:
    """The factor for each frequency that shifts a signal by half a sample."""
    with beside(x):
        steps = counting(size)
    angles = steps * (direction * math.pi / 2 / as_double(size))
    cosines = ops.cos(angles) if first == 1 else ops.select_v2(steps > 0, ops.cos(angles), first)
    return ops.cast(complex(cosines * scale, ops.sin(angles) * scale), COMPLEX_DTYPES[x.dtype])
