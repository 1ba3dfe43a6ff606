"""The names of files as inputs of ops. TensorFlow would connect to a name such as `gs://`; here it is a local path."""

from __future__ import annotations

import os
import re

from ..core import dtypes
from ..core.native.paths import local_path
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import apply, peek_constant

_SCHEME = r"^[A-Za-z][\w.+-]*://"
_has_scheme = re.compile(_SCHEME.encode()).match


def local_name(filename: TensorLike) -> TensorLike:
    """A file's name. A Python one becomes absolute, so that a graph means the same file in any folder."""
    if isinstance(filename, str | bytes | os.PathLike):
        return os.fsencode(local_path(filename))
    return without_scheme(filename)


def without_scheme(names: TensorLike) -> TensorLike:
    """Names or patterns that cannot be taken for URLs, even if a run computes them. Other names stay as they are."""
    if isinstance(names, str | os.PathLike):
        names = os.fsencode(names)
    is_text = not isinstance(names, Operand) or names.dtype is dtypes.string
    known = peek_constant(names) if is_text else None
    if known is not None and known.dtype == object and not any(map(_has_scheme, known.flat)):
        return names  # so `tf.save` still sees a constant, and keeps its file
    return apply("StaticRegexReplace", (names,), {"pattern": _SCHEME, "rewrite": r"./\0"})
