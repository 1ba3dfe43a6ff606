import numpy as np
from helpers.gradient_check import case, normal, spaced, uniform

from tf_cffi import ops

COLUMN, ROW = uniform(0.5, 2, 2, 1), uniform(0.5, 2, 3)
COMPLEX = normal(2, 1, dtype=complex), normal(3, dtype=complex)
MASK = np.array([[True, False, True], [False, False, True]])
STATIC = {"known": ("shape",)}


def real(function):
    return [case(function, COLUMN, ROW, **STATIC)]


def real_and_complex(function):
    return [case(lambda x, y, z, w: [function(x, y), function(z, w)], COLUMN, ROW, *COMPLEX, **STATIC)]


def clips(x, low, high):
    return ops.clip_by_value(x, low, high), ops.clip_by_value(x, x * 0.5 + low, x * 0.5 + high)


CASES = {
    "Add": real_and_complex(ops.add),
    "AddV2": [case(ops.add_v2, normal(2, 1, 3), normal(4, 1))],
    "AddN": [case(lambda x, y: ops.add_n([x, y, x]), ROW, normal(3), **STATIC)],
    "Sub": [*real_and_complex(ops.sub), case(ops.sub, 2.0, normal(2, 3))],
    "Mul": [
        *real_and_complex(ops.mul),
        case(lambda z: z * z, COMPLEX[0], **STATIC),
        case(ops.mul, normal(0, 3), ROW, known=("shape", "nothing")),
    ],
    "MulNoNan": real_and_complex(ops.mul_no_nan),
    "Div": real(ops.div),
    "RealDiv": real_and_complex(ops.real_div),
    "DivNoNan": real_and_complex(ops.div_no_nan),
    "FloorMod": [case(ops.floor_mod, normal(2, 1) * 5, normal(3), **STATIC)],
    "TruncateMod": [case(ops.truncate_mod, normal(2, 1) * 5, normal(3), **STATIC)],
    "NextAfter": real(ops.next_after),
    "SquaredDifference": real_and_complex(ops.squared_difference),
    "Pow": [*real_and_complex(ops.pow), case(lambda x: [x**3, x**0, 2**x], spaced(4), **STATIC)],
    "Xlogy": [*real_and_complex(ops.xlogy), case(ops.xlogy, np.zeros(3), ROW, **STATIC)],
    "Xlog1py": real_and_complex(ops.xlog1py),
    "Xdivy": [*real_and_complex(ops.xdivy), case(ops.xdivy, np.zeros(3), ROW, **STATIC)],
    "Atan2": [case(ops.atan2, normal(2, 1), normal(3), **STATIC)],
    "Polygamma": [case(ops.polygamma, [[1.0], [2.0]], ROW, none=(0,), **STATIC)],
    "Maximum": [case(ops.maximum, spaced(2, 3), [0.0, 0.2, -0.2], known=("shape", "nothing"))],
    "Minimum": [case(ops.minimum, 0.0, spaced(2, 3), **STATIC)],
    "Select": [
        case(lambda c, x, y: [ops.select(m, x, y) for m in (c, c[:, 0], c[0, 0])], MASK, normal(2, 3), spaced(2, 3))
    ],
    "SelectV2": [case(ops.select_v2, MASK, ROW, 1.5), case(ops.select_v2, MASK[0], *COMPLEX, **STATIC)],
    "ClipByValue": [case(clips, spaced(2, 4), -0.25, 0.25, known=("shape", "nothing"))],
}
