"""Mel filter banks and cepstral coefficients, with the conventions of HTK."""

from __future__ import annotations

from ... import ops
from ...core import dtypes
from ...core.dtypes import DType, DTypeLike, as_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside, convert, peek_constant
from ..arguments import size_of
from ..axis_sizes import Size, as_size, larger, require_rank, static_size
from ..casting import cast
from .cosine import second_type
from .fourier import real_signal
from .windows import as_double


def linear_to_mel_weight_matrix(
    num_mel_bins: TensorLike = 20,
    num_spectrogram_bins: TensorLike = 129,
    sample_rate: TensorLike = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Operand:
    """A matrix of shape `[num_spectrogram_bins, num_mel_bins]`, whose columns are triangles with peaks of 1."""
    dtype, bands = as_dtype(dtype), as_size(num_mel_bins, "num_mel_bins", 1)
    bins = as_size(num_spectrogram_bins, "num_spectrogram_bins", 1)
    if not dtype.is_floating:
        raise ValueError(f"mel weights need a floating-point dtype, not {dtype.name}")
    if not 0 <= lower_edge_hertz < upper_edge_hertz:
        raise ValueError(f"the edges must rise from 0 Hz or more, but are {lower_edge_hertz} and {upper_edge_hertz}")
    if (rate := peek_constant(sample_rate)) is not None and not upper_edge_hertz <= rate / 2:
        raise ValueError(f"upper_edge_hertz is {upper_edge_hertz}, which is above half the sample_rate of {rate}")
    inner = dtypes.float64 if dtype is dtypes.float64 else dtypes.float32
    with beside(num_mel_bins, num_spectrogram_bins, sample_rate):
        nyquist = cast(sample_rate, inner) / 2 if isinstance(sample_rate, Operand) else convert(sample_rate / 2, inner)
        mels = ops.expand_dims(_mel(_spaced(nyquist, bins, inner)), 1)
        low, high = ops.unpack(_mel(convert([float(lower_edge_hertz), float(upper_edge_hertz)], inner)), 2)
        edges = low + _spaced(high - low, bands + 2, inner)
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    weights = ops.maximum(ops.minimum((mels - left) / (peak - left), (right - mels) / (right - peak)), 0)
    weights.set_shape([static_size(bins), static_size(bands)])
    return cast(weights, dtype, name)


def _mel(hertz: Operand) -> Operand:
    return 1127 * ops.log(1 + hertz / 700)


def _spaced(last: Operand, count: Size, dtype: DType) -> Operand:
    """`count` numbers from 0 to `last`."""
    steps = larger(count - 1, 1)
    return ops.cast(ops.range(0, count, 1), dtype) * (last / (steps if isinstance(steps, int) else cast(steps, dtype)))


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: TensorLike, name: str | None = None) -> Operand:
    """All cepstral coefficients of the last axis. Speech models usually keep the first 13."""
    x = require_rank(real_signal(convert(log_mel_spectrograms)), 1, "log_mel_spectrograms")
    bands = as_size(size_of(x, -1), "the number of mel bins", 1)
    result = second_type(x, bands, (2 * as_double(bands)) ** -0.5, name=name)
    result.set_shape(x.static_shape)
    return result
