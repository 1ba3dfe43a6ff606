"""A model's named entry points."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..core import nest
from ..core.composite_values import RaggedValue, SparseValue, parts_like
from ..core.function_calls import referenced_names
from ..core.graph import dependencies
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.native.protos import Message
from ..core.opdefs import traits
from ..core.operands import scopes
from ..core.operands.conversion import operands_in
from ..core.operands.target import TensorLike
from ..core.session.plan import RunSettings
from ..core.session.preparing import Runner, prepare
from ..core.session.run_buffers import feed_array
from ..core.session.session import Session, run_settings
from ..core.tensor import Tensor
from ..graphdef.inspection import PSEUDO_SIGNATURES, signature_function
from .composite import Edges, composed
from .optimizing.optimizer import Optimizer

if TYPE_CHECKING:
    from .inspecting.interior import Interior
    from .inspecting.profiling import SignatureProfile

# NumPy values by key: arrays, scalars, bytes, or SparseValues or RaggedValues of arrays.
ResultDict = dict[str, Any]
_MAX_KEY_ORDERS = 64
_traced_body, _tapes = scopes.body.get, scopes.recorders.get


class Signature:
    """Takes inputs by keyword and gives a dict of NumPy values or, in a graph, a trace or a tape, of operands.

    `inputs` and `outputs` map each key to its Output, or to a SparseValue or RaggedValue of Outputs.
    `targets` are operations that each call runs for their effects.
    """

    def __init__(
        self,
        name: str,
        session: Session,
        inputs: Mapping[str, Edges],
        outputs: Mapping[str, Edges],
        defaults: Mapping[str, TensorLike] | None = None,
        targets: Iterable[Operation] = (),
        method_name: str = "",
        optimizer: Optimizer | None = None,
    ) -> None:
        self.name, self.inputs, self.outputs = name, dict(inputs), dict(outputs)
        self.defaults, self.targets = dict(defaults or {}), list(targets)
        self.method_name = method_name  # which of TensorFlow Serving's APIs may call it
        self.session = session
        self.optimizer = optimizer
        self._checks_numerics = False
        self._calls: dict[tuple[str, ...], Callable[..., ResultDict]] = {}
        self._applications: dict[tuple[str, ...], Callable[..., ResultDict]] = {}

    @classmethod
    def from_proto(cls, name: str, session: Session, proto: Message, optimizer: Optimizer | None) -> Signature:
        """Dtypes and shapes come from the graph, as those in a SignatureDef can be wrong."""
        inputs, outputs = (
            {key: _edges(session.graph, infos[key]) for key in sorted(infos)} for infos in (proto.inputs, proto.outputs)
        )
        defaults = {key: Tensor.from_proto(value) for key, value in proto.defaults.items() if key in inputs}
        return cls(name, session, inputs, outputs, defaults, method_name=proto.method_name, optimizer=optimizer)

    def __call__(self, /, *positional: TensorLike, **inputs: TensorLike) -> ResultDict:
        if positional:
            inputs = self.named(positional, inputs)
        keys = tuple(inputs)
        call = self._calls.get(keys)
        if _traced_body() or _tapes() or (call is None and _has_graph_value(inputs)):
            return self._apply(inputs)
        try:
            return (call or self._new_call(keys))(inputs.values())
        except TypeError:  # looking only now costs a call on values nothing
            if not _has_graph_value(inputs):
                raise
        return self._apply(inputs)

    def _apply(self, inputs: Mapping[str, TensorLike]) -> ResultDict:
        """Adds the signature's ops to a graph or a trace, or runs them under a tape."""
        from .lending.applying import Application  # most programs never need it

        if (keys := tuple(inputs)) not in self._applications:
            self._applications[keys] = self._prepare(keys, functools.partial(Application, self.session))
        return self._applications[keys](inputs.values())

    def call(self, inputs: TensorLike, *, timeout: float | None = None) -> ResultDict:
        """Takes the inputs as one dict, DataFrame or value, which leaves room for options. `timeout` is in seconds."""
        if timeout is None:
            return self(inputs)
        named = self.named((inputs,), {})
        call = self._calls.get(tuple(named)) or self._new_call(tuple(named))
        return call(named.values(), run_settings(b"", timeout))

    def named(self, positional: tuple[TensorLike, ...], keywords: Mapping[str, TensorLike]) -> dict[str, TensorLike]:
        """The inputs by key, for a call with a positional argument."""
        if not keywords and len(positional) == 1:
            if len(self.inputs) == 1 and not hasattr(positional[0], "keys"):
                return dict.fromkeys(self.inputs, positional[0])
            from .columns import named_inputs  # a plain call does not need it

            if (named := named_inputs(self.inputs, positional[0])) is not None:
                return named
        self.refuse("takes its inputs by keyword, or as one dict or DataFrame")

    def _new_call(self, keys: tuple[str, ...]) -> Callable[..., ResultDict]:
        if len(self._calls) >= _MAX_KEY_ORDERS:
            self._calls.clear()
        runner = self.optimizer.prepare if self.optimizer else functools.partial(prepare, self.session.connection)
        call = self._prepare(keys, runner)
        if self._checks_numerics:
            from .inspecting.numerics import checked_call  # most programs never need it

            call = checked_call(self, keys)
        self._calls[keys] = call
        return call

    def profile(self, /, *positional: TensorLike, **inputs: TensorLike) -> SignatureProfile:
        """Makes the call twice, and gives the rewrites in use and the time that each op took the second time."""
        from .inspecting.profiling import profile_call  # most programs never need it

        self(*positional, **inputs)
        return profile_call(self, self.named(positional, inputs) if positional else inputs)

    def check_numerics(self, /, *positional: TensorLike, **inputs: TensorLike) -> ResultDict:
        """Makes the call, and raises `NonFiniteError` with the origin of any NaN, or of an infinity in an output."""
        return self.checked(*positional, **inputs)

    @functools.cached_property
    def checked(self) -> Signature:
        """The same signature, with each call made as by `check_numerics`."""
        twin = Signature(self.name, self.session, self.inputs, self.outputs, self.defaults, self.targets)
        twin.interior, twin._checks_numerics = self.interior, True
        return twin

    @functools.cached_property
    def interior(self) -> Interior:
        """Its ops, with the function calls opened."""
        from .inspecting.interior import Interior  # most programs never need it

        return Interior(self.session, nest.flatten([self.outputs, self.targets]))

    def refuse(self, problem: str) -> NoReturn:
        listed = ", ".join(f"{key} ({_describe(edges)})" for key, edges in self.inputs.items()) or "none"
        raise TypeError(f"The signature {self.name!r} {problem}. Its inputs are: {listed}")

    def _prepare(self, keys: tuple[str, ...], runner: Callable[..., Runner]) -> Callable[..., ResultDict]:
        if unknown := [key for key in keys if key not in self.inputs]:
            self.refuse(f"has no input {', '.join(map(repr, unknown))}")
        given = set(nest.flatten([self.inputs[key] for key in keys]))
        defaults = {key: value for key, value in self.defaults.items() if self.inputs[key] not in given}
        templates = [(key, self.inputs[key]) for key in (*keys, *defaults)]
        # Several keys can name one edge, which takes one value.
        keys_of: dict[Output, list[str]] = {}
        for key, template in templates:
            for edge in nest.flatten(template):
                keys_of.setdefault(edge, []).append(key)
        fetches = [*nest.flatten(self.outputs), *self.targets]
        self._require_inputs(fetches, keys_of)
        labels = [f"the input {names[0]!r} ({edge.name})" for edge, names in keys_of.items()]
        run = runner(fetches, list(keys_of), labels)
        outputs, output_keys = self.outputs, tuple(self.outputs)
        is_dense = all(isinstance(edges, Output) for edges in (*self.inputs.values(), *outputs.values()))
        if is_dense and len(keys_of) == len(keys) and not defaults:
            return lambda values, settings=None: dict(zip(output_keys, run(values, settings)))  # noqa: B905

        edges = nest.flatten([template for _, template in templates])
        is_flat = all(isinstance(output, Output) for output in outputs.values())

        def call(values: Collection[TensorLike], settings: RunSettings | None = None) -> ResultDict:
            parts: list[TensorLike] = []
            for (key, template), value in zip(templates, (*values, *defaults.values()), strict=True):
                parts += parts_like(template, value, key)
            results = run(parts if len(edges) == len(keys_of) else _one_for_each(edges, parts, keys_of), settings)
            return dict(zip(output_keys, results)) if is_flat else nest.pack(outputs, results)  # noqa: B905

        return call

    def _require_inputs(self, fetches: list[Output | Operation], fed: Collection[Output]) -> None:
        """An input may be left out if the graph has a default for it or computes it, or if no output depends on it."""
        omitted = {key: [edge for edge in nest.flatten(edges) if edge not in fed] for key, edges in self.inputs.items()}
        if not any(omitted.values()):
            return
        needed = set(dependencies.needed_ops(fetches, fed))
        missing = [key for key, edges in omitted.items() if _are_required([e for e in edges if e.op in needed], fed)]
        if missing:
            self.refuse(f"is missing the input {', '.join(map(repr, missing))}")

    def __reduce__(self) -> tuple[Any, ...]:
        from .pickling import reduced

        return reduced(self.session, "signatures", self.name)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{key}: {_describe(edges)}" for key, edges in side.items())
            for side in (self.inputs, self.outputs)
        )
        return f"<Signature {self.name}({inputs}) -> {{{outputs}}}>"


