"""Variables whose initializers read a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ....api.variable_scopes import variables_by_name
from ....checkpoint.reader import PinnedReader
from ....checkpoint.saveables import SavedVariable, read_values
from ....core import shapes
from ....core.graph.body import outside_blocks
from ....variables import Variable
from .checkpoints import NewCheckpointReader


def init_from_checkpoint(ckpt_dir_or_file: str, assignment_map: Mapping[str, Any]) -> None:
    """Replaces the initializers of variables.

    A name in the checkpoint maps to a variable, its name or its parts. A scope maps to a scope, each ending in "/".
    """
    reader = NewCheckpointReader(ckpt_dir_or_file)
    pairs = [pair for key, wanted in assignment_map.items() for pair in _matches(key, wanted)]
    parts = [(key, part) for key, found in pairs for part in ([found] if isinstance(found, Variable) else found)]
    states = [SavedVariable(part, key) for key, part in parts]
    for state in states:
        _require_entry(reader, state)
    for state in states:
        variable = state.variable
        with outside_blocks(variable.graph), variable.graph.name_scope(f"{variable.op.name}/checkpoint_initializer"):
            values = read_values(os.fsencode(reader.prefix), state.entries)
            variable.initializer, variable.initial_value = state.assign(values), values[0]


def _matches(key: str, wanted: Any) -> Iterator[tuple[str, Any]]:
    known = variables_by_name()
    if not isinstance(wanted, str):
        yield key, wanted
    elif wanted in known:
        yield key, known[wanted]
    elif not key.endswith("/"):
        raise ValueError(f"get_variable has made no {wanted!r}. If that is a scope, {key!r} has to end in '/' too")
    else:
        scope = wanted[: wanted.rfind("/") + 1].removeprefix("/")
        for name, variable in known.items():
            is_part = isinstance(variable, Variable) and variable.slice_info is not None
            if name.startswith(scope) and not is_part:
                yield key.removeprefix("/") + name.removeprefix(scope), variable


def _require_entry(reader: PinnedReader, state: SavedVariable) -> None:
    (entry,) = state.entries
    if not reader.has_tensor(entry.key):
        raise ValueError(f"Tensor {entry.key} is not found in the checkpoint {reader.prefix}")
    dtype, shape = reader.describe(entry.key)
    if dtype is not entry.dtype or not shapes.compatible(shape, entry.shape):
        raise ValueError(f"{state.variable!r} cannot start from {entry.key!r}, which is {dtype.name} of shape {shape}")
