"""Names in a checkpoint: for eager variables, whose own names need not differ, and as release c060222 chose them."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Iterable, Mapping, Sequence

from ..core.graph.graph import Graph
from ..core.operands.target import Target
from ..variables import Variable
from .saveables import Entry, Saveable, SavedVariable, as_op_name, entries_of


def distinct_keys(variables: Sequence[Variable]) -> dict[Variable, str]:
    """The names that a graph would give: repeats get `_1`, `_2` and so on, and a slot is named after its variable."""
    owners = [owner for variable in variables if variable.slot_of and (owner := variable.slot_of[0]()) is not None]
    return _keys(variables, owners)


def former_entries(target: Target | None, saveables: Sequence[Saveable], keys_are_ours: bool) -> list[Entry]:
    """The entries as release c060222 wrote them."""
    if isinstance(target, Graph):
        return former_names(target).entries_of(saveables)
    if not keys_are_ours:
        return entries_of(saveables)
    variables = [saveable.variable for saveable in saveables if isinstance(saveable, SavedVariable)]
    # Slots whose variables were not in the list were numbered in the order in which they were made.
    keys = _keys(sorted(variables, key=lambda variable: variable.creation_order if variable.slot_of else -1), ())
    return entries_of([SavedVariable(variable, keys[variable]) for variable in variables])


def _keys(variables: Sequence[Variable], owners: Iterable[Variable]) -> dict[Variable, str]:
    taken: set[str] = set()
    keys = _numbered({variable: variable.checkpoint_name for variable in variables if not variable.slot_of}, taken)
    stems = keys | _numbered({owner: owner.checkpoint_name for owner in owners if owner not in keys}, set(taken))
    names = {}
    for variable in variables:
        if variable.slot_of:
            owner, suffix = variable.slot_of[0](), variable.slot_of[1]
            names[variable] = as_op_name(f"{stems[owner]}/{suffix}") if owner in stems else variable.checkpoint_name
    return keys | _numbered(names, taken)


def _numbered(names: Mapping[Variable, str], taken: set[str]) -> dict[Variable, str]:
    keys, own_names = {}, set(names.values())
    repeats: collections.Counter[str] = collections.Counter()
    for variable, name in names.items():
        key = name
        while key in taken or (key != name and key in own_names):
            repeats[name] += 1
            key = f"{name}_{repeats[name]}"
        keys[variable] = key
        taken.add(key)
    return keys


class FormerNames:
    """What the slots and the global step of one graph were called when they ignored variable scopes."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._uses: collections.Counter[str] = collections.Counter()

    def add(self, variable: Variable, stem: str) -> None:
        count = self._uses[stem]
        self._uses[stem] += 1
        self._names.setdefault(variable.checkpoint_name, f"{stem}_{count}" if count else stem)

    def entries_of(self, saveables: Iterable[Saveable]) -> list[Entry]:
        entries = []
        for saveable in saveables:
            variable = saveable.variable if isinstance(saveable, SavedVariable) else None
            if variable is not None and variable.slice_info and variable.checkpoint_name in self._names:
                # Each slot of a partitioned variable was a tensor of its own.
                entries.append(Entry(self._names[variable.checkpoint_name], variable.dtype, variable.static_shape))
            else:
                entries += [entry._replace(key=self._names.get(entry.key, entry.key)) for entry in saveable.entries]
        return entries


_former_names: weakref.WeakKeyDictionary[Graph, FormerNames] = weakref.WeakKeyDictionary()


def former_names(graph: Graph) -> FormerNames:
    return _former_names.setdefault(graph, FormerNames())
