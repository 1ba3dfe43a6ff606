"""Random tensors that depend on nothing but their arguments. A `seed` is a pair of integers."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.dtypes import DTypeLike, as_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import compatible
from ...dispatch import convert
from ..arguments import shape_input
from ..casting import cast
from .distributions import rescaled, stretched

_PHILOX, _THREEFRY, _AUTO_SELECT = 1, 2, 3
_ALGORITHMS = {"philox": _PHILOX, "threefry": _THREEFRY, "auto_select": _AUTO_SELECT}
# The CPU kernels turn a seed into a key and a counter by one draw with this key.
_SCRAMBLING_KEY = np.array([0x02461E293EC8F720], np.uint64)
_HIGH_WORD = np.array([0, 1], np.uint64)


def stateless_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
    alg: str | int | None = "auto_select",
) -> Operand:
    """Samples of a normal distribution."""
    stream = _stream(convert(seed, near=(shape, mean, stddev)), alg)
    return rescaled(ops.stateless_random_normal_v2(shape_input(shape), *stream, dtype), stddev, mean, name)


def stateless_truncated_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
    alg: str | int | None = "auto_select",
) -> Operand:
    """Samples of a normal distribution that lie within two standard deviations of the mean."""
    stream = _stream(convert(seed, near=(shape, mean, stddev)), alg)
    return rescaled(ops.stateless_truncated_normal_v2(shape_input(shape), *stream, dtype), stddev, mean, name)


def stateless_uniform(
    shape: TensorLike,
    seed: TensorLike,
    minval: TensorLike | None = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
    alg: str | int | None = "auto_select",
) -> Operand:
    """Samples from `minval` up to but excluding `maxval` (1). Integers need both, or None twice for the whole range."""
    dtype, sizes = as_dtype(dtype), shape_input(shape)
    stream = _stream(convert(seed, near=(sizes, minval, maxval)), alg)
    if not dtype.is_integer:
        samples = ops.stateless_random_uniform_v2(sizes, *stream, dtype)
        return stretched(samples, minval, 1 if maxval is None else maxval, name)
    if minval is None and maxval is None:
        return ops.stateless_random_uniform_full_int_v2(sizes, *stream, dtype, name)
    if minval is None or maxval is None:
        raise ValueError(f"to draw {dtype.name} values, give both minval and maxval, or None for both")
    return ops.stateless_random_uniform_int_v2(sizes, *stream, convert(minval, dtype, near=stream), maxval, name)


def stateless_categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    dtype: DTypeLike | None = dtypes.int64,
    name: str | None = None,
) -> Operand:
    """`num_samples` class indices for each row of unnormalised log-probabilities."""
    return ops.stateless_multinomial(logits, num_samples, seed, dtype, name)


def _stream(seed: Operand, alg: str | int | None) -> tuple[Operand, Operand, int]:
    """The key, the counter and the algorithm's number. A named algorithm has the same key with and without XLA."""
    number = _AUTO_SELECT if alg is None else _ALGORITHMS.get(alg) if isinstance(alg, str) else alg
    if seed.dtype.is_integer and seed.dtype is not dtypes.int32:
        seed = cast(seed, dtypes.int64)
    if number == _AUTO_SELECT:
        key, counter = ops.stateless_random_get_key_counter(seed)
        return key, counter, _AUTO_SELECT
    if number not in (_PHILOX, _THREEFRY):
        raise ValueError(f"alg must be one of {', '.join(_ALGORITHMS)}, not {alg!r}")
    if not (seed.dtype.is_integer and compatible(seed.static_shape, (2,))):
        raise ValueError(f"a seed is a pair of integers, not {seed.dtype.name} of shape {seed.static_shape}")
    if number == _THREEFRY:
        key = ops.bitcast(ops.reshape(cast(seed, dtypes.uint32), [1, 2]), dtypes.uint64)
        return key, ops.zeros_like(key), _THREEFRY
    counter = cast(seed, dtypes.uint64)
    words = ops.stateless_random_uniform_full_int_v2([2], _SCRAMBLING_KEY, counter, _PHILOX, dtypes.uint64)
    return words[:1], words * _HIGH_WORD, _PHILOX
