"""Keeps the highest good version of a model loaded and warm."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from typing import Any, Literal

from .. import errors
from ..models.loading import load
from ..models.model import DEFAULT_SIGNATURE, Model
from ..models.signature import Signature


@dataclasses.dataclass(frozen=True)
class VersionStatus:
    """In TensorFlow Serving's terms. A broken version has ended with an error, whose message shows no path."""

    version: int
    state: Literal["LOADING", "AVAILABLE", "UNLOADING", "END"]
    error: errors.OpError | None = None


class Servable:
    """One loaded version. Hold it for as long as a call of its signatures lasts: it is closed when nobody does."""

    def __init__(self, version: int, model: Model) -> None:
        self.version, self.model = version, model
        self.signatures: dict[str, Signature] = dict(model.signatures) or {DEFAULT_SIGNATURE: model.default_signature}

    def signature(self, name: str) -> Signature:
        """An empty name means `serving_default`, or else the only signature."""
        if not name and len(self.signatures) == 1 and not self.model.signatures.broken:
            return next(iter(self.signatures.values()))
        name = name or DEFAULT_SIGNATURE
        if name in self.signatures:
            return self.signatures[name]
        if problem := self.model.signatures.broken.get(name):
            raise errors.InvalidArgumentError(f'The signature "{name}" does not fit the model\'s graph: {problem}')
        raise errors.InvalidArgumentError(
            f'Serving signature name: "{name:.200}" not found in signature def. It has: {", ".join(self.signatures)}'
        )


class Versions:
    def __init__(
        self,
        path: str | os.PathLike[str],
        prepare: Callable[[Servable], None],
        poll_seconds: float = 1.0,
        **load_options: Any,
    ) -> None:
        self._path, self._prepare, self._options = os.path.abspath(path), prepare, load_options
        self._served: Servable | None = None
        if not (os.path.exists(self._path) or os.path.exists(f"{self._path}.index")):
            raise FileNotFoundError(f"There is no model at {self._path}")

    def start(self) -> None:
        names = os.listdir(self._path) if os.path.isdir(self._path) else []
        version = max((int(name) for name in names if name.isdecimal()), default=1)
        servable = Servable(version, load(self._path, **self._options))
        self._prepare(servable)
        self._served = servable

    def get(self, version: int | None = None) -> Servable:
        if (served := self._served) is None:
            raise errors.UnavailableError("The model is not ready")
        if version is not None and version != served.version:
            raise errors.NotFoundError(f"Version {version} of the model is not being served")
        return served

    def statuses(self) -> list[VersionStatus]:
        return [VersionStatus(self._served.version, "AVAILABLE")] if self._served else []

    def close(self) -> None:
        self._served = None
