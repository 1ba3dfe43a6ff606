"""`tf.nest`: nested lists, tuples, named tuples and dicts, with a dict's leaves in the order of its sorted keys."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import TYPE_CHECKING, Any

from ..core.nest import MAX_DEPTH
from ..core.shapes import CheckedShape
from ..namespaces import missing

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.nest")


class _Kinds(dict[type, bool]):
    """Whether each type is a container. Checks against abstract classes are too slow to repeat."""

    def __missing__(self, kind: type) -> bool:
        is_container = issubclass(kind, Sequence | Mapping | MappingView) or hasattr(kind, "__attrs_attrs__")
        self[kind] = is_container and not issubclass(kind, str | bytes | bytearray | CheckedShape)
        return self[kind]


_IS_CONTAINER = _Kinds()


def is_nested(seq: object) -> bool:
    """Whether this is a container. Strings, sets, arrays, tensors and shapes are leaves."""
    return _IS_CONTAINER[type(seq)]


def _keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError(f"The keys of a nested dict must be sortable, and {list(mapping)!r:.200} are not") from None


def _children(value: Any, expand: bool) -> Sequence[Any] | None:
    """None for a leaf."""
    kind = type(value)
    if kind is list or kind is tuple:
        return value
    if not _IS_CONTAINER[kind]:
        return getattr(value, "parts", None) if expand and hasattr(value, "target") else None
    if kind is dict or isinstance(value, Mapping):
        return [value[key] for key in _keys(value)]
    if hasattr(kind, "__attrs_attrs__"):
        return [getattr(value, field.name) for field in value.__attrs_attrs__]
    return list(value)


def _rebuilt(like: Any, items: list[Any]) -> Any:
    kind = type(like)
    if kind is list or kind is tuple:
        return kind(items)
    if kind is dict or isinstance(like, Mapping):
        entries = dict.fromkeys(like)  # keeps the order of the keys
        entries.update(zip(_keys(like), items, strict=True))
        if kind is dict:
            return entries
        return kind(like.default_factory, entries) if isinstance(like, collections.defaultdict) else kind(entries)
    if not _IS_CONTAINER[kind]:
        return like.with_parts(items)
    if isinstance(like, range | MappingView):
        return items
    return kind(*items) if hasattr(kind, "_fields") or hasattr(kind, "__attrs_attrs__") else kind(items)


def _collect(children: Sequence[Any], expand: bool, leaves: list[Any], depth_left: int) -> list[Any]:
    if not depth_left:
        raise ValueError(f"The structure is nested more than {MAX_DEPTH} deep, or contains itself")
    for child in children:
        if (expand or _IS_CONTAINER[type(child)]) and (inner := _children(child, expand)) is not None:
            _collect(inner, expand, leaves, depth_left - 1)
        else:
            leaves.append(child)
    return leaves


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves, depth first. `expand_composites` also takes sparse and ragged tensors apart."""
    children = _children(structure, expand_composites)
    return [structure] if children is None else _collect(children, expand_composites, [], MAX_DEPTH)


def _fill(like: Any, expand: bool, leaves: Iterator[Any]) -> Any:
    children = _children(like, expand)
    if children is None:
        return next(leaves)
    return _rebuilt(
        like, [_fill(x, expand, leaves) if expand or _IS_CONTAINER[type(x)] else next(leaves) for x in children]
    )


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    """`structure` with its leaves replaced by these, in the order of `flatten`."""
    if not is_nested(flat_sequence):
        raise TypeError(f"flat_sequence must be a sequence, not {type(flat_sequence).__name__}")
    if (count := len(flatten(structure, expand_composites))) != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but {len(flat_sequence)} were given: {structure!r:.300}")
    return _fill(structure, expand_composites, iter(flat_sequence))


def _types_agree(first: Any, second: Any) -> bool:
    if hasattr(first, "_fields") and hasattr(second, "_fields"):
        return (type(first).__name__, first._fields) == (type(second).__name__, second._fields)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return True
    return type(first) is type(second) or (isinstance(first, Mapping) and isinstance(second, Mapping))


def _compare(first: Any, second: Any, check_types: bool, expand: bool, depth_left: int) -> None:
    ones, others = _children(first, expand), _children(second, expand)
    if ones is None and others is None:
        return
    if not depth_left:
        raise ValueError(f"The structure is nested more than {MAX_DEPTH} deep, or contains itself")
    if ones is None or others is None:
        raise ValueError(f"The structures differ: only one of {first!r:.300} and {second!r:.300} is nested")
    if check_types and type(first) is not type(second) and not _types_agree(first, second):
        raise TypeError(f"The structures differ: a {type(first).__name__} stands against a {type(second).__name__}")
    if len(ones) != len(others):
        raise ValueError(f"The structures differ in length: {first!r:.300} against {second!r:.300}")
    if check_types and isinstance(first, Mapping) and first.keys() != second.keys():
        raise ValueError(f"The structures differ in their keys: {list(first)!r:.300} against {list(second)!r:.300}")
    for one, other in zip(ones, others, strict=True):
        if expand or _IS_CONTAINER[type(one)] or _IS_CONTAINER[type(other)]:
            _compare(one, other, check_types, expand, depth_left - 1)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raises a ValueError if the two are nested differently, and a TypeError if their containers' types differ."""
    _compare(nest1, nest2, check_types, expand_composites, MAX_DEPTH)


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    """The first structure, with `func` of the leaves at the same place in all of them for each leaf."""
    if not callable(func):
        raise TypeError(f"func must be callable, not {func!r}")
    if not structure:
        raise ValueError("map_structure needs at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    results = [*map(func, *[flatten(each, expand_composites) for each in structure])]
    return _fill(structure[0], expand_composites, iter(results))
