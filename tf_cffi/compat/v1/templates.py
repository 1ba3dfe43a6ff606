"""Functions that make their variables at the first call and reuse them afterwards."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ...api.variable_scopes import VariableScope, variable_scope
from ...api.variables import trainable_variables
from ...core.graph.collections import GraphKeys
from ...core.graph.defaults import get_collection
from ...variables import Variable


class Template:
    """What `make_template` gives."""

    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: Callable[..., Any] | None = None,
    ) -> None:
        if name is None:
            raise ValueError("A template needs a name")
        self.name, self.func = name, func
        self.variable_scope: VariableScope | None = None
        self._new_scope = functools.partial(variable_scope, unique_name, name, custom_getter=custom_getter)
        self._has_variables = False
        if create_scope_now:
            with self._new_scope(auxiliary_name_scope=False) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._has_variables:
            count = len(trainable_variables())
            with variable_scope(self.variable_scope, reuse=True):
                result = self.func(*args, **kwargs)
            if added := trainable_variables()[count:]:
                raise ValueError(f"A later call of the template {self.name!r} made {added}: use tf.get_variable")
            return result
        with variable_scope(self.variable_scope) if self.variable_scope else self._new_scope() as scope:
            self.variable_scope = self.variable_scope or scope
            result = self.func(*args, **kwargs)
        self._has_variables = True
        return result

    @property
    def var_scope(self) -> VariableScope | None:
        return self.variable_scope

    @property
    def variable_scope_name(self) -> str | None:
        return self.variable_scope.full_name("") if self.variable_scope else None

    def _collected(self, key: str) -> list[Variable]:
        return get_collection(key, self.variable_scope_name) if self._has_variables else []

    @property
    def global_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.LOCAL_VARIABLES)

    @property
    def variables(self) -> list[Variable]:
        return self.global_variables + self.local_variables

    @property
    def trainable_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def non_trainable_variables(self) -> list[Variable]:
        trainable = set(self.trainable_variables)
        return [variable for variable in self.global_variables if variable not in trainable]

    weights, trainable_weights, non_trainable_weights = variables, trainable_variables, non_trainable_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Callable[..., Any] | None = None,
    **kwargs: Any,
) -> Template:
    """`func_` with these keywords, in a variable scope of its own that every call shares."""
    function = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, function, create_scope_now_, unique_name_, custom_getter_)
