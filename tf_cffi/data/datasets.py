"""Datasets: recipes that are built where they are used."""

from __future__ import annotations

import builtins
import dataclasses
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Iterator as PythonIterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ops
from ..api.random.seeds import seeds
from ..core import dtypes, nest, shapes
from ..core.composite_values import RaggedValue, SparseValue
from ..core.dtypes import DTypeLike
from ..core.graph.body import outside_blocks
from ..core.graph.operation import Output
from ..core.native.paths import local_path
from ..core.operands.composite import Composite, CompositeSpec
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.specs import TensorSpec
from ..core.tensor import EAGER, Tensor
from ..dispatch import beside, target_of
from ..namespaces import missing
from . import batching, file_names, mapping, size_limits
from .buckets import bucket_by_sequence_length
from .elements import (
    Described,
    ElementFunction,
    as_component,
    covering_specs,
    is_component,
    map_components,
    restored,
    specs_of,
    stored_input,
)
from .iterators import Iterator, make_initializable_iterator, make_one_shot_iterator
from .options import Options
from .parsing import FixedLenFeature, parse_example
from .recipes import Recipe
from .size_limits import AUTOTUNE, INFINITE_CARDINALITY, MAX_PARALLEL_CALLS, flag, integer
from .states import state_function

_MAX_CYCLE_LENGTH = 2**20  # the kernel reserves a place for each open dataset
_MAX_BLOCK_LENGTH = 2**40  # as good as endless, and the kernel can still double it
_ENDLESS = -1


class _DatasetType(type):
    if not TYPE_CHECKING:  # or type checkers would accept any name
        __getattr__ = staticmethod(missing("tf.data.Dataset"))


class Dataset(Recipe, Composite, Described, metaclass=_DatasetType):
    """A sequence of elements: tensors, or tuples and dicts of them. `element_spec` has a TensorSpec for each tensor.

    Start from one of the static methods, `TFRecordDataset` or `TextLineDataset`. Each method gives a new dataset.
    A `name` has no effect.
    """

    if not TYPE_CHECKING:
        __getattr__ = staticmethod(_DatasetType.__getattr__)

    @property
    def spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    @property
    def parts(self) -> list[Operand]:
        is_one_tensor = self._op_type == "Identity" and isinstance(self._inputs[0], Output)
        return [self._inputs[0] if is_one_tensor else self._result()]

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

    map = mapping.map
    filter = mapping.filter
    take_while = mapping.take_while

    @staticmethod
    def _step(op_type: str, inputs: Sequence[TensorLike], element_spec: Any, **attrs: object) -> Dataset:
        """The constructor, for the methods that are written in modules which this one imports."""
        return Dataset(op_type, inputs, element_spec, **attrs)

    def _unfused(self) -> Dataset:
        """The same elements, from a dataset that TensorFlow does not fuse with a batch that follows."""
        return Dataset("AssertNextDataset", [self, np.zeros(0, object)], self.element_spec)  # it asserts nothing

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
        if calls is not None and not isinstance(cycle, Operand) and cycle > MAX_PARALLEL_CALLS:
            calls = None
        longest = _MAX_CYCLE_LENGTH if calls is None else MAX_PARALLEL_CALLS
        lengths = size_limits.at_most(cycle, longest, "cycle_length"), size_limits.capped(block, _MAX_BLOCK_LENGTH)
        inputs = [self, function.captures, *lengths]
        if calls is None:
            return Dataset("InterleaveDataset", inputs, spec, f=function)
        most = MAX_PARALLEL_CALLS if isinstance(cycle, Operand) or cycle == AUTOTUNE else int(cycle)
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
        return Dataset("WindowDataset", [self, *inputs, flag(drop_remainder)], spec)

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

    batch = batching.batch
    padded_batch = batching.padded_batch
    unbatch = batching.unbatch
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


def _as_components(tensors: Any) -> Any:
    def component(value: TensorLike) -> Any:
        if operands_in([value]) or is_component(value):
            return as_component(value)
        if isinstance(value, SparseValue | RaggedValue):
            with outside_blocks(EAGER):
                return as_component(value)
        return Tensor(value)

    return map_components(component, tensors)