def _are_required(edges: list[Output], fed: Collection[Output]) -> bool:
    """For the parts of one input. A constant or an iterator that was exported as an input is no default."""
    sources = dependencies.needed_ops(edges, fed)
    if any(op.type in traits.PLACEHOLDERS for op in sources):
        return True
    is_computed = any(edge in fed for op in sources for edge in op.inputs)
    return not is_computed and any(edge.op.type != "PlaceholderWithDefault" for edge in edges)


def _one_for_each(
    edges: list[Output], parts: list[TensorLike], keys_of: Mapping[Output, list[str]]
) -> Collection[TensorLike]:
    feeds: dict[Output, TensorLike] = {}
    for edge, part in zip(edges, parts, strict=True):
        if feeds.setdefault(edge, part) is not part and not _same(edge, feeds[edge], part):
            raise ValueError(f"The inputs {keys_of[edge]} are one tensor, but were given different values")
    return feeds.values()


def _same(edge: Output, first: TensorLike, second: TensorLike) -> bool:
    alike = type(first) is type(second) is np.ndarray and first.dtype is second.dtype and first.shape == second.shape
    if alike and first.tobytes() == second.tobytes():  # much quicker than converting and comparing small arrays
        return True
    return np.array_equal(feed_array(edge, first), feed_array(edge, second), equal_nan=edge.dtype.is_floating)


