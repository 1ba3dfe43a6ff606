"""The inputs and outputs of a stored model. The C library is asked only about what the file does not record."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, NamedTuple

from ... import errors
from ...core import dtypes, shapes
from ...core.native.protos import Message
from ...core.opdefs import traits
from ...core.shapes import Shape
from ...core.traversal import reachable
from ...graphdef import inspection
from ...graphdef.edges import Edge, source_name
from ...graphdef.twin_variables import merge_twins

if TYPE_CHECKING:
    from ...core.graph.graph import Graph

_LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21


class Spec(NamedTuple):
    """A tensor of the graph."""

    name: str
    dtype: str
    shape: Shape


class Port(NamedTuple):
    """An input or an output. Its parts are in the order of the SignatureDef."""

    kind: str  # "dense", "sparse", "ragged" or "composite"
    parts: list[Spec]
    optional: bool = False

    @property
    def dtype(self) -> str:
        return self.parts[self.kind == "sparse"].dtype if self.parts else "unknown"

    @property
    def shape(self) -> Shape:
        first = self.parts[0].shape if self.parts else None
        if self.kind == "sparse":
            return (None,) * first[-1] if first and first[-1] else None
        if self.kind == "ragged":
            return first and (None,) * len(self.parts) + first[1:]
        return first if self.kind == "dense" else None


class Entry(NamedTuple):
    """A signature, or the guess that stands in for one."""

    inputs: dict[str, Port]
    outputs: dict[str, Port]

    def tensor_names(self) -> list[list[str]]:
        """Those of the inputs, and those of the outputs."""
        return [[part.name for port in side.values() for part in port.parts] for side in self]


def dtype_name(enum: int) -> str:
    try:
        return dtypes.from_enum(enum).name
    except TypeError:
        return "unknown"


class Outline:
    def __init__(self, meta_graph: Message) -> None:
        if meta_graph.HasField("object_graph_def"):
            merge_twins(meta_graph)
        self.meta_graph, self.graph_def = meta_graph, meta_graph.graph_def
        self.nodes = {node.name: node for node in self.graph_def.node}
        self.signature_names = sorted(meta_graph.signature_def.keys() - inspection.PSEUDO_SIGNATURES)
        self._op_defs = {op_def.name: op_def for op_def in meta_graph.meta_info_def.stripped_op_list.op}

    @property
    def default_name(self) -> str | None:
        if "serving_default" in self.signature_names:
            return "serving_default"
        return self.signature_names[0] if len(self.signature_names) == 1 else None

    def signature(self, name: str) -> Entry:
        if name not in self.signature_names:
            raise KeyError(f"The model has no signature {name!r}. It has: {', '.join(self.signature_names) or 'none'}")
        proto = self.meta_graph.signature_def[name]
        inputs = {key: self._port(proto.inputs[key], key in proto.defaults) for key in sorted(proto.inputs)}
        given = {source_name(part.name) for port in inputs.values() for part in port.parts}
        return Entry(
            {
                key: port._replace(optional=port.optional or self._is_computed(port, given))
                for key, port in inputs.items()
            },
            {key: self._port(proto.outputs[key]) for key in sorted(proto.outputs)},
        )

    def _is_computed(self, port: Port, inputs: set[str]) -> bool:
        """Whether the graph makes this input from the signature's other ones, whose nodes are in `inputs`."""
        own = {source_name(part.name) for part in port.parts}
        others = inputs - own

        def sources(name: str) -> list[str]:
            references = () if name in others else self.nodes[name].input
            return [source for source in map(source_name, references) if source in self.nodes]

        upstream = set(reachable(own, sources))
        return bool(upstream & others) and all(
            self.nodes[name].op not in traits.PLACEHOLDERS for name in upstream - others
        )

    def guess(self) -> Entry:
        inputs, outputs = inspection.likely_inputs(self.graph_def), inspection.likely_outputs(self.graph_def)
        return Entry({name: self.dense(name) for name in inputs}, {name: self.dense(name) for name in outputs})

    def entry(self, signature: str | None, fetches: list[str]) -> Entry:
        """What `--signature` and `--fetch` choose. Where no signature is the default, that is all of them together."""
        if name := signature or self.default_name:
            entry = self.signature(name)
        elif self.signature_names:
            entry = Entry({}, {})
            for name in self.signature_names:
                for merged, side in zip(entry, self.signature(name), strict=True):
                    merged.update({f"{name}: {key}": port for key, port in side.items()})
        else:
            entry = self.guess()
        chosen = {name: entry.outputs.get(name) or self.dense(name) for name in fetches}
        return Entry(entry.inputs, chosen or entry.outputs)

    def dense(self, name: str) -> Port:
        spec = self.spec(name)
        return Port("dense", [spec], self._has_default(spec))

    def _has_default(self, spec: Spec) -> bool:
        node = self.nodes[source_name(spec.name)]
        if node.op != "PlaceholderWithDefault":
            return False
        source = self.nodes.get(source_name(node.input[0]))
        return source is not None and source.op == "Const"

    def _port(self, info: Message, optional: bool = False) -> Port:
        encoding = info.WhichOneof("encoding")
        if encoding == "coo_sparse":
            sparse = info.coo_sparse
            names = sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name
            return Port("sparse", [self.spec(name) for name in names])
        if encoding == "composite_tensor":
            spec = info.composite_tensor.type_spec
            kinds = {spec.SPARSE_TENSOR_SPEC: "sparse", spec.RAGGED_TENSOR_SPEC: "ragged"}
            parts = [part for component in info.composite_tensor.components for part in self._port(component).parts]
            return Port(kinds.get(spec.type_spec_class, "composite"), parts)
        part = self.spec(info.name, info)
        return Port("dense", [part], optional or self._has_default(part))

    def spec(self, name: str, claim: Message | None = None) -> Spec:
        """`claim` is a signature's TensorInfo. Those can be wrong, so it is the last resort."""
        node, index = self.nodes.get(source_name(name)), max(Edge.parse(name).port, 0)
        if node is None:
            raise ValueError(f"The graph has no node {source_name(name)!r}")
        name = f"{node.name}:{index}"
        dtype, shape = self._recorded_dtype(node, index), self._recorded_shape(node, index)
        if (not dtype or shape is None) and self._graph:
            with contextlib.suppress(KeyError):
                edge = self._graph.get_tensor_by_name(name)
                return Spec(name, edge.dtype.name, edge.static_shape)
        if claim is not None:
            dtype, shape = dtype or claim.dtype, claim.tensor_shape if shape is None else shape
        return Spec(name, dtype_name(dtype), None if shape is None else shapes.from_proto(shape))

    def variable(self, node: Message) -> Spec:
        return Spec(node.name, dtype_name(node.attr["dtype"].type), shapes.from_proto(node.attr["shape"].shape))

    def _recorded_dtype(self, node: Message, index: int) -> int:
        if node.op in traits.ANY_PLACEHOLDERS:
            return node.attr["dtype"].type
        op_def = self._op_defs.get(node.op)
        if op_def is None:
            return 0
        attrs = {attr.name: attr.default_value for attr in op_def.attr} | dict(node.attr)
        enums: list[int] = []
        for output in op_def.output_arg:
            if output.type_list_attr:
                enums += attrs[output.type_list_attr].list.type
            else:
                count = min(attrs[output.number_attr].i, index + 1) if output.number_attr else 1
                enums += [output.type or attrs[output.type_attr].type] * count
        return enums[index] if index < len(enums) else 0

    def _recorded_shape(self, node: Message, index: int) -> Message | None:
        recorded = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else ()
        if index < len(recorded) and not recorded[index].unknown_rank:
            return recorded[index]
        if node.op in traits.PLACEHOLDERS and "shape" in node.attr:
            shape = node.attr["shape"].shape
            if shape.dim or self.graph_def.versions.producer > _LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS:
                return shape
            return type(shape)(unknown_rank=True)
        return recorded[index] if index < len(recorded) else None

    @functools.cached_property
    def _graph(self) -> Graph | None:
        """The graph with TensorFlow's inferences, if it can be imported: a custom op may be missing. Nothing runs."""
        with contextlib.suppress(ValueError, ImportError, errors.PermissionDeniedError):
            from ...core.graph.graph import Graph
            from ...graphdef.importing import import_into
            from ..guard import refuse_io_on_import

            refuse_io_on_import(self.graph_def)
            graph = Graph()
            import_into(graph, self.graph_def)
            return graph
        return None
