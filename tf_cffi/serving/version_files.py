"""Which versions a path holds, and what their files tell of a copy that is under way."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import time
from collections.abc import Iterable
from pathlib import Path

from .. import errors
from ..checkpoint import checkpoint_files
from ..models.loaded_graph import stamp
from ..models.stored_model import SAVED_MODEL_FILES, numbered_versions, saved_model_file

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
DOUBT_SECONDS = 60  # for which a file that may be cut short has to stay as it is

Stamps = dict[str, tuple[int, ...] | None]


def find_versions(path: str) -> dict[int, str]:
    """The path of each version, highest first."""
    if os.path.basename(path).lower() in SAVED_MODEL_FILES and os.path.isdir(_folder_of(path)):
        return {_number_of(_folder_of(path)): path}
    if not os.path.isdir(path):
        return {1: path} if checkpoint_files.files_of(path) or os.path.exists(path) else {}
    if not saved_model_file(path):
        versions = numbered_versions(path)
        if not checkpoint_files.newest_prefix(path) or any(map(saved_model_file, versions.values())):
            return versions
    return {_number_of(path): path}


def _number_of(folder: str) -> int:
    name = os.path.basename(folder)
    return int(name) if name.isascii() and name.isdigit() else 1


def _folder_of(path: str) -> str:
    return path if os.path.isdir(path) else os.path.dirname(path)


def warm_up_file(path: str) -> str | None:
    """That of the version at `path`, if it has one."""
    is_saved_model = os.path.isdir(path) or os.path.basename(path).lower() in SAVED_MODEL_FILES
    file = os.path.join(_folder_of(path), WARM_UP_FILE)
    return file if is_saved_model and os.path.exists(file) else None


def stamps_of(path: str) -> Stamps:
    """Of the files that make up a version. Others, such as a log, may change beside them."""
    folder = _folder_of(path)
    if path != folder and os.path.basename(path).lower() not in SAVED_MODEL_FILES:
        files = [path, *checkpoint_files.files_of(checkpoint_files.prefix_of(path))]
    else:
        files = [
            os.path.join(folder, name)
            for name in os.listdir(folder)
            if name.lower() in (*SAVED_MODEL_FILES, checkpoint_files.STATE_FILE)
            or checkpoint_files.prefix_of(name) != name
        ]
        for top in ("variables", "assets"):
            files += [f"{inner}/{name}" for inner, _, names in os.walk(f"{folder}/{top}") for name in names]
    return {file: stamp(file) for file in files}


def require_whole_assets(files: Iterable[str], path: str, earlier: str | None) -> None:
    """Assets have no checksum, and half a vocabulary fills a table without an error. So this goes by other signs.

    `files` are those that the version at `path` declares, and `earlier` is the path of the version before it.
    """
    folder = os.path.realpath(_folder_of(path))
    for file in sorted({*files, *map(str, filter(Path.is_file, Path(folder, "assets").rglob("*")))}):
        name = os.path.relpath(file, folder)
        former = Path(earlier or path, name)
        if not os.path.exists(file):
            if earlier:
                raise errors.NotFoundError(f"The file {name} is missing")
        elif _is_being_written(file):
            raise errors.UnavailableError(f"The file {name} is still being written")
        elif earlier and former.is_file() and os.path.isfile(file):
            _require_whole(name, Path(file), former)


def _require_whole(name: str, file: Path, former: Path) -> None:
    if file.stat().st_size < former.stat().st_size and _starts_with(former, file):
        if _last_byte(file) != b"\n" and _byte_at(former, file.stat().st_size) not in b"\r\n":
            raise errors.DataLossError(f"The file {name} is truncated: it breaks off within a line of the former one")
    elif _last_byte(file) == b"\n" or _last_byte(former) != b"\n":
        return
    if 0 <= time.time() - file.stat().st_ctime < DOUBT_SECONDS:
        raise errors.UnavailableError(
            f"The file {name} looks truncated beside the former one. It counts as whole after {DOUBT_SECONDS} seconds"
        )


def _starts_with(whole: Path, start: Path) -> bool:
    with whole.open("rb") as first, start.open("rb") as second:
        return all(first.read(len(block)) == block for block in iter(lambda: second.read(2**20), b""))


def _byte_at(file: Path, position: int) -> bytes:
    with file.open("rb") as opened:
        return os.pread(opened.fileno(), 1, position)


def _last_byte(file: Path) -> bytes:
    return _byte_at(file, max(file.stat().st_size - 1, 0))


def _is_being_written(file: str) -> bool:
    """Linux refuses a read lease on a file that is open for writing. It tells only the owner, on a local disk."""
    with contextlib.suppress(OSError), open(file, "rb") as opened:
        fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)  # the default signal for a broken lease ends the process
        try:
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
    return False
