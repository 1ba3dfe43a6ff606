"""What is known of a tensor without a run, and tensors as protocol buffers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes, shapes
from ..core.arrays import Array, as_array
from ..core.dtypes import DTypeLike
from ..core.graph.operation import Output
from ..core.native import protos
from ..core.opdefs import attrs
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import ShapeLike
from ..core.tensor import EAGER, Tensor, eager
from .creation import constant

# The ops that shapes and axes are usually made with. Any other might be costly, random or meant to be fed.
_FOLDED = frozenset(
    "Cast Concat ConcatV2 Equal Fill GreaterEqual Identity Pack Range Split StopGradient Unpack".split()  # noqa: SIM905
)
_FROM_SHAPE: dict[str, Callable[[Any], Any]] = {"Shape": tuple, "Size": math.prod, "Rank": len}


def executing_eagerly() -> bool:
    """Whether ops without inputs run at once here, as they do in a `tf.eager()` block outside any trace."""
    return scopes.body.get() is None and scopes.block.get() is EAGER


def is_tensor(x: object) -> bool:
    """Whether this is a tensor of any kind or a variable, as opposed to a Python or NumPy value."""
    return isinstance(x, Operand)


def ensure_shape(x: TensorLike, shape: ShapeLike, name: str | None = None) -> Operand:
    """`x` with this static shape, which is checked when the op runs."""
    return ops.ensure_shape(x, shape, name)


def _fold(edge: Output, found: dict[Output, Array | None]) -> Array | None:
    if edge not in found:
        found[edge] = _computed(edge, found)
    return found[edge]


def _computed(edge: Output, found: dict[Output, Array | None]) -> Array | None:
    op = edge.op
    if op.type in _FROM_SHAPE:
        shape: Any = op.inputs[0].static_shape
        is_enough = shape is not None if op.type == "Rank" else shapes.is_known(shape)
        return np.array(_FROM_SHAPE[op.type](shape), edge.dtype.numpy) if is_enough else None
    if op.type not in _FOLDED or edge.dtype.is_opaque:
        return edge.known_array()
    inputs = []
    for source in op.inputs:
        if (value := _fold(source, found)) is None:
            return None
        inputs.append(Tensor(value, source.dtype))
    return EAGER.copy_node(op.node_def, inputs)[edge.index].known_array()


def get_static_value(tensor: TensorLike, partial: bool = False) -> Any:
    """The value as a NumPy array if that is known without a run, or else None.

    With `partial`, a stack of known and unknown values has None for the unknown ones. Runs refuse to feed a tensor
    whose value has been given out, if ops were added after that.
    """
    if type(tensor) is Tensor:
        return tensor.numpy()
    if not isinstance(tensor, Operand):
        return tensor
    if not isinstance(tensor, Output):
        return None
    found: dict[Output, Array | None] = {}
    value = _fold(tensor, found)
    if value is None and partial and tensor.op.type == "Pack" and tensor.op.get_attr("axis") == 0:
        return np.array([get_static_value(item, partial) for item in tensor.op.inputs])
    if value is None:
        return None
    for edge in found:
        edge.graph.rely_on(edge)
    return value


def make_tensor_proto(
    values: TensorLike,
    dtype: DTypeLike | None = None,
    shape: ShapeLike = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> protos.Message:
    """A TensorProto of the values. With `shape`, the last one fills what remains, as in `constant`."""
    if hasattr(values, "tensor_content"):
        return values
    if verify_shape and allow_broadcast:
        raise ValueError("verify_shape and allow_broadcast exclude each other")
    if shape is None and not isinstance(values, Operand):
        array, found = as_array(values, None if dtype is None else dtypes.as_dtype(dtype))
    else:
        with eager():
            tensor = constant(values, dtype, shape, verify_shape=verify_shape)
        array, found = np.asarray(tensor), tensor.dtype
    proto = protos.TensorProto()
    attrs.fill_tensor(proto, array, found)
    if array.size == 1 and found.name in _VALUE_FIELDS:  # programs read a scalar from there
        proto.ClearField("tensor_content")
        getattr(proto, _VALUE_FIELDS[found.name]).append(array.item())
    return proto


_VALUE_FIELDS = {
    **dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16"), "int_val"),
    **{name: f"{name}_val" for name in ("int64", "uint32", "uint64", "bool")},
    "float32": "float_val",
    "float64": "double_val",
}


def make_ndarray(tensor: protos.Message) -> Array:
    """The array that a TensorProto holds. The message may be one of the official package's."""
    if not shapes.is_known(shape := shapes.as_shape(tensor.tensor_shape)):
        raise ValueError(f"A TensorProto needs a fully known shape, not {shape}")
    dtype = dtypes.from_enum(tensor.dtype)
    if dtype is not dtypes.string and (content := tensor.tensor_content):
        if len(content) != math.prod(shape) * dtype.size:
            raise ValueError(f"{len(content)} bytes are not a {dtype.name} tensor of the shape {shape}")
        return np.frombuffer(content, dtype.numpy).reshape(shape).copy()
    return Tensor.from_proto(tensor).copied_array()
