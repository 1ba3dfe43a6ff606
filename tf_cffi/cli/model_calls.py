"""Turns the options of `options.add_call_options` into a loaded model and a call of it."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..core import nest
from ..core.graph import dependencies
from ..core.graph.graph import Graph
from ..core.operands.target import TensorLike
from ..core.session.plan import resolve
from ..models.composite import Edges
from ..models.inspecting.named_runs import resolve_names
from ..models.inspecting.outline import Outline
from ..models.inspecting.sample_inputs import Sampler
from ..models.loading import load
from ..models.model import Model
from ..models.signature import ResultDict, Signature
from ..models.stored_model import read_model
from . import input_values
from .options import load_options


class Call(NamedTuple):
    signature: Signature
    inputs: dict[str, TensorLike]

    def run(self) -> ResultDict:
        return self.signature(**self.inputs)

    def frozen(self) -> Call:
        """The same call in a session of its own. The old one is closed, and other signatures play no part."""
        from ..models.freezing import frozen_model

        with Model(self.signature.session, {"call": self.signature}, self.signature.optimizer) as model:
            return Call(frozen_model(model).default_signature, self.inputs)


def load_model(arguments: argparse.Namespace) -> Model:
    model = load(arguments.model, **load_options(arguments))
    for name in arguments.init:
        model.run(name)
    return model


def _element(graph: Graph, name: str, role: str) -> Any:
    """A node stands for its first output, if it has one."""
    outputs = getattr(graph.as_graph_element(name), "outputs", None)
    return resolve(graph, outputs[0].name if outputs else name, role)


def _stored(graph: Graph, name: str) -> Any:
    """What the stored graph fetches for the name, or else the name."""
    try:
        return _element(graph, name, "fetch")
    except (KeyError, ValueError):
        return name


def chosen_signature(model: Model, arguments: argparse.Namespace) -> Signature:
    """A new signature that has the outputs that `--signature` and `--fetch` ask for."""
    try:
        base = model.default_signature if arguments.signature is None else model.signatures[arguments.signature]
    except ValueError:
        if not arguments.fetch:
            if not model.signatures and model.functions:
                raise ValueError(
                    "The model has no signature. Call its functions, which `tf-cffi show` lists, "
                    "from Python: tf.load(path).functions[name]"
                ) from None
            choice = f"--signature, one of: {', '.join(model.signatures)}" if model.signatures else "--fetch"
            raise ValueError(f"The model does not say what to compute. Give {choice}") from None
        base = Signature("of the fetches", model.session, {}, {})
    outputs, is_inside = {}, False
    if arguments.fetch:
        names = [base.outputs[name] if name in base.outputs else _stored(model.graph, name) for name in arguments.fetch]
        if is_inside := any(isinstance(name, str) for name in names):
            owner, names, _ = resolve_names(model, arguments.signature, names, ())
            base = owner or base
        outputs = dict(zip(arguments.fetch, names, strict=True))
    signature = Signature(
        base.name,
        model.session,
        base.inputs,
        outputs or base.outputs,
        base.defaults,
        [] if outputs else base.targets,
        optimizer=None if is_inside else model.optimizer,
    )
    return signature.checked if arguments.check_numerics else signature


def prepare_call(model: Model, arguments: argparse.Namespace) -> Call:
    signature = chosen_signature(model, arguments)

    def edges_of(key: str) -> Edges:
        if key not in signature.inputs:
            with contextlib.suppress(KeyError, ValueError, TypeError):
                signature.inputs[key] = _element(model.graph, key, "feed")
        if key not in signature.inputs:
            signature.refuse(f"has no input {key!r}")
        return signature.inputs[key]

    def entries(text: str) -> Iterator[tuple[str, TensorLike]]:
        key, equals, value = text.partition("=")
        if equals and (key in signature.inputs or not os.path.isfile(text)):
            yield key, input_values.read_value(key, value, edges_of(key))
        elif input_values.names_file(text) and isinstance(contents := input_values.read_file(text), dict):
            yield from contents.items()
        else:
            signature.refuse(
                f"takes --input KEY=VALUE, or a .npz or .json file of named values, not {text[:60]!r} "
                "(`run` takes a CSV file or a list of examples as --rows)"
            )

    inputs: dict[str, TensorLike] = {}
    for key, value in (entry for text in arguments.input for entry in entries(text)):
        if key in inputs:
            raise ValueError(f"The input {key!r} is given twice")
        inputs[key] = input_values.fitted(key, value, edges_of(key))
    return Call(signature, inputs)


def make_up_inputs(call: Call, arguments: argparse.Namespace) -> dict[str, str]:
    """Adds to the call the inputs that it needs and lacks, and describes them."""
    signature = call.signature
    fed = set(nest.flatten([signature.inputs[key] for key in call.inputs]))
    needed = set(dependencies.needed_ops(nest.flatten([signature.outputs, signature.targets]), fed))
    outline = Outline(read_model(arguments.model, arguments.allow_code).choose(arguments.tags))
    entry = outline.entry(arguments.signature, [])
    sampler, made_up = Sampler(lambda: outline, entry, arguments.batch), {}
    for key, port in entry.inputs.items():
        edges = nest.flatten(signature.inputs.get(key, ()))
        if not port.optional and any(edge.op in needed and edge not in fed for edge in edges):
            fed.update(edges)
            value = call.inputs[key] = sampler.value(key)
            made_up[key] = f"{port.dtype} {list(value.shape)}" if port.kind == "dense" else f"{port.kind} {port.dtype}"
    return made_up
