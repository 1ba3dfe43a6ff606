"""The functions that a TensorFlow 2 model was saved with. Each trace joins the model's graph at its first call."""

from __future__ import annotations

import functools
import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...checkpoint.pinned_files import PinnedFiles
from ...checkpoint.proto_files import read_file
from ...core import nest, shapes
from ...core.graph.operation import Output
from ...core.native import protos
from ...core.native.protos import Message
from ...core.session.helper_nodes import adding_helpers
from ...core.session.session import Session
from ...core.shapes import Shape
from ...graphdef.importing import import_into, require_ops
from ...graphdef.library import close_over_paired, functions_of
from ...graphdef.object_graph import captured_tensors, function_paths
from ...graphdef.twin_variables import merge_twins
from ..composite import Edges, composed
from ..optimizing.optimizer import Optimizer
from ..pinned_assets import Origin
from ..signature import Signature
from ..stored_model import parse_graph_file
from .trace_choice import choose
from .traces import Slot, Trace, slots_of, traces_of


class SavedFunction:
    """Takes the arguments of the Python function that was saved, and gives its results as NumPy values."""

    def __init__(self, name: str, traces: list[Trace], binder: _Binder) -> None:
        self.name, self.traces, self._binder = name, traces, binder

    def __call__(self, /, *positional: object, **keywords: object) -> Any:
        return self._run(positional, keywords, None)

    def call(self, arguments: Mapping[str, object], *, timeout: float | None = None) -> Any:
        """Takes the arguments by name in one dict, which leaves room for options. `timeout` is in seconds."""
        return self._run((), dict(arguments), timeout)

    def _run(self, positional: Sequence[object], keywords: dict[str, object], timeout: float | None) -> Any:
        trace, values = choose(self.name, self.traces, positional, keywords)
        signature = self._binder.signature(self.name, trace)
        inputs = {key: values[slot] for key, slot in zip(signature.inputs, trace.slots, strict=True)}
        results = iter((signature(**inputs) if timeout is None else signature.call(inputs, timeout=timeout)).values())
        return nest.map_structure(lambda leaf: next(results) if isinstance(leaf, Slot) else leaf, trace.results)

    def __reduce__(self) -> tuple[Any, ...]:
        from ..pickling import reduced

        return reduced(self._binder.session, "functions", self.name)

    def __repr__(self) -> str:
        return f"<SavedFunction {'; '.join(f'{self.name}{trace}' for trace in self.traces)}>"


class SavedFunctions(Mapping[str, SavedFunction]):
    """By their paths from the saved object, such as `__call__` or `encoder.serve`."""

    def __init__(self, meta_graph: Message, session: Session, optimizer: Optimizer | None) -> None:
        self._objects, self._binder = meta_graph.object_graph_def, _Binder(meta_graph, session, optimizer)
        self._paths = function_paths(self._objects)
        self._made: dict[str, SavedFunction] = {}

    def __getitem__(self, name: str) -> SavedFunction:
        if name not in self._paths:
            listed = ", ".join(itertools.islice(self._paths, 20)) + ", ..." * (len(self._paths) > 20)
            raise KeyError(f"The model has no function {name!r}. It has: {listed or 'none'}")
        if name not in self._made:
            self._made[name] = SavedFunction(name, traces_of(self._objects, self._paths[name]), self._binder)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        return f"<SavedFunctions {list(self)}>"


def stored_graph(origin: Origin, tags: Iterable[str] | None) -> Message:
    """Read again, as a load drops the functions that no signature uses."""
    path = os.path.join(origin.folder, origin.graph_file)
    try:
        with origin.lock, origin.reading(origin.graph_file) as name:
            data = read_file(path, name)
    except FileNotFoundError:
        raise FileNotFoundError(f"Cannot read the model's functions: {path} has changed since it was loaded") from None
    return parse_graph_file(path, data, PinnedFiles(), protos.SavedModel).choose(tags)


