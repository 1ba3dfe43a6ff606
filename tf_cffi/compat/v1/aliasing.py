"""Makes `import tensorflow` mean this package."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .. import v1
from .behaviour import disable_v2_behavior

_ALIAS = "tensorflow"


class _Finder:
    """Imports `tensorflow.a.b` by looking up `a.b` here, so that each module exists only once."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root, *parts = name.split(".")
        if root != _ALIAS:
            return None
        found: Any = v1
        try:
            for part in parts:
                found = getattr(found, part)
        except AttributeError as error:
            raise ModuleNotFoundError(str(error), name=name) from None
        return ModuleSpec(name, _Loader(found))  # type: ignore[arg-type]


class _Loader:
    def __init__(self, found: Any) -> None:
        self._found = found

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, stand_in: ModuleType) -> None:
        sys.modules[stand_in.__name__] = self._found  # the import gives what it then finds there


def install() -> None:
    """From now on, `import tensorflow` gives this package, and shapes are TensorFlow 1's."""
    if sys.modules.setdefault(_ALIAS, v1) is not v1:
        raise RuntimeError("The official `tensorflow` is already imported: restart Python, and call install() first")
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
    disable_v2_behavior()
