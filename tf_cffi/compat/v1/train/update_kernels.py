"""The fused updates of `tensorflow.python.training.training_ops`, on which programs build optimizers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .... import ops
from ....dispatch import convert
from ....variables import Variable


def __getattr__(name: str) -> Callable[..., Any]:
    """`apply_adam` and its like take any kind of variable, and give its new value."""
    if not name.removeprefix("resource_").removeprefix("sparse_").startswith("apply_"):
        raise AttributeError(f"training_ops has no attribute {name!r}")
    kernel: Callable[..., Any] = getattr(ops, name)
    if name.startswith("resource_"):
        return kernel

    def update(var: Variable, *args: Any, **kwargs: Any) -> Any:
        if not var.is_resource:
            return kernel(var, *args, **kwargs)
        with var.target.control_dependencies([getattr(ops, f"resource_{name}")(var, *args, **kwargs)]):
            return convert(var)

    return update
