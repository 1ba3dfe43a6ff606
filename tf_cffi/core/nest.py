"""Nested lists, tuples, named tuples and dicts."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Mapping
from typing import Any

MAX_DEPTH = 200


def is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | dict | Mapping)


def flatten(structure: Any) -> list[Any]:
    """The leaves, depth first. A dict's come in its own order."""
    if not is_nested(structure):
        return [structure]
    leaves: list[Any] = []
    _collect(structure, leaves, MAX_DEPTH)
    return leaves


_CONTAINERS = (list, tuple, dict)
_LEAF_TYPES: set[type] = set()  # spares the slow check against Mapping


def _collect(structure: Any, leaves: list[Any], depth_left: int) -> None:
    if not depth_left:
        raise ValueError(f"The structure is nested more than {MAX_DEPTH} deep, or contains itself")
    for item in structure if isinstance(structure, (list, tuple)) else structure.values():
        if type(item) in _LEAF_TYPES:
            leaves.append(item)
        elif isinstance(item, _CONTAINERS) or is_nested(item):
            _collect(item, leaves, depth_left - 1)
        else:
            _LEAF_TYPES.add(type(item))
            leaves.append(item)


def pack(structure: Any, leaves: Iterable[Any]) -> Any:
    """The structure with its leaves replaced, in the order of `flatten`."""
    take = iter(leaves).__next__
    return _rebuild(structure, take)


def _rebuild(structure: Any, take: Callable[[], Any]) -> Any:
    kind = type(structure)
    if isinstance(structure, (list, tuple)):
        items = [take() if type(item) in _LEAF_TYPES else _rebuild(item, take) for item in structure]
        return items if kind is list else kind(*items) if hasattr(kind, "_fields") else kind(items)
    if kind is not dict and not isinstance(structure, Mapping):
        return take()
    entries = {key: take() if type(item) in _LEAF_TYPES else _rebuild(item, take) for key, item in structure.items()}
    if kind is dict:
        return entries
    return kind(structure.default_factory, entries) if isinstance(structure, collections.defaultdict) else kind(entries)


def map_structure(function: Callable[[Any], Any], structure: Any) -> Any:
    return pack(structure, [function(leaf) for leaf in flatten(structure)])


def flatten_like(template: Any, structure: Any, label: str) -> list[Any]:
    """What `structure` has at the places of `template`'s leaves. Lists and tuples stand for each other."""
    if not is_nested(template):
        return [structure]
    if isinstance(template, Mapping) and isinstance(structure, Mapping) and template.keys() == structure.keys():
        pairs: Any = [(item, structure[key]) for key, item in template.items()]
    elif all(isinstance(side, list | tuple) for side in (template, structure)) and len(template) == len(structure):
        pairs = zip(template, structure, strict=True)
    else:
        raise ValueError(f"{label} differ in structure: {template!r:.300} against {structure!r:.300}")
    return [leaf for inner, item in pairs for leaf in flatten_like(inner, item, label)]
