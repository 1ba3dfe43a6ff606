"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside, convert
from ..axis_sizes import Size, as_size, padded, require_rank, reshaped, resized
from .fourier import complex_spectrum, inverse_real_transform, real_signal, real_transform
from .framing import frames_of, overlapped
from .windows import hann_window

WindowFunction: TypeAlias = Callable[..., TensorLike]  # takes a length and the keyword `dtype`
_POWERS_OF_TWO = 2 ** np.arange(31, dtype=np.int32)


def stft(
    signals: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike | None = None,
    window_fn: WindowFunction | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Operand:
    """The spectra of windowed frames, of shape `[..., frames, fft_length // 2 + 1]`.

    `fft_length` defaults to the smallest power of two that holds a frame.
    """
    x = require_rank(real_signal(convert(signals, near=(frame_length, frame_step, fft_length))), 1, "the signal")
    length, step = as_size(frame_length, "frame_length", 1), as_size(frame_step, "frame_step", 1)
    frames = frames_of(x, length, step, -1, 0 if pad_end else None)
    return real_transform(_windowed(frames, window_fn, length), [_transform_length(fft_length, length)], name)


def inverse_stft(
    stfts: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike | None = None,
    window_fn: WindowFunction | None = hann_window,
    name: str | None = None,
) -> Operand:
    """The signal made of these spectra. To undo `stft`, take `window_fn` from `inverse_stft_window_fn`."""
    x = require_rank(complex_spectrum(convert(stfts, near=(frame_length, frame_step, fft_length))), 2, "stfts")
    length, step = as_size(frame_length, "frame_length", 1), as_size(frame_step, "frame_step", 1)
    frames = resized(inverse_real_transform(x, [_transform_length(fft_length, length)]), -1, length)
    return overlapped(_windowed(frames, window_fn, length), step, name)


def inverse_stft_window_fn(
    frame_step: TensorLike, forward_window_fn: WindowFunction = hann_window, name: str | None = None
) -> WindowFunction:
    """The `window_fn` with which `inverse_stft` restores a signal, except near its ends."""

    def inverse_window(frame_length: TensorLike, dtype: DTypeLike) -> Operand:
        length, step = as_size(frame_length, "frame_length"), as_size(frame_step, "frame_step", 1)
        window, overlaps = convert(forward_window_fn(length, dtype=dtype)), -(-length // step)
        energy = ops.sum(reshaped(padded(ops.square(window), 0, overlaps * step), [overlaps, step]), 0)
        return ops.real_div(window, resized(ops.tile(energy, [overlaps]), 0, length), name)

    return inverse_window


def _windowed(frames: Operand, window_fn: WindowFunction | None, length: Size) -> Operand:
    if window_fn is None:
        return frames
    with beside(frames):
        return frames * window_fn(length, dtype=frames.dtype)


def _transform_length(fft_length: TensorLike | None, frame_length: Size) -> Size:
    if fft_length is not None:
        return as_size(fft_length, "fft_length", 1)
    if isinstance(frame_length, int):
        return as_size(1 << (frame_length - 1).bit_length(), "fft_length")
    return ops.gather_v2(_POWERS_OF_TWO, ops.sum(ops.cast(frame_length > _POWERS_OF_TWO, dtypes.int32), 0), 0)
