"""`tf.function`."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from ..core import dtypes, nest, scopes, shapes
from ..core.body import Body
from ..core.dtypes import DType, DTypeLike
from ..core.eager import EAGER
from ..core.operand import Operand
from ..core.operation import Operation, Output
from ..core.shapes import Shape, ShapeLike
from ..core.tensor import Tensor
from ..dispatch import convert, target_of
from ..variables import Variable
from .traces import Trace

MAX_TRACES = 64
_RESULT: Any = object()


@dataclasses.dataclass(frozen=True, init=False)
class TensorSpec:
    """The dtype and static shape of an argument."""

    shape: Shape
    dtype: DType
    name: str | None

    def __init__(self, shape: ShapeLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> None:
        self.__dict__.update(shape=shapes.as_shape(shape), dtype=dtypes.as_dtype(dtype), name=name)


class Traced(NamedTuple):
    trace: Trace
    returned: Any  # the structure of the results, with a mark in the place of each tensor

    def pack(self, results: Sequence[Any]) -> Any:
        if self.returned is _RESULT:
            return results[0]
        remaining = iter(results)

        def fill(leaf: Any) -> Any:
            if isinstance(leaf, Operation):  # in a graph it stands for the call's effects
                return results[0].op if results and isinstance(results[0], Output) else None
            return next(remaining) if leaf is _RESULT else leaf

        return nest.map_structure(fill, self.returned)


def trace_function(function: Callable[..., Any], specs: Any, outer: Any, name: str, jit: bool = False) -> Traced:
    """Calls `function(specs)` in a new body, with an argument in the place of each TensorSpec of that structure."""
    body = Body(outer, name)
    body.keeps_values = not jit
    arguments: list[Output] = []

    def stand_in(leaf: Any) -> Any:
        if not isinstance(leaf, TensorSpec):
            return leaf
        arguments.append(body.argument(leaf.dtype, leaf.shape))
        return arguments[-1]

    results: list[Any] = []

    def mark(leaf: Any) -> Any:
        if leaf is None or isinstance(leaf, Operation):
            return leaf
        results.append(convert(leaf))
        return _RESULT

    with body.tracing():
        returned = nest.map_structure(mark, function(nest.map_structure(stand_in, specs)))
    return Traced(Trace(body, arguments, results, jit), returned)


class Function:
    """A Python function that runs as a graph. It is traced once for each signature of its arguments.

    Tensors and arrays count by dtype and shape. Variables and objects count by identity, plain values by value.
    """

    def __init__(
        self, python_function: Callable[..., Any], input_signature: Any = None, jit_compile: bool = False
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"tf.function takes a function, not {python_function!r}")
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(spec, TensorSpec) for spec in nest.flatten(input_signature))
        ):
            raise TypeError(
                f"input_signature is a list with a tf.TensorSpec for each argument, not {input_signature!r}"
            )
        functools.update_wrapper(self, python_function, updated=())
        self.python_function, self.input_signature, self.jit_compile = python_function, input_signature, jit_compile
        self.name: str = getattr(python_function, "__name__", "function")
        self._traces: dict[Any, Traced] = {}
        self._lock = threading.RLock()

    def __get__(self, instance: Any, owner: type | None = None) -> Function:
        """As a method, it has traces of its own for each object, which go when the object does."""
        if instance is None:
            return self
        bound = Function(self.python_function.__get__(instance, owner), self.input_signature, self.jit_compile)
        return vars(instance).setdefault(f"_traced_{self.name}_{id(self)}", bound)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or (self.input_signature is not None and len(args) != len(self.input_signature)):
            bound = inspect.signature(self.python_function).bind(*args, **kwargs)
            if self.input_signature is not None:
                bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        values: list[Any] = []
        if self.input_signature is None:
            key = _signature_of((args, kwargs) if kwargs else args, values, nest.MAX_DEPTH), bool(kwargs)
        else:
            values, key = (
                nest.flatten_like(
                    self.input_signature, args[: len(self.input_signature)], "The input signature and the arguments"
                ),
                None,
            )
            if len(args) > len(self.input_signature) or kwargs:
                extra: list[Any] = []
                key = _signature_of((args[len(self.input_signature) :], kwargs), extra, nest.MAX_DEPTH)
                if extra:
                    raise TypeError(f"{self.name} got tensors beyond its input signature")
        target = target_of(values, EAGER)
        if self.input_signature is None:
            arguments = [_argument(target, value, None) for value in values]
        else:
            arguments = self._fitted(target, values)
        traced = self._traces.get(key) or self._traces.get((key, target)) or self._trace(key, target, args, kwargs)
        return traced.pack(traced.trace.call(target, arguments, bool(scopes.recorders.get())))

    def _fitted(self, target: Any, values: Sequence[Any]) -> list[Operand]:
        arguments = []
        for value, spec in zip(values, nest.flatten(self.input_signature), strict=True):
            try:
                argument = _argument(target, value, spec.dtype)
            except TypeError as error:
                raise TypeError(f"An argument of {self.name} does not fit {spec}: {error}") from None
            if not shapes.compatible(argument.shape, spec.shape):
                raise ValueError(
                    f"An argument of {self.name} has the shape {argument.shape}, which does not fit {spec}"
                )
            arguments.append(argument)
        return arguments

    def _trace(self, key: Any, target: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Traced:
        with self._lock:
            if found := self._traces.get(key) or self._traces.get((key, target)):
                return found
            if self.input_signature is None:
                specs = _specs_of(args), _specs_of(kwargs)
            else:
                specs = (*self.input_signature, *args[len(self.input_signature) :]), kwargs
            traced = trace_function(
                lambda given: self.python_function(*given[0], **given[1]), specs, target, self.name, self.jit_compile
            )
            # A trace that has captured something from a graph is of use in that graph alone.
            is_tied = traced.trace.body.outer_waits or any(isinstance(value, Output) for value in traced.trace.captures)
            if len(self._traces) >= MAX_TRACES:
                del self._traces[next(iter(self._traces))]
            self._traces[(key, target) if is_tied else key] = traced
            return traced


def _argument(target: Any, value: Any, dtype: DType | None) -> Operand:
    if target is EAGER:
        if not isinstance(value, (Operand, list, tuple)):
            return Tensor(value, dtype)
        if type(value) is Tensor and (dtype is None or dtype is value.dtype):
            return value
    with target.as_default():
        return convert(value, dtype)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | Operand) and not isinstance(value, Variable)


def _dtype_of(value: Any) -> DType:
    return value.dtype if isinstance(value, Operand) else dtypes.from_numpy(value.dtype)


def _signature_of(value: Any, tensors: list[Any], depth_left: int) -> Any:
    """A key that differs wherever a trace would. Adds tensors and arrays to `tensors`, in the order of `flatten`."""
    kind = type(value)
    if kind is Tensor or kind is np.ndarray or (kind is not tuple and _is_tensor(value)):
        tensors.append(value)
        return _dtype_of(value).enum, value.shape
    if not depth_left:
        raise ValueError(f"The arguments are nested more than {nest.MAX_DEPTH} deep, or contain themselves")
    if isinstance(value, (tuple, list)):
        return kind, *[_signature_of(item, tensors, depth_left - 1) for item in value]
    if nest.is_nested(value):
        return kind, *[(name, _signature_of(item, tensors, depth_left - 1)) for name, item in value.items()]
    if isinstance(value, float | complex):
        return kind, repr(value)  # NaN equals nothing, and -0.0 equals 0.0
    try:
        hash(value)
    except TypeError:
        raise TypeError(f"A tf.function takes tensors, arrays and hashable values, not {kind.__name__}") from None
    return kind, value


def _specs_of(structure: Any) -> Any:
    return nest.map_structure(
        lambda leaf: TensorSpec(leaf.shape, _dtype_of(leaf)) if _is_tensor(leaf) else leaf, structure
    )


@overload
def function(fn: Callable[..., Any], input_signature: Any = None, jit_compile: bool = False) -> Function: ...
@overload
def function(*, input_signature: Any = None, jit_compile: bool = False) -> Callable[[Callable[..., Any]], Function]: ...
def function(fn: Callable[..., Any] | None = None, input_signature: Any = None, jit_compile: bool = False) -> Any:
    """Makes `fn` run as a graph: at once, inside a graph, or under a tape. Its side effects keep their order.

    With an `input_signature` (a TensorSpec for each argument) it is traced just once. `jit_compile` uses XLA.
    """
    if fn is None:
        return functools.partial(Function, input_signature=input_signature, jit_compile=jit_compile)
    return Function(fn, input_signature, jit_compile)
