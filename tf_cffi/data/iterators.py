"""Positions in a dataset, at once or in a graph."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from ..api.random.seeds import seeds
from ..core import dtypes, nest
from ..core.graph import dependencies
from ..core.graph.body import Body
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.item_source import Source
from ..core.opdefs import traits
from ..core.opdefs.definitions import Call, op_def
from ..core.operands import scopes
from ..core.operands.target import Target, TensorLike
from ..core.shapes import compatible
from ..core.specs import TensorSpec
from ..core.tensor import EAGER, Tensor
from ..dispatch import apply, target_of
from ..errors import OutOfRangeError
from .elements import Described, covering_specs, described_spec, element_attrs, restored
from .interruptible import InterruptibleSource

if TYPE_CHECKING:
    from .datasets import Dataset

_ELEMENTS = "The iterator's and the dataset's elements"
_key_orders: weakref.WeakKeyDictionary[Target, dict[Hashable, Any]] = weakref.WeakKeyDictionary()


def _arranged(structure: Any, template: Any) -> Any:
    return nest.pack(template, nest.flatten_like(template, structure, _ELEMENTS))


def _in_shared_order(element_spec: Any, graph: Target) -> Any:
    """A string handle lets one iterator stand for another, so those of a graph store equal keys in one order."""

    def layout(structure: Any) -> Hashable:
        if isinstance(structure, Mapping):
            return frozenset((key, layout(item)) for key, item in structure.items())
        return tuple(map(layout, structure)) if nest.is_nested(structure) else None

    return _arranged(element_spec, _key_orders.setdefault(graph, {}).setdefault(layout(element_spec), element_spec))


class _Factory(Body):
    """The function that builds a one-shot iterator's dataset. It can have no arguments, so it copies what it needs."""

    def __init__(self, outer: Target) -> None:
        super().__init__(outer, "make_dataset")
        self._copies: dict[Output, Output] = {}

    def take_from_outside(self, value: Any) -> Output:
        if not isinstance(value, Output):
            if value.dtype is dtypes.resource:
                raise ValueError("A one-shot iterator cannot use a variable: use make_initializable_iterator")
            return Graph.take(self, value)
        for op in dependencies.in_order(dependencies.needed_ops([value], self._copies)):
            if op.definition.is_stateful or op.definition.function_attrs or op.type in traits.ANY_PLACEHOLDERS:
                raise ValueError(
                    f"A one-shot iterator can use only constants and what is computed from them, not {op!r}: "
                    "use make_initializable_iterator"
                )
            if op.outputs:
                copies = self.copy_node(op.node_def, [self._copies[source] for source in op.inputs])
                self._copies.update(zip(op.outputs, copies, strict=True))
        return self._copies[value]


