"""Modules that only give other spellings to names that live elsewhere."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...namespaces import missing


def view(path: str, /, **members: object) -> Any:
    """The module `tf.<path>`, with these members."""
    module = ModuleType(f"{__package__}.{path}")
    vars(module).update(__path__=[], __all__=list(members), __getattr__=missing(f"tf.compat.v1.{path}"))
    vars(module).update(members)
    return module
