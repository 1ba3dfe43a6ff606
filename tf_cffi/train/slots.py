"""The variables in which an optimizer keeps its state."""

from __future__ import annotations

import contextlib
import copy
import weakref
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from .. import ops
from ..api.variable_scopes import variable_scope
from ..checkpoint.saveables import as_op_name
from ..checkpoint.variable_keys import former_names
from ..core import shapes
from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import add_to_collection, colocate_with, control_dependencies, name_scope
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import EAGER
from ..dispatch import apply, constant, convert
from ..variables import Variable

# A number to fill a slot with, a function that gives its whole value, or None for a copy of its variable.
SlotStart: TypeAlias = float | Callable[[], TensorLike] | None


@contextlib.contextmanager
def next_to(variable: Variable) -> Iterator[None]:
    """A block for making state that lives as long as `variable`, on its device."""
    with (
        scopes.setting(scopes.body, None),
        variable.target.as_default(),
        control_dependencies(None),
        colocate_with(variable, ignore_existing=True),
    ):
        yield


def new_slot(variable: Variable, suffix: str, start: SlotStart) -> Variable:
    """A variable like this one, named after it within the current variable scope."""
    if isinstance(start, int | float) and not shapes.is_known(variable.static_shape):
        raise ValueError(f"This optimizer keeps a value for each element of {variable!r}, so it needs a known shape")
    stem = as_op_name(f"{variable.checkpoint_name}/{suffix}")
    with next_to(variable), name_scope(None):
        if variable.target is EAGER:
            slot = _filled_like(variable, stem, start)
            slot.slot_of = weakref.ref(variable), suffix
            return slot
        with variable_scope(None, stem, auxiliary_name_scope=False) as scope:
            shared = variable.graph.variables.get(f"{scope.name}:0") if scope.reuse else None
        slot = _filled_like(variable, scope.name, start) if shared is None else shared
    if (part := variable.slice_info) is not None:  # the slots of a partitioned variable are saved as one too
        slot.slice_info = copy.copy(part)
        slot.slice_info.full_name += f"/{slot.op.name[len(variable.op.name) + 1 :]}"
    former_names(variable.graph).add(slot, stem)
    return slot


def _filled_like(variable: Variable, name: str, start: SlotStart) -> Variable:
    def filled() -> Operand:
        if start is None:
            return variable.initialized_value()
        if callable(start):
            return convert(start())
        return ops.fill(np.array(variable.static_shape, np.int64), constant(start, variable.dtype))

    if variable.is_resource:
        shape = None if callable(start) else variable.static_shape
        return Variable(filled, trainable=False, validate_shape=False, name=name, shape=shape)
    with name_scope(name) as scope:  # the kernels that update a ref variable take only ref variables
        initial = filled()
        handle = apply("VariableV2", (), {"shape": initial.static_shape, "dtype": initial.dtype}, scope)
        slot = Variable.from_handle(handle, trainable=False)
        slot.initial_value = initial
        slot.initializer = slot.assign(initial, read_value=False)
    add_to_collection(GraphKeys.GLOBAL_VARIABLES, slot)
    return slot
