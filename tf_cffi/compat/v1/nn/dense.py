"""Products with weights, activations and embeddings."""

from __future__ import annotations

from ....api import nn
from ....api.linear_algebra import matmul
from ....api.nn.sparse_embeddings import combined_embeddings
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike


def xw_plus_b(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Operand:
    return nn.bias_add(matmul(x, weights), biases, name=name or "xw_plus_b")


def relu_layer(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Operand:
    return nn.relu(nn.bias_add(matmul(x, weights), biases), name or "relu_layer")


def crelu(features: TensorLike, name: str | None = None, axis: int = -1) -> Operand:
    return nn.crelu(features, axis, name)


def embedding_lookup_sparse(
    params: TensorLike,
    sp_ids: TensorLike,
    sp_weights: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: TensorLike = None,
) -> Operand:
    def look_up(ids: Operand) -> Operand:
        return nn.embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)

    return combined_embeddings(look_up, sp_ids, sp_weights, combiner, name)
