"""Losses over many classes that score only the true ones and a few drawn at random."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ... import ops
from ...core import dtypes
from ...core.operands.conversion import dtype_of, operands_in
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside, convert
from ..casting import cast
from ..random import log_uniform_candidate_sampler
from ..selection import embedding_lookup
from .cross_entropy import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits


def nce_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = None,
) -> Operand:
    """The noise-contrastive loss of each row of `inputs`. `weights` has a row for each class, commonest first."""
    with beside(weights, biases, labels, inputs):
        labels = cast(labels, dtypes.int64)
        drawn = sampled_values or log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes)
        targets, logits = _scores(
            weights, biases, labels, inputs, num_true, drawn, remove_accidental_hits, partition_strategy
        )
        return ops.sum(sigmoid_cross_entropy_with_logits(targets, logits), 1, name=name)


def sampled_softmax_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = None,
    seed: int | None = None,
) -> Operand:
    """An estimate of the softmax cross-entropy of each row of `inputs`, for training. Arguments as in `nce_loss`."""
    with beside(weights, biases, labels, inputs):
        labels = cast(labels, dtypes.int64)
        drawn = sampled_values or log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes, seed)
        targets, logits = _scores(
            weights, biases, labels, inputs, num_true, drawn, remove_accidental_hits, partition_strategy
        )
        return softmax_cross_entropy_with_logits(targets, logits, name=name)


def _scores(
    weights: TensorLike,
    biases: TensorLike,
    labels: Operand,
    inputs: TensorLike,
    num_true: int,
    drawn: Sequence[TensorLike],
    mask: bool,
    strategy: str,
) -> tuple[Operand, Operand]:
    """The targets and logits of the true classes and then the drawn ones, corrected for how often each is drawn."""
    classes, true_counts, drawn_counts = map(ops.stop_gradient, drawn)
    classes, labels = cast(classes, dtypes.int64), ops.reshape(labels, [-1, num_true])
    inputs = convert(inputs) if operands_in([inputs]) else convert(inputs, dtype_of(weights))

    def rows(table: TensorLike, ids: Operand) -> Operand:
        return cast(embedding_lookup(table, ids, strategy), inputs.dtype)

    def offsets(ids: Operand, counts: Operand) -> Operand:
        return ops.reshape(rows(biases, ids), ops.shape(ids)) - cast(ops.log(counts), inputs.dtype)

    true_offsets = offsets(labels, true_counts)
    true = ops.sum(rows(weights, labels) * ops.expand_dims(inputs, 1), 2) + true_offsets
    noise = ops.mat_mul(inputs, rows(weights, classes), transpose_b=True) + offsets(classes, drawn_counts)
    for sized in (true_offsets, noise):  # either may be the one whose shape is known
        true.set_shape(sized.static_shape and (sized.static_shape[0], num_true))
    if mask:
        is_true = ops.any(ops.equal(ops.expand_dims(labels, 2), classes), 1)
        noise = ops.select_v2(is_true, float(np.finfo("f2" if inputs.dtype.size < 4 else "f4").min), noise)
    targets = ops.concat_v2([ops.ones_like(true) / num_true, ops.zeros_like(noise)], 1)
    return ops.stop_gradient(targets), ops.concat_v2([true, noise], 1)
