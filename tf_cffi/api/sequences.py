"""Padding sequences of different lengths into one NumPy array, ready to feed."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from ..core.dtypes import DType


def pad_sequences(
    sequences: Sequence[Any],
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray[Any, Any]:
    """An array with one row of `maxlen` steps (by default the longest length) for each sequence, as in Keras.

    Short sequences get `value` before ("pre") or after ("post") them; `truncating` says where long ones lose steps.
    """
    for argument, side in (("padding", padding), ("truncating", truncating)):
        if side not in ("pre", "post"):
            raise ValueError(f"{argument} must be 'pre' or 'post', not {side!r}")
    if not isinstance(sequences, Sized) or not all(isinstance(sequence, Sized) for sequence in sequences):
        raise ValueError("sequences must be a list of sequences, such as [[1, 2], [3]]")
    if maxlen is None:
        maxlen = max(map(len, sequences), default=0)
    if maxlen < 0:
        raise ValueError(f"maxlen cannot be negative, but is {maxlen}")
    dtype = dtype.numpy if isinstance(dtype, DType) else np.dtype(dtype)
    if isinstance(value, str) and dtype.kind not in "OUS":
        raise ValueError(f"cannot pad an array of {dtype} with the string {value!r}: pass dtype=object")

    step_shape = next((np.shape(sequence)[1:] for sequence in sequences if len(sequence)), ())
    padded = np.full((len(sequences), maxlen, *step_shape), value, dtype)
    for index, sequence in enumerate(sequences):
        length = min(len(sequence), maxlen)
        if not length:
            continue
        steps = np.asarray(sequence[-length:] if truncating == "pre" else sequence[:length], dtype)
        if steps.shape[1:] != step_shape:
            raise ValueError(f"sequence {index} has steps of shape {steps.shape[1:]}, but the first has {step_shape}")
        start = maxlen - length if padding == "pre" else 0
        padded[index, start : start + length] = steps
    return padded
