"""Blocks that give functions other default arguments."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeAlias, TypeVar

from .....core.operands import scopes

P = ParamSpec("P")
R = TypeVar("R")
_Defaults: TypeAlias = dict[str, dict[str, Any]]  # by the key of a function

_open: ContextVar[_Defaults | None] = ContextVar("arg scope", default=None)
_optional_arguments: dict[str, tuple[str, ...]] = {}


def current_arg_scope() -> _Defaults:
    return _open.get() or {}


def arg_scope_func_key(op: Callable[..., object]) -> str:
    return getattr(op, "arg_scope_key", None) or str(op)


def has_arg_scope(func: Callable[..., object]) -> bool:
    return arg_scope_func_key(func) in _optional_arguments


def arg_scoped_arguments(func: Callable[..., object]) -> tuple[str, ...]:
    return _optional_arguments[arg_scope_func_key(func)]


def add_arg_scope(func: Callable[P, R]) -> Callable[P, R]:
    """Lets `arg_scope` set this function's defaults."""
    key = arg_scope_func_key(func)
    parameters = inspect.signature(func).parameters.values()
    _optional_arguments[key] = tuple(each.name for each in parameters if each.default is not each.empty)

    @functools.wraps(func)
    def scoped(*args: P.args, **kwargs: P.kwargs) -> R:
        given: Any = current_arg_scope().get(key, {}) | kwargs
        return func(*args, **given)

    scoped.arg_scope_key = key  # type: ignore[attr-defined]
    return scoped


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Sequence[Callable[..., object]] | _Defaults, **kwargs: Any) -> Iterator[_Defaults]:
    """Adds `kwargs` to the defaults of these functions. What an earlier block gave replaces all open blocks."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("An arg_scope that is opened again takes no more arguments")
        defaults = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, (list, tuple)):
        defaults = dict(current_arg_scope())
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                raise ValueError(f"{function!r} is not decorated with @add_arg_scope")
            key = arg_scope_func_key(function)
            defaults[key] = defaults.get(key, {}) | kwargs
    else:
        raise TypeError(f"arg_scope takes a list of functions or an earlier scope, not {list_ops_or_scope!r}")
    with scopes.setting(_open, defaults):
        yield defaults
