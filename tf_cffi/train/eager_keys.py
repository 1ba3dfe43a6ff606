"""Names in a checkpoint for eager variables, whose own names need not differ."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Sequence

from ..models.saveables import as_op_name
from ..variables import Variable

# For each slot, the variable that it serves and the end of its name.
slot_owners: weakref.WeakKeyDictionary[Variable, tuple[weakref.ref[Variable], str]] = weakref.WeakKeyDictionary()


def distinct_keys(variables: Sequence[Variable]) -> dict[Variable, str]:
    """The names that a graph would give: repeats get `_1`, `_2` and so on, and a slot is named after its variable."""
    keys: dict[Variable, str] = {}
    taken: set[str] = set()
    repeats: collections.Counter[str] = collections.Counter()
    own_names = {variable.checkpoint_name for variable in variables}
    for variable in sorted(variables, key=slot_owners.__contains__):
        name = variable.checkpoint_name
        if variable in slot_owners:
            reference, suffix = slot_owners[variable]
            if (owner := reference()) is not None and owner in keys:
                name = as_op_name(f"{keys[owner]}/{suffix}")
        key = name
        while key in taken or (key != name and key in own_names):
            repeats[name] += 1
            key = f"{name}_{repeats[name]}"
        keys[variable] = key
        taken.add(key)
    return keys
