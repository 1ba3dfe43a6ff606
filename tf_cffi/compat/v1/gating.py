"""`tf.tuple` and `with_dependencies`: tensors that wait for other ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...api.arrays import identity
from ...api.grouping import group
from ...core.graph.defaults import control_dependencies, name_scope
from ...core.graph.operation import Operation
from ...core.operands.target import TensorLike
from ...dispatch import convert


def with_dependencies(dependencies: Iterable[object], output_tensor: TensorLike, name: str | None = None) -> Any:
    with control_dependencies(dependencies):
        copy = group if isinstance(output_tensor, Operation) else identity
        return copy(output_tensor, name=name or "control_dependency")


def tuple(
    tensors: Iterable[TensorLike], name: str | None = None, control_inputs: Iterable[object] | None = None
) -> list[Any]:
    """The same tensors, of which none is ready before all are and the `control_inputs` have run."""
    items = [x if x is None or hasattr(x, "graph") or hasattr(x, "parts") else convert(x) for x in tensors]
    awaited = [part for x in items if x is not None for part in getattr(x, "parts", [x])] + list(control_inputs or ())
    if not awaited:
        raise ValueError("tuple needs at least one tensor")
    with name_scope(name, "tuple", awaited):
        gate = group(awaited, name="group_deps")
        return [None if x is None else with_dependencies([gate], x) for x in items]
