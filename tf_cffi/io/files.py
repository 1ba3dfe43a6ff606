"""Reads, writes and lists local files."""

from __future__ import annotations

import os

from ..core.native.paths import local_path
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import apply


def read_file(filename: TensorLike, name: str | None = None) -> Operand:
    """The bytes of a local file, as one string."""
    return apply("ReadFile", (local_name(filename),), {}, name)


def local_name(filename: TensorLike) -> TensorLike:
    """A file's name, which TensorFlow cannot take for a URL even if it is computed during a run."""
    if isinstance(filename, str | bytes | os.PathLike):
        return os.fsencode(local_path(filename))
    return apply("StaticRegexReplace", (filename,), {"pattern": r"^[A-Za-z][\w.+-]*://", "rewrite": r"./\0"})
