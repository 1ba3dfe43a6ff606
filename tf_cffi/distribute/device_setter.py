"""Placement for training with parameter servers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import Any

from ..core import devices
from ..core.scopes import PendingOp
from .cluster import ClusterSpec

_STATE_OPS = frozenset(
    """MutableDenseHashTable MutableDenseHashTableV2 MutableHashTable MutableHashTableOfTensors
    MutableHashTableOfTensorsV2 MutableHashTableV2 VarHandleOp Variable VariableV2""".split()  # noqa: SIM905
)


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    cluster: ClusterSpec | Mapping[str, Any] | None = None,
) -> Callable[[PendingOp], str]:
    """A function for `tf.device`: variables go to the parameter servers in turn, and other ops to `worker_device`.

    `cluster`, if given, says which parameter servers there are. Without any, nothing is placed.
    """
    if ps_tasks < 0:
        raise ValueError(f"ps_tasks is a count, not {ps_tasks}")
    ps_device, worker_device = devices.merge("", ps_device), devices.merge("", worker_device)
    ps_job = devices._parse(ps_device).get("job")
    indices = list(range(ps_tasks))
    if cluster is not None:
        spec = ClusterSpec(cluster)
        indices = spec.task_indices(ps_job) if ps_job in spec.jobs else []
    turns = itertools.cycle(indices)

    def place(op: PendingOp) -> str:
        if not indices:
            return ""
        if op.type not in _STATE_OPS:
            return worker_device
        if devices._parse(op.device).get("job", ps_job) != ps_job:
            return ""  # asked for elsewhere, so it takes no turn
        return devices.merge(ps_device, f"/task:{next(turns)}")

    return place
