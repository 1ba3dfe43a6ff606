"""Why `tf_cffi.compat.v1` lacks a name."""

from __future__ import annotations

import re

from .v1_names import LACKING

_LEFT_OUT = {
    r"estimator|feature_column|^contrib\.learn\b": "Estimators are",
    r"keras": "tf.keras is",
    r"\btpu\b": "TPUs are",
    r"^contrib\.": "Most of contrib is",
    r"^(python|core|examples)\.": "TensorFlow's inner modules, but for the public functions in the usual ones, are",
    r"^compat\.v2": "TensorFlow 2's names are in tf_cffi itself, and are",
}
_SUCCESSORS = {
    "contrib.data": "tf.data and tf.data.experimental",
    "contrib.eager": "tf.enable_eager_execution, tf.Variable and tf.GradientTape",
    "contrib.lookup": "tf.lookup",
    "contrib.signal": "tf.signal",
    "contrib.summary": "tf.summary",
    "contrib.util": "tf.make_tensor_proto, tf.make_ndarray and tf.get_static_value",
}


def explain_v1(path: str) -> str:
    """The message for a failed look-up of `tf.<path>`."""
    for pattern, subject in _LEFT_OUT.items():
        if re.search(pattern, path):
            hint = f". Look in {_SUCCESSORS[path]}" if path in _SUCCESSORS else ""
            return f"There is no tf.{path}. {subject} left out of tf_cffi.compat.v1{hint}"
    namespace, _, name = f"tf.{path}".rpartition(".")
    if name in LACKING.get(namespace, "").split():
        return f"TensorFlow 1.15 had tf.{path}, but tf_cffi.compat.v1 does not"
    return f"{namespace} has no attribute {name!r}"
