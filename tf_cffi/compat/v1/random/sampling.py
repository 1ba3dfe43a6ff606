"""Drawing numbers and classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import ops
from ....api import random
from ....api.random.seeds import seeds
from ....core import dtypes
from ....core.dtypes import DTypeLike
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import target_of
from .. import graph_seeds

get_seed = graph_seeds.get_seed
random_gamma = random.gamma


def poisson(
    lam: TensorLike,
    shape: TensorLike,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    return random.poisson(shape, lam, dtype, seed, name)


def stateless_multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    output_dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Operand:
    return random.stateless_categorical(logits, num_samples, seed, output_dtype, name)


def fixed_unigram_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Draws classes in proportion to their counts, which `unigrams` or `vocab_file` has, raised to `distortion`."""
    counts = vocab_file, distortion, num_reserved_ids, num_shards, shard, [float(count) for count in unigrams]
    pair = seeds(target_of([true_classes]), seed)
    return ops.fixed_unigram_candidate_sampler(
        true_classes, num_true, num_sampled, unique, range_max, *counts, *pair, name
    )


def learned_unigram_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Draws classes in proportion to how often they have been among `true_classes`."""
    pair = seeds(target_of([true_classes]), seed)
    return ops.learned_unigram_candidate_sampler(true_classes, num_true, num_sampled, unique, range_max, *pair, name)


random_poisson = poisson
