"""Finds where the NaNs and infinities of a call come from."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...core import nest
from ...core.composite_values import parts_like
from ...core.dtypes import DType
from ...core.graph import dependencies
from ...core.graph.operation import Operation, Output
from ...core.opdefs import traits
from ...core.operands.target import TensorLike
from ...core.session.plan import RunSettings
from ...core.session.preparing import prepare
from ...core.traversal import reachable
from ...errors import NonFiniteError
from ...graphdef.flat_graph import IDENTITIES, FlatGraph
from ...graphdef.inner_names import shown_name
from .interior import import_beside, kind_of_enclosure, ops_in_order, stand_in, within_old_control_flow
from .loop_probes import Culprit, find_within
from .tensor_summaries import TensorSummary, add_summary, can_be_summarized, may_be_non_finite

if TYPE_CHECKING:
    from ..signature import ResultDict, Signature

_NAN = "NaN"
_ENDS_OLD_CONTROL_FLOW = ("Exit", "RefExit", "Merge", "RefMerge")
_MAX_INPUTS_SHOWN = 8


class _Cause(NamedTuple):
    """Of two that could explain a value, the lesser counts."""

    is_mask: bool  # nothing but -inf and one other value, as is added to attention scores
    position: int
    origin: Output  # the first tensor that was not finite
    first_nan: Output | None  # where its infinity turned into a NaN


def checked_call(signature: Signature, keys: Sequence[str]) -> Callable[..., ResultDict]:
    """For keys that the signature has accepted. It takes their values, and raises `NonFiniteError`."""
    given = [signature.inputs[key] for key in keys]
    defaults = {key: value for key, value in signature.defaults.items() if signature.inputs[key] not in given}
    check = _Check(signature, [*keys, *defaults])
    return lambda values, settings=None: check.run(dict(zip(keys, values, strict=True)) | defaults, settings)


class _Check:
    """One call of a signature, with its function calls opened and a summary of every tensor."""

    def __init__(self, signature: Signature, keys: Collection[str]) -> None:
        self._session, self._graph = signature.session, signature.session.graph
        counterpart = signature.interior.counterpart
        self._inputs = {key: nest.map_structure(counterpart, signature.inputs[key]) for key in keys}
        self._keys = {edge: key for key, edges in self._inputs.items() for edge in nest.flatten(edges)}
        self._outputs = nest.map_structure(counterpart, signature.outputs)
        self._targets = list(map(counterpart, signature.targets))
        ops = dependencies.needed_ops(nest.flatten([self._outputs, self._targets]), self._keys)
        self._ops, hidden = ops_in_order(ops), within_old_control_flow(ops)
        edges = [*self._keys, *[edge for op in self._ops if op not in hidden for edge in _results(op, self._keys)]]
        self._dtypes = {edge: dtype for edge in edges if can_be_summarized(dtype := _value_dtype(edge))}
        self._fetches = self._outputs, self._targets, self._add_summaries()
        labels = [f"the input {key!r}" for key in self._keys.values()]
        self._run = prepare(self._session.connection, nest.flatten(self._fetches), list(self._keys), labels)

    def _add_summaries(self) -> list[Output]:
        added, input_map = FlatGraph([]), dict[str, Output | Operation]()
        names = []
        for index, (edge, dtype) in enumerate(self._dtypes.items()):
            value = stand_in(added, f"value{index}", edge, input_map)
            if edge.op.type == "VarHandleOp":
                value = added.add(f"read{index}", "ReadVariableOp", [value], dtype=dtype).output
            names.append(add_summary(added, value, dtype, f"summary{index}").node)
        prefix = import_beside(self._graph, added, input_map, "summaries") if names else ""
        return [self._graph.get_tensor_by_name(f"{prefix}{name}:0") for name in names]

    def run(self, inputs: Mapping[str, TensorLike], settings: RunSettings | None) -> ResultDict:
        feeds: dict[Output, TensorLike] = {}
        for key, edges in self._inputs.items():
            feeds.update(zip(nest.flatten(edges), parts_like(edges, inputs[key], key), strict=True))
        results: ResultDict
        results, _, rows = nest.pack(self._fetches, self._run(feeds.values(), settings))
        summaries = {
            edge: TensorSummary.from_figures(self._name(edge), dtype, row)
            for (edge, dtype), row in zip(self._dtypes.items(), rows, strict=True)
        }
        if any(summary.faults for summary in summaries.values()):
            self._blame(summaries, feeds)
        return results

    def _name(self, edge: Output) -> str:
        """Of the tensor that this one merely hands on."""
        while edge not in self._keys and edge.op.type in (*IDENTITIES, "ReadVariableOp"):
            edge = edge.op.inputs[edge.index]
        return self._keys.get(edge) or shown_name(edge.name.removesuffix(":0"))

    def _sources(self, edge: Output) -> tuple[list[Output], list[Operation]]:
        """The summarized edges that an edge is computed from, and the ops on the way, the nearest first."""

        def inputs_of(item: Output) -> Sequence[Output]:
            if item in self._keys or (item is not edge and item in self._dtypes):
                return ()
            return [item.op.inputs[item.index]] if item.op.type == "IdentityN" else item.op.inputs

        passed = reachable([edge], inputs_of)
        sources = [item for item in passed[1:] if item in self._dtypes]
        return sources, [edge.op, *[item.op for item in passed if item not in self._dtypes]]

    def _causes(self, summaries: Mapping[Output, TensorSummary]) -> dict[Output, dict[str, _Cause]]:
        """For each tensor that is not finite, the cause of each kind of value."""
        causes: dict[Output, dict[str, _Cause]] = collections.defaultdict(dict)
        for position, (edge, summary) in enumerate(summaries.items()):
            given = [causes.get(source, {}) for source in self._sources(edge)[0]] if summary.faults else []
            for kind in summary.faults:
                is_mask = kind == "-inf" and summary.minimum == summary.maximum
                own = _Cause(is_mask, position, edge, None)
                alike = [known[kind] for known in given if kind in known]
                infinities = [cause for known in given for other, cause in known.items() if other != _NAN]
                if kind == _NAN:
                    inherited = alike or [cause._replace(first_nan=edge) for cause in infinities]
                else:  # an op such as Neg or Abs turns one infinity into the other, but a mask is just added
                    turns_masks = edge.op.type not in ("Add", "AddV2", "Exp") and not edge.op.definition.function_attrs
                    inherited = alike or [cause for cause in infinities if turns_masks or not cause.is_mask]
                causes[edge][kind] = min(inherited, key=lambda cause: cause[:2], default=own)
        return causes

    def _blame(self, summaries: Mapping[Output, TensorSummary], feeds: Mapping[Output, TensorLike]) -> None:
        """Raises for what spoils an output, or else for any NaN, as one can spoil an index or vanish in a maximum."""
        causes = self._causes(summaries)
        spoiled = [
            (cause, f"It reaches the output {key!r}.")
            for key, edges in self._outputs.items()
            for edge in nest.flatten(edges)
            for cause in causes.get(edge, {}).values()
        ] or [
            (known[_NAN], "No output is NaN or infinite, but they may be wrong.")
            for edge, known in causes.items()
            if _NAN in known and edge.op.type != "VarHandleOp" and not _is_filler(summaries, known[_NAN].origin)
        ]
        if not spoiled:
            return
        cause, outcome = min(spoiled, key=lambda pair: (*pair[0][:2], pair[0].first_nan is None))
        origin, first_nan = cause.origin, cause.first_nan
        if first_nan is not None and cause.is_mask and origin.op.type == "Const":  # it was put there on purpose
            outcome = f"The infinity comes from the constant {summaries[origin].name!r}. {outcome}"
            origin, first_nan = first_nan, None
        if first_nan is not None:
            later = self._made_by(first_nan, summaries)
            outcome = f"Then {_action(later)}. {outcome}"
        if source := self._source_kind(origin):
            summary = summaries[origin]
            message = f"The {source} {summary} is not finite. {outcome}"
            raise NonFiniteError(message, source, summary.name, origin.op.type, ())
        culprit, place = self._made_by(origin, summaries), ""
        if enclosure := self._enclosure(origin):
            name, kind = shown_name(enclosure.name), kind_of_enclosure(enclosure.type)
            if inner := find_within(self._session, enclosure, feeds, _NAN in summaries[origin].faults):
                culprit, place = inner, f"In the {kind} {name!r}, "
            else:
                culprit, place = culprit._replace(name=name, op_type=enclosure.type), f"An op inside the {kind} "
        message = f"{place}{_action(culprit)}. {outcome}"
        raise NonFiniteError(message, "op", culprit.name, culprit.op_type, culprit.inputs)

    def _source_kind(self, edge: Output) -> str | None:
        if edge in self._keys:
            return "input"
        return "weight" if edge.op.type in traits.VARIABLES else "constant" if edge.op.type == "Const" else None

    def _enclosure(self, edge: Output) -> Operation | None:
        """The loop or branch whose result the edge is, though it may have come by way of a list."""
        ops = self._sources(edge)[1]
        return next((op for op in ops if op.definition.function_attrs or op.type in _ENDS_OLD_CONTROL_FLOW), None)

    def _made_by(self, edge: Output, summaries: Mapping[Output, TensorSummary]) -> Culprit:
        inputs = tuple(summaries[source] for source in self._sources(edge)[0])
        return Culprit(shown_name(edge.op.name), edge.op.type, summaries[edge], inputs)


def _results(op: Operation, fed: Collection[Output]) -> list[Output]:
    """A batch normalization's later outputs are scratch space, which may hold anything unless it is read."""
    return [edge for edge in op.outputs if edge not in fed and (edge.index == 0 or edge.consumers() or _is_call(op))]


def _is_call(op: Operation) -> bool:
    return op.type == "IdentityN" or bool(op.definition.function_attrs)


def _value_dtype(edge: Output) -> DType:
    dtype: DType = edge.op.get_attr("dtype") if edge.op.type == "VarHandleOp" else edge.dtype
    return dtype if may_be_non_finite(dtype) else edge.dtype


def _is_filler(summaries: Mapping[Output, TensorSummary], origin: Output) -> bool:
    """Whether it is a NaN that the model's author wrote, for a `where` to choose."""
    return origin.op.type == "Const" and summaries[origin].minimum is None


def _action(culprit: Culprit) -> str:
    made = " and ".join(f"{count} {kind}" for kind, count in culprit.result.faults.items())
    inputs = " and ".join(map(str, culprit.inputs[:_MAX_INPUTS_SHOWN])) or "no numbers"
    more = " and more" * (len(culprit.inputs) > _MAX_INPUTS_SHOWN)
    op, shape = f"{culprit.op_type} {culprit.name!r}", list(culprit.result.shape)
    return f"{op} makes {made} in its {shape} result, from {inputs}{more}"
