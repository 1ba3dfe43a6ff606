"""What all namespaces share: each name loads on first use, and a missing one is explained."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

import lazy_loader


def missing(namespace: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of a module or class that programs know as `namespace`, such as "tf.nn"."""

    def refuse(name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(f"{namespace} has no attribute {name!r}")
        from .advice import explain

        raise AttributeError(explain(namespace, name))

    return refuse


def lazy(
    namespace: str, package: str, file: str, *bases: ModuleType
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for a package whose `__init__.pyi` lists its names.

    It also has those names of `bases` that the stub does not give another meaning.
    """
    load, _, own = lazy_loader.attach_stub(package, file)
    known, refuse = frozenset(own), missing(namespace)
    inherited = {name: base for base in bases for name in base.__all__}
    names = sorted(known.union(inherited))

    def find(name: str) -> Any:
        if name in known:
            return load(name)
        if name not in inherited:
            refuse(name)
        return vars(sys.modules[package]).setdefault(name, getattr(inherited[name], name))

    return find, names.copy, names
