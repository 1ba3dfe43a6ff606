"""`tf.io.gfile`: local files, with TensorFlow's errors."""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import os
import re
import shutil
import stat as modes
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from .... import errors

Path = str | bytes | os.PathLike[str]

_ERRORS = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), errors.PermissionDeniedError),
    **dict.fromkeys((errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY), errors.FailedPreconditionError),
    **dict.fromkeys((errno.ENOSPC, errno.EMFILE, errno.EDQUOT), errors.ResourceExhaustedError),
    **dict.fromkeys((errno.EINVAL, errno.ENAMETOOLONG), errors.InvalidArgumentError),
}


def _local(path: Path) -> str:
    name = os.fsdecode(path).removeprefix("file://")
    if re.match(r"[A-Za-z][\w.+-]*://", name):
        raise errors.UnimplementedError(f"tf_cffi works with local files only, not with {name}")
    return name


def _translated(error: OSError, name: str) -> errors.OpError:
    return _ERRORS.get(error.errno or 0, errors.UnknownError)(f"{error.filename or name}; {error.strerror or error}")


@contextlib.contextmanager
def _using(path: Path) -> Iterator[str]:
    name = _local(path)
    try:
        yield name
    except OSError as error:
        raise _translated(error, name) from None


class GFile:
    """A file that opens at its first use. Text is UTF-8, sizes count bytes, and `write` takes text and bytes alike."""

    def __init__(self, name: Path, mode: str = "r") -> None:
        if mode.replace("b", "") not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(f"The mode is r, w or a, with or without + and b, not {mode!r}")
        self.name, self.mode, self._path = name, mode, _local(name)
        self._file: IO[bytes] | None = None

    def _call(self, method: str, *args: object) -> Any:
        try:
            if self._file is None:
                self._file = open(self._path, self.mode.replace("b", "") + "b")  # noqa: SIM115
            return getattr(self._file, method)(*args)
        except OSError as error:
            raise _translated(error, self._path) from None

    def _read(self, method: str, size: int | None) -> Any:
        if not self.readable():
            raise errors.PermissionDeniedError(f"{self._path} is not open for reading")
        data = self._call(method, size)
        return data if "b" in self.mode else data.decode()

    def read(self, n: int | None = -1) -> Any:
        return self._read("read", n)

    def readline(self, size: int = -1) -> Any:
        line = self._read("readline", size)
        return line if "b" in self.mode else line.replace("\r\n", "\n")

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: str | bytes) -> int:
        if not self.writable():
            raise errors.PermissionDeniedError(f"{self._path} is not open for writing")
        return self._call("write", file_content.encode() if isinstance(file_content, str) else file_content)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._call("seek", offset, whence)

    def tell(self) -> int:
        return self._call("tell")

    def size(self) -> int:
        self.flush()
        return stat(self._path).length

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return "r" in self.mode or "+" in self.mode

    def writable(self) -> bool:
        return "r" not in self.mode or "+" in self.mode

    def flush(self) -> None:
        if self._file is not None and not self._file.closed:
            self._call("flush")

    def close(self) -> None:
        if self._file is not None:
            self._call("close")

    def __iter__(self) -> GFile:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def stat(path: Path) -> FileStatistics:
    with _using(path) as name:
        found = os.stat(name)
    return FileStatistics(found.st_size, found.st_mtime_ns, modes.S_ISDIR(found.st_mode))


def exists(path: Path) -> bool:
    return os.path.exists(_local(path))


def isdir(path: Path) -> bool:
    return os.path.isdir(_local(path))


def listdir(path: Path) -> list[str]:
    if not isdir(path):
        raise errors.NotFoundError(f"There is no folder {_local(path)}")
    with _using(path) as name:
        return os.listdir(name)


def _matches(pattern: str) -> list[str]:
    """Unlike in Python's `glob`, a wildcard matches a leading dot."""
    if not re.search(r"[*?\[]", pattern):
        return [pattern] if os.path.exists(pattern) else []
    folders, name = os.path.split(pattern.rstrip("/"))
    return [
        os.path.join(folder, match)
        for folder in _matches(folders or ".")
        if os.path.isdir(folder) and os.access(folder, os.R_OK)
        for match in sorted(fnmatch.filter(os.listdir(folder), name))
    ]


def glob(pattern: Path | list[Path]) -> list[str]:
    patterns = pattern if isinstance(pattern, list | tuple) else [pattern]
    return [match for each in patterns for match in _matches(_local(each))]


def walk(
    top: Path, topdown: bool = True, onerror: Callable[[errors.OpError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    name = _local(top)
    return os.walk(name, topdown, onerror and (lambda error: onerror(_translated(error, name))), followlinks=True)


def mkdir(path: Path) -> None:
    with _using(path) as name:
        if not os.path.isdir(name):
            os.mkdir(name)


def makedirs(path: Path) -> None:
    with _using(path) as name:
        os.makedirs(name or ".", exist_ok=True)


def remove(path: Path) -> None:
    with _using(path) as name:
        os.remove(name)


def rmtree(path: Path) -> None:
    with _using(path) as name:
        if os.path.isdir(name) and not os.path.islink(name):
            shutil.rmtree(name)
        else:
            os.remove(name)


def _destination(path: Path, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(f"{_local(path)} already exists")
    return _local(path)


def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    with _using(src) as name:
        shutil.copyfile(name, _destination(dst, overwrite))


def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    with _using(src) as name:
        os.replace(name, _destination(dst, overwrite))