class Iterator(Described):
    """Gives a dataset's elements in turn. One in a graph has an `initializer`, unless it is one-shot."""

    initializer: Operation | None = None

    def __init__(
        self,
        dataset: Dataset,
        target: Target,
        is_one_shot: bool = False,
        shared_name: str | None = None,
        gives_arrays: bool = False,
    ) -> None:
        if scopes.body.get() is not None:
            raise TypeError("An iterator cannot start inside a traced function: make it outside, and call `get_next`")
        self._describe(dataset.element_spec, target)
        if target is not EAGER:
            dataset = dataset._ordered_like(self._stored_spec, _ELEMENTS)
        self._dataset = dataset  # its functions stay registered while it lives
        self._gives_arrays = gives_arrays
        self._is_dense = all(isinstance(spec, TensorSpec) for spec in nest.flatten(self.element_spec))
        self._is_nested = nest.is_nested(self.element_spec)
        with target.as_default(), scopes.setting(scopes.recorders, ()):
            if is_one_shot and target is not EAGER:
                factory = _Factory(target)
                with factory.tracing():
                    built: Any = dataset._build(factory)
                attrs = self._attrs | {"dataset_factory": factory.define([], [built])}
                self._handle = apply("OneShotIterator", (), attrs)
                return
            built = dataset._build(target)
            if target is EAGER:  # this kind is freed with its last handle
                self._handle = apply("AnonymousIteratorV3", (), self._attrs)
                self._source = (InterruptibleSource if dataset._calls_python() else Source)(
                    Call(op_def("IteratorGetNextSync"), [dtypes.resource], None, self._attrs), self._handle
                )
            else:
                self._handle = self._new_handle(shared_name)
            self.initializer = apply("MakeIterator", (built, self._handle), {})

    def _describe(self, element_spec: Any, target: Target) -> None:
        self.element_spec = element_spec
        self._stored_spec = element_spec if target is EAGER else _in_shared_order(element_spec, target)
        self._attrs = element_attrs(self._stored_spec)

    def _new_handle(self, shared_name: str | None) -> Any:
        return apply("IteratorV2", (), self._attrs | {"shared_name": shared_name or "", "container": ""})

    @classmethod
    def _without_dataset(cls, types: Any, shapes: Any, classes: Any) -> Iterator:
        if (target := target_of(())) is EAGER:
            raise TypeError("An iterator without a dataset belongs in a graph: at once, use `iter(dataset)`")
        self = object.__new__(cls)
        self._describe(described_spec(types, shapes, classes), target)
        return self

    @classmethod
    def from_structure(
        cls, output_types: Any, output_shapes: Any = None, shared_name: str | None = None, output_classes: Any = None
    ) -> Iterator:
        """An iterator in a graph for any dataset with such elements. `make_initializer` turns it to one."""
        self = cls._without_dataset(output_types, output_shapes, output_classes)
        self._handle = self._new_handle(shared_name)
        return self

    @classmethod
    def from_string_handle(
        cls, string_handle: TensorLike, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """Stands for the iterator whose `string_handle` a run is given."""
        self = cls._without_dataset(output_types, output_shapes, output_classes)
        self._handle = apply("IteratorFromStringHandleV2", [string_handle], self._attrs)
        return self

    def string_handle(self, name: str | None = None) -> Any:
        """A string that names this iterator in its session. It can be asked for in a finalized graph too."""
        return self._string_handle if name is None else apply("IteratorToStringHandle", [self._handle], {}, name)

    @functools.cached_property
    def _string_handle(self) -> Any:
        if not isinstance(self._handle, Output):
            raise TypeError("Only an iterator in a graph has a string handle")
        with self._handle.graph.unfinalized():
            return self.string_handle("IteratorToStringHandle")

    def make_initializer(self, dataset: Dataset, name: str | None = None) -> Operation:
        """An operation that starts this iterator at the beginning of `dataset`."""
        target = self._handle.target
        if target is EAGER:
            raise TypeError("Only an iterator in a graph can start again: use `iter(dataset)`")
        covering_specs(self.element_spec, dataset.element_spec, _ELEMENTS)
        dataset = dataset._ordered_like(self._stored_spec, _ELEMENTS)
        own, given = (element_attrs(spec)["output_shapes"] for spec in (self._stored_spec, dataset.element_spec))
        if not all(map(compatible, own, given)):
            raise TypeError(f"{_ELEMENTS} differ in shape: {own} against {given}")
        with target.as_default(), scopes.setting(scopes.recorders, ()):
            initializer: Operation = apply(
                "MakeIterator", (dataset._build(target), self._handle), {}, name or "make_initializer"
            )
        return initializer

    def get_next(self, name: str | None = None) -> Any:
        """The next element. Computing it after the last one raises OutOfRangeError."""
        if self._handle.target is EAGER and scopes.body.get() is None:
            return self._source.take(self._element)
        element = restored(self._stored_spec, apply("IteratorGetNext", [self._handle], self._attrs, name))
        return _arranged(element, self.element_spec)

    def __iter__(self) -> Iterator:
        if self._handle.target is not EAGER or scopes.body.get() is not None:
            raise TypeError("Python cannot loop over a dataset inside a graph: use the iterator's `get_next`")
        return self

    def __next__(self) -> Any:
        if self._handle.target is not EAGER:
            raise TypeError("Python cannot step through a dataset inside a graph: use the iterator's `get_next`")
        if scopes.body.get() is not None:
            return self.get_next()
        try:
            return self._source.take(self._element)
        except OutOfRangeError:
            raise StopIteration from None

    def _element(self, tensors: list[Tensor]) -> Any:
        if not self._is_dense:
            with EAGER.as_default():
                element = restored(self.element_spec, tensors)
            return nest.map_structure(lambda value: value.numpy(), element) if self._gives_arrays else element
        components = [tensor.numpy() for tensor in tensors] if self._gives_arrays else tensors
        return nest.pack(self.element_spec, components) if self._is_nested else components[0]


def _place_of(dataset: Dataset) -> Target:
    """The graph that the dataset takes values from, or else where an op without inputs goes."""
    return target_of([value for value in dataset._operands() if isinstance(value, Output)])


def make_one_shot_iterator(dataset: Dataset) -> Iterator:
    """An iterator that starts by itself, once in each session. The dataset cannot use variables or placeholders."""
    target = _place_of(dataset)
    if target is not EAGER:
        seeds(target, None)  # the official one takes a number here, and later ops are to get the official numbers
    return Iterator(dataset, target, is_one_shot=True)


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> Iterator:
    """An iterator that starts anew whenever its `initializer` runs. Feed the dataset's placeholders in that run.

    Iterators with one `shared_name` are one iterator, also across the sessions of a cluster.
    """
    return Iterator(dataset, _place_of(dataset), shared_name=shared_name)
