"""A model as Graphviz source: a box for each name scope, between its inputs and its outputs."""

from __future__ import annotations

import collections
import html
import itertools
import math
import re
from collections.abc import Iterable

from ..core import shapes
from ..core.opdefs import traits
from ..graphdef.edges import source_name
from ..graphdef.inner_names import LEVEL
from ..models.inspecting.flow import Flow, Step, downstream, upstream
from ..models.inspecting.outline import Entry, Outline, Port, Spec, dtype_name
from .terminal import printable, shape_text

Path = tuple[str, ...]

_TOO_FEW_BOXES, _ENOUGH_BOXES, _TOO_MANY_BOXES = 3, 8, 46
_LINE = re.compile(r".{1,50}$|.{1,50}(?:/|, )|.{50}")
_PLUMBING = frozenset({"Cast", "ExpandDims", "Pack", "Reshape", "Shape", "Squeeze", "StridedSlice", "Switch"})
_HEAVY = re.compile(r"Conv[123]D|Depthwise|MatMul|Einsum|While|Gather|LSTM|RNN")
_HEADER = """digraph model {
  graph [ranksep=0.3, nodesep=0.3, pad=0.2];
  node [shape=box, style="rounded,filled", color="#8a94a0", fontname=Helvetica, fontsize=11, height=0.3];
  edge [color="#66707a", fontcolor="#66707a", fontname=Helvetica, fontsize=9, arrowsize=0.7];"""
_INPUT_COLOR, _OUTPUT_COLOR, _HEAVY_COLOR, _PLAIN_COLOR = "#d3efd3", "#ffe2bd", "#d6e6fa", "#f4f5f7"


