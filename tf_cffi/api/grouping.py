"""Operations that compute nothing and only make others run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .. import ops
from ..core.defaults import control_dependencies
from ..core.operation import Operation
from ..dispatch import graph_of

no_op = ops.no_op


def group(*inputs: Any, name: str | None = None) -> Operation:
    """One operation that finishes after all of `inputs`: operations and outputs, in any nesting of lists and dicts."""
    members = list(_flatten(inputs))
    graph = next((member.graph for member in members if isinstance(member, Operation)), None) or graph_of(*members)
    with graph.as_default(), control_dependencies(members):
        return ops.no_op(name)


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, set, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _flatten(item)
    elif value is not None:
        yield value
