"""Variables that are made, and found again, by name."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import inspect
import itertools
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeAlias

from ..core import dtypes, shapes
from ..core.dtypes import DTypeLike, as_dtype
from ..core.graph.body import outermost
from ..core.graph.collections import GraphKeys
from ..core.graph.graph import Graph
from ..core.native.bindings import as_name
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import ShapeLike
from ..core.tensor_shape import public_shape
from ..dispatch import convert, graph_of, target_of
from ..variables import Variable, VariableAggregation, VariableSynchronization
from .initializers import glorot_uniform_initializer, zeros_initializer
from .partitioned_variables import Part, PartitionedVariable, Partitioner, layout, split_axis


class _Reuse(enum.Enum):
    AUTO_REUSE = "make the variable unless it exists"


AUTO_REUSE = _Reuse.AUTO_REUSE
P = ParamSpec("P")
_Regularizer = Callable[[Variable], TensorLike]
_Constraint = Callable[[Operand], Operand]
_Initializer: TypeAlias = Callable[..., TensorLike] | TensorLike
_Getter = Callable[..., TensorLike]


@dataclasses.dataclass(eq=False)
class VariableScope:
    """A prefix for `get_variable`, and the defaults that it takes."""

    reuse: bool | _Reuse | None
    name: str = ""
    initializer: _Initializer = None
    regularizer: _Regularizer | None = None
    caching_device: object = None
    partitioner: Partitioner | None = None
    custom_getter: _Getter | None = None
    name_scope: str = ""
    dtype: DTypeLike = dtypes.float32
    use_resource: bool | None = None
    constraint: _Constraint | None = None

    def __post_init__(self) -> None:
        if isinstance(self.reuse, str):
            raise TypeError("VariableScope takes reuse first: pass a name as name=")

    @property
    def original_name_scope(self) -> str:
        """The prefix that its ops got when it was first opened."""
        return self.name_scope

    @property
    def _reuse(self) -> bool | _Reuse | None:
        """Published programs set this, as nothing else switches reuse off."""
        return self.reuse

    @_reuse.setter
    def _reuse(self, reuse: bool | _Reuse | None) -> None:
        self.reuse = reuse

    def reuse_variables(self) -> None:
        self.reuse = True

    def set_initializer(self, initializer: _Initializer) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: _Regularizer | None) -> None:
        self.regularizer = regularizer

    def set_caching_device(self, caching_device: object) -> None:
        self.caching_device = caching_device

    def set_partitioner(self, partitioner: Partitioner | None) -> None:
        self.partitioner = partitioner

    def set_custom_getter(self, custom_getter: _Getter | None) -> None:
        self.custom_getter = custom_getter

    def set_dtype(self, dtype: DTypeLike) -> None:
        self.dtype = dtype

    def set_use_resource(self, use_resource: bool | None) -> None:
        self.use_resource = use_resource

    def get_collection(self, name: str) -> list[Any]:
        """The items of a collection that were named in this scope."""
        return _store().graph.get_collection(name, self.full_name(""))

    def global_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def trainable_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


class _Store:
    """What one graph knows by name."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.root = VariableScope(False)
        self.variables: dict[str, Variable | PartitionedVariable] = {}
        self._clock = itertools.count(1)
        self._events: ChainMap[tuple[str, str], int] = ChainMap()

    def is_used(self, name: str) -> bool:
        """Whether the scope was opened since the last time that one around it was closed."""
        around = itertools.accumulate(name.split("/")[:-1], "{}/{}".format)
        closed = max((self._events.get(("closed", outer), 0) for outer in around), default=0)
        return self._events.get(("opened", name), 0) > closed

    @contextlib.contextmanager
    def visit(self, name: str, leaves_no_trace: bool) -> Iterator[None]:
        """A second visit numbers its inner scopes as the first did, and so finds the same variables."""
        events = self._events
        events["opened", name] = next(self._clock)
        if leaves_no_trace:
            self._events = events.new_child()
        try:
            yield
        finally:
            self._events["closed", name] = next(self._clock)
            self._events = events


_STORE_KEY = ("variable store",)  # only collections named by a string are saved
_open: ContextVar[tuple[tuple[_Store, VariableScope], ...]] = ContextVar("variable scopes", default=())


def _store() -> _Store:
    graph = outermost(target_of(()))
    if not isinstance(graph, Graph):
        raise RuntimeError("Variable scopes belong to a graph. In eager code, make a tf.Variable and keep it.")
    return (graph.collections.get(_STORE_KEY) or graph.collections.setdefault(_STORE_KEY, [_Store(graph)]))[0]


def variables_by_name() -> Mapping[str, Variable | PartitionedVariable]:
    """Those that `get_variable` has made in the default graph."""
    return _store().variables


def get_variable_scope() -> VariableScope:
    store = _store()
    return next((scope for owner, scope in reversed(_open.get()) if owner is store), store.root)


