"""A device name in parts."""

from __future__ import annotations

import dataclasses
from typing import Any

from ...core import devices


@dataclasses.dataclass(unsafe_hash=True)
class DeviceSpec:
    """A part that is None is left open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    def __post_init__(self) -> None:
        if self.device_type in ("cpu", "gpu"):
            self.device_type = self.device_type.upper()

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        fields = devices.parse(spec)
        replica, task, index = (int(fields[key]) if key in fields else None for key in ("replica", "task", "index"))
        return cls(fields.get("job"), replica, task, fields.get("type"), index)

    def to_string(self) -> str:
        parts = {"job": self.job, "replica": self.replica, "task": self.task}
        if self.device_type is not None:
            parts["device"] = f"{self.device_type}:{'*' if self.device_index is None else self.device_index}"
        return "".join(f"/{key}:{value}" for key, value in parts.items() if value is not None)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        vars(self).update(vars(self.from_string(spec)))
        return self

    def merge_from(self, dev: DeviceSpec) -> None:
        """Takes the parts that `dev` has."""
        vars(self).update({key: value for key, value in vars(dev).items() if value is not None})

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        merged = self.replace()
        merged.merge_from(dev)
        return merged

    def replace(self, **kwargs: Any) -> DeviceSpec:
        return dataclasses.replace(self, **kwargs)
