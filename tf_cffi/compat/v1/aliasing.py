"""Makes `import tensorflow` mean this package."""

from __future__ import annotations

import collections.abc
import multiprocessing.spawn
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from .. import v1
from .behaviour import disable_v2_behavior

_ALIAS = "tensorflow"
_OLD_NUMPY_NAMES = {
    **{kind.__name__: kind for kind in (bool, int, float, complex, object, str)},
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), np.inf),
    **dict.fromkeys(("NaN", "NAN"), np.nan),
    "NINF": -np.inf,
    "long": int,
    "unicode": str,
    "bool8": np.bool_,
    "float_": np.float64,
    "complex_": np.complex128,
    "string_": np.bytes_,
    "unicode_": np.str_,
    "product": np.prod,
    "cumproduct": np.cumprod,
    "alltrue": np.all,
    "sometrue": np.any,
    "round_": np.round,
    "row_stack": np.vstack,
    "mat": np.asmatrix,
}


def _module_at(parts: list[str]) -> ModuleType:
    """The error has no `name`, because `from a import b` would swallow one that names `b`, and its message too."""
    found: Any = v1
    try:
        for part in parts:
            found = getattr(found, part)
    except AttributeError as error:
        raise ModuleNotFoundError(str(error)) from None
    if not isinstance(found, ModuleType):
        raise ModuleNotFoundError(f"{_ALIAS}.{'.'.join(parts)} is not a module")
    return found


class _Finder:
    """Imports `<root>.a.b` by looking up `a.b` here, so that each module exists only once."""

    def __init__(self, root: str) -> None:
        self._prefix = f"{root}."

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not f"{name}.".startswith(self._prefix):
            return None
        found = _module_at(f"{name}.".removeprefix(self._prefix).split(".")[:-1])
        return ModuleSpec(name, _Loader(found), is_package=True)  # type: ignore[arg-type]


class _Loader:
    def __init__(self, found: ModuleType) -> None:
        self._found = found

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, stand_in: ModuleType) -> None:
        vars(self._found).setdefault("__path__", [])  # so that the modules among its names can be imported
        sys.modules[stand_in.__name__] = self._found  # the import gives what it then finds there


class _Installer:
    """Calls `install` in the process that unpickles it."""

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return install, ()


def _install_in_children() -> None:
    """A spawned child of `multiprocessing` unpickles this data before it imports the program."""
    prepare = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {**prepare(name), __name__: _Installer()}


def _restore_old_names() -> None:
    for name, value in _OLD_NUMPY_NAMES.items():
        vars(np).setdefault(name, value)
    for name in collections.abc.__all__:
        vars(collections).setdefault(name, vars(collections.abc)[name])


def install() -> None:
    """From now on, `import tensorflow` gives this package, and shapes are TensorFlow 1's.

    Aliases that old programs use, such as `np.float` and `collections.Iterable`, exist again.
    """
    if sys.modules.setdefault(_ALIAS, v1) is not v1:
        raise RuntimeError("Another `tensorflow` is already imported: restart Python, and call install() first")
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder(_ALIAS))
        sys.meta_path.append(_Finder(v1.__name__))  # `from tensorflow import x` ends here if there is no x
        _install_in_children()
        _restore_old_names()
    disable_v2_behavior()
