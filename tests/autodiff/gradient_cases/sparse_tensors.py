import numpy as np
from helpers.gradient_check import case, normal

from tf_cffi import ops

SHAPE = np.int64([2, 2, 3])
ORDERED = np.int64([[0, 0, 0], [0, 0, 2], [1, 0, 1], [1, 1, 0], [1, 1, 2]])
MIXED = ORDERED[[3, 0, 4, 2, 1]]
OTHER = np.int64([[0, 0, 2], [0, 1, 1], [1, 1, 0]])
X, Y, Z = normal(5), normal(3), normal(5, dtype=complex)


def with_dense(function):
    return [
        case(lambda x, dense: function(MIXED, x, SHAPE, dense), X, normal(2, 1) + 4),
        case(lambda x, dense: function(MIXED, x, SHAPE, dense), X, normal() + 4),
    ]


def added(x, y):
    return [ops.sparse_add(ORDERED, x, SHAPE, OTHER, y, SHAPE, np.float64(limit))[1] for limit in (0, 0.5)]


def summed(x):
    return [ops.sparse_reduce_sum(MIXED, x, SHAPE, axes, keeps) for axes, keeps in (([0, -1], False), (1, True))]


def filled(x, default):
    return ops.sparse_fill_empty_rows([[3, 1], [0, 0], [3, 0]], x, [5, 2], default)[1]


CASES = {
    "SparseReorder": [case(lambda z: ops.sparse_reorder(MIXED, z, SHAPE)[1], Z)],
    "SparseSlice": [case(lambda x: ops.sparse_slice(MIXED, x, SHAPE, [0, 0, 1], [2, 2, 2])[1], X)],
    "SparseConcat": [case(lambda x, y: ops.sparse_concat([ORDERED, OTHER], [x, y], [SHAPE, SHAPE], -1)[1], X, Y)],
    "SparseFillEmptyRows": [case(filled, Y, normal())],
    "SparseAdd": [case(added, np.array([1, 2, 0.25, -3, 5]), np.array([-1.75, 1, 7]))],
    "SparseTensorDenseAdd": [case(lambda x, b: ops.sparse_tensor_dense_add(MIXED, x, SHAPE, b), X, normal(2, 2, 3))],
    "SparseReduceSum": [case(summed, X)],
    "SparseDenseCwiseAdd": with_dense(ops.sparse_dense_cwise_add),
    "SparseDenseCwiseMul": with_dense(ops.sparse_dense_cwise_mul),
    "SparseDenseCwiseDiv": with_dense(ops.sparse_dense_cwise_div),
    "SparseSoftmax": [case(lambda x: ops.sparse_softmax(MIXED, x, SHAPE), X)],
}
