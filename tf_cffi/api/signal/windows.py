"""Raised cosine windows."""

from __future__ import annotations

import math

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike, as_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside
from ..axis_sizes import Size, as_size, larger
from ..casting import cast


def hann_window(
    window_length: TensorLike, periodic: TensorLike = True, dtype: DTypeLike = dtypes.float32, name: str | None = None
) -> Operand:
    """The Hann window. A periodic one of even length lacks the last point of the symmetric window."""
    return _raised_cosine(0.5, window_length, periodic, dtype, name)


def hamming_window(
    window_length: TensorLike, periodic: TensorLike = True, dtype: DTypeLike = dtypes.float32, name: str | None = None
) -> Operand:
    """The Hamming window, with `periodic` as in `hann_window`."""
    return _raised_cosine(0.54, window_length, periodic, dtype, name)


def _raised_cosine(
    mean: float, window_length: TensorLike, periodic: TensorLike, dtype: DTypeLike, name: str | None
) -> Operand:
    if not as_dtype(dtype).is_floating:
        raise ValueError(f"a window needs a floating-point dtype, not {as_dtype(dtype).name}")
    length = as_size(window_length, "window_length")
    extra: Size = cast(periodic, dtypes.int32) if isinstance(periodic, Operand) else int(bool(periodic))
    # As in TensorFlow, and unlike SciPy, a window of odd length is always symmetric.
    period = length - 1 + extra * (1 - length % 2)
    with beside(window_length, periodic):
        # Counted from the peak, so that a window of one point is 1.
        offsets = counting(length) - as_double(period) / 2
    turn = 2 * math.pi / as_double(larger(period, 1))
    return ops.cast(mean + (1 - mean) * ops.cos(offsets * turn), dtype, name=name)


def as_double(size: Size) -> float | Operand:
    return float(size) if isinstance(size, int) else cast(size, dtypes.float64)


def counting(size: Size) -> Operand:
    """0, 1, ... below `size`, as float64."""
    return ops.cast(ops.range(0, size, 1), dtypes.float64)