def _describe(edges: Edges) -> str:
    if isinstance(edges, Output):
        return f"{edges.dtype.name} {'of any shape' if edges.static_shape is None else list(edges.static_shape)}"
    if isinstance(edges, SparseValue):
        return f"sparse {edges.values.dtype.name}"
    return f"ragged {nest.flatten(edges)[0].dtype.name}" if isinstance(edges, RaggedValue) else "composite"


def _edges(graph: Graph, info: Message) -> Edges:
    kind = info.WhichOneof("encoding")
    if kind == "coo_sparse":
        sparse = info.coo_sparse
        names = sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name
        return SparseValue(*map(graph.get_tensor_by_name, names))
    if kind != "composite_tensor":
        return graph.get_tensor_by_name(info.name if ":" in info.name else f"{info.name}:0")
    spec = info.composite_tensor.type_spec
    parts = [_edges(graph, component) for component in info.composite_tensor.components]
    kinds = {spec.SPARSE_TENSOR_SPEC: "sparse", spec.RAGGED_TENSOR_SPEC: "ragged"}
    return composed(kinds.get(spec.type_spec_class, "composite"), parts)


class Signatures(dict[str, Signature]):
    def __init__(self, signatures: Mapping[str, Signature]) -> None:
        super().__init__(signatures)
        # Why each of the model's other signatures cannot be called.
        self.broken: dict[str, str] = dict(signatures.broken) if isinstance(signatures, Signatures) else {}

    def __missing__(self, name: str) -> NoReturn:
        if name in self.broken:
            raise ValueError(f"The model's signature {name!r} does not fit its graph: {self.broken[name]}")
        raise KeyError(f"The model has no signature {name!r}. It has: {', '.join(self) or 'none'}")


def read_signatures(session: Session, meta_graph: Message, optimizer: Optimizer | None) -> Signatures:
    """Exporters do not check signatures, so one that names an absent tensor leaves the others usable."""
    signatures = Signatures({})
    for name in sorted(meta_graph.signature_def.keys() - PSEUDO_SIGNATURES):
        try:
            signature = signatures[name] = Signature.from_proto(
                name, session, meta_graph.signature_def[name], optimizer
            )
        except (KeyError, ValueError) as error:
            signatures.broken[name] = error.args[0]
            continue
        if not signature.outputs and (function := signature_function(meta_graph.object_graph_def, name)):
            callers = [node.name for node in meta_graph.graph_def.node if function in referenced_names(node)]
            signature.targets = [session.graph.get_operation_by_name(caller) for caller in callers[:1]]
    return signatures


def _has_graph_value(inputs: Mapping[str, TensorLike]) -> bool:
    return any(not operand.target.is_eager for operand in operands_in(inputs.values()))
