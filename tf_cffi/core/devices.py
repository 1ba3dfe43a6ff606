"""Device names, whole or partial, such as `/job:worker/task:1/device:GPU:0` or `/cpu:0`."""

from __future__ import annotations

import functools
import re
from typing import Protocol, TypeAlias

_PART = re.compile(
    r"job:(?P<job>[A-Za-z]\w*|\*)|replica:(?P<replica>\d{1,9}|\*)|task:(?P<task>\d{1,9}|\*)"
    r"|(?:device:|(?=(?i:cpu|gpu)(?::|$)))(?P<type>[A-Za-z]\w*|\*)(?::(?P<index>\d{1,9}|\*))?",
    re.ASCII,
)


class Spec(Protocol):
    """A device name in parts, such as a `DeviceSpec`."""

    def to_string(self) -> str: ...


DeviceName: TypeAlias = str | Spec


def name_of(device: DeviceName) -> str:
    return device.to_string() if hasattr(device, "to_string") else device


def parse(name: str) -> dict[str, str]:
    if not isinstance(name, str):
        raise TypeError(f"A device name is a string, not {name!r}")
    fields: dict[str, str] = {}
    for part in filter(None, name.split("/")):
        match = _PART.fullmatch(part)
        if not match:
            raise ValueError(f"{name!r} is not a device name such as '/cpu:0' or '/job:worker/task:1/device:GPU:0'")
        fields |= {key: value for key, value in match.groupdict().items() if value not in (None, "*")}
    if fields.get("type") in ("cpu", "gpu"):
        fields["type"] = fields["type"].upper()
    return fields


@functools.lru_cache(maxsize=1024)
def merge(outer: str, inner: str) -> str:
    """The canonical name with the fields of both; `inner` wins."""
    fields = parse(outer) | parse(inner)
    name = "".join(f"/{key}:{fields[key]}" for key in ("job", "replica", "task") if key in fields)
    if "type" in fields or "index" in fields:
        name += f"/device:{fields.get('type', '*')}:{fields.get('index', '*')}"
    return name


def matches(requested: str, device: str) -> bool:
    return parse(requested).items() <= parse(device).items()
