"""Whose rules hold, throughout the process."""


class Behaviour:
    # Set by `tf_cffi.compat.v1.disable_v2_behavior`: names, `==` and conversions are as in TensorFlow 1.
    is_v1 = False
