"""`tf.function`, with TensorFlow 1's order of arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...control import functions


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    autograph: bool = True,
    experimental_autograph_options: Any = None,
    experimental_relax_shapes: bool = False,
    experimental_compile: bool | None = None,
) -> Any:
    decorate = functions.function(
        input_signature=input_signature,
        jit_compile=bool(experimental_compile),
        autograph=autograph,
        reduce_retracing=experimental_relax_shapes,
        experimental_autograph_options=experimental_autograph_options,
    )
    return decorate if func is None else decorate(func)
