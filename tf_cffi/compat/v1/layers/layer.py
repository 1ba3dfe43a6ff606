"""The base of layers and of recurrent cells."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .... import ops
from ....api import nest
from ....api.casting import cast
from ....api.creation import placeholder
from ....api.variable_scopes import VariableScope, get_variable, variable_scope
from ....core.dtypes import DTypeLike, as_dtype
from ....core.graph.body import outermost
from ....core.graph.collections import GraphKeys
from ....core.graph.graph import Graph
from ....core.operands import scopes
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.shapes import ShapeLike, as_shape, compatible
from ....dispatch import convert, graph_of, target_of
from ....variables import Variable
from .by_name import initializer_for

T = TypeVar("T")
Nested: TypeAlias = Any  # tensors or shapes, in whatever structure a subclass takes
Initializer: TypeAlias = Callable[..., TensorLike] | TensorLike
Transform: TypeAlias = Callable[[Any], Any] | None  # an activation, a regularizer or a constraint
Scope: TypeAlias = str | VariableScope | None

_COUNTS_KEY = ("layer names",)  # only collections named by a string are saved


@dataclasses.dataclass
class InputSpec:
    """What a layer requires of its input."""

    dtype: DTypeLike | None = None
    shape: ShapeLike = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Mapping[int, int | None] | None = None

    def accepts(self, x: Operand) -> bool:
        if self.dtype is not None and as_dtype(self.dtype) is not x.dtype:
            return False
        if (shape := x.static_shape) is None:
            return (self.ndim, self.min_ndim, self.max_ndim) == (None, None, None)
        return (
            self.ndim in (None, len(shape))
            and (self.min_ndim or 0) <= len(shape) <= (self.max_ndim or len(shape))
            and compatible(shape, as_shape(self.shape))
            and all(compatible((shape[axis],), as_shape([size])) for axis, size in (self.axes or {}).items())
        )


class Layer:
    """Makes its variables in `build`, at its first call, and computes in `call`.

    Its variable scope is fixed at its first use: the one given, or else a new one named after the layer.
    """

    def __init__(
        self,
        trainable: bool = True,
        name: Scope = None,
        dtype: DTypeLike | None = None,
        *,
        activity_regularizer: Transform = None,
        input_shape: ShapeLike = None,
        autocast: bool = False,
        _scope: Scope = None,
        _reuse: Any = None,
    ) -> None:
        self.trainable, self.built, self.activity_regularizer = trainable, False, activity_regularizer
        self.input_spec: InputSpec | Sequence[InputSpec | None] | None = None
        self._dtype = None if dtype is None else as_dtype(dtype).name
        stem = re.sub(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        stem = f"private{stem}" if stem.startswith("_") else stem
        self._name = name if name and isinstance(name, str) else _numbered(stem)
        self._base_name = (name.name if isinstance(name, VariableScope) else name) or stem
        self._reuse = _reuse
        self._scope: VariableScope | None = None
        self._trainable_weights: list[Variable] = []
        self._non_trainable_weights: list[Variable] = []
        self._losses: list[Operand] = []
        self._updates: list[TensorLike] = []
        if _scope:
            self._set_scope(_scope)

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> str | None:
        """That of its variables: unless given, that of its first input."""
        return self._dtype

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f"The layer {self.name!r} gets its scope when it is first used")
        return self._scope.name

    def build(self, input_shape: Nested) -> None:
        self.built = True

    def call(self, inputs: Nested, *args: Any, **kwargs: Any) -> Nested:
        return inputs

    def __call__(self, inputs: Nested, *args: Any, **kwargs: Any) -> Nested:
        inputs = _without_arrays(inputs)
        tensors = [x for x in nest.flatten(inputs) if isinstance(x, Operand)]
        place = target_of(tensors)
        with (
            place.as_default() if isinstance(place, Graph) and place is not target_of(()) else contextlib.nullcontext(),
            self._own_scope(kwargs.pop("scope", None)) as scope,
        ):
            self._check(inputs)
            if not self.built:
                self._dtype = self._dtype or (tensors[0].dtype.name if tensors else None)
                has_shapes = all(hasattr(x, "shape") for x in nest.flatten(inputs))
                self.build(nest.map_structure(lambda x: x.shape, inputs) if has_shapes else None)
                self.built = True
            if _takes_scope(getattr(self.call, "__func__", self.call)):
                kwargs["scope"] = scope
            outputs = self.call(inputs, *args, **kwargs)
            if self.activity_regularizer:
                with graph_of().name_scope("ActivityRegularizer"):
                    for output in nest.flatten(outputs):
                        self.add_loss(self.activity_regularizer(output) / _batch_size(output))
            return outputs

    def apply(self, inputs: Nested, *args: Any, **kwargs: Any) -> Nested:
        return self(inputs, *args, **kwargs)

    def _check(self, inputs: Nested) -> None:
        specs = [self.input_spec] if isinstance(self.input_spec, InputSpec) else self.input_spec or ()
        for spec, x in zip(specs, nest.flatten(inputs), strict=False):
            if spec is not None and not (isinstance(x, Operand) and spec.accepts(x)):
                needs = ", ".join(f"{key}={value}" for key, value in vars(spec).items() if value is not None)
                raise ValueError(f"The layer {self.name!r} needs an input with {needs}, not {x!r}")

    def _set_scope(self, scope: Scope = None) -> VariableScope:
        if self._scope is None:
            scope = self._base_name if scope is None and self._reuse else scope
            with variable_scope(scope, self._base_name) as self._scope:
                pass
        return self._scope

    @contextlib.contextmanager
    def _own_scope(self, scope: Scope = None) -> Iterator[VariableScope]:
        own = self._set_scope(scope)
        with (
            variable_scope(own, reuse=self.built or self._reuse, auxiliary_name_scope=False) as opened,
            graph_of().name_scope(own.original_name_scope),
        ):
            yield opened

    def add_weight(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        initializer: Initializer = None,
        regularizer: Transform = None,
        trainable: bool | None = None,
        constraint: Transform = None,
        use_resource: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        partitioner: Any = None,
    ) -> Variable:
        """Makes or reuses a variable in the layer's scope. Only a new one is given to `regularizer`."""
        if trainable is None:
            trainable = getattr(synchronization, "name", None) != "ON_READ"
        trainable = trainable and self.trainable
        with self._own_scope():
            graph = _graph()
            count = len(graph.variables)
            variable = get_variable(
                name,
                () if shape is None else shape,
                as_dtype(dtype or self._dtype or "float32"),
                initializer_for(initializer),
                trainable=trainable,
                partitioner=partitioner,
                use_resource=use_resource,
                constraint=constraint,
            )
            if regularizer and len(graph.variables) > count:
                with (
                    scopes.setting(scopes.body, None),
                    graph.control_dependencies(None),
                    graph.name_scope(f"{name}/Regularizer"),
                ):
                    self.add_loss(regularizer(variable))
        (self._trainable_weights if trainable else self._non_trainable_weights).append(variable)
        return variable

    def add_variable(self, *args: Any, **kwargs: Any) -> Variable:
        return self.add_weight(*args, **kwargs)

    def add_loss(self, losses: Nested, inputs: object = None) -> None:
        for loss in nest.flatten(losses):
            if (value := loss() if callable(loss) else loss) is not None:
                self._losses.append(convert(value))
                _graph().add_to_collection(GraphKeys.REGULARIZATION_LOSSES, self._losses[-1])

    def add_update(self, updates: Nested, inputs: object = None) -> None:
        for update in nest.flatten(updates):
            self._updates.append(update() if callable(update) else update)
            _graph().add_to_collection(GraphKeys.UPDATE_OPS, self._updates[-1])

    def _held(self, kind: type[T]) -> list[T]:
        """Those among the layer's attributes, also in lists and dicts."""
        return [item for item in _contents(vars(self).values()) if isinstance(item, kind) and item is not self]

    def _own_weights(self, trainable: bool) -> list[Variable]:
        added = {id(weight) for weight in self._trainable_weights + self._non_trainable_weights}
        assigned = [v for v in self._held(Variable) if id(v) not in added and v.trainable == trainable]
        return (self._trainable_weights if trainable else self._non_trainable_weights) + assigned

    @property
    def trainable_weights(self) -> list[Variable]:
        inner = (layer.trainable_weights for layer in self._held(Layer))
        return _joined(self._own_weights(True), *inner) if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Variable]:
        if self.trainable:
            return _joined(self._own_weights(False), *(layer.non_trainable_weights for layer in self._held(Layer)))
        inner = (layer.weights for layer in self._held(Layer))
        return _joined(self._own_weights(True), self._own_weights(False), *inner)

    @property
    def weights(self) -> list[Variable]:
        return self.trainable_weights + self.non_trainable_weights

    @property
    def variables(self) -> list[Variable]:
        return self.weights

    @property
    def trainable_variables(self) -> list[Variable]:
        return self.trainable_weights

    @property
    def non_trainable_variables(self) -> list[Variable]:
        return self.non_trainable_weights

    @property
    def losses(self) -> list[Operand]:
        return _joined(self._losses, *(layer.losses for layer in self._held(Layer)))

    @property
    def updates(self) -> list[TensorLike]:
        return _joined(self._updates, *(layer.updates for layer in self._held(Layer)))

    def count_params(self) -> int:
        return sum(weight.shape.num_elements() or 0 for weight in self.weights)

    def get_weights(self) -> list[Any]:
        """Their values in the default session."""
        return list(scopes.runner(None).run(self.weights))

    def set_weights(self, weights: Sequence[TensorLike]) -> None:
        for variable, value in zip(self.weights, weights, strict=True):
            variable.load(value)

    def compute_output_shape(self, input_shape: Nested) -> Nested:
        """Found by calling a copy of the layer in a graph that is then dropped."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        with scopes.setting(scopes.body, None), Graph().as_default():
            Layer.__init__(twin, name="layer")
            return twin(placeholder(self._dtype or "float32", input_shape)).shape


def _graph() -> Graph:
    graph = outermost(target_of(()))
    assert isinstance(graph, Graph)
    return graph


def _numbered(stem: str) -> str:
    graph = outermost(target_of(()))
    if not isinstance(graph, Graph):
        return stem
    counts = graph.collections.setdefault(_COUNTS_KEY, [collections.Counter()])[0]
    counts[stem] += 1
    return f"{stem}_{counts[stem] - 1}" if counts[stem] > 1 else stem


@functools.lru_cache(maxsize=128)
def _takes_scope(call: Callable[..., object]) -> bool:
    return "scope" in inspect.signature(call).parameters


def _without_arrays(inputs: Nested) -> Nested:
    if not any(isinstance(x, np.ndarray) for x in nest.flatten(inputs)):
        return inputs
    return nest.map_structure(lambda x: convert(x) if isinstance(x, np.ndarray) else x, inputs)


def _batch_size(x: Operand) -> Operand:
    return cast(ops.shape(x)[0], x.dtype)


def _contents(values: Iterable[object]) -> Iterator[object]:
    for value in values:
        if isinstance(value, (list, tuple, dict)):
            yield from _contents(value.values() if isinstance(value, dict) else value)
        else:
            yield value


def _joined(*groups: Iterable[T]) -> list[T]:
    return list({id(item): item for group in groups for item in group}.values())
