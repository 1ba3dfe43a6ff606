from helpers.gradient_check import case, normal, spaced, uniform

import tf_cffi as tf
from tf_cffi import ops
from tf_cffi.dispatch import apply

X, Z = uniform(0.2, 0.8, 2, 3), normal(3, dtype=complex)
STATIC = {"known": ("shape",)}


def on_each(op_type, *inputs, **options):
    return [case(lambda *xs: [apply(op_type, [x], {}) for x in xs], *inputs, **STATIC, **options)]


def fused(op_type):
    inputs = X, normal(2, 3), Z, normal(3, dtype=complex, seed=1)
    return [case(lambda *xs: [apply(op_type, xs[:2], {}), apply(op_type, xs[2:], {})], *inputs, **STATIC)]


def casts(x, z):
    return tf.cast(x, tf.float64), tf.cast(x, tf.complex64), tf.cast(z, tf.complex128), tf.cast(z, tf.float32)


def position(function):
    return [case(lambda x: tf.cast(function(x, 0), tf.float64), X, none=(0,), **STATIC)]


HOLOMORPHIC = [
    *("Acos", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh", "Sigmoid"),
    *("Exp", "Expm1", "Log", "Log1p", "Neg", "Inv", "Reciprocal", "Rsqrt", "Sqrt", "Square"),
]

CASES = {
    **{op_type: on_each(op_type, X, Z) for op_type in HOLOMORPHIC},
    **{op_type: on_each(op_type, X, -X) for op_type in ("Digamma", "Erf", "Erfc", "Erfinv", "Lgamma")},
    **{op_type: on_each(op_type, X, none=(0,)) for op_type in ("Ceil", "Floor", "Rint", "Round")},
    **{name + "Grad": fused(name + "Grad") for name in ("Reciprocal", "Rsqrt", "Sigmoid", "Sqrt", "Tanh")},
    "Range": [case(lambda x: ops.range(x[0, 0], 3.0, 1.0), X, none=(0,), **STATIC)],
    "Abs": on_each("Abs", spaced(2, 3)),
    "Acosh": on_each("Acosh", X + 1, Z),
    "Ndtri": on_each("Ndtri", X),
    "Cast": [case(casts, X.astype("float32"), Z.astype("complex64"), **STATIC)],
    "FloorDiv": [case(ops.floor_div, X, X[0], none=(0, 1), **STATIC)],
    "TruncateDiv": [case(ops.truncate_div, X, X[0] * 0.7, none=(0, 1), **STATIC)],
    "ArgMax": position(ops.arg_max),
    "ArgMin": position(ops.arg_min),
}
