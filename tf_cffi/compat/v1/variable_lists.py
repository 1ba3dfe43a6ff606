"""TensorFlow 1's functions that list variables and check whether they have values."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ... import ops
from ...api import variables
from ...core import dtypes
from ...core.graph.collections import GraphKeys
from ...core.graph.defaults import get_collection, name_scope
from ...core.operands.operand import Operand
from ...dispatch import beside, constant
from ...variables import Variable

all_variables = variables.global_variables
initialize_all_variables = variables.global_variables_initializer
initialize_local_variables = variables.local_variables_initializer
initialize_variables = variables.variables_initializer


def model_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def is_variable_initialized(variable: Variable) -> Operand:
    return variable.is_initialized()


def _listed(var_list: Iterable[Variable] | None) -> list[Variable]:
    return variables.global_variables() + variables.local_variables() if var_list is None else list(var_list)


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Operand:
    """The op names of the variables without a value, by default among the global and local ones."""
    listed = _listed(var_list)
    with beside(*listed), name_scope(name):
        names = constant(np.array([variable.op.name.encode() for variable in listed], object), dtypes.string)
        if not listed:
            return names
        missing = ops.where(ops.logical_not(ops.pack([variable.is_initialized() for variable in listed])))
        return ops.gather_nd(names, missing)


def assert_variables_initialized(var_list: Iterable[Variable] | None = None) -> Operand | None:
    """A tensor that fails to run if one of the variables has no value. None if there are no variables."""
    listed = _listed(var_list)
    if not listed:
        return None
    with beside(*listed):  # a rank that is known beforehand would need no read
        return ops.pack([ops.rank(ops.placeholder_with_default(variable, None)) for variable in listed])
