from helpers.gradient_check import case, normal

from tf_cffi import ops


def read_twice(x, y):
    optional = ops.optional_from_value([x, y])
    first, second = (ops.optional_get_value(optional, [x.dtype, y.dtype], [None, None]) for _ in range(2))
    return first[0] * second[1], second[0]


CASE = case(read_twice, normal(2, 3), normal(3), known=("nothing",))
CASES = {"OptionalFromValue": [CASE], "OptionalGetValue": [CASE]}