class Diagram:
    """Holds what lies between the inputs and the outputs. Weights count towards the boxes that use them."""

    def __init__(self, outline: Outline, signature: str | None, fetches: list[str]) -> None:
        whole = outline.entry(signature, [])
        inner = [name for name in fetches if name not in whole.outputs and source_name(name) not in outline.nodes]
        entry = outline.entry(signature, [name for name in fetches if name not in inner])
        if not entry.outputs:
            raise ValueError("There are no evident outputs to draw: name some with --fetch")
        inputs, outputs = entry.tensor_names()
        self._flow = Flow(outline, inputs, [*outputs, *(whole.tensor_names()[1] if inner else ())])
        ends = self._flow.ends
        if inner:
            ends.update({name: self._flow.find(name) for name in inner})
            ports = {name: Port("dense", [Spec(name, "", ends[name].shape)]) for name in inner}
            entry = Entry(entry.inputs, {name: (entry.outputs | ports)[name] for name in fetches})
            outputs = entry.tensor_names()[1]
        self._entry = entry
        needed = upstream([ends[name] for name in outputs])
        fed = {ends[name] for name in inputs} & set(needed)
        sources = [step for step in needed if step in fed or step.node.op in traits.PLACEHOLDERS]
        shown = {*downstream(sources or needed), *[ends[name] for name in outputs]}
        self._shown = shown & set(needed)
        names = {step: step.name for step in reversed(needed) if step in shown and step not in fed}
        scopes = {name.rpartition("/")[0] for name in names.values()}
        # The last op of a scope often takes the scope's name, and belongs inside it.
        paths = {
            step: tuple(LEVEL.findall(f"{name}/{step.node.op}" if name in scopes else name))
            for step, name in names.items()
        }
        shared = len(_shared_scope(paths.values()))
        self._paths = {step: path[shared:] for step, path in paths.items()}
        self.max_depth = max(map(len, self._paths.values()), default=1)

    def _boxes(self, depth: int) -> dict[Path | Step, list[Step]]:
        boxes: dict[Path | Step, list[Step]] = collections.defaultdict(list)
        for step, path in self._paths.items():
            # Ops from different calls can have one name, and are still different ops.
            boxes[path[:depth] if len(path) > depth else step].append(step)
        return boxes

    def readable_depth(self) -> int:
        """The first level with enough boxes to tell something, unless those are too many to read."""
        for depth in range(1, self.max_depth):
            count, next_count = len(self._boxes(depth)), len(self._boxes(depth + 1))
            if count >= _ENOUGH_BOXES or (count > _TOO_FEW_BOXES and next_count >= _TOO_MANY_BOXES):
                return depth
        return self.max_depth

    def to_dot(self, depth: int) -> str:
        lines = [_HEADER]
        box_of: dict[Step, str] = {}
        edges: dict[tuple[str, str], set[Step]] = collections.defaultdict(set)
        for number, (key, port) in enumerate(self._entry.inputs.items()):
            if steps := [step for step in self._steps(port) if step in self._shown and step not in box_of]:
                box_of |= dict.fromkeys(steps, f"input{number}")
                lines.append(_box(f"input{number}", _port_label(key, port), _INPUT_COLOR))
        for number, steps in enumerate(self._boxes(depth).values()):
            box_of |= dict.fromkeys(steps, f"box{number}")
            paths = [self._paths[step] for step in steps]
            title = "".join(_shared_scope(paths) if len(paths[0]) > depth else paths[0]).rstrip("/_")
            color = _HEAVY_COLOR if any(_HEAVY.search(step.node.op) for step in steps) else _PLAIN_COLOR
            lines.append(_box(f"box{number}", [title, *self._summary(title, steps)], color))
        for step in self._paths:
            for source in step.inputs:
                if source in box_of and box_of[source] != box_of[step]:
                    edges[box_of[source], box_of[step]].add(source)
        for number, (key, port) in enumerate(self._entry.outputs.items()):
            lines.append(_box(f"output{number}", _port_label(key, port), _OUTPUT_COLOR))
            edges.update({(box_of[step], f"output{number}"): set() for step in self._steps(port)})
        for (tail, head), sources in edges.items():
            shape = next(iter(sources)).shape if len(sources) == 1 and tail.startswith("box") else None
            label = f' [label=" {"x".join("?" if size is None else str(size) for size in shape)}"]' if shape else ""
            lines.append(f"  {tail} -> {head}{label};")
        return "\n".join([*lines, "}\n"])

    def _steps(self, port: Port) -> list[Step]:
        return [self._flow.ends[part.name] for part in port.parts]

    def _summary(self, title: str, steps: list[Step]) -> list[str]:
        counts = collections.Counter(step.node.op for step in steps)
        ranked = sorted(counts, key=lambda op: (not _HEAVY.search(op), op in _PLUMBING, -counts[op]))
        listed = [op if counts[op] == 1 else f"{counts[op]} {op}" for op in ranked[:3]]
        if others := sum(counts[op] for op in ranked[3:]):
            listed.append(f"{others} more")
        hidden = upstream([source for step in steps for source in step.inputs if source not in self._shown])
        weights = sum(map(_weight_count, hidden))
        counted = f"{weights:,} weights" if weights > 1 else ""
        return [text for text in (", ".join(listed), counted) if text not in ("", title)]


def _shared_scope(paths: Iterable[Path]) -> list[str]:
    levels = zip(*[path[:-1] for path in paths], strict=False)
    return [names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels)]


def _weight_count(step: Step) -> int:
    """The size of a variable, or of a constant that looks like a frozen one."""
    op, shape = step.node.op, step.shape
    is_frozen = op == "Const" and bool(shape) and "float" in dtype_name(step.node.attr["dtype"].type)
    return math.prod(shape) if (is_frozen or op in traits.VARIABLES) and shapes.is_known(shape) else 0


def _port_label(key: str, port: Port) -> list[str]:
    return [key, f"{port.kind} {port.dtype} {shape_text(port.shape)}".removeprefix("dense ")]


def _box(identifier: str, label: list[str], color: str) -> str:
    """Names appear only in labels, and there as escaped text."""
    title, *details = ([_escaped(line) for line in _LINE.findall(printable(text)[:200])] or [" "] for text in label)
    cells = [f"<b>{line}</b>" for line in title]
    cells += [f'<font point-size="9">{line}</font>' for lines in details for line in lines]
    rows = "".join(f"<tr><td>{cell}</td></tr>" for cell in cells)
    table = f'<table border="0" cellspacing="0" cellpadding="1">{rows}</table>'
    return f'  {identifier} [label=<{table}>, fillcolor="{color}"];'


def _escaped(text: str) -> str:
    return html.escape(text).replace("\\", "\\\\")  # Graphviz expands `\N` and the like even in HTML labels