class _Reopenable(contextlib.ContextDecorator):
    """A block that a program may keep, and enter again."""

    def __init__(self, new_block: Callable[[], contextlib.AbstractContextManager[VariableScope]]) -> None:
        self._new_block = new_block
        self._open: list[contextlib.AbstractContextManager[VariableScope]] = []

    def _recreate_cm(self) -> _Reopenable:
        return _Reopenable(self._new_block)

    def __enter__(self) -> VariableScope:
        scope = (block := self._new_block()).__enter__()
        self._open.append(block)
        return scope

    def __exit__(self, *exception: Any) -> None:
        self._open.pop().__exit__(*exception)


def _reopenable(steps: Callable[P, Iterator[VariableScope]]) -> Callable[P, _Reopenable]:
    new_block = contextlib.contextmanager(steps)
    return functools.wraps(steps)(lambda *args, **kwargs: _Reopenable(lambda: new_block(*args, **kwargs)))


@_reopenable
def variable_scope(
    name_or_scope: str | bytes | VariableScope | None,
    default_name: str | None = None,
    values: Iterable[TensorLike] | None = None,
    initializer: _Initializer = None,
    regularizer: _Regularizer | None = None,
    caching_device: object = None,
    partitioner: Partitioner | None = None,
    custom_getter: _Getter | None = None,
    reuse: bool | _Reuse | None = None,
    dtype: DTypeLike | None = None,
    use_resource: bool | None = None,
    constraint: _Constraint | None = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    """A block that prefixes the names of variables and, with `auxiliary_name_scope`, of ops.

    Inner blocks inherit all but the constraint. `get_variable` passes its work to `custom_getter(getter, name, ...)`.
    """
    if not isinstance(auxiliary_name_scope, bool):
        raise TypeError(f"auxiliary_name_scope is True or False, not {auxiliary_name_scope!r}")
    target = target_of(values or ())
    is_elsewhere = isinstance(target, Graph) and target is not target_of(())
    with target.as_default() if is_elsewhere else contextlib.nullcontext():
        store, base = _store(), get_variable_scope()
        if isinstance(name_or_scope, VariableScope):
            base, name, prefix = name_or_scope, name_or_scope.name, name_or_scope.name.rpartition("/")[2]
        elif name_or_scope is not None:
            name = base.full_name(prefix := as_name(name_or_scope))
        elif default_name is None:
            raise TypeError("variable_scope needs a name, a scope or a default_name")
        elif reuse:
            raise ValueError("A scope that reuses needs a name: with a default_name it is always a new one")
        else:
            stem = base.full_name(prefix := as_name(default_name))
            numbered = (f"{stem}_{number}" if number else stem for number in itertools.count())
            name = next(candidate for candidate in numbered if not store.is_used(candidate))
        given: dict[str, Any] = {
            "initializer": initializer,
            "regularizer": regularizer,
            "caching_device": caching_device,
            "partitioner": partitioner,
        }
        scope = dataclasses.replace(
            base,
            name=name,
            reuse=reuse or base.reuse,
            custom_getter=_nested(custom_getter, base.custom_getter),
            dtype=as_dtype(base.dtype if dtype is None else dtype),
            use_resource=base.use_resource if use_resource is None else use_resource,
            constraint=constraint,
            **{key: value for key, value in given.items() if value is not None},
        )
        graph = graph_of()
        unchanged = contextlib.nullcontext("" if auxiliary_name_scope else scopes.of(graph).prefix)
        with (
            graph.name_scope(prefix) if prefix and auxiliary_name_scope else unchanged as name_scope,
            scopes.setting(_open, (*_open.get(), (store, scope))),
            store.visit(name, leaves_no_trace=base is name_or_scope),
        ):
            if base is not name_or_scope:
                scope.name_scope = name_scope
            yield scope


def _nested(inner: _Getter | None, outer: _Getter | None) -> _Getter | None:
    if inner is None or outer is None:
        return inner or outer
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


def get_variable(
    name: str | bytes,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: _Initializer = None,
    regularizer: _Regularizer | None = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    partitioner: Partitioner | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: _Getter | None = None,
    constraint: _Constraint | None = None,
    synchronization: object = VariableSynchronization.AUTO,
    aggregation: object = VariableAggregation.NONE,
) -> Variable:
    """A new variable of this name in the current variable scope or, if that reuses, the existing one.

    `initializer` is an initial value as for `Variable`, or a function of a shape and a dtype: by default Glorot's.
    With a `partitioner`, the result is a `PartitionedVariable`.
    """
    scope = get_variable_scope()
    initializer = scope.initializer if initializer is None else initializer
    getter = custom_getter or scope.custom_getter
    if getter and dtype is None and (initializer is None or callable(initializer)):
        dtype = scope.dtype
    # A custom getter need not take a constraint unless there is one.
    constrained = {"constraint": constraint or scope.constraint} if constraint or scope.constraint else {}
    with graph_of().name_scope(None) if getter else contextlib.nullcontext():
        return (functools.partial(getter, _find_or_make) if getter else _find_or_make)(
            name=scope.full_name(as_name(name)),
            shape=shape,
            dtype=dtype,
            initializer=initializer,
            regularizer=regularizer or scope.regularizer,
            reuse=scope.reuse,
            trainable=getattr(synchronization, "name", None) != "ON_READ" if trainable is None else trainable,
            collections=collections,
            caching_device=scope.caching_device if caching_device is None else caching_device,
            partitioner=partitioner or scope.partitioner,
            validate_shape=validate_shape,
            use_resource=use_resource,
            synchronization=synchronization,
            aggregation=aggregation,
            **constrained,
        )


def _find_or_make(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: _Initializer = None,
    regularizer: _Regularizer | None = None,
    reuse: bool | _Reuse | None = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    partitioner: Partitioner | None = None,
    **options: Any,
) -> Any:
    """The getter that custom getters wrap. `name` is the full one, and `options` are those of `Variable`."""
    store, shape = _store(), shapes.as_shape(shape)
    if name in store.variables:
        found = store.variables[name]
        if not reuse:
            raise ValueError(f"The variable {name!r} already exists: open its scope with reuse=True or tf.AUTO_REUSE")
        if not shapes.compatible(found.static_shape, shape) or (
            dtype is not None and as_dtype(dtype) is not found.dtype
        ):
            raise ValueError(f"Cannot reuse {found!r} with the shape {shape} and the dtype {dtype}")
        if partitioner and found.static_shape:
            wanted = layout(
                _known(name, found.static_shape), _counts(partitioner, name, found.static_shape, found.dtype)
            )
            if not isinstance(found, PartitionedVariable) or wanted != found.layout:
                raise ValueError(f"Cannot reuse {found!r} in other parts than it was made in")
        return found
    if reuse and reuse is not AUTO_REUSE:
        raise ValueError(f"There is no variable {name!r} to reuse: make it first, or use reuse=tf.AUTO_REUSE")

    def make(name: str, initial: _Initializer) -> Variable:
        with store.graph.name_scope(None):
            variable = store.variables[name] = Variable(
                initial, trainable, collections, name=name, dtype=dtype, **options
            )
        if regularizer:
            with scopes.setting(scopes.body, None), store.graph.control_dependencies(None):
                if (penalty := _named_penalty(regularizer, variable, name)) is not None:
                    store.graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, penalty)
        return variable

    whole = None
    if initializer is None or (callable(initializer) and not (shape is None and _takes_nothing(initializer))):
        dtype, shape = as_dtype(get_variable_scope().dtype if dtype is None else dtype), _known(name, shape)
        if not (partitioner and shape):
            return make(name, _deferred(initializer, shape, dtype))
    elif not partitioner:
        if shape is not None:
            raise ValueError(f"The variable {name!r} takes its shape from its initial value: do not give a shape too")
        return make(name, initializer)
    else:
        whole = convert(initializer() if callable(initializer) else initializer, dtype)
        whole.set_shape(shape)
        dtype, shape = whole.dtype, _known(name, whole.static_shape)
        if not shape:
            return make(name, whole)
    counts = _counts(partitioner, name, shape, dtype)
    parts, variables = layout(shape, counts), []
    for index, part in enumerate(parts):
        initial = _deferred(initializer, part.var_shape, dtype, part) if whole is None else part.taken_from(whole)
        variables.append(make(f"{name}/part_{index}", initial))
        variables[-1].slice_info = part.as_slice_info(name)
    store.variables[name] = PartitionedVariable(name, variables, parts, split_axis(counts))
    return store.variables[name]


