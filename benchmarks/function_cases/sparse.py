"""Sparse and ragged tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case


class Inputs:
    """The parts of a square matrix of which a quarter is filled, and what the functions need beside it."""

    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        random = np.random.default_rng(0)
        values = random.uniform(0.1, 0.9, (side, side)).astype(np.float32)
        is_kept = random.random((side, side)) < 0.25
        is_kept[:, 0] = True
        indices, sizes = np.argwhere(is_kept), make(np.array([side, side]))
        self.side, self.dense, self.holey = side, make(values), make(values * is_kept)
        self.rows, self.columns, self.values = make(indices[:, 0]), make(indices[:, 1]), make(values[is_kept])
        self.parts = make(indices), self.values, sizes
        self.id_parts = self.parts[0], self.columns, sizes
        self.mask, self.splits = make(values[is_kept] > 0.5), make(np.cumsum([0, *is_kept.sum(1)]))


def sparse(tf: Any, i: Inputs) -> Any:
    return tf.SparseTensor(*i.parts)


def ids(tf: Any, i: Inputs) -> Any:
    return tf.SparseTensor(*i.id_parts)


def ragged(tf: Any, i: Inputs) -> Any:
    return tf.RaggedTensor.from_row_splits(i.values, i.splits, validate=False)


CASES: dict[str, Case] = {
    "SparseTensor": lambda tf, i: sparse(tf, i).values,
    "SparseTensor * dense": lambda tf, i: (sparse(tf, i) * i.dense).values,
    "sparse.add": lambda tf, i: tf.sparse.add(x := sparse(tf, i), x).values,
    "sparse.concat": lambda tf, i: tf.sparse.concat(0, [sparse(tf, i)] * 2).values,
    "sparse.fill_empty_rows": lambda tf, i: tf.sparse.fill_empty_rows(sparse(tf, i), 1.0)[1],
    "sparse.from_dense": lambda tf, i: tf.sparse.from_dense(i.holey).values,
    "sparse.reduce_sum": lambda tf, i: tf.sparse.reduce_sum(sparse(tf, i), 1),
    "sparse.reorder": lambda tf, i: tf.sparse.reorder(sparse(tf, i)).values,
    "sparse.reshape": lambda tf, i: tf.sparse.reshape(sparse(tf, i), [2, -1]).indices,
    "sparse.retain": lambda tf, i: tf.sparse.retain(sparse(tf, i), i.mask).values,
    "sparse.segment_mean": lambda tf, i: tf.sparse.segment_mean(i.dense, i.columns, i.rows),
    "sparse.segment_sum": lambda tf, i: tf.sparse.segment_sum(i.dense, i.columns, i.rows),
    "sparse.slice": lambda tf, i: tf.sparse.slice(sparse(tf, i), [1, 1], [i.side, 2]).values,
    "sparse.softmax": lambda tf, i: tf.sparse.softmax(sparse(tf, i)).values,
    "sparse.sparse_dense_matmul": lambda tf, i: tf.sparse.sparse_dense_matmul(sparse(tf, i), i.dense),
    "sparse.to_dense": lambda tf, i: tf.sparse.to_dense(sparse(tf, i)),
    "sparse.transpose": lambda tf, i: tf.sparse.transpose(sparse(tf, i)).values,
    "edit_distance": lambda tf, i: tf.edit_distance(x := ids(tf, i), x),
    "nn.embedding_lookup_sparse": lambda tf, i: tf.nn.embedding_lookup_sparse(i.dense, ids(tf, i), None),
    "RaggedTensor.from_row_splits": lambda tf, i: tf.RaggedTensor.from_row_splits(i.values, i.splits).row_splits,
    "RaggedTensor.to_tensor": lambda tf, i: ragged(tf, i).to_tensor(),
    "RaggedTensor.to_sparse": lambda tf, i: ragged(tf, i).to_sparse().values,
}
