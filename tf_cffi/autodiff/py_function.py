"""`tf.py_function`: a Python callback on tensors, whose ops a tape records for its gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import errors
from ..api.callbacks import Declared, Results, as_decorator, call_in_graph, inputs_of, part_specs, parts_to_give
from ..core import dtypes
from ..core.arrays import Array
from ..core.dtypes import DType
from ..core.graph.callbacks import Callback, Ticket, Tickets
from ..core.operands.composite import Composite, CompositeSpec, from_parts
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import EAGER, Tensor
from ..dispatch import convert, target_of
from .backprop import DIFFERENTIABLE
from .symbolic import custom_gradient
from .tape import GradientTape


class _Recording(NamedTuple):
    """One call of a callback. Its gradient uses this and not a second call, which might draw other random numbers."""

    tape: GradientTape
    inputs: list[Operand]
    results: list[Operand]


def py_function(
    func: Callable[..., Any] | None = None,
    inp: Sequence[TensorLike] | None = None,
    Tout: Any = None,
    name: str | None = None,
) -> Any:
    """Calls `func` on the values of `inp` as Tensors, each time that the op runs. `Tout` has the results' dtypes.

    Its ops run at once, and gradients pass through them to `inp`. Without `func` and `inp`, this is a decorator.
    """
    if func is None or inp is None:
        return as_decorator(py_function, func, Tout=Tout, name=name)
    specs = Tout if isinstance(Tout, list | tuple) else [Tout]
    if isinstance(inp, list | tuple) and any(isinstance(item, Composite | CompositeSpec) for item in (*inp, *specs)):
        outputs = _call_on_parts(func, inp, specs, name)
        return outputs if specs is Tout else outputs[0]
    results, inputs = Results(func, Tout), inputs_of(inp)

    def compute(tensors: Sequence[Operand]) -> list[Operand]:
        return [_tensor(result, value) for result, value in results.paired(func(*tensors))]

    def record(tensors: list[Operand]) -> _Recording:
        with GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(tensors)
            return _Recording(tape, tensors, compute(tensors))

    if target_of(inputs) is EAGER:
        with EAGER.as_default():
            return results.packed(compute(inputs))
    if _differentiable(inputs) and not DIFFERENTIABLE.isdisjoint(results.dtypes):
        return results.packed(_call_with_gradient(record, inputs, results.dtypes, name))
    callback = Callback(lambda arrays: list(map(np.asarray, compute(list(map(Tensor, arrays))))), results.dtypes)
    outputs = call_in_graph(callback, inputs, name or "EagerPyFunc")
    return results.packed(outputs) if results.dtypes else outputs


def _call_on_parts(func: Callable[..., Any], inp: Sequence[TensorLike], specs: Sequence[Any], name: str | None) -> Any:
    """Sparse and ragged tensors go in and out as their dense parts."""
    examples = [value.spec if isinstance(value, Composite) else None for value in inp]

    def on_parts(*parts: Operand) -> list[TensorLike]:
        remaining = iter(parts)
        returned = func(*[from_parts(example, remaining) for example in examples])
        values = returned if isinstance(returned, list | tuple) else [returned]
        if specs and len(values) != len(specs):
            raise errors.InvalidArgumentError(f"Tout declares {len(specs)} results, but there are {len(values)}")
        return parts_to_give(specs, values) if specs else []

    given = [part for value in inp for part in (value.parts if isinstance(value, Composite) else [value])]
    outputs = py_function(on_parts, given, part_specs(specs), name)
    remaining = iter(outputs if specs else ())
    return [from_parts(spec, remaining) for spec in specs] if specs else outputs


def _tensor(result: Declared, value: TensorLike) -> Operand:
    if not operands_in([value]):
        return Tensor(result.array(value, True), result.dtype)
    tensor = convert(value)
    if tensor.target is not EAGER:
        raise errors.InvalidArgumentError(f"{result.label} is {tensor!r}, which belongs to a graph and has no value")
    result.require_dtype(tensor.dtype)
    result.require_shape(tensor.static_shape)
    return tensor


def _differentiable(values: Sequence[Operand]) -> list[int]:
    return [index for index, value in enumerate(values) if value.dtype in DIFFERENTIABLE]


def _call_with_gradient(
    record: Callable[[list[Operand]], _Recording], inputs: list[Operand], output_dtypes: list[DType], name: str | None
) -> list[Operand]:
    """The node also gives a ticket for its recording. Its gradient is another such node, and so has one too."""
    recordings, sources = Tickets(), _differentiable(inputs)
    targets = [index for index, dtype in enumerate(output_dtypes) if dtype in DIFFERENTIABLE]
    count = len(inputs)

    def forward(arrays: list[Array]) -> list[Array | Ticket]:
        recording = record(list(map(Tensor, arrays)))
        return [*map(np.asarray, recording.results), recordings.issue(recording)]

    def backward(tensors: list[Operand]) -> _Recording:
        *weights, ticket = tensors[count:]
        if (first := recordings.get(int(np.asarray(ticket)))) is None:
            raise errors.FailedPreconditionError("The gradient of a py_function has to be in the same run as its call")
        with first.tape as tape:
            tape.watch(weights)
            ys, xs = [first.results[index] for index in targets], [first.inputs[index] for index in sources]
            gradients = list(map(convert, tape.gradient(ys, xs, weights, "zero")))
        return _Recording(tape, [*first.inputs, *weights, ticket], gradients)

    @custom_gradient
    def call(*values: Operand) -> tuple[list[Operand], Callable[..., Any]]:
        callback = Callback(forward, [*output_dtypes, dtypes.int64])
        *outputs, ticket = call_in_graph(callback, values, name or "EagerPyFunc")

        def gradient(*weights: Operand) -> list[Operand | None]:
            given = [*values, *[convert(weights[index]) for index in targets], ticket]
            found = _call_with_gradient(backward, inputs_of(given), [values[index].dtype for index in sources], name)
            return list(map(dict(zip(sources, found, strict=True)).get, range(count)))

        return outputs, gradient

    return call(*inputs)
