"""Makes a version's first calls, which optimize its graphs, before any client has to wait for them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import errors
from ..core import nest
from ..core.composite_values import RaggedValue, SparseValue
from ..core.graph import dependencies
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.protos import Message
from ..core.opdefs import traits
from ..core.opdefs.definitions import op_def
from ..core.session.thread_choice import RUNS_TO_CHOOSE
from ..models.composite import Edges
from ..models.inspecting.outline import Entry, Outline, Port, Spec
from ..models.inspecting.sample_inputs import Sampler
from ..models.model import DEFAULT_SIGNATURE, Model
from ..models.signature import Signature

if TYPE_CHECKING:
    from .versions import Servable

Call = tuple[Signature, dict[str, Any]]

_MAX_RECORDS = 1000
_MAX_INPUT_BYTES = 2**31
_CALL_SECONDS = 120  # a made-up input may keep a loop going for ever
_REPEAT_SECONDS = 1.0  # for each signature
_HARMLESS = traits.KEEPS_NO_STATE | traits.VARIABLES | traits.TABLES | {"HashTable", "Print", "PrintV2", "Timestamp"}


def warm_up(servable: Servable, file: str | None, is_urgent: bool) -> list[Signature]:
    """Makes the calls in the warm-up file, which have to succeed, and a made-up one for each other signature.

    Calls are repeated until the choice of thread is made. If `is_urgent` they are not, and the result lists the
    signatures left for later: those besides the default one that can be called among clients' requests.
    """
    model, repeats = servable.model, 0 if is_urgent else RUNS_TO_CHOOSE
    cold = list(servable.signatures.values())
    for signature, inputs in _recorded_calls(servable, file) if file else ():
        _rehearse(model, signature, inputs, repeats * (signature in cold))
        cold = [other for other in cold if other is not signature]
    default = servable.signatures.get(DEFAULT_SIGNATURE) if is_urgent else None
    later = [other for other in cold if default and other is not default and not _effects(_ops_of(other, ()))]
    make_up_calls(model, [signature for signature in cold if signature not in later], repeats)
    return later


def make_up_calls(model: Model, signatures: Iterable[Signature], repeats: int = 0) -> None:
    """The model is free to reject them."""
    outline = functools.cache(lambda: Outline(protos.MetaGraphDef(graph_def=model.graph.as_graph_def())))
    for signature in signatures:
        with contextlib.suppress(Exception):
            inputs, outputs = (
                {key: _port(edges) for key, edges in side.items()} for side in (signature.inputs, signature.outputs)
            )
            sampler = Sampler(outline, Entry(inputs, outputs))
            needed = [key for key, port in inputs.items() if not (port.optional or key in signature.defaults)]
            _rehearse(model, signature, {key: sampler.value(key) for key in needed}, repeats)


def _port(edges: Edges) -> Port:
    kinds = {Output: "dense", SparseValue: "sparse", RaggedValue: "ragged"}
    kind = next((name for cls, name in kinds.items() if isinstance(edges, cls)), "composite")
    parts = [Spec(edge.name, edge.dtype.name, edge.static_shape) for edge in nest.flatten(edges)]
    return Port(kind, parts, isinstance(edges, Output) and edges.op.type == "PlaceholderWithDefault")


def _rehearse(model: Model, signature: Signature, inputs: dict[str, Any], repeats: int) -> None:
    """Leaves the model's state as it is. A call whose effects cannot be undone, as on a table, is not made."""
    effects = _effects(ops := _ops_of(signature, inputs))
    if any(name not in traits.WRITES_STATE or "Table" in name for name in effects):
        return
    with _variables_kept(model, ops) if effects else contextlib.nullcontext(True) as is_safe:
        if is_safe:
            signature.call(inputs, timeout=_CALL_SECONDS)
            deadline = time.monotonic() + _REPEAT_SECONDS
            for _ in range(repeats):
                if time.monotonic() < deadline:
                    signature.call(inputs)


def _ops_of(signature: Signature, keys: Iterable[str]) -> list[Operation]:
    fed = set(nest.flatten([signature.inputs[key] for key in keys]))
    return dependencies.needed_ops(nest.flatten([signature.outputs, signature.targets]), fed)


def _effects(ops: list[Operation]) -> list[str]:
    return list(filter(_has_effect, dependencies.op_types(ops)))


def _has_effect(op_type: str) -> bool:
    if op_type in _HARMLESS or op_type in traits.READS_STATE or op_type in traits.RANDOM:
        return False
    return op_def(op_type).is_stateful or op_type in traits.WRITES_STATE or op_type in traits.WORKS_IN_PLACE


@contextlib.contextmanager
def _variables_kept(model: Model, ops: list[Operation]) -> Iterator[bool]:
    """Puts back the values of the variables among these ops, and tells whether it can."""
    handles = {op for op in ops if op.type in traits.VARIABLES}
    variables = [variable for variable in model.variables.values() if variable.op in handles]
    before = None
    if len({variable.op for variable in variables}) == len(handles):
        with contextlib.suppress(errors.OpError):  # one has no value yet
            before = list(map(np.array, model.session.run(variables)))
    try:
        yield before is not None
    finally:
        if before is not None:
            for variable, old, new in zip(variables, before, model.session.run(variables), strict=True):
                if not np.array_equal(old, new):
                    variable.load(old, model.session)


def _recorded_calls(servable: Servable, file: str) -> Iterator[Call]:
    from ..io.records import read_records  # few models have such a file
    from . import messages
    from .columns import as_columns
    from .examples import serialized
    from .grpc_tensors import decode_inputs

    def with_examples(spec: Message, examples: Message) -> Call:
        signature = servable.signature(spec.signature_name)
        if list(signature.inputs) != ["inputs"]:
            raise errors.InvalidArgumentError(f"A warm-up request has examples for {signature!r}")
        return signature, {"inputs": np.array(serialized(examples, _MAX_INPUT_BYTES), object)}

    for record in itertools.islice(read_records(file), _MAX_RECORDS):
        log = messages.PredictionLog.FromString(record)
        if (kind := log.WhichOneof("log_type")) is None:
            raise errors.InvalidArgumentError(f"A record of {file} is no PredictionLog with a request")
        request = getattr(log, kind).request
        if kind in ("classify_log", "regress_log"):
            yield with_examples(request.model_spec, request.input)
        elif kind == "multi_inference_log":
            yield from (with_examples(task.model_spec, request.input) for task in request.tasks)
        elif kind == "session_run_log":
            signature, feeds = _session_run(servable, request), {feed.name: feed.tensor for feed in request.feed}
            yield signature, decode_inputs(signature, feeds, _MAX_INPUT_BYTES)
        else:
            for part in request if kind == "predict_streamed_log" else [request]:
                signature = servable.signature(part.model_spec.signature_name)
                inputs = decode_inputs(signature, part.inputs, _MAX_INPUT_BYTES)
                yield signature, inputs | as_columns(signature, inputs)


def _session_run(servable: Servable, request: Message) -> Signature:
    if request.tensor_name_is_alias:
        return servable.signature(request.model_spec.signature_name)
    graph = servable.model.graph
    inputs, outputs = (
        {name: graph.get_tensor_by_name(name if ":" in name else f"{name}:0") for name in names}
        for names in ([feed.name for feed in request.feed], request.fetch)
    )
    return Signature(
        "warm-up", servable.model.session, inputs, outputs, targets=map(graph.as_operation, request.target)
    )
