"""Discrete Fourier transforms over the last axis or the last two."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import apply, constant_value
from ..arguments import as_operand, named, size_of, static_axes
from ..axis_sizes import Size, as_size, padded, require_rank, static_size
from ..creation import preferring

COMPLEX_DTYPES = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}


def fft(input: TensorLike, name: str | None = None) -> Operand:
    """The transform of complex signals over the last axis."""
    return ops.fft(preferring(input, dtypes.complex64), name)


def ifft(input: TensorLike, name: str | None = None) -> Operand:
    """The inverse of `fft`."""
    return ops.ifft(preferring(input, dtypes.complex64), name)


def fft2d(input: TensorLike, name: str | None = None) -> Operand:
    """The transform of complex signals over the last two axes."""
    return ops.fft2d(preferring(input, dtypes.complex64), name)


def ifft2d(input: TensorLike, name: str | None = None) -> Operand:
    """The inverse of `fft2d`."""
    return ops.ifft2d(preferring(input, dtypes.complex64), name)


def rfft(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Operand:
    """The `n // 2 + 1` distinct frequencies of a real signal, which is first cropped or padded to `fft_length=[n]`."""
    return _forward(input_tensor, 1, fft_length, name)


def rfft2d(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Operand:
    """As `rfft`, over the last two axes. Only the last one is halved."""
    return _forward(input_tensor, 2, fft_length, name)


def irfft(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Operand:
    """The inverse of `rfft`. Without `fft_length`, the signal has an even length."""
    return _inverse(input_tensor, 1, fft_length, name)


def irfft2d(input_tensor: TensorLike, fft_length: TensorLike | None = None, name: str | None = None) -> Operand:
    """The inverse of `rfft2d`."""
    return _inverse(input_tensor, 2, fft_length, name)


def _forward(signal: TensorLike, rank: int, fft_length: TensorLike | None, name: str | None) -> Operand:
    x = require_rank(real_signal(preferring(signal, dtypes.float32, fft_length)), rank, "the signal")
    if fft_length is None:
        return _transform(x, [size_of(x, axis) for axis in range(-rank, 0)], name)
    return real_transform(x, _lengths(fft_length, rank), name)


def _inverse(spectrum: TensorLike, rank: int, fft_length: TensorLike | None, name: str | None) -> Operand:
    x = require_rank(complex_spectrum(preferring(spectrum, dtypes.complex64, fft_length)), rank, "the spectrum")
    if fft_length is not None:
        return inverse_real_transform(x, _lengths(fft_length, rank), name)
    last = as_size(2 * (size_of(x, -1) - 1), "fft_length", 1)
    return _transform(x, [*(size_of(x, axis) for axis in range(-rank, -1)), last], name)


def real_signal(x: Operand) -> Operand:
    if x.dtype not in COMPLEX_DTYPES:
        raise TypeError(f"the signal must be float32 or float64, not {x.dtype.name}")
    return x


def complex_spectrum(x: Operand) -> Operand:
    if not x.dtype.is_complex:
        raise TypeError(f"the spectrum must be complex64 or complex128, not {x.dtype.name}")
    return x


def _lengths(fft_length: TensorLike, rank: int) -> list[Size]:
    if isinstance(fft_length, Operand):
        known = constant_value(fft_length)
        fft_length = ops.unpack(fft_length, rank) if known is None else known
    if not isinstance(fft_length, Collection) or getattr(fft_length, "ndim", 1) != 1 or len(fft_length) != rank:
        raise ValueError(f"fft_length must list one length for each of {rank} axes, not {fft_length!r}")
    return [as_size(length, "fft_length", 1) for length in fft_length]


def real_transform(x: Operand, lengths: Sequence[Size], name: str | None = None) -> Operand:
    """The kernels crop an input that is too long, but do not pad a short one."""
    for axis, length in enumerate(lengths, -len(lengths)):
        x = padded(x, axis, length)
    return _transform(x, lengths, name)


def inverse_real_transform(x: Operand, lengths: Sequence[Size], name: str | None = None) -> Operand:
    for axis, length in enumerate([*lengths[:-1], lengths[-1] // 2 + 1], -len(lengths)):
        x = padded(x, axis, length)
    return _transform(x, lengths, name)


def _transform(x: Operand, lengths: Sequence[Size], name: str | None) -> Operand:
    suffix, sizes = "2D" if len(lengths) == 2 else "", [static_size(length) for length in lengths]
    if x.dtype.is_complex:
        result: Operand = apply("IRFFT" + suffix, (x, lengths), {"Treal": x.dtype.real_dtype}, name)
    else:
        result = apply("RFFT" + suffix, (x, lengths), {"Tcomplex": COMPLEX_DTYPES[x.dtype]}, name)
        sizes[-1] = sizes[-1] and sizes[-1] // 2 + 1
    if None in sizes and x.static_shape is not None:
        result.set_shape([*x.static_shape[: -len(sizes)], *sizes])
    return result


def fftshift(x: TensorLike, axes: int | Sequence[int] | None = None, name: str | None = None) -> Operand:
    """A spectrum with frequency zero moved to the middle of `axes`, by default of all."""
    return _rolled_by_half(as_operand(x), axes, 1, name)


def ifftshift(x: TensorLike, axes: int | Sequence[int] | None = None, name: str | None = None) -> Operand:
    """The inverse of `fftshift`, from which it differs for odd sizes."""
    return _rolled_by_half(as_operand(x), axes, -1, name)


def _rolled_by_half(x: Operand, axes: TensorLike | None, direction: int, name: str | None) -> Operand:
    if axes is None:
        axes = ops.range(0, ops.rank(x), 1) if x.static_shape is None else list(range(len(x.static_shape)))
    if isinstance(axes, Operand):
        return ops.roll(x, ops.gather_v2(ops.shape(x), axes % ops.rank(x), 0) // 2 * direction, axes, name)
    axes = static_axes(axes, "fftshift")
    return ops.roll(x, [size_of(x, axis) // 2 * direction for axis in axes], axes, name) if axes else named(x, name)
