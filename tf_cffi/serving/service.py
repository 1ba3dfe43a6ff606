"""One served model: its versions, its queue and its counters, which REST and gRPC share."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path
from typing import Any

from .. import errors
from .limits import Limits
from .metrics import Metrics
from .scheduler import Scheduler
from .versions import Servable, Versions


class Service:
    """Making one starts no thread and no session, so a process may fork before `start`."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        name: str | None = None,
        *,
        limits: Limits = Limits(),  # noqa: B008, as it is frozen
        batching: bool | None = None,
        poll_seconds: float = 1.0,
        **load_options: Any,
    ) -> None:
        self.name = _default_name(path) if name is None else name
        if not self.name or "/" in self.name or ":" in self.name:
            raise ValueError(f"A model cannot be named {self.name!r}: give it a name without / and :")
        self.limits = limits
        self.scheduler = Scheduler(limits, batching)
        self.versions = Versions(path, self.scheduler.prepare, poll_seconds, **load_options)
        self.metrics = Metrics(self.name, self.scheduler, self.versions)
        self.is_ready = False
        self._loading: asyncio.Future[None] | None = None

    async def start(self) -> None:
        """Returns when the model is warm. However many call it, the model is loaded once."""
        if self._loading is None:
            self._loading = asyncio.ensure_future(self._load())
        await asyncio.shield(self._loading)

    async def _load(self) -> None:
        await asyncio.to_thread(self.versions.start)
        self.is_ready = True

    async def stop(self) -> None:
        """To be called when the last request has its answer."""
        if self._loading is not None and not self._loading.done():
            await asyncio.wait([self._loading])
        self.is_ready = False
        self.scheduler.close()
        await asyncio.to_thread(self.versions.close)

    def servable(self, name: str, version: int | None = None) -> Servable:
        """The version that a request asks for, by default the newest."""
        if name != self.name:
            wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
            raise errors.NotFoundError(f"Servable not found for request: {wanted}")
        if not self.is_ready:
            raise errors.UnavailableError(f"The model {name} is not ready")
        return self.versions.get(version)


def _default_name(path: str | os.PathLike[str]) -> str:
    location = Path(os.path.abspath(path))
    if location.name in ("saved_model.pb", "saved_model.pbtxt"):
        location = location.parent
    if location.name.isdecimal():  # one version of a model
        location = location.parent
    return location.name if location.is_dir() else location.stem
