"""Random tensors. The same graph seed and op seed give the same numbers as in the official package."""

from __future__ import annotations

import operator
import zlib

from .. import ops
from ..core import dtypes
from ..core.defaults import get_default_graph
from ..core.dtypes import DTypeLike, as_dtype
from ..core.eager import EAGER
from ..core.operand import Operand, TensorLike
from ..dispatch import beside, convert, graph_of, target_of
from .arguments import named, shape_input

_SEED_LIMIT = 2**31 - 1
_DEFAULT_GRAPH_SEED = 87654321


def set_random_seed(seed: int | None) -> None:
    """Makes the random ops that are added to the default graph from now on repeat their numbers in every session."""
    get_default_graph().seed = None if seed is None else operator.index(seed)
    EAGER.restart_random_ops()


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
        return _rescaled(
            ops.random_standard_normal(shape_input(shape), dtype, *seeds("random_standard_normal", seed)),
            stddev,
            mean,
            name,
        )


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
        return _rescaled(
            ops.truncated_normal(shape_input(shape), dtype, *seeds("truncated_normal", seed)), stddev, mean, name
        )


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
            return ops.random_uniform_int(
                shape_input(shape), convert(minval, dtype), maxval, *seeds("random_uniform_int", seed), name
            )
        samples = ops.random_uniform(shape_input(shape), dtype, *seeds("random_uniform", seed))
        if _is_number(minval, 0):
            return _rescaled(samples, maxval, 0, name)
        lowest = convert(minval, dtype)
        return _rescaled(samples, ops.sub(maxval, lowest), lowest, name)


def random_shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Operand:
    """`value` with its rows in random order."""
    return ops.random_shuffle(value, *seeds("random_shuffle", seed, value), name)


def multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
) -> Operand:
    """`num_samples` class indices for each row of unnormalised log-probabilities."""
    return ops.multinomial(logits, num_samples, *seeds("multinomial", seed, logits, num_samples), output_dtype, name)


def categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """`multinomial`, with its arguments in a later order."""
    return multinomial(logits, num_samples, seed, name, dtype)


def seeds(kind: str, op_seed: int | None, *inputs: TensorLike) -> tuple[int, int]:
    """The `seed` and `seed2` attributes. Two zeros ask the kernel for different numbers every time."""
    graph = graph_of(*inputs)
    if graph.seed is None and op_seed is None:
        return 0, 0
    first = (_DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed) % _SEED_LIMIT
    # Run at once, ops of a kind share a kernel and its sequence. Other kinds must not repeat that sequence.
    count = zlib.crc32(kind.encode()) if target_of(inputs) is EAGER else graph.operation_count
    second = (count if op_seed is None else operator.index(op_seed)) % _SEED_LIMIT
    return (first, second) if first or second else (0, _SEED_LIMIT)


def _is_number(value: TensorLike, number: int) -> bool:
    return isinstance(value, (int, float)) and value == number


def _rescaled(samples: Operand, scale: TensorLike, offset: TensorLike, name: str | None) -> Operand:
    if not _is_number(offset, 0):
        return ops.add_v2(_rescaled(samples, scale, 0, None), offset, name)
    return named(samples, name) if _is_number(scale, 1) else ops.mul(samples, scale, name)
