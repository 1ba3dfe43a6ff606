"""Products with weights, activations and embeddings."""

from __future__ import annotations

from .... import ops
from ....api import nn, sparse
from ....api.arguments import named
from ....api.linear_algebra import matmul
from ....api.nn.sparse_embeddings import combined_embeddings
from ....api.sparse_tensor import as_sparse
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


def safe_embedding_lookup_sparse(
    embedding_weights: TensorLike,
    sparse_ids: TensorLike,
    sparse_weights: TensorLike = None,
    combiner: str = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: TensorLike = None,
) -> Operand:
    """`embedding_lookup_sparse` for a matrix of ids, without negative ones. Empty rows get `default_id` or zeros."""
    ids = as_sparse(sparse_ids)
    if ids.static_shape is not None and len(ids.static_shape) != 2:
        raise ValueError(f"safe_embedding_lookup_sparse takes a matrix of ids, not the shape {ids.static_shape}")
    is_kept, weights = ids.values >= 0, None
    if sparse_weights is not None:
        weights = as_sparse(sparse_weights)
        is_kept = is_kept if combiner == "sum" else is_kept & (weights.values > 0)
        weights = sparse.fill_empty_rows(sparse.retain(weights, is_kept), 1.0)[0]
    ids, is_empty = sparse.fill_empty_rows(sparse.retain(ids, is_kept), default_id or 0)
    rows = embedding_lookup_sparse(embedding_weights, ids, weights, partition_strategy, None, combiner, max_norm)
    if not rows.is_tensor and rows.static_shape and ids.static_shape:
        rows.set_shape((ids.static_shape[0], *rows.static_shape[1:]))
    return ops.select(is_empty, ops.zeros_like(rows), rows, name) if default_id is None else named(rows, name)
