"""`tf.numpy_function`, and what all Python callbacks share."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import errors
from ..core import dtypes, shapes
from ..core.arrays import Array, as_array, first_leaf
from ..core.buffers import unwrap_scalar
from ..core.graph.callbacks import Callback
from ..core.dtypes import DType
from ..core.graph.body import is_compiled
from ..core.graph.operation import Output
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape
from ..core.tensor import EAGER, Tensor
from ..dispatch import apply_traced, convert, graph_of, target_of


@dataclasses.dataclass(slots=True)
class Declared:
    """What a callback has promised for one of its results. `label` names that result in errors."""

    dtype: DType
    shape: Shape
    label: str

    def array(self, value: TensorLike, casts_arrays: bool) -> Array:
        """Python's numbers take the dtype if they fit it, and so do NumPy's with `casts_arrays`."""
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
    is_spec = isinstance(getattr(spec, "dtype", None), DType)
    dtype = dtypes.as_dtype(spec.dtype if is_spec else spec)
    if dtype.is_opaque:
        raise TypeError(f"{label} cannot be a {dtype.name}: a Python callback gives numbers and strings")
    return Declared(dtype, shapes.as_shape(spec.shape) if is_spec else None, label)


class Results:
    """The `Tout` of a function: one dtype, or a list of them."""

    def __init__(self, func: Callable[..., Any], tout: Any) -> None:
        if not callable(func):
            raise TypeError(f"A Python callback is a function, not {func!r}")
        self._name = getattr(func, "__name__", "the Python callback")
        self._is_list = isinstance(tout, list | tuple)
        specs = tout if self._is_list else [] if tout is None else [tout]
        self.declared = [declare(spec, f"Result {index} of {self._name}") for index, spec in enumerate(specs)]
        self.dtypes = [result.dtype for result in self.declared]

    def paired(self, returned: Any) -> list[tuple[Declared, TensorLike]]:
        """Each result with what the function returned for it."""
        count = len(self.declared)
        if not count:
            return []
        is_several = isinstance(returned, (list, tuple)) and (count > 1 or (self._is_list and len(returned) == 1))
        values = returned if is_several else [] if returned is None else [returned]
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
    inputs = [convert(value, near=inp) for value in inp]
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
    if options["Tout"] is None:
        raise TypeError(f"{call.__name__} needs Tout, the dtypes of the results")

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        return functools.wraps(function)(lambda *inputs: call(function, inputs, **options))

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
        with EAGER.as_default(), scopes.setting(scopes.recorders, ()):
            arrays = compute([np.asarray(value) for value in inputs])
        return results.packed(list(map(Tensor, arrays, results.dtypes)))
    outputs = call_in_graph(Callback(compute, results.dtypes, stateful), inputs, name)
    return results.packed(outputs) if results.dtypes else outputs
