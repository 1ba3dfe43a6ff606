"""TensorFlow 1's ways to make a variable, and their options."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from ... import variables
from ...api.variable_scopes import VariableScope, get_variable, variable_scope
from ...core.dtypes import DTypeLike
from ...core.graph.collections import GraphKeys
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import ShapeLike

VariableAggregation, VariableSynchronization = variables.VariableAggregation, variables.VariableSynchronization


class _AnyVariable(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, variables.Variable) if cls is Variable else super().__instancecheck__(value)


class Variable(variables.Variable, metaclass=_AnyVariable):
    """Every variable counts as an instance."""

    __slots__ = ()

    def __init__(
        self,
        initial_value: TensorLike = None,
        trainable: object = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        # Published programs pass a name or a dtype as the second argument, which then only means "trainable".
        flag = None if trainable is None else bool(trainable)
        super().__init__(initial_value, flag, collections, validate_shape, *args, **kwargs)

    def initialized_value(self) -> Operand:
        if self.initial_value is None and self.initializer is not None:
            raise ValueError(f"The VariableDef of {self!r} names no initial value")
        return super().initialized_value()


def get_local_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = False,
    collections: Iterable[str] | None = None,
    *args: Any,
    **kwargs: Any,
) -> variables.Variable:
    """As `get_variable`, for a local variable, which is never trainable."""
    keys = [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(name, shape, dtype, initializer, regularizer, False, keys, *args, **kwargs)


def variable_op_scope(
    values: Iterable[TensorLike],
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> AbstractContextManager[VariableScope]:
    """`variable_scope`, with the values first."""
    return variable_scope(name_or_scope, default_name, values, *args, **kwargs)


def no_regularizer(_: object) -> None:
    """Keeps a scope's regularizer from a variable."""


def enable_resource_variables() -> None:
    """Has no effect: there is one kind of variable, which serves programs written for either."""


disable_resource_variables = enable_resource_variables


def resource_variables_enabled() -> bool:
    return True
