"""Turns traced functions into a session and signatures that can be saved."""

from __future__ import annotations

import collections
import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence

from ...autodiff.sparse import value_type
from ...checkpoint.saveables import as_op_name, running_at_once
from ...control.functions import ConcreteFunction, Function, outputs_in
from ...core import dtypes, nest
from ...core.graph.body import outside_blocks
from ...core.graph.collections import GraphKeys
from ...core.graph.graph import Graph
from ...core.graph.operation import Output
from ...core.operands import scopes
from ...core.operands.composite import CompositeArray, from_parts, parts_of
from ...core.operands.operand import Operand
from ...core.session.session import Session
from ...core.tensor import LentTensor, Tensor
from ...dispatch import apply, convert
from ...variables import Variable, variable_of
from .signature_defs import SignatureLike


@contextlib.contextmanager
def session_of(functions: Mapping[str, object]) -> Iterator[tuple[Session, dict[str, SignatureLike]]]:
    """A session whose variables are copies of those that the functions use, and a signature for each function."""
    with running_at_once():
        traces = {name: _trace_of(name, function) for name, function in functions.items()}
        captures = dict.fromkeys(value for traced, _ in traces.values() for value in traced.trace.captures)
        values = {handle: _value_of(handle) for handle in captures if _is_variable(handle)}
    graph = Graph()
    with outside_blocks(graph), scopes.setting(scopes.recorders, ()):
        copies = {handle: _variable_like(handle) for handle in values}
        stand_ins = {value: copies[value].handle if value in copies else convert(value) for value in captures}
        signatures = {name: _signature(graph, *trace, stand_ins) for name, trace in traces.items()}
    with Session(graph) as session:
        if fillers := graph.get_collection(GraphKeys.TABLE_INITIALIZERS):
            session.run(fillers)
        for handle, copy in copies.items():
            copy.load(values[handle], session)
        yield session, signatures


def _trace_of(name: str, function: object) -> tuple[ConcreteFunction, list[str]]:
    """The function's trace, and a key for each of its inputs."""
    if not isinstance(function, Function):
        raise TypeError(f"Without a Session, the signature {name!r} has to be a tf.function, not {function!r:.200}")
    traced = function.only_trace()
    if traced.trace.is_tied:
        raise ValueError(f"{function.name} uses a part of a graph: call it there, and save that graph's session")
    specs = nest.flatten(function.input_signature or [])
    arguments = _values_in(traced.given)
    own_names = {argument: getattr(spec, "name", None) for argument, spec in zip(arguments, specs, strict=False)}
    args, kwargs = traced.given
    parameters = inspect.signature(function.python_function).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]
    names += [f"args_{index}" for index in range(len(args))]
    given = [*zip(names, args, strict=False), *kwargs.items()]
    return traced, _keys([(key, [*map(own_names.get, _values_in(arg))]) for key, arg in given], function.name)


def _values_in(structure: object) -> list[Operand]:
    """What gets a key: each tensor, and each sparse or ragged one as a whole."""
    leaves = nest.flatten(structure)
    return [value for leaf in leaves for value in ([leaf] if isinstance(leaf, CompositeArray) else outputs_in(leaf))]


def _keys(groups: Sequence[tuple[str, Sequence[str | None]]], subject: str) -> list[str]:
    """Each tensor's own name, or else its group's, with a number if the group has several."""
    keys = [
        own or (name if len(group) == 1 else f"{name}_{index}")
        for name, group in groups
        for index, own in enumerate(group)
    ]
    if repeated := [key for key, count in collections.Counter(keys).items() if count > 1]:
        raise ValueError(f"Several tensors of {subject} would have the key {repeated[0]!r}")
    return keys


def _is_variable(value: Operand) -> bool:
    """Not for a model's table, which knows how to get into a graph."""
    return value.dtype is dtypes.resource and (hasattr(value, "variable") or not isinstance(value, LentTensor))


def _value_of(handle: Operand) -> Operand:
    if not hasattr(handle, "variable"):
        raise TypeError("A function that uses an eager resource other than a variable cannot be saved")
    return apply("ReadVariableOp", (handle,), {"dtype": value_type(handle)[0]})


def _variable_like(handle: Operand) -> Variable:
    """Its value is fed, as a graph holds no more than 2 GB. The handle may have outlived its Variable."""
    dtype, shape = value_type(handle)
    source = variable_of(handle)
    trainable, name = (True, None) if source is None else (source.trainable, as_op_name(source.checkpoint_name))
    return Variable(lambda: apply("Placeholder", (), {"dtype": dtype, "shape": shape}), trainable, name=name)


def _signature(
    graph: Graph, traced: ConcreteFunction, keys: list[str], stand_ins: Mapping[Output | Tensor, Operand]
) -> SignatureLike:
    trace = traced.trace
    inputs, fed = {}, []
    for key, argument in zip(keys, _values_in(traced.given), strict=True):
        placeholders = [
            apply("Placeholder", (), {"dtype": part.dtype, "shape": part.static_shape}, as_op_name(key) or None)
            for part in parts_of(argument)
        ]
        inputs[key] = from_parts(argument, iter(placeholders))
        fed += placeholders
    attrs = {"Tout": [result.dtype for result in trace.results], "f": trace.install(graph), **trace.compiling}
    results = apply("StatefulPartitionedCall", ([*fed, *[stand_ins[x] for x in trace.captures]],), attrs)
    for result, source in zip(results, trace.results, strict=True):
        result.set_shape(source.static_shape)
    returned, remaining = traced.returned, iter(results)
    results = [from_parts(value, remaining) for value in _values_in(returned)]
    if not isinstance(returned, Mapping):
        return inputs, {f"output_{index}": result for index, result in enumerate(results)}
    groups = [(key, [None] * len(_values_in(part))) for key, part in returned.items()]
    return inputs, dict(zip(_keys(groups, trace.body.name), results, strict=True))