class _Binder:
    """Makes a signature of a trace: a call of it on new placeholders and on the model's own state."""

    def __init__(self, meta_graph: Message, session: Session, optimizer: Optimizer | None) -> None:
        self._meta_graph, self.session, self._optimizer = meta_graph, session, optimizer
        self._signatures: dict[str, Signature] = {}
        self._lock = threading.Lock()

    @functools.cached_property
    def _captured(self) -> dict[int, str]:
        merge_twins(self._meta_graph)
        return captured_tensors(self._meta_graph)

    def signature(self, name: str, trace: Trace) -> Signature:
        if trace.name not in self._signatures:
            self.session.connection.require_handle()  # in a forked child, the lock may never be released
            with self._lock:
                self._signatures[trace.name] = self._signatures.get(trace.name) or self._add(name, trace)
        return self._signatures[trace.name]

    def _add(self, name: str, trace: Trace) -> Signature:
        graph, graph_def = self.session.graph, self._library_for(trace.name)
        if not self._captured.keys() >= set(trace.captures):
            raise ValueError(f"The function {name!r} uses state for which the model's graph has no node")
        captures = [graph.as_graph_element(self._captured[index]) for index in trace.captures]
        definition, results = functions_of(graph_def)[trace.name].signature, slots_of(trace.results)
        fed = [shape for slot in trace.slots for shape in _part_shapes(slot)]
        if len(fed) + len(captures) != len(definition.input_arg):
            raise ValueError(
                f"The function {name!r} takes a kind of value that tf_cffi cannot pass, such as a variable"
            )
        names = [f"input_{index}" for index in range(len(definition.input_arg))]
        for node_name, argument, shape in itertools.zip_longest(names, definition.input_arg, fed):
            node = graph_def.node.add(name=node_name, op="Placeholder")
            node.attr["dtype"].type = argument.type
            shapes.fill_proto(node.attr["shape"].shape, shape)
        call = graph_def.node.add(name="call", op="StatefulPartitionedCall", input=names)
        call.attr["f"].func.name = trace.name
        for key, arguments in ("Tin", definition.input_arg), ("Tout", definition.output_arg):
            call.attr[key].list.SetInParent()
            call.attr[key].list.type.extend(argument.type for argument in arguments)
        bound = {f"{node_name}:0": edge for node_name, edge in zip(names[len(fed) :], captures, strict=True)}
        with adding_helpers(graph):
            (op, *_) = import_into(graph, graph_def, None, bound, ["call"], "function")
        op = graph.as_operation(op)
        for edge, shape in zip(op.outputs, [shape for slot in results for shape in _part_shapes(slot)], strict=False):
            edge.set_shape(shape)
        inputs = dict(zip(_input_keys(trace), _grouped(trace.slots, op.inputs), strict=True))
        outputs = {f"output_{index}": edges for index, edges in enumerate(_grouped(results, op.outputs))}
        return Signature(
            name, self.session, inputs, outputs, targets=[] if outputs else [op], optimizer=self._optimizer
        )

    def _library_for(self, name: str) -> Message:
        """A GraphDef with just the functions that this one needs. Those that the graph has may have been fenced."""
        stored, present = self._meta_graph.graph_def, self.session.graph.functions
        functions = functions_of(stored)
        used = close_over_paired([name], functions, stored.library.gradient)
        graph_def = protos.GraphDef(versions=stored.versions)
        graph_def.library.function.extend(present.get(key, item) for key, item in functions.items() if key in used)
        graph_def.library.gradient.extend(pair for pair in stored.library.gradient if pair.function_name in used)
        require_ops(used - functions.keys(), "The function")
        return graph_def


def _input_keys(trace: Trace) -> list[str]:
    """Names for the slots, for errors: their parameters', numbered where one has several."""
    keys = {}
    for parameter, structure in trace.arguments.items():
        slots = slots_of(structure)
        keys.update({slot: f"{parameter}[{i}]" if len(slots) > 1 else parameter for i, slot in enumerate(slots)})
    return [keys[slot] for slot in trace.slots]


def _part_shapes(slot: Slot) -> list[Shape]:
    rank = None if slot.shape is None else len(slot.shape)
    if slot.kind == "sparse":
        return [(None, rank), (None,), (rank,)]
    if slot.kind == "ragged":
        return [slot.shape and (None, *slot.shape[slot.parts :]), *[(None,)] * (slot.parts - 1)]
    return [slot.shape] * slot.parts


def _grouped(slots: Sequence[Slot], edges: Sequence[Output]) -> Iterator[Edges]:
    remaining = iter(edges)
    for slot in slots:
        yield composed(slot.kind, list(itertools.islice(remaining, slot.parts)))
