import numpy as np
from helpers.gradient_check import case, normal, spaced

from tf_cffi import ops

ENDS = {"known": ("shape", "nothing")}
CASES = {
    "ApproxTopK": [
        case(lambda x: ops.approx_top_k(x, 2)[0], spaced(3, 2, 4, dtype=np.float32), known=("shape", "rank"))
    ],
    "NthElement": [case(lambda x: [ops.nth_element(x, 1, reverse) for reverse in (False, True)], spaced(2, 5), **ENDS)],
    "IsotonicRegression": [case(lambda x: ops.isotonic_regression(x, np.float64)[0], normal(3, 6), **ENDS)],
}
