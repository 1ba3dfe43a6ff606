"""`tf.numpy_function`, and what all Python callbacks share."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from .. import errors
from ..core import dtypes, nest, shapes
from ..core.arrays import Array, as_array, first_leaf
from ..core.buffers import unwrap_scalar
from ..core.dtypes import DType
from ..core.graph.body import is_compiled
from ..core.graph.callbacks import Callback, new_context
from ..core.graph.operation import Output
from ..core.operands.composite import CompositeSpec
from ..core.operands.conversion import convert_at
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape
from ..core.specs import TensorSpec
from ..core.tensor import EAGER, Tensor
from ..dispatch import apply_traced, graph_of, target_of


@dataclasses.dataclass(slots=True)
class Declared:
    """What a callback has promised for one of its results. `label` names that result in errors."""

    dtype: DType
    shape: Shape
    label: str

    def array(self, value: TensorLike, casts_arrays: bool) -> Array:
        """Python's numbers take the dtype if they fit it, and so do NumPy's with `casts_arrays`."""
        is_ready = type(value) is np.ndarray and value.dtype is self.dtype.numpy and self.dtype is not dtypes.string
        if is_ready and value.flags.c_contiguous:
            self.require_shape(value.shape)
            return value
        leaf = first_leaf(value)
        try:
            if isinstance(leaf, Operand):
                self.require_dtype(leaf.dtype)
            elif not casts_arrays and isinstance(leaf, (np.ndarray, np.generic)):
                self.require_dtype(dtypes.from_numpy(leaf.dtype))
            array = as_array(value, self.dtype)[0]
        except (TypeError, ValueError) as error:
            raise errors.InvalidArgumentError(f"{self.label} is declared as {self.dtype.name}: {error}") from None
        self.require_shape(array.shape)
        return array

    def describe(self, output: Operand) -> None:
        """Gives the result's tensor its shape. Later ops rely on whatever `set_shape` adds, so that is checked too."""
        if isinstance(output, Output):
            output.set_shape(self.shape)
            output.graph.shape_checkers[output] = functools.partial(setattr, self, "shape")

    def require_dtype(self, found: DType) -> None:
        if found is not self.dtype:
            raise errors.InvalidArgumentError(f"{self.label} is declared as {self.dtype.name}, but it is {found.name}")

    def require_shape(self, found: Shape) -> None:
        if not shapes.compatible(found, self.shape):
            raise errors.InvalidArgumentError(f"{self.label} is declared with shape {self.shape}, but it has {found}")


def declare(spec: Any, label: str) -> Declared:
    """From a dtype or a TensorSpec."""
    dtype, shape = (spec.dtype, spec.static_shape) if isinstance(spec, TensorSpec) else (dtypes.as_dtype(spec), None)
    if dtype.is_opaque:
        raise TypeError(f"{label} cannot be a {dtype.name}: a Python callback gives numbers and strings")
    return Declared(dtype, shape, label)


def part_specs(specs: Sequence[Any]) -> list[Any]:
    """The specs with those of its dense parts in the place of each sparse or ragged tensor's."""
    return [part for spec in specs for part in (spec.parts if isinstance(spec, CompositeSpec) else [spec])]


def parts_to_give(specs: Sequence[Any], values: Sequence[TensorLike]) -> list[TensorLike]:
    """A value for each of `part_specs(specs)`."""
    parts: list[TensorLike] = []
    for spec, value in zip(specs, values, strict=True):
        try:
            parts += spec.parts_from(value) if isinstance(spec, CompositeSpec) else [value]
        except (TypeError, ValueError) as error:
            raise errors.InvalidArgumentError(f"A Python callback gave a value that does not fit: {error}") from None
    return parts


