"""`tf.function`."""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, overload

from .. import ops
from ..api.arguments import either
from ..core import dtypes, nest, shapes
from ..core.dtypes import DType
from ..core.graph.body import Body, is_compiled, outermost
from ..core.graph.operation import Operation, Output
from ..core.operands import scopes
from ..core.operands.composite import Composite, CompositeSpec, from_parts, parts_of, spec_of
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike, shape_of
from ..core.shapes import Shape
from ..core.specs import Spec, TensorSpec
from ..core.tensor import EAGER, Tensor
from ..dispatch import convert, target_of
from ..variables import Variable
from .trace_keys import is_tensor, key_of
from .traces import Trace

MAX_TRACES = 64
_METHODS_ATTRIBUTE = "_traced_methods"  # where an object of the user's holds its `_Methods`


class ConcreteFunction(NamedTuple):
    """A trace, and the structures that its Python function was given and gave back. Both hold the body's values."""

    trace: Trace
    given: Any
    returned: Any
    seeding: Hashable = None  # what `_seeding` gave, if the trace has random ops

    def pack(self, results: Sequence[Operand]) -> Any:
        """The flat results of a call, in the structure that was returned."""
        if type(self.returned) is Output:
            return results[0]
        remaining = iter(results)

        def fill(leaf: Any) -> Any:
            if isinstance(leaf, Operation):  # in a graph it stands for the call's effects
                return results[0].op if results and isinstance(results[0], Output) else None
            return None if leaf is None else from_parts(leaf, remaining)

        return nest.map_structure(fill, self.returned)


def outputs_in(structure: Any) -> list[Output]:
    return [part for leaf in nest.flatten(structure) for part in parts_of(leaf) if isinstance(part, Output)]


def trace_function(function: Callable[[Any], Any], examples: Any, body: Body) -> ConcreteFunction:
    """Calls `function(examples)` in a new body, with an argument in the place of each tensor, array or TensorSpec."""

    def stand_in(leaf: Any) -> Any:
        if not _is_argument(leaf):
            return leaf
        spec = spec_of(leaf) if isinstance(leaf, (Operand, Composite, Spec)) else _array_spec(leaf)
        return from_parts(leaf, (body.argument(part.dtype, part.static_shape) for part in parts_of(spec)))

    with body.tracing():
        given = nest.map_structure(stand_in, examples)
        # The function gets containers of its own, as it may change them.
        returned = nest.map_structure(as_result, function(nest.pack(given, nest.flatten(given))))
    return ConcreteFunction(Trace(body, outputs_in(given), outputs_in(returned), body.is_compiled), given, returned)


def as_result(leaf: Any) -> Any:
    if leaf is None or isinstance(leaf, Operation):
        return leaf
    return from_parts(leaf, map(convert, parts_of(leaf)))


class _Methods(dict["Function", "Function"]):
    """An object's traced methods. They hold its variables, so a copy of the object must not use them."""

    owner: int

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return dict, ()


