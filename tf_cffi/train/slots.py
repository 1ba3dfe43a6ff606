"""The variables in which an optimizer keeps its state."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import ops
from ..core import scopes, shapes
from ..core.defaults import add_to_collection, colocate_with, control_dependencies, name_scope
from ..core.graph import GraphKeys
from ..dispatch import constant
from ..models.saveables import as_op_name
from ..variables import Variable
from .eager_keys import slot_owners


@contextlib.contextmanager
def next_to(variable: Variable) -> Iterator[None]:
    """A block for making state that lives as long as `variable`, on its device."""
    with (
        scopes.setting(scopes.body, None),
        variable._home.as_default(),
        control_dependencies(None),
        colocate_with(variable, ignore_existing=True),
    ):
        yield


def new_slot(variable: Variable, suffix: str, start: float) -> Variable:
    """A variable like this one, full of `start`, and named after it."""
    shape = variable.shape
    if not shapes.is_known(shape):
        raise ValueError(f"This optimizer keeps a value for each element of {variable!r}, so it needs a known shape")
    name = as_op_name(f"{variable.checkpoint_name}/{suffix}")

    def filled() -> Any:
        return ops.fill(np.array(shape, np.int64), constant(start, variable.dtype))

    with next_to(variable), name_scope(None):
        if variable.is_resource:
            slot = Variable(filled, trainable=False, name=name)
            slot_owners[slot] = weakref.ref(variable), suffix
            return slot
        with name_scope(name) as scope:  # the kernels that update a ref variable take only ref variables
            handle: Any = ops.variable_v2(shape, variable.dtype, name=scope)
            slot = Variable.from_handle(handle, trainable=False)
            slot.initial_value = filled()
            slot.initializer = slot.assign(slot.initial_value, read_value=False)
        add_to_collection(GraphKeys.GLOBAL_VARIABLES, slot)
        return slot
