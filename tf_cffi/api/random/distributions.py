"""Random tensors. The same seeds give the same numbers as in a graph of the official package."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.dtypes import DType, DTypeLike, as_dtype
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.tensor import EAGER, Tensor
from ...dispatch import Results, apply, beside, constant_value, convert, target_of
from ..arguments import named, shape_input
from ..assertions import checked
from ..casting import cast
from .seeds import seeds

# Given the same seeds, each gives what a new kernel of the op gives first.
_STATELESS = {
    "RandomStandardNormal": "StatelessRandomNormalV2",
    "TruncatedNormal": "StatelessTruncatedNormalV2",
    "RandomUniform": "StatelessRandomUniformV2",
    "RandomUniformInt": "StatelessRandomUniformIntV2",
    "RandomShuffle": "StatelessShuffle",
}
_PHILOX = 1
_SMALLEST_NORMAL = {dtypes.float16: 2.0**-14, dtypes.float64: 2.0**-1022}  # others have the exponents of float32


def random_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """Samples of a normal distribution."""
    with beside(shape, mean, stddev):
        return rescaled(_draw("RandomStandardNormal", seed, shape_input(shape), dtype=dtype), stddev, mean, name)


def truncated_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """Samples of a normal distribution that lie within two standard deviations of the mean."""
    with beside(shape, mean, stddev):
        return rescaled(_draw("TruncatedNormal", seed, shape_input(shape), dtype=dtype), stddev, mean, name)


def random_uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """Samples from `minval` up to but excluding `maxval`, which is 1 by default and required for integers."""
    dtype = as_dtype(dtype)
    if maxval is None:
        if dtype.is_integer:
            raise ValueError(f"random_uniform needs maxval to draw {dtype.name} values")
        maxval = 1
    with beside(shape, minval, maxval):
        if dtype.is_integer:
            return _draw("RandomUniformInt", seed, shape_input(shape), convert(minval, dtype), maxval, name=name)
        return stretched(_draw("RandomUniform", seed, shape_input(shape), dtype=dtype), minval, maxval, name)


def random_shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Operand:
    """`value` with its rows in random order."""
    return _draw("RandomShuffle", seed, value, name=name)


def multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
) -> Operand:
    """`num_samples` class indices for each row of unnormalised log-probabilities."""
    logits, dtype = convert(logits, near=(num_samples,)), as_dtype(output_dtype or dtypes.int64)
    pair = seeds(target_of((logits,)), seed, ("Multinomial", logits.dtype, dtype))
    return ops.multinomial(logits, num_samples, *pair, dtype, name)


def categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """`multinomial`, with its arguments in a later order."""
    return multinomial(logits, num_samples, seed, name, dtype)


def gamma(
    shape: TensorLike,
    alpha: TensorLike,
    beta: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """Samples of gamma distributions with concentration `alpha` and rate `beta` (1), whose axes follow `shape`."""
    dtype = as_dtype(dtype)
    with beside(shape, alpha, beta):
        alpha = convert(alpha, dtype)
        if beta is not None:
            beta = convert(beta, dtype)
            if beta.static_shape != ():
                alpha = alpha + ops.zeros_like(beta)  # each rate gets samples of its own
        pair = seeds(target_of(()), seed, ("RandomGamma", dtype))
        samples = ops.random_gamma(shape_input(shape), alpha, *pair)
        # A sample that underflows to 0 would lie outside the distribution.
        return ops.maximum(_SMALLEST_NORMAL.get(dtype, 2.0**-126), samples if beta is None else samples / beta, name)


def poisson(
    shape: TensorLike,
    lam: TensorLike,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """Samples of Poisson distributions with the rates `lam`, whose axes follow `shape`."""
    lam, dtype = convert(lam, near=(shape,)), as_dtype(dtype)
    pair = seeds(target_of((lam,)), seed, ("RandomPoissonV2", lam.dtype, dtype))
    return ops.random_poisson_v2(shape_input(shape), _within_reach(lam, dtype), *pair, dtype, name)


def _within_reach(rates: Operand, dtype: DType) -> Operand:
    """The Poisson kernel draws until a sample fits `dtype`, which is for ever if its rate is NaN or far larger."""
    demand, most = f"lam must be a number that fits {dtype.name}", float(dtype.max)
    if (known := constant_value(rates)) is None:
        wide = ops.reshape(cast(rates, dtypes.float64), [-1])
        return checked(rates, ops.all((wide <= most) | ops.is_inf(wide), 0), demand)
    if not float(known.max(initial=0)) <= most and not (np.isinf(known) | (known.astype(float) <= most)).all():
        raise ValueError(f"{demand}, not {known}")
    return rates


def _draw(op_type: str, seed: int | None, *inputs: TensorLike, name: str | None = None, **attrs: object) -> Operand:
    target = target_of(inputs)
    first, second = seeds(target, seed)
    if target is EAGER and seed is None and target.seed is not None:
        # Each such call has other seeds. As attributes, they would leave a kernel behind every time.
        key, counter = np.array([first], np.uint64), Tensor(np.array([0, second], np.uint64))
        op_type, inputs = _STATELESS[op_type], (inputs[0], key, counter, _PHILOX, *inputs[1:])
    else:
        attrs.update(seed=first, seed2=second)
    samples: Operand = apply(op_type, inputs, attrs, name)
    return samples


def _is_number(value: TensorLike, number: int) -> bool:
    return isinstance(value, (int, float)) and value == number


def rescaled(samples: Operand, scale: TensorLike, offset: TensorLike, name: str | None) -> Operand:
    """`samples * scale + offset`, with no op for a scale of 1 or an offset of 0."""
    if not _is_number(offset, 0):
        return ops.add_v2(rescaled(samples, scale, 0, None), offset, name)
    return named(samples, name) if _is_number(scale, 1) else ops.mul(samples, scale, name)


def stretched(samples: Operand, minval: TensorLike, maxval: TensorLike, name: str | None) -> Operand:
    """Samples between 0 and 1, moved to lie between `minval` and `maxval`."""
    if _is_number(minval, 0):
        return rescaled(samples, maxval, 0, name)
    lowest = convert(minval, samples.dtype, near=(samples,))
    return rescaled(samples, ops.sub(maxval, lowest), lowest, name)


def log_uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Results:
    """Classes drawn by Zipf's law, and how often each true and each drawn class is expected in such a draw."""
    return _candidates("LogUniformCandidateSampler", true_classes, num_true, num_sampled, unique, range_max, seed, name)


def uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Results:
    """As `log_uniform_candidate_sampler`, but all classes are equally likely."""
    return _candidates("UniformCandidateSampler", true_classes, num_true, num_sampled, unique, range_max, seed, name)


def _candidates(
    op_type: str,
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None,
    name: str | None,
) -> Results:
    if unique and num_sampled > range_max:
        raise ValueError(f"Cannot draw {num_sampled} different classes out of {range_max}")
    attrs = {"num_true": num_true, "num_sampled": num_sampled, "unique": unique, "range_max": range_max}
    attrs["seed"], attrs["seed2"] = seeds(target_of((true_classes,)), seed, (op_type, *attrs.values()))
    results: Results = apply(op_type, (true_classes,), attrs, name)
    return results


normal, shuffle, uniform = random_normal, random_shuffle, random_uniform
