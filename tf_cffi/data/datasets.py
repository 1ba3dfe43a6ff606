"""Datasets: recipes that are built where they are used."""

from __future__ import annotations

import builtins
import dataclasses
import itertools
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
from ..core.graph.operation import Output
from ..core.native.paths import local_path
from ..core.opdefs.definitions import op_def
from ..core.operands import scopes
from ..core.operands.composite import Composite, CompositeSpec, spec_of
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..core.specs import TensorSpec
from ..core.tensor import EAGER, Tensor
from ..core.traversal import reachable
from ..dispatch import apply, beside, constant_value, convert, target_of
from . import file_names, padding, size_limits
from .buckets import bucket_by_sequence_length
from .elements import (
    Described,
    ElementFunction,
    as_component,
    covering_specs,
    element_attrs,
    is_component,
    map_components,
    restored,
    specs_of,
    stored_input,
)
from .iterators import Iterator, make_initializable_iterator, make_one_shot_iterator
from .options import Options
from .parsing import FixedLenFeature, parse_example
from .size_limits import AUTOTUNE, INFINITE_CARDINALITY, Late, integer
from .states import state_function

_MAX_DEPTH = 5000  # TensorFlow recurses through the steps of a pipeline, on a stack of fixed size
_MAX_PARALLEL_CALLS = 1024
_MAX_CYCLE_LENGTH = 2**20  # the kernel reserves a place for each open dataset
_MAX_BLOCK_LENGTH = 2**40  # as good as endless, and the kernel can still double it
_ENDLESS = -1
# The last input of these datasets is a resource. Given such a stand-in, each makes its own.
_STATE_MAKERS = {"ShuffleDatasetV3": "DummySeedGenerator", "CacheDatasetV2": "DummyMemoryCache"}


