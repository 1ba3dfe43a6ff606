"""What this machine can compute on."""

from __future__ import annotations

from typing import Any

from ....core.graph.graph import Graph
from ....core.session.session import Session


def list_local_devices(session_config: Any = None) -> list[Any]:
    with Session(graph=Graph(), config=session_config) as session:
        return [
            device._replace(name="/device:" + device.name.rpartition("device:")[2]) for device in session.list_devices()
        ]


def gpu_device_name() -> str:
    return next((device.name for device in list_local_devices() if device.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: object = None) -> bool:
    return bool(gpu_device_name())


# The C API does not say how the library was built, and programs ask only to learn whether to use a GPU.
is_built_with_cuda = is_built_with_gpu_support = is_gpu_available
