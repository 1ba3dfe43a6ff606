"""Positions in a dataset, at once or in a graph."""

from __future__ import annotations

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
from ..core.operands.target import Target
from ..core.specs import TensorSpec
from ..core.tensor import EAGER, Tensor
from ..dispatch import apply, target_of
from ..errors import OutOfRangeError
from .elements import element_attrs, restored
from .interruptible import InterruptibleSource

if TYPE_CHECKING:
    from .datasets import Dataset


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


class Iterator:
    """Gives a dataset's elements in turn. One in a graph has an `initializer`, unless it is one-shot."""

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
        self.element_spec = dataset.element_spec
        self.initializer: Operation | None = None
        self._dataset = dataset  # its functions stay registered while it lives
        self._attrs = element_attrs(self.element_spec)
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
                self._handle = apply(
                    "IteratorV2", (), self._attrs | {"shared_name": shared_name or "", "container": ""}
                )
            self.initializer = apply("MakeIterator", (built, self._handle), {})

    def get_next(self, name: str | None = None) -> Any:
        """The next element. Computing it after the last one raises OutOfRangeError."""
        if self._handle.target is EAGER and scopes.body.get() is None:
            return self._source.take(self._element)
        return restored(self.element_spec, apply("IteratorGetNext", [self._handle], self._attrs, name))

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
