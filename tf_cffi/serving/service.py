"""One served model: its versions, its queue and its counters, which REST and gRPC share."""

from __future__ import annotations

import asyncio
import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .. import errors
from ..core.native.paths import local_path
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
        self.is_ready = False
        self._path, self._batching = local_path(path), batching
        self._version_options = {"poll_seconds": poll_seconds, **load_options}
        self._loader = ThreadPoolExecutor(1, "tf-cffi-load")
        self._reset()

    def _reset(self) -> None:
        self.scheduler = Scheduler(self.limits, self._batching)
        self.versions = Versions(self._path, self.scheduler.prepare, **self._version_options)
        self.metrics = Metrics(self.name, self.scheduler, self.versions)
        self.is_stopped = False
        self._loading: Future[None] | None = None  # not asyncio's, as test clients use a new loop for each request

    async def start(self) -> None:
        """Returns when the model is warm. It is loaded once for all callers, and again after a failure or `stop`."""
        if self.is_stopped:
            self._reset()
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = self._loader.submit(self._load)
        await asyncio.shield(asyncio.wrap_future(self._loading))

    def _load(self) -> None:
        self.versions.start()
        self.is_ready = not self.is_stopped

    async def stop(self) -> None:
        """To be called when the last request has its answer."""
        self.is_ready, self.is_stopped = False, True
        self.scheduler.close()
        await asyncio.wrap_future(self._loader.submit(self.versions.close))  # after a load that is under way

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
