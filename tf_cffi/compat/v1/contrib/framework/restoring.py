"""Giving variables the values of a checkpoint or of arrays."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..... import group, placeholder
from .....core.graph.operation import Operation, Output
from .....core.operands.target import TensorLike
from .....core.session.session import Session
from .....train import Saver, load_checkpoint
from .....variables import Variable
from .model_variables import get_unique_variable, get_variable_full_name

_Variables: TypeAlias = Iterable[Variable] | Mapping[str, Variable]
_Assignment: TypeAlias = tuple[Operation, dict[Output, Any]]  # what to run, and what to feed


def _by_stored_name(model_path: str, var_list: _Variables, ignore_missing_vars: bool) -> dict[str, Variable]:
    named = dict(var_list) if isinstance(var_list, Mapping) else {get_variable_full_name(v): v for v in var_list}
    if not named:
        raise ValueError("There are no variables to restore")
    if ignore_missing_vars:
        reader = load_checkpoint(model_path)
        for name in [name for name in named if not reader.has_tensor(name)]:
            logging.getLogger("tensorflow").warning("The checkpoint %s has no variable %s", model_path, name)
            del named[name]
    return named


def _assignment(values: Sequence[tuple[Variable, TensorLike]]) -> _Assignment:
    feeds, assignments = {}, []
    for variable, value in values:
        source = placeholder(variable.dtype, variable.static_shape, f"placeholder/{variable.op.name}")
        feeds[source] = np.reshape(value, variable.static_shape)  # type: ignore[type-var]
        assignments.append(variable.assign(source, read_value=False))
    return group(*assignments), feeds


def assign_from_values(var_names_to_values: Mapping[str, TensorLike]) -> _Assignment:
    """The op that sets the variables of these names, and its feeds."""
    return _assignment([(get_unique_variable(name.split(":")[0]), x) for name, x in var_names_to_values.items()])


def assign_from_values_fn(var_names_to_values: Mapping[str, TensorLike]) -> Callable[[Session], object]:
    assignment = assign_from_values(var_names_to_values)
    return lambda session: session.run(*assignment)


def assign_from_checkpoint(model_path: str, var_list: _Variables, ignore_missing_vars: bool = False) -> _Assignment:
    """The op that gives these variables their stored values, and its feeds."""
    reader, values = load_checkpoint(model_path), []
    for name, variable in _by_stored_name(model_path, var_list, ignore_missing_vars).items():
        if not reader.has_tensor(name):
            raise ValueError(f"The checkpoint {model_path} has no variable {name!r}")
        value = reader.get_tensor(name)
        if np.shape(value) != variable.static_shape:
            raise ValueError(f"{name!r} is stored with the shape {np.shape(value)}, which does not fit {variable!r}")
        values.append((variable, value))
    return _assignment(values)


def assign_from_checkpoint_fn(
    model_path: str, var_list: _Variables, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[Session], object] | None:
    """A function that restores these variables in a session, or None if all are missing and that is allowed."""
    if not (named := _by_stored_name(model_path, var_list, ignore_missing_vars)):
        return None
    saver = Saver(named, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)


def load_variable(checkpoint_dir: str, name: str) -> Any:
    return load_checkpoint(checkpoint_dir).get_tensor(name.removesuffix(":0"))