class Results:
    """The `Tout` of a function: one dtype, or a list of them."""

    def __init__(self, func: Callable[..., Any], tout: Any) -> None:
        if not callable(func):
            raise TypeError(f"A Python callback is a function, not {func!r}")
        if tout is None:
            raise TypeError("A Python callback needs Tout: the dtype of its result, or a list of dtypes")
        self._name = getattr(func, "__name__", "the Python callback")
        self._is_list = isinstance(tout, list | tuple)
        specs = tout if self._is_list else [tout]
        self.declared = [declare(spec, f"Result {index} of {self._name}") for index, spec in enumerate(specs)]
        self.dtypes = [result.dtype for result in self.declared]

    def paired(self, returned: Any) -> list[tuple[Declared, TensorLike]]:
        """Each result with what the function returned for it."""
        count = len(self.declared)
        if not count:
            return []
        values = returned if isinstance(returned, (list, tuple)) else [] if returned is None else [returned]
        if len(values) != count:
            raise errors.InvalidArgumentError(f"Tout declares {count} results, but {self._name} gave {len(values)}")
        return list(zip(self.declared, values, strict=True))

    def packed(self, outputs: Sequence[Operand]) -> Any:
        for output, result in zip(outputs, self.declared, strict=True):
            result.describe(output)
        return list(outputs) if self._is_list else outputs[0] if outputs else None


def inputs_of(inp: Sequence[TensorLike]) -> list[Operand]:
    if not isinstance(inp, list | tuple):
        raise TypeError(f"A Python callback takes a list of tensors, not {inp!r:.200}")
    target = target_of(inp)
    inputs = [convert_at(target, value, None) for value in inp]
    for value in inputs:
        if value.dtype.is_opaque:
            raise TypeError(f"A Python callback takes numbers and strings, not a {value.dtype.name}")
    return inputs


def call_in_graph(callback: Callback, inputs: Sequence[Operand], name: str | None) -> Any:
    """Adds a node that calls back. Gives its outputs or, if it has none, the Operation."""
    graph = graph_of(*inputs)
    if is_compiled(graph):
        raise ValueError("XLA cannot compile a Python callback: use tf.function without jit_compile")
    attrs = {"token": list(callback.token), "Tout": list(callback.output_dtypes)}
    with graph.lock:
        outputs = apply_traced(callback, callback.op_type, [list(inputs)], attrs, name or "PyFunc")
        return outputs if callback.output_dtypes else graph.get_operations()[-1]


def as_decorator(call: Callable[..., Any], func: Callable[..., Any] | None, **options: Any) -> Callable[..., Any]:
    """What `call` gives without inputs: a function that takes them or, without `func` too, a decorator."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def decorated(*args: Any, **kwargs: Any) -> Any:
            structure = nest.map_structure(lambda _: None, (args, kwargs))

            @functools.wraps(function)
            def on_leaves(*leaves: Any) -> Any:
                positional, named = nest.pack(structure, leaves)
                return function(*positional, **named)

            return call(on_leaves, nest.flatten((args, kwargs)), **options)

        return decorated

    return decorate if func is None else decorate(func)


def numpy_function(
    func: Callable[..., Any] | None = None,
    inp: Sequence[TensorLike] | None = None,
    Tout: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Calls `func` on the values of `inp` as NumPy arrays, each time that the op runs. `Tout` has the results' dtypes.

    It has no gradient. Unless it is `stateful`, TensorFlow may drop calls, merge them, or make them ahead of a run.
    Without `func` and `inp`, this is a decorator.
    """
    if func is None or inp is None:
        return as_decorator(numpy_function, func, Tout=Tout, stateful=stateful, name=name)
    results, inputs = Results(func, Tout), inputs_of(inp)

    def compute(arrays: list[Array]) -> list[Array]:
        return [result.array(value, False) for result, value in results.paired(func(*map(unwrap_scalar, arrays)))]

    if target_of(inputs) is EAGER:
        arrays = new_context().run(compute, [cast(Tensor, value).copied_array() for value in inputs])
        return results.packed([EAGER.constant(*pair, None) for pair in zip(arrays, results.dtypes, strict=True)])
    outputs = call_in_graph(Callback(compute, results.dtypes, stateful), inputs, name)
    return results.packed(outputs) if results.dtypes else outputs
