"""`tf.config`: the little of it that TensorFlow 1 programs call. A session's ConfigProto holds the rest."""

from __future__ import annotations

from typing import NamedTuple

from ...namespaces import missing
from .test.devices import list_local_devices
from .views import view


class Device(NamedTuple):
    name: str
    device_type: str


def _logical(device_type: str | None = None) -> list[Device]:
    return [
        Device(each.name, each.device_type) for each in list_local_devices() if device_type in (None, each.device_type)
    ]


def _physical(device_type: str | None = None) -> list[Device]:
    return [Device(name.replace("/device", "/physical_device"), kind) for name, kind in _logical(device_type)]


def _set_memory_growth(device: Device, enable: bool) -> None:
    """Changes no result, and is ignored: set `gpu_options.allow_growth` in the session's ConfigProto."""


def _set_visible_devices(devices: Device | list[Device], device_type: str | None = None) -> None:
    wanted = [devices] if isinstance(devices, Device) else devices
    kinds = {device_type} if device_type else {device.device_type for device in wanted}
    if any(device not in wanted for device in _physical() if device.device_type in kinds):
        raise ValueError("tf_cffi cannot hide a device: set CUDA_VISIBLE_DEVICES, or `device_count` in a ConfigProto")


def experimental_list_devices() -> list[str]:
    return [f"/job:localhost/replica:0/task:0{device.name}" for device in _logical()]


experimental = view(
    "config.experimental",
    get_visible_devices=_physical,
    list_logical_devices=_logical,
    list_physical_devices=_physical,
    set_memory_growth=_set_memory_growth,
    set_visible_devices=_set_visible_devices,
)
__getattr__ = missing("tf.compat.v1.config")
