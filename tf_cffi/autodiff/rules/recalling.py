"""How a gradient's body gets at the values of the forward one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...core import dtypes
from ...core.body import Body
from ...core.operand import Operand
from ...core.operation import Output
from ...dispatch import convert
from ..registry import NoGradientError


def recall(backward: Body, fetch: Callable[[Output], Operand], value: Output) -> Any:
    """A value of the forward body, inside the backward one."""
    with backward.tracing():
        if value.dtype is dtypes.resource:
            if value.op.type not in ("Identity", "IdentityN"):
                raise NoGradientError(f"A gradient needs {value!r}, a resource that is made or chosen inside a body")
            return convert(value.op.inputs[value.index])
        recalled = fetch(value)
        recalled.set_shape(value.shape)
        return recalled
