"""Keeps one op that no device can run from breaking every run of its graph.

TensorFlow places a whole graph at once, and no node can be removed. So sessions always place softly, and the strict
check is made here, on just the ops that a run needs. An op without a kernel is refused while a session holds the
graph's state; a session that meets one at its start places each run's ops on their own instead.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import errors
from . import attrs, devices, protos
from .native import c_string, checked, lib, take_buffer

if TYPE_CHECKING:
    from .graph import Graph
    from .op_defs import OpDef
    from .operation import Operation


@functools.cache
def _kernels(op_type: str) -> list[tuple[str, dict[str, list[Any]]]]:
    """For each kernel, its device type and the values that it allows of each attribute."""
    listing = protos.KernelList.FromString(take_buffer(checked(lib.TF_GetRegisteredKernelsForOp, c_string(op_type))))
    return [
        (kernel.device_type, {limit.name: attrs.decode(limit.allowed_values) for limit in kernel.constraint})
        for kernel in listing.kernel
    ]


def require_kernel(graph: Graph, definition: OpDef, values: Mapping[str, Any]) -> None:
    """Refuses an op that an open session of the graph could not place."""
    if definition.name in graph._functions:
        return
    chosen = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    for device_types in tuple(graph._running_on.values()):
        if not any(
            (device_type in device_types or device_type == "DEFAULT")
            and all(item in allowed for name, allowed in limits.items() for item in chosen.get(name, ()))
            for device_type, limits in _kernels(definition.name)
        ):
            types = ", ".join(f"{name}={values[name]}" for name in values if "type" in definition.kinds.get(name, ""))
            raise TypeError(
                f"{definition.name}({types}) has no kernel on {' or '.join(sorted(device_types))}, "
                "so the graph's open session could not run with it"
            )


@contextlib.contextmanager
def without_absent_jobs(graph: Graph, present: Sequence[str]) -> Iterator[None]:
    """Hides the devices of jobs and tasks that are not there, which even soft placement insists on."""
    hidden = {}
    for op in graph.get_operations():
        if op.device and not any(devices.matches(op.device.partition("/device:")[0], name) for name in present):
            hidden[op] = op.device
    try:
        for op in hidden:
            lib.TF_SetRequestedDevice(graph._c, op._c, b"")
        yield
    finally:
        for op, device in hidden.items():
            lib.TF_SetRequestedDevice(graph._c, op._c, c_string(device))


def require_devices(ops: Iterable[Operation], present: Sequence[str]) -> None:
    for requested, op in {op.device: op for op in ops}.items():
        if not any(devices.matches(requested, name) for name in present):
            raise errors.InvalidArgumentError(
                f"Cannot assign a device for operation {op.name}: it asks for {requested}, but the session has "
                f"{', '.join(present)}. With allow_soft_placement=True it would run on one of those."
            )
