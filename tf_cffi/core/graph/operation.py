"""The nodes and edges of a graph."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any

from ... import errors
from .. import dtypes, shapes
from ..arrays import Array
from ..dtypes import DType
from ..native import protos
from ..native.bindings import Pointer, c_string, checked, ffi, lib, own, read_proto, take_buffer, text
from ..native.protos import Message
from ..opdefs import attrs
from ..operands import scopes
from ..operands.operand import Operand
from ..shapes import Shape, ShapeLike
from ..tensor import Tensor

if TYPE_CHECKING:
    from ..opdefs.definitions import Call, OpDef
    from .graph import Graph

_PACKAGE = os.path.dirname(errors.__file__) + os.sep
_IMMUTABLE = (int, float, bytes, DType, tuple)
_UNREAD: Any = object()


def user_line() -> tuple[str, int] | None:
    """The innermost place on the stack that is not in this package."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


@functools.lru_cache(maxsize=256)
def _encode_shapes(found: tuple[Shape, ...]) -> Message:
    return attrs.encode("list(shape)", found, "_output_shapes")


class Operation:
    """A node of a graph. It keeps the graph alive. `OpBuilder` and the op functions make them."""

    __slots__ = (
        "__dict__",  # programs attach notes of their own
        "__weakref__",
        "_control_inputs",
        "_facts",
        "_inputs",
        "_version",
        "call",
        "graph",
        "name",
        "native",
        "origin",
        "outputs",
        "type",
    )

    def __init__(self, graph: Graph, pointer: Pointer, name: str, op_type: str, outputs: Iterable[DType]) -> None:
        self.graph = graph
        self.name = name
        self.type = op_type
        self.native = pointer
        self.call: Call | None = None  # an imported op has none
        self._inputs: tuple[Output, ...] | None = None
        self._control_inputs: Sequence[Operation] | None = None
        self._facts: dict[str, Any] | None = None  # immutable attributes that have been read, and the device as ""
        self.origin: tuple[str, int] | None = None
        self._version = 0  # the graph's, once this was built; an imported op rests on nothing that was read here
        self.outputs = tuple([Output._make(self, index, dtype) for index, dtype in enumerate(outputs)])

    @classmethod
    def _read(cls, graph: Graph, pointer: Pointer) -> Operation:
        """Wraps a node that an import added."""
        count = lib.TF_OperationNumOutputs(pointer)
        outputs = [dtypes.from_enum(lib.TF_OperationOutputType((pointer, index))) for index in range(count)]
        return cls(graph, pointer, text(lib.TF_OperationName(pointer)), text(lib.TF_OperationOpType(pointer)), outputs)

    @property
    def inputs(self) -> tuple[Output, ...]:
        if self._inputs is None:
            edges = ffi.new("TF_Output[]", lib.TF_OperationNumInputs(self.native))
            lib.TF_OperationAllInputs(self.native, edges, len(edges))
            self._inputs = tuple([self.graph._operation(edge.oper).outputs[edge.index] for edge in edges])
        return self._inputs

    def replace_input(self, index: int, edge: Output) -> None:
        """For an op that no session has yet, since one that does would miss the change."""
        if not 0 <= index < len(self.inputs) or edge.graph is not self.graph or edge.dtype != self.inputs[index].dtype:
            raise ValueError(f"{edge!r} cannot be input {index} of {self.name!r}")  # the library would abort
        checked(lib.TF_UpdateEdge, self.graph.native, edge.native, (self.native, index))
        self._inputs = None

    @property
    def control_inputs(self) -> list[Operation]:
        if self._control_inputs is None:
            count = lib.TF_OperationNumControlInputs(self.native)
            pointers = ffi.new("TF_Operation*[]", count)
            lib.TF_OperationGetControlInputs(self.native, pointers, count)
            self._control_inputs = [self.graph._operation(pointer) for pointer in pointers]
        return list(self._control_inputs)

    @property
    def device(self) -> str:
        facts = self._facts = self._facts or {}
        if "" not in facts:
            with self.graph.lock:
                facts[""] = text(lib.TF_OperationDevice(self.native))
        return facts[""]

    @property
    def node_def(self) -> Message:
        return protos.NodeDef.FromString(self.serialized())

    def serialized(self) -> bytes:
        with self.graph.lock:
            return read_proto(lib.TF_OperationToNodeDef, self.native)

    def output_shapes_attr(self) -> Message:
        """The attribute by which a file records the static shapes. It is shared, so copy it."""
        return _encode_shapes(tuple([edge.static_shape for edge in self.outputs]))

    @property
    def definition(self) -> OpDef:
        return self.graph.op_def(self.type)

    @property
    def op_def(self) -> Message:
        return self.definition.proto

    @property
    def traceback(self) -> list[tuple[str, int, str, str]]:
        """Just the program's line that made it, as (file, line number, "", text)."""
        return [(*self.origin, "", linecache.getline(*self.origin).strip())] if self.origin else []

    def values(self) -> tuple[Output, ...]:
        return self.outputs

    def colocation_groups(self) -> list[bytes]:
        """The ops that it has to share a device with, or else itself, each as b"loc:@name"."""
        try:
            groups = self._read_attr("_class")
        except ValueError:
            groups = []
        return groups or [f"loc:@{self.name}".encode()]

    def get_attr(self, name: str) -> Any:
        """An attribute's value: bytes for a string, a DType, a shape tuple, a Tensor, or a list of these."""
        facts = self._facts = self._facts or {}
        value = facts.get(name) if name else None
        if value is None:
            value = self.call.attrs.get(name) if self.call else None
            if not isinstance(value, _IMMUTABLE):
                value = self._read_attr(name)
            if isinstance(value, _IMMUTABLE):
                facts[name] = value
        return value

    def _read_attr(self, name: str) -> Any:
        key = c_string(name)
        try:
            if self.definition.kinds.get(name) == "tensor":
                return self._tensor_attr(key, None)[0]
            message = protos.AttrValue.FromString(read_proto(lib.TF_OperationGetAttrValueProto, self.native, key))
        except errors.OpError as error:
            raise ValueError(f"Cannot read attribute {name!r} of {self.name!r}: {error}") from None
        if message.HasField("tensor"):
            return self._tensor_attr(key, None)[0]
        return self._tensor_attr(key, len(message.list.tensor)) if message.list.tensor else attrs.decode(message)

    def _tensor_attr(self, key: bytes, list_length: int | None) -> list[Tensor]:
        tensors = ffi.new("TF_Tensor*[]", list_length or 1)
        if list_length:
            checked(lib.TF_OperationGetAttrTensorList, self.native, key, tensors, list_length)
        else:
            checked(lib.TF_OperationGetAttrTensor, self.native, key, tensors)
        return [Tensor.adopt(own(tensor, lib.TF_DeleteTensor)) for tensor in tensors]

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: scopes.Runner | None = None) -> None:
        """Runs it in `session` or the default session."""
        scopes.runner(session).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} type={self.type}>"


