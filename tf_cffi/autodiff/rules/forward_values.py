"""How a gradient's body gets at the values of the forward one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar, cast

from ...core import dtypes
from ...core.graph.body import Body
from ...core.graph.operation import Output
from ...core.operands.operand import Operand
from ...dispatch import convert
from ..registry import NoGradientError

T = TypeVar("T")


def link_to_forward(
    backward: Body, forward: Body, kept: Mapping[Output, T], fetch: Callable[[Output, T], Operand]
) -> None:
    """Lets ops in `backward` take values of `forward`. `kept` tells `fetch` where the forward op has put each one."""

    def forward_value(value: Output) -> Output:
        with backward.tracing():
            if value in kept:
                fetched = fetch(value, kept[value])
                fetched.set_shape(value.static_shape)
                return cast(Output, fetched)
            if value.op.type in ("Identity", "IdentityN"):
                return cast(Output, convert(value.op.inputs[value.index]))
        if value.dtype is dtypes.resource:
            raise NoGradientError(f"A gradient needs {value!r}, a resource that is made or chosen inside a body")
        raise NoGradientError(
            f"A gradient needs {value!r}, which XLA cannot keep. With jit_compile, a loop needs a constant "
            "maximum_iterations, and neither a loop nor a branch can hold a loop or a value of unknown shape."
        )

    backward.forward = forward, forward_value
