"""What all namespaces share: each name loads on first use, and a missing one is explained."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import lazy_loader


def missing(namespace: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of a module that programs know as `namespace`, such as "tf.nn"."""

    def refuse(name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(f"{namespace} has no attribute {name!r}")
        from .advice import explain

        raise AttributeError(explain(namespace, name))

    return refuse


def lazy(namespace: str, package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for a package whose `__init__.pyi` lists its names."""
    load, listing, names = lazy_loader.attach_stub(package, file)
    known, refuse = frozenset(names), missing(namespace)
    return lambda name: load(name) if name in known else refuse(name), listing, names
