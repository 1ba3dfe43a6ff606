"""The arguments that layers share, and the function form of a layer."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.shapes import ShapeLike, as_shape
from ....dispatch import constant_value
from .layer import Layer

Sizes: TypeAlias = int | Sequence[int]


def sizes_of(role: str, given: Sizes, rank: int) -> tuple[int, ...]:
    """One size for each spatial axis."""
    sizes = [given] * rank if np.ndim(given) == 0 and not hasattr(given, "__len__") else list(given)  # type: ignore[arg-type]
    if len(sizes) != rank or any(size is None for size in sizes):
        raise ValueError(f"{role} must be an integer or {rank} of them, not {given!r}")
    return tuple(int(size) for size in sizes)


def one_of(role: str, given: str, *choices: str) -> str:
    if str(given).lower() not in choices:
        raise ValueError(f"{role} must be one of {', '.join(choices)}, not {given!r}")
    return given.lower()


def format_of(given: str | None) -> str:
    return one_of("data_format", given or "channels_last", "channels_last", "channels_first")


def layout_of(data_format: str, rank: int) -> str:
    """As ops spell it, for `rank` spatial axes."""
    return ("NC{}" if data_format == "channels_first" else "N{}C").format("DHW"[-rank:])


def known_size(shape: ShapeLike, axis: int, layer: str) -> int:
    sizes = as_shape(shape)
    if sizes is None or not -len(sizes) <= axis < len(sizes) or (size := sizes[axis]) is None:
        raise ValueError(f"{layer} needs an input whose size along axis {axis} is known, not one of shape {sizes}")
    return size


def smart_constant_value(pred: TensorLike) -> bool | None:
    """None if only a run can tell."""
    if not isinstance(pred, Operand):
        return bool(pred)
    value = constant_value(pred)
    return None if value is None else bool(value)


def smart_cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """A `cond` that builds only one branch if the choice is already known."""
    if true_fn is None or false_fn is None:
        raise TypeError("smart_cond needs a function for each branch")
    if (known := smart_constant_value(pred)) is not None:
        return true_fn() if known else false_fn()
    from ....control.branches import cond

    return cond(pred, true_fn, false_fn, name=name)


def function_of(kind: type[Layer], name: str, reuses: bool = True) -> Callable[..., Operand]:
    """The function that makes a layer of this kind and applies it. It takes the input, then what the class takes."""
    parameter = inspect.Parameter
    own = [p for p in inspect.signature(kind).parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    reuse = [parameter("reuse", parameter.POSITIONAL_OR_KEYWORD, default=None)] * reuses
    signature = inspect.Signature([parameter("inputs", parameter.POSITIONAL_OR_KEYWORD), *own, *reuse])

    def function(*args: Any, **kwargs: Any) -> Operand:
        given = signature.bind(*args, **kwargs).arguments
        inputs, reuse = given.pop("inputs"), given.pop("reuse", None)
        output: Operand = kind(**given, _scope=given.get("name") if reuses else None, _reuse=reuse)(inputs)
        return output

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Applies a new `{kind.__name__}` to `inputs`."
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
