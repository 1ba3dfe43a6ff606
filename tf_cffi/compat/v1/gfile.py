"""`tf.gfile`: the old spellings of `tf.io.gfile`."""

from __future__ import annotations

from collections.abc import Iterator

from .io import gfile
from .io.gfile import Path

GFile = FastGFile = Open = gfile.GFile


def Exists(filename: Path) -> bool:
    return gfile.exists(filename)


def IsDirectory(dirname: Path) -> bool:
    return gfile.isdir(dirname)


def ListDirectory(dirname: Path) -> list[str]:
    return gfile.listdir(dirname)


def Glob(filename: Path | list[Path]) -> list[str]:
    return gfile.glob(filename)


def Walk(top: Path, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    return gfile.walk(top, in_order)


def Stat(filename: Path) -> gfile.FileStatistics:
    return gfile.stat(filename)


def MkDir(dirname: Path) -> None:
    gfile.mkdir(dirname)


def MakeDirs(dirname: Path) -> None:
    gfile.makedirs(dirname)


def Remove(filename: Path) -> None:
    gfile.remove(filename)


def DeleteRecursively(dirname: Path) -> None:
    gfile.rmtree(dirname)


def Copy(oldpath: Path, newpath: Path, overwrite: bool = False) -> None:
    gfile.copy(oldpath, newpath, overwrite)


def Rename(oldname: Path, newname: Path, overwrite: bool = False) -> None:
    gfile.rename(oldname, newname, overwrite)
