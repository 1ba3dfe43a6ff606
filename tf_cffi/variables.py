"""Variables."""

from __future__ import annotations

import contextlib
import enum
import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, cast

import numpy as np

from .core import dtypes, shapes
from .core.behaviour import Behaviour
from .core.dtypes import DTypeLike
from .core.graph import initial_values
from .core.graph.body import Body, outermost, outside_blocks
from .core.graph.collections import GraphKeys
from .core.graph.graph import Graph
from .core.graph.operation import Operation, Output
from .core.native import protos
from .core.native.bindings import as_name
from .core.opdefs import traits
from .core.opdefs.attrs import Attrs
from .core.operands import scopes
from .core.operands.conversion import operands_in
from .core.operands.indexing import slice_arguments
from .core.operands.operand import Operand
from .core.operands.target import Target, TensorLike
from .core.session.session import Session, session_or_default
from .core.shapes import Shape, ShapeLike
from .core.tensor import EAGER, Tensor
from .dispatch import apply, convert, graph_of, target_of

_NO_BLOCK = contextlib.nullcontext()
_eager_numbers = itertools.count()


class VariableSynchronization(enum.Enum):
    AUTO, NONE, ON_WRITE, ON_READ = range(4)


class VariableAggregation(enum.Enum):
    NONE, SUM, MEAN, ONLY_FIRST_REPLICA = range(4)


class _Rows(Protocol):
    """An `IndexedSlices`."""

    @property
    def indices(self) -> Operand: ...
    @property
    def values(self) -> Operand: ...


def _scattering_rows(kind: str) -> Callable[..., Operand]:
    def method(self: Variable, sparse_delta: _Rows, use_locking: bool = False, name: str | None = None) -> Operand:
        if not hasattr(sparse_delta, "indices"):
            raise TypeError(f"sparse_delta is an IndexedSlices, not {sparse_delta!r:.200}")
        return self.scatter(kind, sparse_delta.indices, sparse_delta.values, use_locking, name)

    return method


def _scattering_nd(kind: str) -> Callable[..., Operand]:
    def method(self: Variable, indices: TensorLike, updates: TensorLike, name: str | None = None) -> Operand:
        return self.scatter(kind, indices, updates, True, name)

    return method


