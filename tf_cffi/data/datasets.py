"""Datasets: recipes that are built where they are used."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Iterator as PythonIterator
from typing import Any

import numpy as np

from ..api.random import seeds
from ..control.functions import TensorSpec
from ..core import dtypes, nest, shapes
from ..core.body import Body
from ..core.dtypes import DTypeLike
from ..core.eager import EAGER
from ..core.op_defs import op_def
from ..core.operand import Operand, TensorLike
from ..core.tensor import Tensor
from ..dispatch import apply, constant_value, convert, operands_in
from .elements import ElementFunction, element_attrs, map_components
from .iterators import Iterator, make_initializable_iterator, make_one_shot_iterator
from .parsing import FixedLenFeature, parse_example

AUTOTUNE = -1
_ENDLESS = -1


class Dataset:
    """A sequence of elements: tensors, or tuples and dicts of them. `element_spec` has a TensorSpec for each tensor.

    Start from `from_tensor_slices`, `range`, `TFRecordDataset` or `TextLineDataset`. Each method gives a new dataset.
    """

    def __init__(self, op_type: str, inputs: Sequence[Any], element_spec: Any, **attrs: Any) -> None:
        self.element_spec = element_spec
        self._op_type, self._inputs = op_type, inputs
        kinds = op_def(op_type).kinds
        self._attrs = {key: value for key, value in element_attrs(element_spec).items() if key in kinds} | attrs
        self._eager_handle: Operand | None = None  # kept, since a shuffle's next order is part of it

    def _build(self, target: Any) -> Operand:
        """The dataset as a tensor of `target`, which has to be where ops go now."""
        if target is EAGER and self._eager_handle is not None:
            return self._eager_handle
        inputs = [value._build(target) if isinstance(value, Dataset) else value for value in self._inputs]
        if self._op_type == "ShuffleDatasetV3":
            inputs.append(apply("DummySeedGenerator", (), {}))
        if not isinstance(target, Body):  # an input of another graph would take the op there
            inputs = nest.map_structure(lambda value: _brought_to(target, value), inputs)
        attrs = {
            key: value.trace.install(target) if isinstance(value, ElementFunction) else value
            for key, value in self._attrs.items()
        }
        handle = apply(self._op_type, inputs, attrs)
        if target is EAGER:
            self._eager_handle = handle
        return handle

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """The rows of a tensor, or of a tuple or dict of tensors that have the same number of rows."""
        tensors = map_components(lambda value: convert(value) if operands_in([value]) else Tensor(value), tensors)
        components = nest.flatten(tensors)
        if not components or any(value.shape == () for value in components):
            raise ValueError("from_tensor_slices needs at least one tensor, and cannot slice a scalar")
        counts = {value.shape[0] for value in components if value.shape} - {None}
        if len(counts) > 1:
            raise ValueError(f"The tensors to slice differ in their number of rows: {sorted(counts)}")
        spec = nest.map_structure(lambda value: TensorSpec(value.shape and value.shape[1:], value.dtype), tensors)
        return Dataset("TensorSliceDataset", [components], spec)

    @staticmethod
    def range(*bounds: TensorLike, output_type: DTypeLike = dtypes.int64) -> Dataset:
        """The numbers of Python's `range(stop)` or `range(start, stop[, step])`."""
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range takes one, two or three numbers, not {len(bounds)}")
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        inputs = [_integer(start, "start"), _integer(stop, "stop"), _integer(step, "step")]
        return Dataset("RangeDataset", inputs, TensorSpec((), output_type))

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: TensorLike | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        """The results of `map_func`, which gets a tuple's items as separate arguments.

        Parallel calls keep the order of the elements, unless `deterministic` is False.
        """
        function = ElementFunction(map_func, self.element_spec, "map")
        spec = nest.map_structure(lambda value: TensorSpec(value.shape, value.dtype), function.results)
        # Without this, an OutOfRangeError in the function would pass for the end of the data.
        attrs: dict[str, Any] = {"f": function, "preserve_cardinality": True}
        if num_parallel_calls is None:
            return Dataset("MapDataset", [self, function.captures], spec, **attrs)
        calls = _integer(num_parallel_calls, "num_parallel_calls", 1, AUTOTUNE)
        attrs["deterministic"] = "true" if deterministic or deterministic is None else "false"
        return Dataset("ParallelMapDatasetV2", [self, function.captures, calls], spec, **attrs)

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        """The elements for which `predicate` gives True."""
        function = ElementFunction(predicate, self.element_spec, "filter")
        result = function.results
        if nest.is_nested(result) or result.dtype is not dtypes.bool_ or not shapes.compatible(result.shape, ()):
            raise ValueError(f"The function given to filter has to return one bool scalar, not {result!r}")
        return Dataset("FilterDataset", [self, function.captures], self.element_spec, predicate=function)

    def parse_example(self, features: Mapping[str, FixedLenFeature]) -> Dataset:
        """Dicts of tensors from serialized `Example`s, or from batches of them, which is faster."""
        return self.map(lambda serialized: parse_example(serialized, features))

    def shuffle(
        self, buffer_size: TensorLike, seed: int | None = None, reshuffle_each_iteration: bool = True
    ) -> Dataset:
        """Draws each element at random from the next `buffer_size` ones."""
        inputs = [self, _integer(buffer_size, "buffer_size", 1), *map(np.int64, seeds("dataset", seed))]
        return Dataset("ShuffleDatasetV3", inputs, self.element_spec, reshuffle_each_iteration=reshuffle_each_iteration)

    def batch(self, batch_size: TensorLike, drop_remainder: bool = False) -> Dataset:
        """Stacks consecutive elements. The last batch may be smaller, unless `drop_remainder` leaves it out."""
        size = _integer(batch_size, "batch_size", 1)
        rows = constant_value(size) if drop_remainder else None

        def batched(spec: TensorSpec) -> TensorSpec:
            return TensorSpec(None if spec.shape is None else (rows, *spec.shape), spec.dtype)  # type: ignore[arg-type]

        spec = nest.map_structure(batched, self.element_spec)
        return Dataset("BatchDatasetV2", [self, size, bool(drop_remainder)], spec)

    def repeat(self, count: TensorLike | None = None) -> Dataset:
        """The elements `count` times over. None or -1 never ends."""
        return self._counted("RepeatDataset", _ENDLESS if count is None else count)

    def take(self, count: TensorLike) -> Dataset:
        """At most the first `count` elements. -1 takes all."""
        return self._counted("TakeDataset", count)

    def skip(self, count: TensorLike) -> Dataset:
        """All but the first `count` elements. -1 skips all."""
        return self._counted("SkipDataset", count)

    def _counted(self, op_type: str, count: TensorLike) -> Dataset:
        return Dataset(op_type, [self, _integer(count, "count", 0, _ENDLESS)], self.element_spec)

    def prefetch(self, buffer_size: TensorLike) -> Dataset:
        """Prepares up to `buffer_size` elements ahead on another thread. With AUTOTUNE, TensorFlow picks how many."""
        return Dataset("PrefetchDataset", [self, _integer(buffer_size, "buffer_size", 0, AUTOTUNE)], self.element_spec)

    def __iter__(self) -> Iterator:
        return Iterator(self, EAGER)

    def as_numpy_iterator(self) -> PythonIterator[Any]:
        """The elements with arrays in the place of Tensors."""
        return (nest.map_structure(Tensor.numpy, element) for element in self)

    make_one_shot_iterator = make_one_shot_iterator
    make_initializable_iterator = make_initializable_iterator

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"


def _brought_to(target: Any, value: Any) -> Any:
    return target._take(value) if isinstance(value, Operand) and value._home is not target else value


def _integer(value: Any, name: str, minimum: int | None = None, special: int | None = None) -> Any:
    """An int64 input. One that is known now has to be at least `minimum`, or else the `special` value."""
    if isinstance(value, Operand) and not isinstance(value, Tensor):
        if not value.dtype.is_integer or not shapes.compatible(value.shape, ()):
            raise TypeError(f"{name} is an integer, not {value!r}")
        return apply("Cast", [value], {"DstT": dtypes.int64})
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is an integer, not {value!r}") from None
    if minimum is not None and number < minimum and number != special:
        raise ValueError(f"{name} must be at least {minimum}{f', or {special}' if special else ''}, not {number}")
    return np.int64(number)
