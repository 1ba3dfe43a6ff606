import itertools

import numpy as np
from helpers.gradient_check import case, normal

from tf_cffi import ops

X, ONCE = normal(2, 3), {"known": ("nothing",)}


def products(a, b):
    return [ops.sparse_mat_mul(a, b, *flips) for flips in itertools.product((False, True), repeat=2)]


CASES = {
    "Print": [case(lambda x: ops.print(x, [x], first_n=0), X, **ONCE)],
    "Concat": [case(lambda x, y: ops.concat(1, [x, y]), X, normal(2, 1), known=("shape", "nothing"))],
    "Reverse": [case(lambda x: ops.reverse(x, [False, True]), X, **ONCE)],
    "ScatterNdNonAliasingAdd": [case(lambda x, y: ops.scatter_nd_non_aliasing_add(x, [[1], [1]], y), X, -X, **ONCE)],
    "SparseMatMul": [case(products, *normal(2, 3, 3, dtype=np.float32), **ONCE)],
}