class Function:
    """A Python function that runs as a graph. It is traced once for each signature of its arguments.

    Tensors and arrays count by dtype and shape. Objects with an `==` count by what they hold, others by identity.
    """

    def __init__(
        self, python_function: Callable[..., Any], input_signature: Any = None, jit_compile: bool = False
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"tf.function takes a function, not {python_function!r}")
        self._specs = [] if input_signature is None else nest.flatten(input_signature)
        if not isinstance(input_signature, list | tuple | None) or not all(
            isinstance(spec, TensorSpec | CompositeSpec) for spec in self._specs
        ):
            raise TypeError(
                f"input_signature is a list with a tf.TensorSpec for each argument, not {input_signature!r}"
            )
        self._has_composites = any(isinstance(spec, CompositeSpec) for spec in self._specs)
        functools.update_wrapper(self, python_function, updated=())
        self.python_function, self.input_signature, self.jit_compile = python_function, input_signature, jit_compile
        self.name: str = getattr(python_function, "__name__", "function")
        self._traces: dict[Hashable, ConcreteFunction] = {}
        self._traced_for: weakref.WeakSet[Target] = weakref.WeakSet()  # graphs and the eager context
        self._lock = threading.RLock()

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        """As a method, it has traces of its own for each object, which go when the object does."""
        if instance is None or not hasattr(self.python_function, "__get__"):
            return self
        if not hasattr(instance, "__dict__"):
            raise TypeError(f"The traced method {self.name} keeps its traces in the object, which needs a __dict__")
        methods: Any = vars(instance).get(_METHODS_ATTRIBUTE)
        if getattr(methods, "owner", None) != id(instance):
            methods = _Methods()
            methods.owner = id(instance)
            # The object's own __setattr__ may refuse, as that of a frozen dataclass does.
            (type if isinstance(instance, type) else object).__setattr__(instance, _METHODS_ATTRIBUTE, methods)
        return methods.get(self) or methods.setdefault(
            self, Function(self.python_function.__get__(instance, owner), self.input_signature, self.jit_compile)
        )

    @functools.cached_property
    def _python_signature(self) -> inspect.Signature:
        return inspect.signature(self.python_function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        declared = self.input_signature
        if kwargs or (declared is not None and len(args) != len(declared)):
            bound = self._python_signature.bind(*args, **kwargs)
            if declared is not None:
                bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        values: list[TensorLike] = []
        variables: list[Variable] = []
        undeclared = args if declared is None else args[len(declared) :]
        key = key_of(undeclared, values, variables), key_of(kwargs, values, variables) if kwargs else None
        if declared is None:
            target = target_of(values + variables, EAGER)
            arguments = [_argument(target, value, None) for value in values]
        else:
            if values:
                raise TypeError(f"{self.name} got tensors beyond its input signature")
            values = nest.flatten_like(declared, args[: len(declared)], "The input signature and the arguments")
            specs = self._specs
            if self._has_composites:
                values, specs = self._taken_apart(values, variables), self._part_specs
            target = target_of(values + variables, EAGER)
            arguments = [self._fitted(target, value, spec) for value, spec in zip(values, specs, strict=True)]
        examples = args if declared is None else (*declared, *undeclared), kwargs
        if is_compiled(target):
            return self._inline(examples, arguments)
        traced = self._find(key, target) or self._trace(key, target, examples)
        is_recorded = bool(scopes.recorders.get())
        if is_recorded and self.jit_compile and traced.trace.body.functions:
            return self._uncompiled(*args, **kwargs)
        return traced.pack(traced.trace.call(target, arguments, is_recorded))

    @functools.cached_property
    def _uncompiled(self) -> Function:
        """For tapes, because XLA cannot give out all that the gradient of a loop or a branch needs."""
        return Function(self.python_function, self.input_signature)

    def _taken_apart(self, values: list[TensorLike], variables: list[Variable]) -> list[TensorLike]:
        """The arguments, with the parts of each composite in its place."""
        parts: list[TensorLike] = []
        with target_of(values + variables, EAGER).as_default():
            for value, spec in zip(values, self._specs, strict=True):
                parts += spec.parts_from(value) if isinstance(spec, CompositeSpec) else [value]
        return parts

    @functools.cached_property
    def _part_specs(self) -> list[TensorSpec]:
        return [part for spec in self._specs for part in parts_of(spec)]

    def _fitted(self, target: Target, value: TensorLike, spec: TensorSpec) -> Operand:
        try:
            argument = _argument(target, value, spec.dtype)
        except TypeError as error:
            raise TypeError(f"An argument of {self.name} does not fit {spec}: {error}") from None
        if not shapes.compatible(argument.static_shape, spec.static_shape):
            raise ValueError(
                f"An argument of {self.name} has the shape {argument.static_shape}, which does not fit {spec}"
            )
        is_sure = target is EAGER or shapes.common([argument.static_shape, spec.static_shape]) == spec.static_shape
        return argument if is_sure else ops.ensure_shape(argument, spec.static_shape)  # the trace relies on it

    def _apply(self, given: Any) -> Any:
        args, kwargs = given
        return self.python_function(*args, **kwargs)

    def _inline(self, examples: Any, arguments: Sequence[Operand]) -> Any:
        """XLA would inline a call anyway, and it needs loops and branches in another form than a trace may have."""
        remaining = iter(arguments)
        given = nest.map_structure(lambda leaf: from_parts(leaf, remaining) if _is_argument(leaf) else leaf, examples)
        return nest.map_structure(as_result, self._apply(given))

    def _find(self, key: Hashable, target: Target) -> ConcreteFunction | None:
        found = self._traces.get(key) or self._traces.get((key, target))
        return found if found is None or found.seeding is None or found.seeding == _seeding(target) else None

    def _trace(self, key: Hashable, target: Target, examples: Any) -> ConcreteFunction:
        """The trace for this call. If that makes variables, later calls get a second one, which must not."""
        with self._lock:
            if found := self._find(key, target):
                return found
            made: list[str] = []
            watcher = self._refuse_variable if outermost(target) in self._traced_for else made.append
            first = kept = self._trace_once(target, examples, watcher)
            if made:
                kept = self._trace_once(target, examples, self._refuse_variable)
            self._traced_for.add(outermost(target))
            self._traces.pop(key, None)
            if len(self._traces) >= MAX_TRACES:
                del self._traces[next(iter(self._traces))]
            self._traces[(key, target) if kept.trace.is_tied else key] = kept
            return first

    def _trace_once(self, target: Target, examples: Any, watcher: Callable[[str], None]) -> ConcreteFunction:
        body = Body(target, self.name, self.jit_compile)
        with scopes.setting(scopes.variable_watchers, (*scopes.variable_watchers.get(), watcher)):
            traced = trace_function(self._apply, examples, body)
        return traced._replace(seeding=_seeding(target)) if body.uses_outer_seed else traced

    def _refuse_variable(self, name: str) -> None:
        raise ValueError(
            f"{self.name} makes the variable {name!r} after its first trace. A tf.function may make variables only "
            "once: make them outside it, or only if they do not exist yet."
        )

    def only_trace(self) -> ConcreteFunction:
        """The trace for the input signature or, without one, for the one signature that it has been called with."""
        if self.input_signature is not None:
            made = self._trace(_NO_ARGUMENTS, EAGER, (self.input_signature, {}))
            return self._traces.get(_NO_ARGUMENTS, made)  # not the one that made the variables
        if len(self._traces) != 1:
            raise ValueError(f"{self.name} needs an input_signature or exactly one trace, not {len(self._traces)}")
        return next(iter(self._traces.values()))


def _seeding(target: Target) -> Hashable:
    """Equal wherever random ops may share a trace. Two calls in a graph may not: they would draw the same numbers."""
    if target.seed is None:
        return ()
    return (target.seed, EAGER.seedings) if target is EAGER else object()


def _argument(target: Target, value: TensorLike, dtype: DType | None) -> Operand:
    if target is EAGER:
        if not isinstance(value, (Operand, list, tuple)):
            return Tensor(value, dtype)
        if type(value) is Tensor and (dtype is None or dtype is value.dtype):
            return value
    with target.as_default():
        return convert(value, dtype)


def _is_argument(leaf: object) -> bool:
    return isinstance(leaf, Spec) or is_tensor(leaf)


def _shape_of(leaf: Any) -> Shape:
    return leaf.static_shape if isinstance(leaf, TensorSpec) else shape_of(leaf)


def _array_spec(array: TensorLike) -> TensorSpec:
    return TensorSpec(array.shape, dtypes.from_numpy(array.dtype))


_NO_ARGUMENTS = key_of((), [], []), None


@overload
def function(
    func: Callable[..., Any], input_signature: Any = None, jit_compile: bool | None = False, **options: Any
) -> Function: ...
@overload
def function(
    *, input_signature: Any = None, jit_compile: bool | None = False, **options: Any
) -> Callable[[Callable[..., Any]], Function]: ...
def function(  # type: ignore[misc]
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    jit_compile: bool | None = False,
    *,
    autograph: bool = True,
    reduce_retracing: bool = False,
    experimental_implements: object = None,
    experimental_autograph_options: object = None,
    experimental_attributes: Mapping[str, object] | None = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
    fn: Callable[..., Any] | None = None,
) -> Any:
    """Makes `func` run as a graph: at once, inside a graph, or under a tape. Its side effects keep their order.

    With an `input_signature` (a TensorSpec for each argument) it is traced just once. `jit_compile` uses XLA, and so
    does `experimental_compile`. The options for AutoGraph and for fewer traces have no effect.
    """
    if experimental_implements or experimental_attributes:
        raise ValueError("tf.function cannot set experimental_implements or experimental_attributes on a function")
    func, is_jit = either("func", func, "fn", fn), bool(jit_compile or experimental_compile)
    if func is None:
        return functools.partial(Function, input_signature=input_signature, jit_compile=is_jit)
    return Function(func, input_signature, is_jit)