def _named_penalty(regularizer: _Regularizer, variable: Variable, name: str) -> TensorLike:
    """Named after the variable, so that a scope's penalties can be picked from the collection."""
    with variable.graph.name_scope(f"{name}/Regularizer/"):
        return regularizer(variable)


def _counts(partitioner: Partitioner, name: str, shape: shapes.Shape, dtype: dtypes.DType) -> list[int]:
    return [int(count) for count in partitioner(shape=public_shape(_known(name, shape)), dtype=dtype)]


def _known(name: str, shape: shapes.Shape) -> tuple[int, ...]:
    if not shapes.is_known(shape):
        raise ValueError(f"The new variable {name!r} needs a fully known shape, not {shape}")
    return shape


def _parameters(function: Callable[..., TensorLike]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _takes_nothing(function: Callable[..., TensorLike]) -> bool:
    if isinstance(function, type):
        return False
    return all(parameter.default is not parameter.empty for parameter in _parameters(function).values())


def _deferred(
    initializer: _Initializer, shape: Sequence[int], dtype: dtypes.DType, part: Part | None = None
) -> Callable[[], TensorLike]:
    if initializer is None:
        initializer = glorot_uniform_initializer if dtype.is_floating else zeros_initializer
    make = initializer() if isinstance(initializer, type) else initializer
    whole = {"partition_info": part} if "partition_info" in _parameters(make) else {}
    return lambda: make(list(shape), dtype=dtype, **whole)