class Dataset(Composite, Described):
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

    def _calls_python(self) -> bool:
        attrs = [value for step in self._steps() for value in step._attrs.values()]
        return any(value.trace.calls_python for value in attrs if isinstance(value, ElementFunction))

    def _operands(self) -> list[Operand]:
        """What this dataset and those before it are made from."""
        leaves = nest.flatten([step._inputs for step in self._steps()])
        return operands_in(map(size_limits.given_inputs, leaves))

    @property
    def spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    @property
    def parts(self) -> list[Operand]:
        is_one_tensor = self._op_type == "Identity" and isinstance(self._inputs[0], Output)
        return [self._inputs[0] if is_one_tensor else self._result()]

    def _result(self) -> Any:
        """What its op gives: in the graph that it takes values from, or else at once unless a block is open."""
        target = target_of([value for value in self._operands() if isinstance(value, Output)], EAGER)
        with target.as_default(), scopes.setting(scopes.recorders, ()):
            return self._build(target)

    def with_parts(self, parts: Sequence[Operand]) -> Dataset:
        return self.spec.with_parts(parts)

    def covering(self, others: Sequence[Dataset]) -> DatasetSpec:
        spec = self.element_spec
        for other in others:
            spec = covering_specs(spec, other.element_spec, "The datasets")
            if DatasetSpec(covering_specs(other.element_spec, spec, "The datasets")) != DatasetSpec(spec):
                raise TypeError(f"The datasets have their keys in different orders: {self!r} against {other!r}")
        return DatasetSpec(spec)

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """A single element: a tensor, or a tuple or dict of tensors."""
        tensors = _as_components(tensors)
        return Dataset("TensorDataset", [list(map(stored_input, nest.flatten(tensors)))], specs_of(tensors))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of a tensor, or of a tuple or dict of tensors that have the same number of rows.

        A list of datasets gives those datasets.
        """
        if isinstance(tensors, list) and tensors and all(isinstance(item, Dataset) for item in tensors):
            each = tensors[0].covering(tensors[1:])
            return Dataset("TensorSliceDataset", [[Dataset("Pack", [list(tensors)], each)]], each)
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
    def from_generator(
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[TensorLike] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields, which has to fit `output_signature`. Each pass calls it anew."""
        from .generators import Passes, element_spec_of  # most programs never need it

        spec = element_spec_of(output_types, output_shapes, output_signature)
        passes = Passes(generator, spec)

        def one_pass(_: Operand, *values: Operand) -> Dataset:
            ticket, steps = passes.start(values), Dataset.range(2**62)
            function = ElementFunction(lambda _: passes.next_element(ticket), steps.element_spec, "generator")
            attrs = {"f": function, "force_synchronous": True, "use_inter_op_parallelism": False}
            # Without `preserve_cardinality`, the function's OutOfRangeError ends the data.
            return Dataset("MapDataset", [steps, function.captures], spec, **attrs)

        return Dataset.from_tensors((0, *(() if args is None else args))).flat_map(one_pass)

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

        def element_spec_of(dataset: object) -> Any:
            if not isinstance(dataset, Dataset):
                raise TypeError(f"zip takes datasets, or tuples and dicts of them, not {dataset!r:.200}")
            return dataset.element_spec

        return Dataset("ZipDataset", [nest.flatten(structure)], map_components(element_spec_of, structure))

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
        return Dataset("AssertNextDataset", [self, np.zeros(0, object)], self.element_spec)  # it asserts nothing

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements for which `predicate` gives True."""
        return self._selected("FilterDataset", predicate, "filter")

    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements before the first for which `predicate` gives False."""
        return self._selected("TakeWhileDataset", predicate, "take_while")

    def _selected(self, op_type: str, predicate: Callable[..., Any], name: str) -> Dataset:
        if not callable(predicate):
            raise TypeError(f"{name} takes a function, not {predicate!r}")

        def with_verdict(*items: Any) -> Any:
            return self._element_of(items), _verdict(predicate(*items), name)

        # These ops hand each call to another thread, unless their function merely picks an argument.
        judged = self._mapped_on_one_thread(ElementFunction(with_verdict, self.element_spec, name))
        spec = judged.element_spec
        kept = Dataset(op_type, [judged, []], spec, predicate=ElementFunction(lambda _, verdict: verdict, spec, name))
        return kept._mapped_on_one_thread(ElementFunction(lambda element, _: element, spec, name))

    def _element_of(self, arguments: tuple[Any, ...]) -> Any:
        return arguments if type(self.element_spec) is tuple else arguments[0]

    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        """All elements of each dataset that `map_func` gives, one dataset after the other."""
        function, spec = _dataset_function(map_func, self.element_spec, "flat_map")
        return Dataset("FlatMapDataset", [self, function.captures], spec, f=function)

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: TensorLike | None = None,
        block_length: TensorLike | None = None,
        num_parallel_calls: TensorLike | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """As `flat_map`, but `cycle_length` datasets take turns to give `block_length` elements.

        The default cycle has a place for each core. Parallel calls keep the order unless `deterministic` is False.
        """
        function, spec = _dataset_function(map_func, self.element_spec, "interleave")
        cycle = integer(AUTOTUNE if cycle_length is None else cycle_length, "cycle_length", 1, AUTOTUNE)
        block = integer(1 if block_length is None else block_length, "block_length", 1)
        calls = None if num_parallel_calls is None else integer(num_parallel_calls, "num_parallel_calls", 1, AUTOTUNE)
        # The parallel kernel starts threads for every place in the cycle.
        if calls is not None and not isinstance(cycle, Operand) and cycle > _MAX_PARALLEL_CALLS:
            calls = None
        longest = _MAX_CYCLE_LENGTH if calls is None else _MAX_PARALLEL_CALLS
        lengths = size_limits.at_most(cycle, longest, "cycle_length"), size_limits.capped(block, _MAX_BLOCK_LENGTH)
        inputs = [self, function.captures, *lengths]
        if calls is None:
            return Dataset("InterleaveDataset", inputs, spec, f=function)
        most = _MAX_PARALLEL_CALLS if isinstance(cycle, Operand) or cycle == AUTOTUNE else int(cycle)
        inputs += [np.int64(AUTOTUNE), np.int64(AUTOTUNE), size_limits.capped(calls, most)]
        in_order = "true" if deterministic or deterministic is None else "false"
        return Dataset("ParallelInterleaveDatasetV4", inputs, spec, f=function, deterministic=in_order)

    def window(
        self,
        size: TensorLike,
        shift: TensorLike | None = None,
        stride: TensorLike = 1,
        drop_remainder: TensorLike = False,
        name: str | None = None,
    ) -> Dataset:
        """Datasets of `size` elements that are `stride` apart, one for each tensor of an element.

        A window starts every `shift` elements, by default `size`. `drop_remainder` leaves out those that are short.
        """
        counts = {"size": size, "shift": size if shift is None else shift, "stride": stride}
        inputs = [size_limits.at_most(integer(n, key, 1), size_limits.MAX_SKIPPED, key) for key, n in counts.items()]
        spec = nest.map_structure(DatasetSpec, self.element_spec)
        return Dataset("WindowDataset", [self, *inputs, _flag(drop_remainder)], spec)

    def group_by_window(
        self,
        key_func: Callable[..., TensorLike],
        reduce_func: Callable[[Operand, Dataset], Dataset],
        window_size: TensorLike | None = None,
        window_size_func: Callable[[Operand], TensorLike] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Collects elements by an integer key, and gives those of `reduce_func(key, window)` for each full window.

        A window is full at `window_size` or `window_size_func(key)` elements, or when the input ends.
        """
        if (window_size is None) == (window_size_func is None):
            raise ValueError("group_by_window takes either window_size or window_size_func")

        def key_of(*items: Any) -> TensorLike:
            return integer(key_func(*items), "The result of key_func")

        def size_of(key: Operand) -> TensorLike:
            return integer(window_size if window_size_func is None else window_size_func(key), "window_size", 1)

        key_spec = TensorSpec((), dtypes.int64)
        reduction, spec = _dataset_function(reduce_func, (key_spec, self.spec), "group_by_window")
        functions = {
            "key_func": ElementFunction(key_of, self.element_spec, "key"),
            "reduce_func": reduction,
            "window_size_func": ElementFunction(size_of, key_spec, "window_size"),
        }
        captures = [function.captures for function in functions.values()]
        return Dataset("GroupByWindowDataset", [self, *captures], spec, **functions)

    bucket_by_sequence_length = bucket_by_sequence_length

    def scan(
        self, initial_state: Any, scan_func: Callable[[Any, Any], tuple[Any, Any]], name: str | None = None
    ) -> Dataset:
        """The outputs of `state, output = scan_func(state, element)`."""

        def step(state: Any, element: Any) -> tuple[Any, Any]:
            result = scan_func(state, element)
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(f"The function given to scan has to return a state and an output, not {result!r}")
            return result

        state = _as_components(initial_state)
        function = state_function(step, specs_of(state), self.element_spec, "scan")
        inputs = [self, list(map(stored_input, nest.flatten(state))), function.captures]
        return Dataset("ScanDataset", inputs, function.result_spec[1], f=function, preserve_cardinality=True)

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None) -> Any:
        """The last `state = reduce_func(state, element)`: at once, unless a graph is in use."""
        state = _as_components(initial_state)
        function = state_function(lambda *both: (reduce_func(*both), ()), specs_of(state), self.element_spec, "reduce")
        inputs = [self, list(map(stored_input, nest.flatten(state))), function.captures]
        spec = function.result_spec[0]
        attrs = {"f": function, "use_inter_op_parallelism": not function.is_straight}
        finals = Dataset("ReduceDataset", inputs, spec, **attrs)._result()  # this op gives tensors, not a dataset
        with beside(*finals):
            return restored(spec, finals)

    def cardinality(self) -> Operand:
        """The number of elements, or else INFINITE_CARDINALITY or UNKNOWN_CARDINALITY. It reads none of them."""
        return ops.dataset_cardinality(self.parts[0])

    def __len__(self) -> int:
        count = self.cardinality()
        if not isinstance(count, Tensor):
            raise TypeError("A dataset in a graph has no `len`: use `cardinality`")
        if int(count) < 0:
            raise TypeError(
                f"The dataset's length is {'infinite' if int(count) == INFINITE_CARDINALITY else 'unknown'}"
            )
        return int(count)

    def __bool__(self) -> bool:
        return True

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`, as a link in a chain of methods."""
        result = transformation_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"The function given to apply has to return a dataset, not {result!r:.200}")
        return result

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements, and then those of `dataset`, which have the same structure and dtypes."""
        if not isinstance(dataset, Dataset):
            raise TypeError(f"concatenate takes a dataset, not {dataset!r:.200}")
        label = "The datasets to concatenate"
        spec = covering_specs(self.element_spec, dataset.element_spec, label)
        return Dataset("ConcatenateDataset", [self, dataset._ordered_like(spec, label)], spec)

    def _ordered_like(self, spec: Any, label: str) -> Dataset:
        """The same elements, with the keys of their dicts in the order of `spec`."""
        places = nest.flatten_like(spec, nest.pack(self.element_spec, itertools.count()), label)
        if places == sorted(places):
            return self
        return self.map(lambda *items: nest.pack(spec, nest.flatten_like(spec, self._element_of(items), label)))

    def enumerate(self, start: TensorLike = 0, name: str | None = None) -> Dataset:
        """Pairs of a count from `start` and an element."""
        bounds = [integer(start, "start"), np.int64(2**63 - 1), np.int64(1)]  # the kernel takes this for endless
        return Dataset.zip((Dataset("RangeDataset", bounds, TensorSpec((), dtypes.int64)), self))

    def shard(self, num_shards: TensorLike, index: TensorLike, name: str | None = None) -> Dataset:
        """Every `num_shards`-th element, from the one at `index` on."""
        count, first = integer(num_shards, "num_shards", 1), integer(index, "index", 0)
        if not operands_in([count, first]) and first >= count:
            raise ValueError(f"The index of a shard must be below num_shards, {count}, not {first}")
        inputs = [self, size_limits.at_most(count, size_limits.MAX_SKIPPED, "num_shards"), first]
        return Dataset("ShardDataset", inputs, self.element_spec)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Leaves out the elements that fail, such as those of damaged files."""
        return Dataset("IgnoreErrorsDataset", [self], self.element_spec, log_warning=bool(log_warning))

    def unbatch(self, name: str | None = None) -> Dataset:
        """The rows of each element."""

        def stored_rows(*items: Any) -> Any:
            return nest.map_structure(lambda value: spec_of(value).store_rows(value), self._element_of(items))

        spec = nest.map_structure(lambda spec: spec.unbatched(), self.element_spec)
        is_dense = all(isinstance(spec, TensorSpec) for spec in nest.flatten(self.element_spec))
        return Dataset("UnbatchDataset", [self if is_dense else self.map(stored_rows)], spec)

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
        drop_remainder: TensorLike = False,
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
        rows = size if _flag(drop_remainder) is False else size_limits.batch_size_for(self, size, True)
        return Dataset("BatchDatasetV2", [source, rows, _flag(drop_remainder)], spec)

    def padded_batch(
        self,
        batch_size: TensorLike,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: TensorLike = False,
        name: str | None = None,
    ) -> Dataset:
        """As `batch`, after padding each tensor at the ends of its axes: by default with zeros, to the longest.

        `padded_shapes` and `padding_values` have the structure of an element. A single value serves all tensors.
        """
        size = integer(batch_size, "batch_size", 1)
        specs, given = padding.for_each(self.element_spec, padded_shapes, "padded_shapes")
        padded = list(map(padding.padded_spec, specs, given))
        dims = list(map(padding.padded_sizes, padded, given))
        values = list(
            map(padding.padding_value, *padding.for_each(self.element_spec, padding_values, "padding_values"))
        )
        spec = _batched(nest.pack(self.element_spec, padded), size, drop_remainder)
        rows = size_limits.batch_size_for(self, size, _flag(drop_remainder) is not False)
        return Dataset("PaddedBatchDatasetV2", [self, rows, dims, values, _flag(drop_remainder)], spec)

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

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same dataset, since `Options` are hints that have no effect."""
        if not isinstance(options, Options):
            raise TypeError(f"with_options takes a data.Options, not {options!r:.200}")
        return self

    def __iter__(self) -> Iterator:
        return Iterator(self, EAGER)

    def as_numpy_iterator(self) -> PythonIterator[Any]:
        """The elements with arrays in the place of Tensors."""
        if any(isinstance(spec, DatasetSpec) for spec in nest.flatten(self.element_spec)):
            raise TypeError("Elements that are datasets cannot become arrays: use flat_map, or a `for` loop")
        return Iterator(self, EAGER, gives_arrays=True)

    make_one_shot_iterator = make_one_shot_iterator
    make_initializable_iterator = make_initializable_iterator

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"


@dataclasses.dataclass(frozen=True)
class DatasetSpec(CompositeSpec):
    """Describes a dataset that is an element of another, or an argument of a traced function."""

    element_spec: Any
    dataset_shape: tuple[()] = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        if shapes.as_shape(self.dataset_shape) != ():
            raise ValueError(f"A DatasetSpec describes one dataset, not an array of shape {self.dataset_shape}")

    def __hash__(self) -> int:
        return hash(tuple(nest.flatten(self.element_spec)))

    def __eq__(self, other: object) -> bool:
        """Dicts have to agree in their order too, which is that of the stored tensors."""
        return isinstance(other, DatasetSpec) and repr(self.element_spec) == repr(other.element_spec)

    @property
    def parts(self) -> Sequence[TensorSpec]:
        return [self.stored]

    @property
    def stored(self) -> TensorSpec:
        return TensorSpec((), dtypes.variant)

    def with_parts(self, parts: Sequence[Operand]) -> Dataset:
        return Dataset("Identity", list(parts), self.element_spec)

    def parts_from(self, value: TensorLike) -> Sequence[Operand]:
        label = "The dataset and its spec"
        if (
            not isinstance(value, Dataset)
            or DatasetSpec(covering_specs(value.element_spec, self.element_spec, label)) != self
        ):
            raise TypeError(f"{value!r} does not fit {self}")
        return value.parts

    def store(self, value: Dataset) -> Operand:
        return value.parts[0]

    def restore(self, stored: Operand) -> Dataset:
        return self.with_parts([stored])


def _dataset_function(function: Callable[..., Dataset], element_spec: Any, name: str) -> tuple[ElementFunction, Any]:
    """The trace of a function that gives a dataset, and the spec of that dataset's elements."""
    traced = ElementFunction(function, element_spec, name)
    if not isinstance(traced.result_spec, DatasetSpec):
        raise TypeError(f"The function given to {name} has to return a dataset, not {traced.result_spec}")
    return traced, traced.result_spec.element_spec


def _verdict(result: Any, name: str) -> Operand:
    verdict = None if result is None or nest.is_nested(result) else convert(result)
    if verdict is None or verdict.dtype is not dtypes.bool_ or not shapes.compatible(verdict.static_shape, ()):
        raise ValueError(f"The function given to {name} has to return one bool scalar, not {result!r}")
    return verdict


def _as_components(tensors: Any) -> Any:
    def component(value: TensorLike) -> Any:
        if operands_in([value]) or is_component(value):
            return as_component(value)
        if isinstance(value, SparseValue | RaggedValue):
            with outside_blocks(EAGER):
                return as_component(value)
        return Tensor(value)

    return map_components(component, tensors)


def _flag(value: TensorLike) -> bool | Operand:
    """A Python bool, unless only a run can tell."""
    known = constant_value(value) if isinstance(value, Output) else value
    return value if isinstance(value, Output) and known is None else bool(known)


def _batched(element_spec: Any, size: size_limits.Integer, drop_remainder: TensorLike) -> Any:
    rows: TensorLike = constant_value(size) if _flag(drop_remainder) is True else None
    return nest.map_structure(lambda spec: spec.batched(rows), element_spec)
