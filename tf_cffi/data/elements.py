"""The structure of a dataset's elements, and functions of them."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..api.ragged_tensor import RaggedTensor, RaggedTensorSpec
from ..api.sparse_tensor import SparseTensor, SparseTensorSpec
from ..control.functions import trace_function
from ..control.tensor_arrays import TensorArray, TensorArraySpec
from ..core import dtypes, nest, shapes
from ..core.composite_values import RaggedValue, SparseValue
from ..core.graph.body import Body, Effect
from ..core.graph.operation import Output
from ..core.operands.composite import Composite, CompositeArray, spec_of
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.specs import ShapedSpec, Spec, TensorSpec
from ..dispatch import convert, target_of
from .size_limits import Late

_FEW_VALUES, _FEW_ELEMENTS = 32, 8192


def map_components(function: Callable[[Any], Any], element: Any) -> Any:
    """As `nest.map_structure`, but a list is one tensor, as in tf.data."""
    if isinstance(element, Mapping):
        return {key: map_components(function, item) for key, item in element.items()}
    if isinstance(element, tuple) and not isinstance(element, SparseValue | RaggedValue):
        items = [map_components(function, item) for item in element]
        return type(element)(*items) if hasattr(element, "_fields") else tuple(items)
    return function(element)


def as_component(value: TensorLike) -> Any:
    """A tensor, a sparse or a ragged tensor, where ops go now."""
    if isinstance(value, SparseValue):
        return SparseTensor(*value)
    if isinstance(value, RaggedValue):
        return RaggedTensor(*value)
    return value if is_component(value) else convert(value)


def is_component(value: object) -> bool:
    """Whether an element holds it as it is. A sparse gradient becomes dense."""
    return isinstance(value, CompositeArray) or (isinstance(value, Composite) and not isinstance(value, Operand))


def covering_specs(first: Any, second: Any, label: str) -> Any:
    """The most precise specs that hold for elements of both kinds, in the structure of the first."""

    def covering(one: Spec, other: Spec) -> Spec:
        if isinstance(one, ShapedSpec) and isinstance(other, ShapedSpec):
            shape = shapes.common([one.static_shape, other.static_shape])
            one, other = one.with_shape(shape), other.with_shape(shape)
        if isinstance(one, TensorArraySpec) and isinstance(other, TensorArraySpec):
            return one.covering([other])
        if one != other:
            raise TypeError(f"{label} differ in kind or dtype: {first} against {second}")
        return one

    try:
        others = nest.flatten_like(first, second, label)
    except ValueError as error:
        raise TypeError(*error.args) from None
    return nest.pack(first, map(covering, nest.flatten(first), others))


def specs_of(element: Any) -> Any:
    return nest.map_structure(spec_of, element)


class Described:
    """TensorFlow 1's three views of an `element_spec`, each in the structure of an element."""

    element_spec: Any

    @property
    def output_types(self) -> Any:
        return nest.map_structure(lambda spec: getattr(spec, "dtype", spec), self.element_spec)

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(lambda spec: getattr(spec, "shape", spec), self.element_spec)

    @property
    def output_classes(self) -> Any:
        classes = {TensorSpec: Operand, SparseTensorSpec: SparseTensor, RaggedTensorSpec: RaggedTensor}
        return nest.map_structure(lambda spec: classes.get(type(spec), spec), self.element_spec)


def described_spec(types: Any, sizes: Any, classes: Any) -> Any:
    """The `element_spec` that has these three views. Without sizes or classes, it has dense tensors of any shape."""

    def beside_types(view: Any, label: str) -> list[Any]:
        return [None for _ in nest.flatten(types)] if view is None else nest.flatten_like(types, view, label)

    def spec(dtype: Any, shape: Any, kind: Any) -> Any:
        return SparseTensorSpec(shape, dtype) if kind is SparseTensor else TensorSpec(shape, dtype)

    views = beside_types(sizes, "output_shapes"), beside_types(classes, "output_classes")
    return nest.pack(types, map(spec, nest.flatten(types), *views))


def stored_specs(element_spec: Any) -> Any:
    """Dataset ops hold each component as one tensor, of these specs."""
    return nest.map_structure(lambda spec: spec.stored, element_spec)


def restored(element_spec: Any, tensors: Sequence[Operand]) -> Any:
    """The element that these flat, stored tensors stand for."""
    pairs = zip(nest.flatten(element_spec), tensors, strict=True)
    return nest.pack(element_spec, [spec.restore(tensor) for spec, tensor in pairs])


def stored_input(value: Operand | TensorArray, by_rows: bool = False) -> Operand | Late:
    """A component as the input of a dataset op. A variant cannot move, so it is made where the dataset is built."""
    if isinstance(value, TensorArray):
        array = copy.copy(value)  # an eager write changes the original
        return Late(lambda *_: array.flow, *array.operands)
    if not isinstance(value, CompositeArray):
        return value
    spec = value.spec
    store = spec.store_rows if by_rows else spec.store
    return Late(lambda *parts: store(spec.with_parts(parts)), *value.parts)


def element_attrs(element_spec: Any) -> dict[str, Any]:
    """The attributes by which dataset and iterator ops describe an element."""
    specs = [spec.stored for spec in nest.flatten(element_spec)]
    return {"output_types": [spec.dtype for spec in specs], "output_shapes": [spec.static_shape for spec in specs]}


class _Anywhere(Body):
    """Stands for the place where a dataset will be used, so it accepts values from any place."""

    def take_from_outside(self, value: Any) -> Output:
        return self.capture(value)


class ElementFunction:
    """A function of one element. It is traced at once, so later changes to Python's variables do not reach it.

    `result_spec` describes what it returns. The trace takes and gives stored tensors, and `results` has those.
    """

    def __init__(self, function: Callable[..., Any], element_spec: Any, name: str) -> None:
        if not callable(function):
            raise TypeError(f"{name} takes a function, not {function!r}")

        def component(value: TensorLike) -> Any:
            if value is None:
                raise TypeError(f"The function given to {name} has to return tensors, not None")
            return as_component(value)

        def call(stored: Any) -> Any:
            element = restored(element_spec, nest.flatten(stored))
            result = function(*element) if type(element) is tuple else function(element)
            result = map_components(component, tuple(result) if isinstance(result, list) else result)
            self.result_spec = specs_of(result)
            return nest.map_structure(lambda value: spec_of(value).store(value), result)

        place = _Anywhere(target_of(()), name)
        traced = trace_function(call, stored_specs(element_spec), Body(place, name))
        self.trace = traced.trace
        self.results = traced.returned
        self.captures = [place.captured[value] for value in self.trace.captures]
        if not self.trace.result_count:
            raise ValueError(f"The function given to {name} has to return at least one tensor")
        if place.outer_waits:
            raise ValueError(f"The function given to {name} cannot wait for an operation outside it")

    @property
    def is_straight(self) -> bool:
        """Whether it is free of branches, loops, calls and side effects, and so suits the single-threaded executor."""
        return not self.trace.body.functions and self.trace.body.effect is not Effect.WRITES

    @property
    def is_light(self) -> bool:
        """Whether a call costs less than handing it to another thread. Strings may hide any amount of work."""
        trace = self.trace
        values = [*trace.inputs, *trace.outputs]
        return (
            all(shapes.is_known(value.static_shape) for value in trace.inputs)
            and not any(value.dtype in (dtypes.string, dtypes.variant) for value in values)
            and self.is_straight
            and len(values) <= _FEW_VALUES
            and sum(math.prod(value.static_shape) for value in values if shapes.is_known(value.static_shape))
            <= _FEW_ELEMENTS
        )
