"""The facts that `show` prints, as plain data."""

from __future__ import annotations

import collections
import keyword
from typing import Any

from ..core.native.protos import Message
from ..core.opdefs import traits
from ..graphdef import inspection
from ..graphdef.edges import source_name
from ..graphdef.library import bodies_of, functions_of
from ..graphdef.object_graph import function_paths
from ..models.functions.traces import traces_of
from ..models.inspecting.outline import Entry, Outline, Port
from ..models.inspecting.sample_inputs import Sampler
from ..models.stored_model import StoredModel

Facts = dict[str, Any]  # an object of JSON


def report(stored: StoredModel, path: str, tags: list[str] | None) -> Facts:
    chosen = stored.meta_graphs if tags is None else [stored.choose(tags)]
    kind, file = ("Keras model", stored.keras_file) if stored.keras_file else (stored.kind, stored.path)
    return {"kind": kind, "path": file, "graphs": [_graph(stored, path, item) for item in chosen]}


def _graph(stored: StoredModel, path: str, meta_graph: Message) -> Facts:
    outline, tags = Outline(meta_graph), sorted(meta_graph.meta_info_def.tags)
    functions = functions_of(outline.graph_def)
    bodies = bodies_of(outline.graph_def)
    counts = collections.Counter(node.op for nodes in bodies for node in nodes if node.op not in functions)
    keys = {item.node: item.key for item in inspection.restored_variables(outline.graph_def.node, functions)}
    variables = sorted(outline.variable(node) for node in outline.nodes.values() if node.op in traits.VARIABLES)
    permission = ", allow_code=True" * stored.allows_code
    opening = [
        "import numpy as np, tf_cffi as tf",
        f"model = tf.load({path!r}{f', tags={tags}' if len(stored.meta_graphs) > 1 else ''}{permission})",
    ]
    if stored.variables is None and (initializers := _initializers(outline, [spec.name for spec in variables])):
        opening.append(f"model.run({initializers})  # the file holds no trained values")
    signatures = {name: _entry(outline, outline.signature(name), opening, name) for name in outline.signature_names}
    objects = meta_graph.object_graph_def
    saved = {name: list(map(str, traces_of(objects, index))) for name, index in function_paths(objects).items()}
    return {
        "tags": tags,
        "tensorflow_version": meta_graph.meta_info_def.tensorflow_version or None,
        "signatures": signatures,
        "default_signature": outline.default_name,
        "saved_functions": saved,
        "likely": None if signatures or saved else _entry(outline, outline.guess(), opening, None),
        "variables": [{**spec._asdict(), "checkpoint_key": keys.get(spec.name)} for spec in variables],
        "assets": sorted({asset.filename for asset in inspection.asset_files(meta_graph)}),
        "functions": len(functions),
        "ops": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
    }


def _initializers(outline: Outline, variables: list[str]) -> list[str]:
    assignments = [name for variable in variables if (name := f"{variable}/Assign") in outline.nodes]
    for node in outline.graph_def.node if assignments else ():
        if node.op == "NoOp" and set(map(source_name, node.input)) == set(assignments):
            return [node.name]
    return assignments


def _entry(outline: Outline, entry: Entry, opening: list[str], signature: str | None) -> Facts:
    inputs, outputs = ({key: _port(port) for key, port in side.items()} for side in entry)
    can_call = signature is not None or outputs
    call = "\n".join([*opening, *_call(outline, entry, signature)]) if can_call else None
    return {"inputs": inputs, "outputs": outputs, "call": call}


def _port(port: Port) -> Facts:
    tensors = [part.name for part in port.parts]
    return {"kind": port.kind, "dtype": port.dtype, "shape": port.shape, "tensors": tensors, "optional": port.optional}


def _call(outline: Outline, entry: Entry, signature: str | None) -> list[str]:
    sampler = Sampler(lambda: outline, entry)
    sources = {key: _source(sampler.sample(port)) for key, port in entry.inputs.items() if not port.optional}
    if signature is None:
        start = f"model.run({[port.parts[0].name for port in entry.outputs.values()]}, {{"
        items, end = [f"{entry.inputs[key].parts[0].name!r}: {source}" for key, source in sources.items()], "})"
    else:
        start = "model(" if signature == outline.default_name else f"model.signatures[{signature!r}]("
        items, end = [_keyword_argument(key, source) for key, source in sources.items()], ")"
    line = f"outputs = {start}{', '.join(items)}{end}"
    return [line] if len(line) <= 100 else [f"outputs = {start}", *[f"    {item}," for item in items], end]


def _source(sample: object) -> str:
    if not isinstance(sample, tuple) or type(sample) is tuple:
        return repr(sample)
    return f"tf.{type(sample).__name__}({', '.join(map(_source, sample))})"


def _keyword_argument(key: str, source: str) -> str:
    is_name = key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
    return f"{key}={source}" if is_name else f"**{{{key!r}: {source}}}"
