"""Checks the signatures given to `save`, and writes them as SignatureDefs."""

from __future__ import annotations

from collections.abc import Mapping

from ...core import dtypes, nest, shapes
from ...core.composite_values import RaggedValue, SparseValue
from ...core.graph.graph import Graph
from ...core.graph.operation import Output
from ...core.native import protos
from ...core.native.protos import Message
from ...core.opdefs import attrs
from ...core.operands.composite import CompositeArray
from ...core.operands.target import TensorLike
from ...core.session.plan import resolve
from ...core.session.session import Session
from ...graphdef.exporting import NodeAdder
from ...graphdef.inspection import PSEUDO_SIGNATURES
from ...variables import Variable
from ..composite import Edges
from ..signature import Signature

# A Signature, or its inputs and outputs by key.
SignatureLike = Signature | tuple[Mapping[str, TensorLike], Mapping[str, TensorLike]]


def as_signature(session: Session, name: str, signature: object) -> Signature:
    if not isinstance(name, str) or not name or name in PSEUDO_SIGNATURES:
        raise ValueError(f"{name!r} cannot be the name of a signature")
    defaults, method_name, targets = {}, "", []
    if isinstance(signature, Signature):
        defaults, method_name, targets = signature.defaults, signature.method_name, signature.targets
        signature = signature.inputs, signature.outputs
    if not (isinstance(signature, tuple | list) and [isinstance(side, Mapping) for side in signature] == [True, True]):
        raise TypeError(f"The signature {name!r} must be a pair of dicts, (inputs, outputs), not {signature!r:.200}")
    if not (signature[1] or targets):
        raise ValueError(f"The signature {name!r} has no outputs")
    inputs, outputs = (
        {key: _resolved(session.graph, key, value, role) for key, value in side.items()}
        for side, role in zip(signature, ("feed", "fetch"), strict=True)
    )
    return Signature(name, session, inputs, outputs, defaults, targets, method_name or "tensorflow/serving/predict")


def _resolved(graph: Graph, key: str, value: object, role: str) -> Edges:
    if not isinstance(key, str) or not key:
        raise TypeError(f"The keys of a signature are names, not {key!r}")
    if isinstance(value, CompositeArray):
        value = value.as_value()
    if isinstance(value, SparseValue | RaggedValue):
        return type(value)(*[_resolved(graph, key, part, role) for part in value])
    edge = resolve(graph, value, role) if isinstance(value, Output | Variable | str) else None
    if not isinstance(edge, Output) or edge.dtype is dtypes.resource:
        raise TypeError(f"{key!r} must be an Output with a value, or a sparse or ragged tensor of such: {value!r:.200}")
    return edge


def add_signature_defs(
    meta_graph: Message, signatures: Mapping[str, Signature], stand_ins: Mapping[Output, str]
) -> None:
    """`stand_ins` names the placeholders that have replaced some edges."""
    adder, output_nodes = NodeAdder(meta_graph.graph_def), dict(stand_ins)
    for edge in nest.flatten([signature.outputs for signature in signatures.values()]):
        # `tf.saved_model.load` makes a function of each signature, and that cannot return a reference.
        if edge not in output_nodes and any(output.takes_variable for output in edge.op.definition.outputs):
            output_nodes[edge] = adder.add(f"{edge.op.name}/value", "Identity", [edge.name], T=edge.dtype).name
    for name, signature in signatures.items():
        proto = meta_graph.signature_def[name]
        proto.method_name = signature.method_name
        for key, edges in signature.inputs.items():
            fill_info(proto.inputs[key], edges, stand_ins)
        for key, edges in signature.outputs.items():
            fill_info(proto.outputs[key], edges, output_nodes)
        if signature.targets:  # a SignatureDef can only name what to fetch
            done = adder.add("done", "Const", [f"^{op.name}" for op in signature.targets], dtype=dtypes.bool_)
            done.attr["value"].CopyFrom(attrs.encode("tensor", True, done.name))
            proto.outputs["done"].CopyFrom(protos.TensorInfo(name=f"{done.name}:0", dtype="DT_BOOL", tensor_shape={}))
        for key, value in signature.defaults.items():
            proto.defaults[key].CopyFrom(attrs.encode("tensor", value, key).tensor)


def fill_info(info: Message, edges: Edges, stand_ins: Mapping[Output, str]) -> None:
    names = [f"{stand_ins[edge]}:0" if edge in stand_ins else edge.name for edge in nest.flatten(edges)]
    if isinstance(edges, Output):
        info.name, info.dtype = names[0], edges.dtype.enum
        shapes.fill_proto(info.tensor_shape, edges.static_shape)
    elif isinstance(edges, SparseValue):
        sparse, info.dtype = info.coo_sparse, edges.values.dtype.enum
        sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name = names
        sizes = edges.dense_shape.static_shape
        shapes.fill_proto(info.tensor_shape, (None,) * sizes[0] if shapes.is_known(sizes) and sizes else None)
    else:
        values, *splits = nest.flatten(edges)
        for edge in (values, *reversed(splits)):  # the outermost splits come first
            fill_info(info.composite_tensor.components.add(), edge, stand_ins)
        spec = info.composite_tensor.type_spec
        spec.type_spec_class, spec.type_spec_class_name = spec.RAGGED_TENSOR_SPEC, "RaggedTensorSpec"
        spec.num_flat_components = len(names)
        state = spec.type_state.tuple_value.values
        shape = None if values.static_shape is None else (*[None] * len(names), *values.static_shape[1:])
        shapes.fill_proto(state.add().tensor_shape_value, shape)
        state.add(tensor_dtype_value=values.dtype.enum)
        state.add(int64_value=len(splits))
        state.add(tensor_dtype_value=splits[0].dtype.enum)
