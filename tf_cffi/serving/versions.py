"""Keeps the highest good version of a model loaded and warm."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import itertools
import logging
import math
import os
import queue
import re
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from .. import errors
from ..checkpoint import checkpoint_files
from ..core.native.paths import PathLike, local_path
from ..models.loaded_graph import SOURCES, stamp
from ..models.loading import load
from ..models.model import DEFAULT_SIGNATURE, Model
from ..models.signature import Signature
from ..models.stored_model import read_model
from .version_files import Stamps, find_versions, require_whole_assets, stamps_of, warm_up_file
from .warm_up import make_up_calls, warm_up

_log = logging.getLogger("tf_cffi.serving")
_ENDED_SHOWN = 10
_RETRY_POLLS = 10
_SWITCH_SECONDS = 0.0001
_MAY_PASS = errors.UnavailableError, errors.ResourceExhaustedError, MemoryError, OSError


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


class _Failure(NamedTuple):
    stamps: Stamps
    error: errors.OpError
    retry_time: float  # even if its files stay the same


class Versions:
    """`prepare` sees each version before it is served. Making one starts no thread and no session."""

    def __init__(
        self, path: PathLike, prepare: Callable[[Servable], None], poll_seconds: float = 1.0, **load_options: Any
    ) -> None:
        if not 0 < poll_seconds < threading.TIMEOUT_MAX:
            raise ValueError(f"poll_seconds must be above 0, not {poll_seconds}")
        self._path, self._prepare, self._options = local_path(path), prepare, load_options
        if not (os.path.exists(self._path) or checkpoint_files.has_values(self._path)):
            read_model(self._path)  # which says what is missing
        self._poll_seconds = poll_seconds
        self._served: Servable | None = None
        self._served_stamps: Stamps = {}
        self._cold: list[Signature] = []  # of the first version, which did not wait for them
        self._loading: int | None = None
        self._ended: list[int] = []
        self._seen: dict[int, Stamps] = {}  # by the last poll
        self._failures: dict[int, _Failure] = {}
        self._unused: queue.SimpleQueue[Model | None] = queue.SimpleQueue()  # a finalizer may put into this kind
        self._is_closed = False
        self._thread = threading.Thread(target=self._watch, name="tf_cffi versions", daemon=True)

    def start(self) -> None:
        """Returns when the highest good version is warm. If there is none, raises the highest one's error."""
        failures = self._poll()
        if self._served is None:
            if failures:
                raise failures[max(failures)]
            read_model(self._path)  # which says what is missing
            raise FileNotFoundError(f"There is no version of a model in {self._path}")
        self._report(failures)
        self._thread.start()

    def get(self, version: int | None = None) -> Servable:
        if (served := self._served) is None:
            raise errors.UnavailableError("The model is not ready")
        if version is not None and version != served.version:
            raise errors.NotFoundError(f"Version {version} of the model is not being served")
        return served

    def statuses(self) -> list[VersionStatus]:
        """Highest first."""
        found = [VersionStatus(version, "END") for version in self._ended]
        if (loading := self._loading) is not None:
            found.append(VersionStatus(loading, "LOADING"))
        found += [VersionStatus(version, "END", failure.error) for version, failure in self._failures.copy().items()]
        if served := self._served:
            found.append(VersionStatus(served.version, "AVAILABLE"))
        latest = {status.version: status for status in found}
        return [latest[version] for version in sorted(latest, reverse=True)]

    def close(self) -> None:
        """Waits for a version that is being loaded."""
        self._is_closed = True
        if self._thread.is_alive():
            self._unused.put(None)
            self._thread.join()
        self._served = None
        while not self._unused.empty():
            self._free_unused(0)

    def _watch(self) -> None:
        with _giving_way():
            make_up_calls(self.get().model, itertools.takewhile(lambda _: not self._is_closed, self._cold))
        self._cold = []
        while True:
            deadline = time.monotonic() + self._poll_seconds
            while not self._is_closed and (seconds := deadline - time.monotonic()) > 0:
                self._free_unused(seconds)
            if self._is_closed:
                return
            with contextlib.suppress(OSError, ValueError):  # a folder is being moved or written, so look again later
                self._report(self._poll())

    def _free_unused(self, seconds: float) -> None:
        with contextlib.suppress(queue.Empty):
            if model := self._unused.get(timeout=seconds):
                model.close()
                del model
                gc.collect()  # a graph is full of cycles, and would otherwise be freed late, within some request

    def _release(self, model: Model) -> None:
        """Runs in whichever thread lets go of a version last."""
        if self._is_closed:
            model.close()
        else:
            self._unused.put(model)

    def _report(self, failures: dict[int, Exception]) -> None:
        while failures:  # emptied, as each error's traceback leads back to it
            version, error = failures.popitem()
            _log.warning("Skipping version %d of %s: %s", version, self._path, str(error))

    def _poll(self) -> dict[int, Exception]:
        """Serves the highest version that loads. Gives the errors of those that did not, unless they are known."""
        versions, seen, failures = find_versions(self._path), self._seen, dict[int, Exception]()
        self._seen, self._failures = {}, {key: value for key, value in self._failures.items() if key in versions}
        current = self._served.version if self._served else None
        for version, path in versions.items():
            try:
                stamps = stamps_of(path)
            except OSError:  # `load` will say why, and the lower versions still get their turn
                stamps = {}
            if version == current and stamps == self._served_stamps:
                self._failures.pop(version, None)
                break
            requests = warm_up_file(path)
            watched = self._seen[version] = stamps | ({requests: stamp(requests)} if requests else {})
            failure = self._failures.get(version)
            if current is not None and seen.get(version) != watched:  # it may be still arriving
                if version <= current:
                    break
            elif failure is None or failure.stamps != watched or failure.retry_time < time.monotonic():
                earlier = next((other for number, other in versions.items() if number < version), None)
                try:
                    with contextlib.nullcontext() if current is None else _giving_way():
                        self._swap_in(self._load(version, path, stamps, earlier), stamps)
                    break
                except Exception as error:
                    self._failures[version] = self._failure(watched, error)
                    if failure is None or failure.error.message != self._failures[version].error.message:
                        failures[version] = error
                finally:
                    self._loading = None
            if version == current:  # what is loaded is still good
                break
        return failures

    def _load(self, version: int, path: str, stamps: Stamps, earlier: str | None) -> Servable:
        self._loading = version
        model = load(path, **self._options)
        try:
            require_whole_assets(SOURCES[model.session].assets, path, earlier)
            servable = Servable(version, model)
            cold = warm_up(servable, warm_up_file(path), is_urgent=self._served is None)
            self._prepare(servable)
            if self._served and stamps_of(path) != stamps:
                raise errors.UnavailableError("Its files changed while it was being loaded")
        except BaseException:
            self._release(model)
            raise
        weakref.finalize(servable, self._release, model).atexit = False
        self._cold = cold
        return servable

    def _swap_in(self, servable: Servable, stamps: Stamps) -> None:
        if self._served:
            self._ended = [*self._ended, self._served.version][-_ENDED_SHOWN:]
        self._served, self._served_stamps = servable, stamps
        self._failures.pop(servable.version, None)
        _log.info("Serving version %d of %s", servable.version, self._path)

    def _failure(self, stamps: Stamps, error: Exception) -> _Failure:
        may_pass = isinstance(error, _MAY_PASS) and not isinstance(error, FileNotFoundError)
        wait = _RETRY_POLLS * self._poll_seconds if may_pass else math.inf
        return _Failure(stamps, self._for_clients(error), time.monotonic() + wait)

    def without_paths(self, message: str) -> str:
        """An error's message as a client may see it."""
        for folder in (os.path.realpath(self._path), self._path):
            message = message.replace(folder, "/model")
        return re.sub(r"(?<![\w.])/(?:[^\s/'\"]+/)*(?=\w)", "", message)

    def _for_clients(self, error: Exception) -> errors.OpError:
        """Without the folders of this machine, and without a traceback, which would keep the model."""
        message = self.without_paths(str(error) or type(error).__name__)
        if isinstance(error, errors.OpError):
            return type(error)(None, None, message, error.error_code)
        return (errors.NotFoundError if isinstance(error, FileNotFoundError) else errors.InvalidArgumentError)(message)


@contextlib.contextmanager
def _giving_way() -> Iterator[None]:
    """A request takes the GIL many times, and beside a busy thread it waits for Python's whole interval each time."""
    with contextlib.ExitStack() as stack:
        if (interval := sys.getswitchinterval()) > 2 * _SWITCH_SECONDS:  # or else another model is loading
            stack.callback(sys.setswitchinterval, interval)
            sys.setswitchinterval(_SWITCH_SECONDS)
        yield
