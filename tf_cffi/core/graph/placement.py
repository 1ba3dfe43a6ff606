"""What the open scopes mean for a new node: where it runs, and what it waits for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import devices
from ..native.bindings import Pointer
from ..opdefs import attrs
from ..opdefs.definitions import Call
from ..operands import scopes
from .operation import Output


def needed_controls(blocks: Sequence[scopes.ControlBlock], inputs: Sequence[Output]) -> list[Any]:
    """The dependencies of the open blocks that the inputs do not already bring."""
    sources = {edge.op for edge in inputs}
    unmet = (block for block in blocks if sources.isdisjoint(block.made_inside))
    return [op for block in unmet for op in block.dependencies if op not in sources]


def place(call: Call, name: str, scope: scopes.Scope) -> tuple[Pointer, str]:
    device = scope.device
    for function in reversed(scope.device_functions):
        device = devices.merge(devices.name_of(function(scopes.PendingOp(name, call.type, device)) or ""), device)
    if not scope.colocated:
        return call.c, device
    groups = sorted({group for op in scope.colocated for group in op.colocation_groups()})
    shared_device = next((op.device for op in reversed(scope.colocated) if op.device), device)
    return call.encode(_class=attrs.encode("list(string)", groups, "Colocation")), shared_device
