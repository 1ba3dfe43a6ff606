"""Datasets: recipes that are built where they are used."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Iterator as PythonIterator
from typing import Any

import numpy as np

from .. import ops
from ..api.random.seeds import seeds
from ..core import dtypes, nest, shapes
from ..core.composite_values import RaggedValue, SparseValue
from ..core.dtypes import DTypeLike
from ..core.graph.body import outside_blocks
from ..core.native.paths import local_path
from ..core.opdefs.definitions import op_def
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..core.specs import TensorSpec
from ..core.tensor import EAGER, Tensor
from ..core.traversal import reachable
from ..dispatch import apply, constant_value, convert, target_of
from . import file_names, size_limits
from .elements import ElementFunction, as_component, element_attrs, map_components, specs_of, stored_input
from .iterators import Iterator, make_initializable_iterator, make_one_shot_iterator
from .parsing import FixedLenFeature, parse_example
from .size_limits import AUTOTUNE, Late, integer

_MAX_DEPTH = 5000  # TensorFlow recurses through the steps of a pipeline, on a stack of fixed size
_MAX_PARALLEL_CALLS = 1024
_ENDLESS = -1
# The last input of these datasets is a resource. Given such a stand-in, each makes its own.
_STATE_MAKERS = {"ShuffleDatasetV3": "DummySeedGenerator", "CacheDatasetV2": "DummyMemoryCache"}


class Dataset:
    """A sequence of elements: tensors, or tuples and dicts of them. `element_spec` has a TensorSpec for each tensor.

    Start from one of the static methods, `TFRecordDataset` or `TextLineDataset`. Each method gives a new dataset.
    A `name` has no effect.
    """

    def __init__(self, op_type: str, inputs: Sequence[TensorLike], element_spec: Any, **attrs: object) -> None:
        self.element_spec = element_spec
        self._op_type, self._inputs = op_type, inputs
        self._sources: list[Dataset] = [leaf for leaf in nest.flatten(inputs) if isinstance(leaf, Dataset)]
        self._depth: int = 1 + max((source._depth for source in self._sources), default=0)
        if self._depth > _MAX_DEPTH:
            raise ValueError(f"A pipeline can be at most {_MAX_DEPTH} dataset ops long: do more in each `map`")
        kinds = op_def(op_type).kinds
        self._attrs = {key: value for key, value in element_attrs(element_spec).items() if key in kinds} | attrs
        self._eager_handle: Operand | None = None  # kept, since a cache and a shuffle's next order are part of it

    def _steps(self) -> list[Dataset]:
        """This dataset and those that it is made from, each once, and after its sources."""
        return sorted(reachable([self], lambda step: step._sources), key=lambda step: step._depth)

    def _build(self, target: Target) -> Operand:
        """The dataset as a tensor of `target`, which has to be where ops go now."""
        if target is EAGER and self._eager_handle is not None:
            return self._eager_handle
        built: dict[Dataset, Operand] = {}
        for step in self._steps():
            kept = step._eager_handle if target is EAGER else None
            built[step] = step._build_step(target, built) if kept is None else kept
        return built[self]

    def _build_step(self, target: Target, built: Mapping[Dataset, Operand]) -> Operand:
        def brought(value: Any) -> Any:
            """An input of another graph would take the op there."""
            if isinstance(value, Dataset):
                return built[value]
            if isinstance(value, Late):
                return value.compute(*map(brought, value.inputs))
            return target.take(value) if isinstance(value, Operand) and value.target is not target else value

        inputs = nest.map_structure(brought, self._inputs)
        if self._op_type in _STATE_MAKERS:
            inputs.append(apply(_STATE_MAKERS[self._op_type], (), {}))
        attrs = {
            key: value.trace.install(target) if isinstance(value, ElementFunction) else value
            for key, value in self._attrs.items()
        }
        handle: Operand = apply(self._op_type, inputs, attrs)
        if target is EAGER:
            self._eager_handle = handle
        return handle

    def _operands(self) -> list[Operand]:
        """What this dataset and those before it are made from."""
        leaves = nest.flatten([step._inputs for step in self._steps()])
        return operands_in(leaf.inputs if isinstance(leaf, Late) else leaf for leaf in leaves)

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """A single element: a tensor, or a tuple or dict of tensors."""
        tensors = _as_components(tensors)
        return Dataset("TensorDataset", [list(map(stored_input, nest.flatten(tensors)))], specs_of(tensors))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of a tensor, or of a tuple or dict of tensors that have the same number of rows."""
        tensors = _as_components(tensors)
        components = nest.flatten(tensors)
        if not components or any(value.static_shape == () for value in components):
            raise ValueError("from_tensor_slices needs at least one tensor, and cannot slice a scalar")
        counts = {value.static_shape[0] for value in components if value.static_shape} - {None}
        if len(counts) > 1:
            raise ValueError(f"The tensors to slice differ in their number of rows: {sorted(counts)}")
        spec = nest.map_structure(lambda spec: spec.unbatched(), specs_of(tensors))
        return Dataset("TensorSliceDataset", [[stored_input(value, by_rows=True) for value in components]], spec)

    @staticmethod
    def range(*bounds: TensorLike, output_type: DTypeLike = dtypes.int64, name: str | None = None) -> Dataset:
        """The numbers of Python's `range(stop)` or `range(start, stop[, step])`."""
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range takes one, two or three numbers, not {len(bounds)}")
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        inputs: list[TensorLike] = [integer(start, "start"), integer(stop, "stop"), integer(step, "step")]
        numbers = Dataset("RangeDataset", inputs, TensorSpec((), output_type))
        if operands_in(inputs) or not inputs[2] or -(2**63) <= int(inputs[1]) + int(inputs[2]) < 2**63:
            return numbers
        # The kernel's last step would wrap around, and start again.
        return numbers.take(len(builtins.range(*inputs)[: 2**63 - 1]))

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Elements with one of each dataset, given as arguments, a tuple or a dict. It ends with the shortest."""
        if bool(args) == (datasets is not None):
            raise TypeError("zip takes datasets either as arguments or as `datasets`")
        structure = args[0] if len(args) == 1 else args or datasets

        def spec_of(dataset: object) -> Any:
            if not isinstance(dataset, Dataset):
                raise TypeError(f"zip takes datasets, or tuples and dicts of them, not {dataset!r:.200}")
            return dataset.element_spec

        return Dataset("ZipDataset", [nest.flatten(structure)], map_components(spec_of, structure))

    @staticmethod
    def list_files(
        file_pattern: TensorLike, shuffle: bool | None = None, seed: int | None = None, name: str | None = None
    ) -> Dataset:
        """The names of the local files that fit one or more glob patterns: shuffled, or else sorted."""
        names = file_names.matching(file_pattern)
        count = ops.size(names, dtypes.int64) if isinstance(names, Operand) else len(names)
        listed = Dataset.from_tensor_slices(names)
        return listed.shuffle(count, seed) if shuffle or shuffle is None else listed

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: TensorLike | None = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """The results of `map_func`, which gets a tuple's items as separate arguments.

        Parallel calls keep the order of the elements, unless `deterministic` is False. `synchronous` rules them out.
        """
        if synchronous and num_parallel_calls is not None:
            raise ValueError("A synchronous map cannot have num_parallel_calls")
        function = ElementFunction(map_func, self.element_spec, "map")
        calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
        calls = integer(calls, "num_parallel_calls", 1, AUTOTUNE)
        if synchronous or (function.is_light and not isinstance(calls, Operand) and calls == AUTOTUNE):
            return self._mapped_on_one_thread(function)
        if num_parallel_calls is None:
            return self._mapped("MapDataset", function)
        in_order = "true" if deterministic or deterministic is None else "false"
        pool = {"use_unbounded_threadpool": True} if use_unbounded_threadpool else {}
        calls = size_limits.capped(calls, _MAX_PARALLEL_CALLS)
        return self._mapped("ParallelMapDatasetV2", function, calls, deterministic=in_order, **pool)

    def _mapped(self, op_type: str, function: ElementFunction, *inputs: TensorLike, **attrs: object) -> Dataset:
        attrs["preserve_cardinality"] = True  # or an OutOfRangeError in the function would pass for the end of the data
        return Dataset(op_type, [self, function.captures, *inputs], function.result_spec, f=function, **attrs)

    def _mapped_on_one_thread(self, function: ElementFunction) -> Dataset:
        needs_pool = not function.is_straight
        mapped = self._mapped("MapDataset", function, force_synchronous=True, use_inter_op_parallelism=needs_pool)
        return mapped._unfused()  # a fused map would use threads all the same

    def _unfused(self) -> Dataset:
        """The same elements, from a dataset that TensorFlow does not fuse with a batch that follows."""
        return self.take(np.iinfo(np.int64).max)

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements for which `predicate` gives True."""
        if not callable(predicate):
            raise TypeError(f"filter takes a function, not {predicate!r}")

        def with_verdict(*items: Any) -> Any:
            result = predicate(*items)
            verdict = None if result is None or nest.is_nested(result) else convert(result)
            if verdict is None or verdict.dtype is not dtypes.bool_ or not shapes.compatible(verdict.static_shape, ()):
                raise ValueError(f"The function given to filter has to return one bool scalar, not {result!r}")
            return items if type(self.element_spec) is tuple else items[0], verdict

        # The filter op hands each call to another thread, unless its function merely picks an argument.
        judged = self._mapped_on_one_thread(ElementFunction(with_verdict, self.element_spec, "filter"))
        spec = judged.element_spec
        pick_verdict = ElementFunction(lambda _, verdict: verdict, spec, "filter")
        kept = Dataset("FilterDataset", [judged, []], spec, predicate=pick_verdict)
        return kept._mapped_on_one_thread(ElementFunction(lambda element, _: element, spec, "filter"))

    def parse_example(self, features: Mapping[str, FixedLenFeature]) -> Dataset:
        """Dicts of tensors from serialized `Example`s, or from batches of them, which is faster."""
        return self.map(lambda serialized: parse_example(serialized, features))

    def shuffle(
        self,
        buffer_size: TensorLike,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Draws each element at random from the next `buffer_size` ones."""
        size = size_limits.buffer_size_for(
            self, integer(buffer_size, "buffer_size", 1, size_limits.UNKNOWN_CARDINALITY)
        )
        inputs = [self, size, *map(np.int64, seeds(target_of(()), seed, is_node=False))]
        reshuffles = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        return Dataset("ShuffleDatasetV3", inputs, self.element_spec, reshuffle_each_iteration=reshuffles)

    def batch(
        self,
        batch_size: TensorLike,
        drop_remainder: bool = False,
        num_parallel_calls: TensorLike | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks consecutive elements. The last batch may be smaller, unless `drop_remainder` leaves it out.

        Batches are made one at a time and in order, whatever `num_parallel_calls` and `deterministic` allow.
        """
        size = integer(batch_size, "batch_size", 1)
        spec = _batched(self.element_spec, size, drop_remainder)
        # Fused with a map, or to drop a remainder, the kernel reserves a full batch.
        source = self if size_limits.is_harmless(size) else self._unfused()
        rows = size_limits.batch_size_for(self, size, drop_remainder) if drop_remainder else size
        return Dataset("BatchDatasetV2", [source, rows, bool(drop_remainder)], spec)

    def padded_batch(
        self,
        batch_size: TensorLike,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """As `batch`, after padding each tensor at the ends of its axes: by default with zeros, to the longest.

        `padded_shapes` and `padding_values` have the structure of an element. A single value serves all tensors.
        """

        def for_each(given: Any, label: str) -> Any:
            specs = nest.flatten(self.element_spec)
            if not nest.is_nested(given):
                return specs, [given] * len(specs)
            return specs, nest.flatten_like(self.element_spec, given, f"The elements and {label}")

        size = integer(batch_size, "batch_size", 1)
        padded = list(map(_padded, *for_each(padded_shapes, "padded_shapes")))
        values = list(map(_padding_value, *for_each(padding_values, "padding_values")))
        dims = [np.array(shapes.to_dims(spec.static_shape or ()), np.int64) for spec in padded]
        spec = _batched(nest.pack(self.element_spec, padded), size, drop_remainder)
        return Dataset(
            "PaddedBatchDatasetV2",
            [self, size_limits.batch_size_for(self, size, drop_remainder), dims, values, bool(drop_remainder)],
            spec,
        )

    def cache(self, filename: str | bytes | os.PathLike[str] = "", name: str | None = None) -> Dataset:
        """Keeps the elements after the first whole pass, so that what comes before runs only once.

        They stay in memory, or in local files whose names start with `filename`, which later programs read too.
        """
        path = os.fsencode(local_path(filename)) if os.fspath(filename) else b""
        return Dataset("CacheDatasetV2", [self, path], self.element_spec)

    def repeat(self, count: TensorLike | None = None, name: str | None = None) -> Dataset:
        """The elements `count` times over. None or -1 never ends."""
        return self._counted("RepeatDataset", _ENDLESS if count is None else count)

    def take(self, count: TensorLike, name: str | None = None) -> Dataset:
        """At most the first `count` elements. -1 takes all."""
        return self._counted("TakeDataset", count)

    def skip(self, count: TensorLike, name: str | None = None) -> Dataset:
        """All but the first `count` elements. -1 skips all."""
        return Dataset(
            "SkipDataset", [self, size_limits.skip_count(integer(count, "count", 0, _ENDLESS))], self.element_spec
        )

    def _counted(self, op_type: str, count: TensorLike) -> Dataset:
        return Dataset(op_type, [self, integer(count, "count", 0, _ENDLESS)], self.element_spec)

    def prefetch(self, buffer_size: TensorLike | None, name: str | None = None) -> Dataset:
        """Prepares up to `buffer_size` elements ahead on another thread. With AUTOTUNE, TensorFlow picks how many."""
        size = integer(AUTOTUNE if buffer_size is None else buffer_size, "buffer_size", 0, AUTOTUNE)
        return Dataset("PrefetchDataset", [self, size], self.element_spec)

    def __iter__(self) -> Iterator:
        return Iterator(self, EAGER)

    def as_numpy_iterator(self) -> PythonIterator[Any]:
        """The elements with arrays in the place of Tensors."""
        return Iterator(self, EAGER, gives_arrays=True)

    make_one_shot_iterator = make_one_shot_iterator
    make_initializable_iterator = make_initializable_iterator

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"


def _as_components(tensors: Any) -> Any:
    def component(value: TensorLike) -> Any:
        if operands_in([value]):
            return as_component(value)
        if isinstance(value, SparseValue | RaggedValue):
            with outside_blocks(EAGER):
                return as_component(value)
        return Tensor(value)

    return map_components(component, tensors)


def _batched(element_spec: Any, size: size_limits.Integer, drop_remainder: bool) -> Any:
    rows: TensorLike = constant_value(size) if drop_remainder else None
    return nest.map_structure(lambda spec: spec.batched(rows), element_spec)


def _padded(spec: TensorSpec, given: Any) -> TensorSpec:
    """The spec after padding to the given shape, in which None and -1 stand for the longest in the batch."""
    if not isinstance(spec, TensorSpec):
        raise TypeError(f"padded_batch pads only dense tensors, not {spec}: use batch")
    dims = spec.static_shape if given is None else [given] if isinstance(given, int) else given
    if dims is None:
        raise ValueError(f"padded_batch needs padded_shapes for {spec}, whose rank is unknown")
    padded = TensorSpec([None if size == -1 else size for size in dims], spec.dtype)
    if spec.static_shape is not None and (
        len(spec.static_shape) != len(dims)
        or any(
            wanted is not None and wanted < (size or 0)
            for size, wanted in zip(spec.static_shape, padded.static_shape or (), strict=True)
        )
    ):
        raise ValueError(f"A tensor of shape {spec.static_shape} cannot be padded to {padded.static_shape}")
    return padded


def _padding_value(spec: TensorSpec, given: TensorLike) -> Operand:
    if given is None:
        given = b"" if spec.dtype is dtypes.string else np.zeros((), spec.dtype.numpy)
    value = convert(given, spec.dtype) if isinstance(given, Operand) else Tensor(given, spec.dtype)
    if not shapes.compatible(value.static_shape, ()):
        raise ValueError(f"A padding value is a scalar, not {value!r}")
    return value
