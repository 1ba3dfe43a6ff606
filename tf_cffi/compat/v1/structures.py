"""`nest` as `tensorflow.python.util` and `contrib.framework` had it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...api.nest import assert_same_structure as assert_same_structure
from ...api.nest import flatten as flatten
from ...api.nest import is_nested as is_nested
from ...api.nest import map_structure as map_structure
from ...api.nest import pack_sequence_as as pack_sequence_as

is_sequence = is_nested


def flatten_up_to(shallow_tree: Any, input_tree: Any) -> list[Any]:
    """The parts of `input_tree` that stand where `shallow_tree` has its leaves."""
    if not is_nested(shallow_tree):
        return [input_tree]
    if not is_nested(input_tree):
        raise TypeError(f"{input_tree!r:.200} is not nested as {shallow_tree!r:.200} is")
    if len(shallow_tree) != len(input_tree):
        raise ValueError(f"The structures differ in length: {shallow_tree!r:.200} against {input_tree!r:.200}")
    keys = sorted(shallow_tree) if isinstance(shallow_tree, Mapping) else range(len(shallow_tree))
    return [part for key in keys for part in flatten_up_to(shallow_tree[key], input_tree[key])]


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    return pack_sequence_as(shallow_tree, [*map(func, *[flatten_up_to(shallow_tree, tree) for tree in inputs])])
