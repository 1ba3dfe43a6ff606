from helpers.gradient_check import case, uniform

from tf_cffi import ops

X, ONCE = uniform(0.2, 3, 5), {"known": ("nothing",)}
CASES = {
    "Dawsn": [case(ops.dawsn, X - 1, **ONCE)],
    "Expint": [case(ops.expint, X, **ONCE)],
    "FresnelCos": [case(ops.fresnel_cos, X - 1, **ONCE)],
    "FresnelSin": [case(ops.fresnel_sin, X - 1, **ONCE)],
    "Spence": [case(ops.spence, [*X, 1.0], **ONCE)],
}
