"""Losses over many classes that score only the true ones and a few drawn at random."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.operand import Operand, TensorLike
from ..dispatch import beside, convert
from .losses import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits
from .math import cast
from .random import seeds
from .selection import embedding_lookup


def log_uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Classes drawn by Zipf's law, and how often each true and each drawn class is expected in such a draw."""
    if unique and num_sampled > range_max:
        raise ValueError(f"Cannot draw {num_sampled} different classes out of {range_max}")
    seed_pair = seeds("log_uniform_candidate_sampler", seed, true_classes)
    return ops.log_uniform_candidate_sampler(true_classes, num_true, num_sampled, unique, range_max, *seed_pair, name)


def nce_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    *,
    name: str | None = None,
) -> Operand:
    """The noise-contrastive loss of each row of `inputs`. `weights` has a row for each class, commonest first."""
    with beside(weights, biases, labels, inputs):
        labels = cast(labels, dtypes.int64)
        drawn = sampled_values or log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes)
        targets, logits = _scores(weights, biases, labels, inputs, num_true, drawn, remove_accidental_hits)
        return ops.sum(sigmoid_cross_entropy_with_logits(targets, logits), 1, name=name)


def sampled_softmax_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    *,
    name: str | None = None,
    seed: int | None = None,
) -> Operand:
    """An estimate of the softmax cross-entropy of each row of `inputs`, for training. Arguments as in `nce_loss`."""
    with beside(weights, biases, labels, inputs):
        labels = cast(labels, dtypes.int64)
        drawn = sampled_values or log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes, seed)
        targets, logits = _scores(weights, biases, labels, inputs, num_true, drawn, remove_accidental_hits)
        return softmax_cross_entropy_with_logits(targets, logits, name=name)


def _scores(
    weights: TensorLike, biases: TensorLike, labels: Operand, inputs: TensorLike, num_true: int, drawn: Any, mask: bool
) -> tuple[Operand, Operand]:
    """The targets and logits of the true classes and then the drawn ones, corrected for how often each is drawn."""
    classes, true_counts, drawn_counts = map(ops.stop_gradient, drawn)
    classes, labels = cast(classes, dtypes.int64), ops.reshape(labels, [-1, num_true])
    rows = embedding_lookup(weights, labels)
    inputs = convert(inputs, rows.dtype)

    def offsets(ids: Operand, counts: Operand) -> Operand:
        return embedding_lookup(biases, ids) - ops.log(cast(counts, rows.dtype))

    true = ops.sum(rows * ops.expand_dims(inputs, 1), 2) + offsets(labels, true_counts)
    noise = ops.mat_mul(inputs, embedding_lookup(weights, classes), transpose_b=True) + offsets(classes, drawn_counts)
    if mask:
        is_true = ops.any(ops.equal(ops.expand_dims(labels, 2), classes), 1)
        noise = ops.select_v2(is_true, float(np.finfo("f2" if rows.dtype.size < 4 else "f4").min), noise)
    targets = ops.concat_v2([ops.ones_like(true) / num_true, ops.zeros_like(noise)], 1)
    return ops.stop_gradient(targets), ops.concat_v2([true, noise], 1)