class Output(Operand):
    """An edge of a graph: output number `index` of `op`. Outside traces it equals only itself, as a feed key."""

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_shape",
        "assign",
        "dtype",
        "index",
        "native",
        "op",
        "sizes",
        "target",
    )

    is_plain = True
    target: Graph
    op: Operation
    index: int
    native: tuple[Pointer, int]
    _shape: Shape
    assign: Callable[..., Operand]  # set only on a slice of a variable, which it writes to
    sizes: Shape  # set only on the dense shape of a sparse tensor: what is known of its elements

    def __new__(cls, op: Operation, index: int = 0, dtype: object = None) -> Output:
        """`dtype` is for TensorFlow 1's `Tensor(op, index, dtype)`: the op decides it."""
        if not 0 <= index < len(op.outputs):
            raise ValueError(f"{op.name!r} has {len(op.outputs)} outputs, so there is no output {index}")
        return op.outputs[index]

    def __deepcopy__(self, memo: object) -> Output:
        """A copy of an object that holds an edge, such as a recurrent cell, still belongs to the same graph."""
        return self

    @staticmethod
    def _make(op: Operation, index: int, dtype: DType) -> Output:
        self = object.__new__(Output)
        self.op = op
        self.index = index
        self.dtype = dtype
        self.target = op.graph
        self.native = (op.native, index)
        self._shape = _UNREAD
        return self

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.index}"

    @property
    def value_index(self) -> int:
        return self.index

    @property
    def graph(self) -> Graph:
        return self.target

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def static_shape(self) -> Shape:
        """What is known of the shape before a run."""
        if self._shape is _UNREAD:
            self._shape = self._inferred_shape()
            self.target._shapes_read.setdefault(self, self.target.version)
        return self._shape

    def _inferred_shape(self) -> Shape:
        dims = ffi.new("int64_t[]", shapes.MAX_RANK)
        rank = lib.tfc_static_shape(self.target.native, self.native, dims)
        return None if rank < 0 else shapes.from_dims(ffi.unpack(dims, rank))

    def set_shape(self, shape: ShapeLike) -> None:
        declared = shapes.as_shape(shape)
        if declared is None or declared == self.static_shape:
            return
        super().set_shape(declared)
        with self.target.lock:
            checked(
                lib.TF_GraphSetTensorShape, self.target.native, self.native, shapes.to_dims(declared), len(declared)
            )
            self._shape = _UNREAD
            self.target.version += 1
        for plan in tuple(self.target.plans_feeding.get(self, ())):
            plan.forget_shapes()
        if checker := self.target.shape_checkers.get(self):
            checker(self.static_shape)

    @property
    def handle_data(self) -> bytes:
        """For a resource or variant: the dtype and shape of what it holds, as a serialized HandleData."""
        return take_buffer(lib.TF_GetHandleShapeAndType(self.target.native, self.native))

    @handle_data.setter
    def handle_data(self, data: bytes) -> None:
        if data:
            checked(lib.TF_SetHandleShapeAndType, self.target.native, self.native, data, len(data))

    def known_array(self) -> Array | None:
        return self.op.get_attr("value").copied_array() if self.op.type == "Const" else None

    def consumers(self) -> list[Operation]:
        """The operations that take it as an input."""
        with self.target.lock:
            uses = ffi.new("TF_Input[]", lib.TF_OperationOutputNumConsumers(self.native))
            lib.TF_OperationOutputConsumers(self.native, uses, len(uses))
        return [self.target._operation(use.oper) for use in uses]

    def __copy__(self) -> Output:
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.numpy()

    def __repr__(self) -> str:
        return f"<Output {self.name!r} shape={self.static_shape} dtype={self.dtype.name}>"
