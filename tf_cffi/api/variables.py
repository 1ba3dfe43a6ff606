"""The functions that list, initialize and assign variables."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import cast

from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import get_default_graph
from ..core.graph.operation import Operation, Output
from ..core.opdefs import traits
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..dispatch import apply, target_of
from ..variables import Variable, require_flags, variable_of


def global_variables(scope: str | None = None) -> list[Variable]:
    return get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    return get_default_graph().get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    return get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def group_ops(graph: Target, ops: Iterable[Operation | Operand], name: str) -> Operation:
    with graph.as_default(), graph.control_dependencies(ops):
        return apply("NoOp", (), {}, name)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    """An operation that gives these variables their initial values. Like theirs, it ignores control dependencies."""
    variables = list(var_list)
    graph = target_of(variables)
    with graph.control_dependencies(None):  # or what it waited for would race with the initializers
        return group_ops(graph, [v.initializer for v in variables if v.initializer is not None], name)


def global_variables_initializer() -> Operation:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Operation:
    graph = get_default_graph()
    return group_ops(graph, graph.get_collection(GraphKeys.TABLE_INITIALIZERS), name)


def assign(
    ref: Operand,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Operand:
    """`ref.assign(value)`. The value must fit the variable's declared shape, whatever `validate_shape` says."""
    require_flags(validate_shape=validate_shape)
    if hasattr(ref, "assign") and not isinstance(ref, Variable):  # a slice of one
        return ref.assign(value, name=name)
    with updating(ref) as variable:
        return variable.assign(value, use_locking, name)


def assign_add(ref: Operand, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Operand:
    with updating(ref) as variable:
        return variable.assign_add(value, use_locking, name)


def assign_sub(ref: Operand, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Operand:
    with updating(ref) as variable:
        return variable.assign_sub(value, use_locking, name)


def updating(ref: Operand) -> contextlib.AbstractContextManager[Variable]:
    """A block with the variable that `ref` is, or is the result of an update of. Its ops wait for that update."""
    return contextlib.nullcontext(ref) if isinstance(ref, Variable) else _updating_again(cast(Output, ref))


@contextlib.contextmanager
def _updating_again(ref: Output) -> Iterator[Variable]:
    handle = ref
    if isinstance(ref, Output) and ref.op.type == "ReadVariableOp" and ref.op.control_inputs:
        handle = ref.op.inputs[0]
    while isinstance(handle, Output) and handle.op.inputs and handle.op.type in traits.WRITES_STATE:
        handle = handle.op.inputs[0]  # an update of a ref variable passes it on
    variable = variable_of(handle) if isinstance(handle, Output) else None
    if variable is None:
        variable = Variable.from_handle(handle)
    with target_of([ref]).control_dependencies([] if handle is ref else [ref]):
        yield variable