class Variable(Operand):
    """A value that lasts from run to run. Each use of it as an input is a fresh read.

    `initial_value` may be a function without arguments. If it depends on other variables, it sees their initial values
    where they have none yet. Its shape must be fully known, unless `validate_shape` is false or `shape` declares one,
    in which None lets a size change. Optimizers pass the value through `constraint` after each update.
    """

    __slots__ = (
        "__dict__",  # programs mark variables with attributes of their own
        "__weakref__",
        "_loader",
        "_shape",
        "_value",
        "checkpoint_name",
        "constraint",
        "creation_order",
        "dtype",
        "handle",
        "initial_value",
        "initializer",
        "slice_info",
        "slot_of",
        "target",
        "trainable",
    )

    handle: Output | Tensor
    initial_value: Operand | None
    initializer: Operation | None
    _value: Output | None
    _loader: tuple[Output, Operation] | None  # what to feed, and what to run
    constraint: Callable[[Operand], Operand] | None
    slice_info: protos.Message | None  # for a part of a partitioned variable, its SaveSliceInfoDef
    slot_of: tuple[weakref.ref[Variable], str] | None  # for an optimizer's slot, its variable and the end of its name

    def __init__(
        self,
        initial_value: TensorLike = None,
        trainable: bool | None = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        caching_device: object = None,
        name: str | bytes | None = None,
        variable_def: protos.Message = None,
        dtype: DTypeLike | None = None,
        expected_shape: ShapeLike = None,
        import_scope: str | None = None,
        constraint: Callable[[Operand], Operand] | None = None,
        use_resource: bool | None = None,
        synchronization: object = None,
        aggregation: object = None,
        shape: ShapeLike = None,
    ) -> None:
        require_flags(trainable=trainable, validate_shape=validate_shape)
        if variable_def is not None:
            if initial_value is not None:
                raise ValueError("A variable has either an initial_value or a variable_def")
            self._bind_proto(variable_def, f"{import_scope}/" if import_scope else "")
            return
        if isinstance(collections, str):
            raise TypeError("collections is a list of names, not a single one")
        if not (constraint is None or callable(constraint)):
            raise ValueError(f"A constraint is a function of the variable's value, not {constraint!r}")
        if trainable is None:
            trainable = getattr(synchronization, "name", None) != "ON_READ"
        name = as_name(name or "Variable")
        for watch in scopes.variable_watchers.get():
            watch(name)
        graph = outermost(target_of([initial_value]))  # it outlives the body that makes it
        with (
            scopes.setting(scopes.body, None),
            scopes.setting(scopes.recorders, ()),
            graph.as_default(),
            graph.control_dependencies(None),
            graph.name_scope(name) as scope,
        ):
            value = initial_value() if callable(initial_value) else initial_value
            if value is None:
                raise ValueError(f"The variable {name!r} needs an initial value")
            initial = convert(initial_values.out_of_bodies(value), dtype, name="initial_value")
            declared = initial_values.declared_shape(initial.static_shape, shape, validate_shape)
            attrs = {"dtype": initial.dtype, "shape": declared, "shared_name": None if graph is EAGER else scope[:-1]}
            handle = apply("VarHandleOp", (), attrs, scope)
            self._bind(handle, initial.dtype, declared, bool(trainable))
            self.constraint = constraint
            if not isinstance(graph, Graph):
                self._start_eagerly(name)
                apply("AssignVariableOp", (handle, initial), {})
                return
            self.initial_value = initial_values.reading_initial_values(cast(Output, initial))
            with self.on_its_device():
                self.initializer = apply("AssignVariableOp", (handle, self._fitted(self.initial_value)), {}, "Assign")
                self._value = cast(Output, self.read_value("read"))
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else collections
        graph.add_to_collections([*keys, *[GraphKeys.TRAINABLE_VARIABLES] * self.trainable], self)

    def _start_eagerly(self, name: str) -> None:
        self.checkpoint_name, self.creation_order = name, next(_eager_numbers)
        cast(Tensor, self.handle).variable = weakref.ref(self)
        self._describe_handle()

    def _describe_handle(self) -> None:
        described = protos.HANDLE_DATA(is_set=True)
        shapes.fill_proto(described.shape_and_type.add(dtype=self.dtype.enum).shape, self.static_shape)
        self.handle.handle_data = described.SerializeToString()

    def eager_twin(self, handle: Tensor) -> Variable:
        """An eager variable like this one, behind a handle that has no value yet."""
        twin = Variable.__new__(Variable)
        twin._bind(handle, self.dtype, self.static_shape, self.trainable)
        twin._start_eagerly(self.checkpoint_name)
        twin.constraint = self.constraint
        return twin

    def counterpart(self, target: Target, create: bool = True) -> Variable:
        """For a model's variable, the one that stands for it in another place. Any other variable gives itself."""
        own = self.target
        if not isinstance(own, Graph) or own.lender is None or outermost(target) is own:
            return self
        return own.lender(self, EAGER if target.is_traced else target, create)

    def place_among(self, values: Iterable[TensorLike]) -> Target:
        """A model's variable follows a tape, and the operands or the block of a place that has borrowed it."""
        if self.target is EAGER or cast(Graph, self.target).lender is None:
            return self.target
        places = [operand.target for operand in operands_in(values) if operand.is_plain]
        wanted = next((place for place in places if place is not EAGER), scopes.body.get() or scopes.block.get())
        is_recorded = bool(scopes.recorders.get())
        if wanted is None and not (places or is_recorded):
            return self.target
        wanted = wanted or EAGER
        return self.counterpart(wanted, wanted.is_traced or (is_recorded and wanted is EAGER)).target

    def _moved(self, *values: TensorLike) -> Variable | None:
        """The counterpart that an op with these other inputs is meant for, if not the variable itself."""
        if self.target is EAGER or (place := self.place_among(values)) is self.target:
            return None
        return self.counterpart(place)

    @classmethod
    def from_handle(cls, handle: Output | Variable, trainable: bool = True) -> Variable:
        """The variable behind an existing `VarHandleOp` or ref variable. It joins no collection."""
        if isinstance(handle, Variable):
            return handle
        if not isinstance(handle, Output) or handle.op.type not in traits.VARIABLES:
            raise TypeError(f"{handle!r} is not the output of a variable op")
        if handle.name in handle.graph.variables:
            return handle.graph.variables[handle.name]
        self = cls.__new__(cls)
        self._bind_existing(handle, trainable)
        return self

    @classmethod
    def from_proto(cls, variable_def: protos.Message, import_scope: str | None = None) -> Variable:
        """The variable of the default graph that a VariableDef describes."""
        return cls(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: str | None = None) -> protos.Message:
        """Its VariableDef, with names relative to `export_scope`. None if it is outside that scope."""
        prefix = f"{export_scope}/" if export_scope else ""
        if not self.name.startswith(prefix):
            return None
        named = {
            "variable_name": self,
            "initializer_name": self.initializer,
            "initial_value_name": self.initial_value,
            "snapshot_name": self.graph_element(),
        }
        names = {key: item.name.removeprefix(prefix) for key, item in named.items() if item is not None}
        return protos.VariableDef(
            trainable=self.trainable, is_resource=self.is_resource, save_slice_info_def=self.slice_info, **names
        )

    def _bind_proto(self, proto: protos.Message, prefix: str) -> None:
        if not hasattr(proto, "variable_name"):
            raise ValueError(f"variable_def is a VariableDef, not {proto!r:.200}")
        find = graph_of().as_graph_element
        self._bind_existing(find(prefix + proto.variable_name), proto.trainable)
        self.initializer, self.initial_value, self._value = (
            find(prefix + name) if name else None
            for name in (proto.initializer_name, proto.initial_value_name, proto.snapshot_name)
        )
        self.slice_info = proto.save_slice_info_def if proto.HasField("save_slice_info_def") else None

    def _bind_existing(self, handle: Output, trainable: bool) -> None:
        is_resource = handle.dtype is dtypes.resource
        shape = handle.op.get_attr("shape") if is_resource else handle.static_shape
        self._bind(handle, handle.op.get_attr("dtype"), shape, trainable)

    def _bind(self, handle: Output | Tensor, dtype: dtypes.DType, shape: Shape, trainable: bool) -> None:
        self.handle, self.target = handle, handle.target
        self.dtype, self._shape, self.trainable = dtype, shape, trainable
        self.initial_value = self.initializer = self._value = self._loader = None
        self.constraint = self.slice_info = self.slot_of = None
        if isinstance(handle, Output):
            self.checkpoint_name = handle.op.name
            handle.graph.variables[handle.name] = self

    @property
    def static_shape(self) -> Shape:
        return self._shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Declares more of the shape, for the reads and updates that are built afterwards."""
        super().set_shape(declared := shapes.as_shape(shape))
        known = self._shape
        if declared is None or self.target is EAGER:
            return
        if known is not None:
            declared = tuple(new if old is None else old for old, new in zip(known, declared, strict=True))
        self._shape = declared
        if not self.is_resource:
            self.handle.set_shape(declared)
        elif declared != known:
            self._describe_handle()
        self.graph_element().set_shape(declared)

    @property
    def name(self) -> str:
        return f"{self.checkpoint_name}:0" if self.target is EAGER else self.handle.name

    @property
    def op(self) -> Operation:
        return self.handle.op

    @property
    def graph(self) -> Graph:
        return cast(Output, self.handle).graph

    @property
    def device(self) -> str:
        return self.handle.device

    @property
    def is_resource(self) -> bool:
        """False for the ref variables of old graphs."""
        return self.handle.dtype is dtypes.resource

    @property
    def _acts_as_ref(self) -> bool:
        """Whether Python sees it as it saw TensorFlow 1's: a plain object that is true and has no items."""
        return Behaviour.is_v1 and self.target is not EAGER

    def on_its_device(self) -> contextlib.AbstractContextManager[object]:
        # An op with a resource input goes where the resource is, so another device's name would be a contradiction.
        if not scopes.by_graph.get():
            return _NO_BLOCK
        graph = graph_of(self.handle)
        scope = scopes.of(graph)
        if not (scope.device or scope.device_functions):
            return _NO_BLOCK
        return graph.colocate_with(self, ignore_existing=True) if graph is self.target else graph.device(None)

    def read_value(self, name: str | None = None) -> Operand:
        """The value at this point: the read waits for the control dependencies in force."""
        if (moved := self._moved()) is not None:
            return moved.read_value(name)
        with self.on_its_device():
            if not self.is_resource:
                return apply("Snapshot", (self.handle,), {}, name)
            return apply("ReadVariableOp", (self.handle,), {"dtype": self.dtype}, name)

    value = _ref = read_value  # programs written for ref variables call the second

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Operand:
        """The rows at `indices`, without reading the rest."""
        if (moved := self._moved(indices)) is not None:
            return moved.sparse_read(indices, name)
        with self.on_its_device():
            if not self.is_resource:
                return apply("GatherV2", (self.handle, indices, 0), {}, name)
            return apply("ResourceGather", (self.handle, indices), {"dtype": self.dtype}, name)

    take_rows = sparse_read

    def __getitem__(self, key: Any) -> Operand:
        result: Any = super().__getitem__(key)
        result.assign = functools.partial(self._assign_slice, key)
        return result

    def _assign_slice(self, key: Any, value: TensorLike, name: str | None = None) -> Operand:
        return assign_slice(self, *slice_arguments(self, key), value, name)

    def assign(
        self, value: TensorLike, use_locking: bool | None = None, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Replaces the value. Gives the new value or, without `read_value`, just the operation."""
        return self._update("Assign", value, use_locking, name, read_value)

    def assign_add(
        self, delta: TensorLike, use_locking: bool | None = None, name: str | None = None, read_value: bool = True
    ) -> Any:
        return self._update("AssignAdd", delta, use_locking, name, read_value)

    def assign_sub(
        self, delta: TensorLike, use_locking: bool | None = None, name: str | None = None, read_value: bool = True
    ) -> Any:
        return self._update("AssignSub", delta, use_locking, name, read_value)

    def _update(
        self, kind: str, value: TensorLike, use_locking: bool | None, name: str | None, read_value: bool
    ) -> Any:
        if (moved := self._moved(value)) is not None:
            return moved._update(kind, value, use_locking, name, read_value)
        require_flags(use_locking=use_locking)
        value = convert(value, self.dtype, near=[self])
        if not shapes.compatible(self.static_shape, value.static_shape):
            raise ValueError(f"Cannot assign a value of shape {value.static_shape} to {self!r}")
        with self.on_its_device():
            if not self.is_resource:
                updated = apply(kind, (self.handle, value), {"use_locking": use_locking}, name)
                return updated if read_value else updated.op
            value = self._fitted(value) if kind == "Assign" else value
            update = apply(f"{kind}VariableOp", (self.handle, value), {}, None if read_value else name)
        return self._read_after(update, name or kind) if read_value else update

    def _read_after(self, update: Operation | None, name: str | None) -> Operand:
        """The read gets the name, so that "name:0" fetches the new value."""
        with target_of([self]).control_dependencies([update]):
            return self.read_value(name)

    def scatter(
        self, kind: str, indices: TensorLike, updates: TensorLike, use_locking: bool = False, name: str | None = None
    ) -> Operand:
        """Changes the parts at `indices` as the op Scatter`kind` does, and gives the new value of the whole."""
        if (moved := self._moved(indices, updates)) is not None:
            return moved.scatter(kind, indices, updates, use_locking, name)
        inputs = self.handle, indices, convert(updates, self.dtype, near=[self])
        locking = {"use_locking": bool(use_locking)}
        with self.on_its_device():
            if not self.is_resource:
                return apply(f"Scatter{kind}", inputs, locking, name)
            update = apply(f"ResourceScatter{kind}", inputs, locking if kind.startswith("Nd") else {})
        return self._read_after(update, name or f"Scatter{kind}")

    scatter_update, scatter_add, scatter_sub = map(_scattering_rows, ("Update", "Add", "Sub"))
    scatter_mul, scatter_div, scatter_min, scatter_max = map(_scattering_rows, ("Mul", "Div", "Min", "Max"))
    scatter_nd_update, scatter_nd_add, scatter_nd_sub = map(_scattering_nd, ("NdUpdate", "NdAdd", "NdSub"))

    def count_up_to(self, limit: int, name: str | None = None) -> Operand:
        """Gives the value and adds 1. At `limit` it raises OutOfRangeError instead."""
        with self.on_its_device():
            if not self.is_resource:
                return apply("CountUpTo", (self.handle,), {"limit": limit}, name)
            return apply("ResourceCountUpTo", (self,), {"limit": limit, "T": self.dtype}, name)

    def gather_nd(self, indices: TensorLike, name: str | None = None) -> Operand:
        return apply("GatherNd", (self, indices), {}, name)

    def _fitted(self, value: Operand) -> Operand:
        """The value with a check where it may turn out to have another shape, which TensorFlow would just take."""
        if (
            value.static_shape == self.static_shape
            or shapes.common([value.static_shape, self.static_shape]) == self.static_shape
        ):
            return value
        return apply("EnsureShape", (value,), {"shape": self.static_shape})

    def is_initialized(self) -> Operand:
        with self.on_its_device():
            return apply("VarIsInitializedOp" if self.is_resource else "IsVariableInitialized", (self.handle,), {})

    def initialized_value(self) -> Operand:
        """Its value if it has one, and otherwise its initial value."""
        if self.initial_value is None:
            return self.read_value()
        ready = self.is_initialized()
        fallback, _ = apply("Switch", (self.initial_value, ready), {})
        _, taken = apply("Switch", (ready, ready), {})
        with self.graph.control_dependencies([apply("Identity", (taken,), {})]):
            current = self.read_value()
        return apply("Merge", ([fallback, current],), {}).output

    def eval(self, session: Session | None = None, feed_dict: Mapping[Any, Any] | None = None) -> Any:  # type: ignore[override]
        """Its value in `session` or the default session."""
        if isinstance(session, Mapping):
            raise TypeError("A variable's eval takes the session first: pass feeds as feed_dict=")
        return super().eval(feed_dict, session)

    def load(self, value: TensorLike, session: Session | None = None) -> None:
        """Sets the value in a session. The graph grows at most once, and only if the initializer cannot serve."""
        if self.target is EAGER:
            self.assign(value, read_value=False)
            return
        session = session_or_default(session)
        if self._loader is None:
            with outside_blocks(self.graph):
                self._loader = self._new_loader()
        fed, assignment = self._loader
        session.run(assignment, {fed: value})

    def _new_loader(self) -> tuple[Output, Operation]:
        if self.initializer and len(self.initializer.inputs) == 2:
            handle, initial = self.initializer.inputs
            if handle is self.handle and initial.static_shape == self.static_shape and self.graph.is_feedable(initial):
                return initial, self.initializer
        fed = apply(
            "Placeholder", (), {"dtype": self.dtype, "shape": self.static_shape}, f"{self.op.name}/loaded_value"
        )
        return fed, self.assign(fed, name=f"{self.op.name}/load", read_value=False)

    def as_input(self, as_handle: bool) -> Operand:
        if not as_handle:
            return self.read_value()
        return self.handle if (moved := self._moved()) is None else moved.handle

    def numpy(self) -> Any:
        """A copy of an eager variable's value."""
        if self.target is not EAGER or scopes.body.get():
            return super().numpy()
        with EAGER.as_default(), scopes.setting(scopes.recorders, ()):
            return self.read_value().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if self._acts_as_ref and dtype in (None, object):
            held = np.empty((), object)
            held[()] = self
            return held
        return np.asarray(self.numpy(), dtype)

    def __float__(self) -> float:
        return float(Tensor(self))

    def __int__(self) -> int:
        return int(Tensor(self))

    def __bool__(self) -> bool:
        if self._acts_as_ref:
            return True
        return bool(Tensor(self)) if self.target is EAGER and not scopes.body.get() else super().__bool__()

    def graph_element(self) -> Output:
        if isinstance(self.handle, Tensor):
            raise TypeError(f"A session cannot see the eager variable {self.name!r}: use its `numpy()`")
        if self._value is None:
            self._value = self.graph.value_of(self.handle)
        return self._value

    def __copy__(self) -> Variable:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A deep copy or a pickle of an eager variable is a new one with its present value."""
        if self.target is not EAGER:
            raise TypeError(f"{self!r} has a value only in a session, so it cannot be copied or pickled")
        state = self.numpy(), self.trainable, self.checkpoint_name, self.dtype, self.static_shape, self.constraint
        return _eager_variable, state

    def __iter__(self) -> Iterator[Operand]:
        if self._acts_as_ref:  # programs tell a variable from a list by this
            raise TypeError(f"{self!r} is not iterable: use tf.unstack")
        return super().__iter__()

    def __repr__(self) -> str:
        if self._acts_as_ref:
            return f"<tf.Variable {self.name!r} shape={self.shape} dtype={self.dtype.name}_ref>"
        shown = f" value={self.numpy()}" if self.target is EAGER and not scopes.body.get() else ""
        return f"<Variable {self.name!r} shape={self.static_shape} dtype={self.dtype.name}{shown}>"


def _eager_variable(
    value: TensorLike,
    trainable: bool,
    name: str,
    dtype: DTypeLike,
    shape: Shape = None,
    constraint: Callable[[Operand], Operand] | None = None,
) -> Variable:
    with EAGER.as_default():
        return Variable(value, trainable, name=name, dtype=dtype, constraint=constraint, shape=shape)


def require_flags(**flags: object) -> None:
    """Catches a name that was passed by position."""
    for keyword, value in flags.items():
        if isinstance(value, str | bytes):
            raise TypeError(f"{keyword} is True or False, not {value!r}: pass a name as name=")


def variable_of(handle: Operand) -> Variable | None:
    """The variable with this handle, also as a body has captured it."""
    while isinstance(handle.target, Body) and handle in handle.target.captured:
        handle = handle.target.captured[handle]
    if isinstance(handle, Tensor):
        return handle.variable() if hasattr(handle, "variable") else None
    return cast(Output, handle).graph.variables.get(handle.name)


def assign_slice(
    variable: Variable, bounds: Sequence[TensorLike], masks: Attrs, value: TensorLike, name: str | None = None
) -> Operand:
    """Writes to the slice that the arguments of a strided slice op describe, and gives the new value of the whole."""
    op_type = "ResourceStridedSliceAssign" if variable.is_resource else "StridedSliceAssign"
    inputs = (variable, *bounds, convert(value, variable.dtype, near=[variable]))
    with variable.on_its_device():
        update = apply(op_type, inputs, masks, None if variable.is_resource else name)
    return variable._read_after(update, name) if variable.is_resource else update
