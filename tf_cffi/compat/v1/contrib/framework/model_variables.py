"""Making a model's variables, and picking them by name."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .....api.variable_scopes import VariableScope, get_variable, get_variable_scope
from .....core import dtypes
from .....core.dtypes import DTypeLike
from .....core.graph.body import outermost
from .....core.graph.collections import GraphKeys
from .....core.graph.graph import Graph
from .....core.operands.scopes import DeviceRequest
from .....core.operands.target import TensorLike
from .....core.shapes import ShapeLike
from .....dispatch import graph_of
from .....variables import Variable
from .arg_scopes import add_arg_scope

_Scope = str | VariableScope | None


@add_arg_scope
def variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: TensorLike = None,
    regularizer: Callable[[Variable], TensorLike] | None = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    device: DeviceRequest = None,
    partitioner: Any = None,
    custom_getter: Callable[..., Variable] | None = None,
    use_resource: bool | None = None,
    synchronization: Any = None,
    aggregation: Any = None,
) -> Variable:
    """`get_variable` on a device. A `custom_getter` is called in its place."""
    getter = functools.partial(custom_getter, reuse=get_variable_scope().reuse) if custom_getter else get_variable
    with graph_of().device(device) if device else contextlib.nullcontext():
        return getter(
            name,
            shape=shape,
            dtype=dtype,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
            collections=None if collections is None else list(dict.fromkeys(collections)),
            caching_device=caching_device,
            partitioner=partitioner,
            use_resource=use_resource,
        )


@add_arg_scope
def model_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = dtypes.float32,
    initializer: TensorLike = None,
    regularizer: Callable[[Variable], TensorLike] | None = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    device: DeviceRequest = None,
    **options: Any,
) -> Variable:
    """A `variable` that also joins `MODEL_VARIABLES`."""
    keys = [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    return variable(
        name,
        shape=shape,
        dtype=dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=trainable,
        collections=keys,
        caching_device=caching_device,
        device=device,
        **options,
    )


def local_variable(
    initial_value: TensorLike, validate_shape: bool = True, name: str | None = None, use_resource: bool | None = None
) -> Variable:
    return Variable(initial_value, False, [GraphKeys.LOCAL_VARIABLES], validate_shape, name=name)


def global_variable(
    initial_value: TensorLike, validate_shape: bool = True, name: str | None = None, use_resource: bool | None = None
) -> Variable:
    return Variable(initial_value, False, None, validate_shape, name=name)


def add_model_variable(var: Variable) -> None:
    if not any(var is known for known in get_model_variables()):
        var.graph.add_to_collection(GraphKeys.MODEL_VARIABLES, var)


def get_variables(
    scope: _Scope = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Variable]:
    """Those whose names start with the pattern `scope` and end with `suffix`."""
    pattern = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    graph = outermost(graph_of())
    assert isinstance(graph, Graph)
    return graph.get_collection(collection, pattern)


def get_model_variables(scope: _Scope = None, suffix: str | None = None) -> list[Variable]:
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: _Scope = None, suffix: str | None = None) -> list[Variable]:
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: _Scope = None, suffix: str | None = None) -> list[Variable]:
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: _Scope = None) -> list[Variable]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: _Scope = None) -> list[Variable]:
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_unique_variable(var_op_name: str) -> Variable:
    for candidate in get_variables():
        if candidate.op.name == var_op_name:
            return candidate
    raise ValueError(f"There is no variable named {var_op_name!r}")


def get_variable_full_name(var: Variable) -> str:
    return str(var.slice_info.full_name) if var.slice_info else var.op.name


def get_variables_to_restore(
    include: Sequence[_Scope] | None = None, exclude: Sequence[_Scope] | None = None
) -> list[Variable]:
    """The global variables in any of the scopes `include`, by default all, and in none of the scopes `exclude`."""
    if isinstance(include, str) or isinstance(exclude, str):
        raise TypeError("include and exclude are lists of scopes, not single ones")
    unwanted = {id(each) for scope in exclude or () for each in get_variables(scope)}
    wanted = (each for scope in ([None] if include is None else include) for each in get_variables(scope))
    return [each for each in wanted if id(each) not in unwanted]


def filter_variables(
    var_list: Iterable[Variable],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[Variable]:
    def matches(candidate: Variable, patterns: Sequence[str] | None) -> bool:
        return any((re.search if reg_search else re.match)(pattern, candidate.name) for pattern in patterns or ())

    included = (each for each in var_list if include_patterns is None or matches(each, include_patterns))
    return [each for each in included if not matches(each, exclude_patterns)]
