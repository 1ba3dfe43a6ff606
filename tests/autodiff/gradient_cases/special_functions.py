import numpy as np
from helpers.gradient_check import case, spaced, uniform

from tf_cffi import ops
from tf_cffi.dispatch import apply

A, X = uniform(0.5, 3, 2, 1), uniform(0.2, 0.8, 3)
STATIC = {"known": ("shape",)}


def bessel(name, *points):
    return {f"Bessel{name}": [case(lambda x: apply(f"Bessel{name}", [x], {}), np.concatenate(points), **STATIC)]}


def incomplete_gamma(function):
    # The kernel of the derivative for `a` has no derivative of its own.
    return [
        case(function, A, X * 4, second=False, known=("shape", "nothing")),
        case(lambda x: function(A, x), X, **STATIC),
    ]


CASES = {
    **bessel("I0", spaced(6), [0.0]),
    **bessel("I0e", spaced(6)),
    **bessel("I1", spaced(6), [0.0]),
    **bessel("I1e", spaced(6)),
    **bessel("J0", spaced(6), [0.0]),
    **bessel("J1", spaced(6), [0.0]),
    **{op: cases for name in ("K0", "K0e", "K1", "K1e", "Y0", "Y1") for op, cases in bessel(name, X * 5).items()},
    "Igamma": incomplete_gamma(ops.igamma),
    "Igammac": incomplete_gamma(ops.igammac),
    "Betainc": [
        case(ops.betainc, X * 3, X[::-1] * 2, X, none=(0, 1), known=("shape", "nothing")),
        case(ops.betainc, X * 3, 1.5, 0.3, none=(0, 1), **STATIC),
    ],
    "Zeta": [case(ops.zeta, A + 1, X, none=(0,), **STATIC)],
}
