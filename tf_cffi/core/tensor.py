"""Values, and the target at which ops on them run."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from types import MappingProxyType
from typing import Any, ClassVar, NoReturn

import numpy as np

from . import buffers, dtypes
from .arrays import Array, as_array
from .buffers import wrong_result
from .config import make_config
from .dtypes import DType, DTypeLike
from .eager import EagerContext
from .native.bindings import Pointer, as_name, checked, ffi, kept_error, lib, new_buffer, own, text, unless_inherited
from .native.device_list import Device
from .native.protos import Message
from .opdefs.definitions import Call, op_def
from .operands import call_cache, scopes
from .operands.operand import Operand
from .operands.target import TensorLike
from .shapes import MAX_RANK

_DLPACK_CPU = 1
_ALIGNMENT = 64
_execute, _execute_all, _new, _open_scopes = lib.tfc_execute, lib.tfc_execute_all, object.__new__, scopes.by_graph.get
_execute_binary, _cached = lib.tfc_execute_binary, call_cache.entries.get
_body, _block, _recorders = scopes.body.get, scopes.block.get, scopes.recorders.get
_own_result, _delete = ffi.gc, unless_inherited(lib.TFE_DeleteTensorHandle)  # `own`, with its first half done once
_HANDLES = ffi.typeof("TFE_TensorHandle*[]")
_new_dims = functools.partial(ffi.new, ffi.typeof(f"int64_t[{MAX_RANK}]"))


class EagerTarget(EagerContext):
    """Takes ops as a graph does, and runs them."""

    is_eager: ClassVar[bool] = True
    is_traced: ClassVar[bool] = False
    running_on: Mapping[int, frozenset[str]] = MappingProxyType({})

    def __reduce__(self) -> str:
        return "EAGER"  # so that what refers to it, such as an optimizer, can be copied

    def as_default(self) -> AbstractContextManager[object]:
        return scopes.setting(scopes.block, self)

    def name_scope(self, name: str | None) -> AbstractContextManager[str]:
        return contextlib.nullcontext(f"{as_name(name)}/" if name else "")

    def control_dependencies(self, control_inputs: object) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    @property
    def seed(self) -> int | None:
        return scopes.Process.graph.seed if scopes.Process.graph else None

    @property
    def collections(self) -> dict[Any, list[Any]]:
        return {}  # a global list would keep every eager variable alive

    def as_operation(self, obj: object) -> NoReturn:
        self.take(obj)

    def take(self, value: object) -> NoReturn:
        raise ValueError(f"{value!r} belongs to a graph, so an op that runs at once cannot use it")

    def constant(self, array: Array, dtype: DType, name: str | None) -> Tensor:
        return Tensor._of_array(array, dtype)

    def copy_node(self, node: Message, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if node.op == "Const":
            return [Tensor.from_proto(node.attr["value"].tensor)]
        return self.apply(op_def(node.op).call_like(node, inputs), inputs, None) or ()

    def apply(self, call: Call, inputs: Sequence[Tensor], name: str | None) -> Any:
        if call.check_inputs:
            call.check_inputs(inputs)
        handles = []
        for tensor in inputs:  # quicker than a comprehension for so few
            handles.append(tensor._handle)
        context = self.native or self.start()
        requested = self._requested_device() if _open_scopes() else b""
        device, is_fixed = self.only_device or requested, self.only_device != b""
        if len(call.output_dtypes) == 1:  # Tensor._of_handle by hand, as every microsecond shows here
            dtype = call.output_dtypes[0]
            handle = _execute(context, call.eager, handles, len(handles), device, is_fixed, dtype.enum)
            if not handle:
                raise _failure(call)
            tensor = _new(Tensor)
            tensor._handle, tensor.dtype, tensor._shape = _own_result(handle, _delete), dtype, None
            return (tensor,)
        enums = call.output_enums
        outputs = ffi.new(_HANDLES, len(enums) + 1)
        if not _execute_all(context, call.eager, handles, len(handles), device, is_fixed, outputs, enums, len(enums)):
            raise _failure(call)
        results = tuple(map(Tensor._of_handle, outputs, call.output_dtypes))
        return results if call.definition.outputs else None

    def copy_to(self, tensor: Tensor, device: str) -> Tensor:
        handle = checked(lib.TFE_TensorHandleCopyToDevice, tensor._handle, self.start(), self.find_device(device))
        copy = Tensor._of_handle(handle, tensor.dtype)
        record_copy(tensor, copy)
        return copy

    def _requested_device(self) -> bytes:
        device = scopes.of(scopes.Process.graph or self).device
        if device and not self.config.allow_soft_placement:
            self.find_device(device)
        return device.encode()


EAGER = EagerTarget()


def _with_shortcut(op_type: str, general: Callable[[Operand, TensorLike], Operand]) -> Callable[..., Operand]:
    """An operator that repeats a call on two tensors straight from the call cache. `general` makes all other calls.

    The op must have one result and no check of its inputs, and `general` must use it for every dtype that it takes.
    """

    def operator(x: Tensor, y: TensorLike) -> Operand:
        if type(y) is Tensor and not (_recorders() or _open_scopes()):
            entry = _cached((op_type, _body(), _block(), x.dtype, y.dtype))
            if entry is not None and (context := EAGER.native) is not None and (device := EAGER.only_device):
                dtype = entry.call.output_dtypes[0]
                handle = _execute_binary(context, entry.call.eager, x._handle, y._handle, device, dtype.enum)
                if not handle:
                    raise _failure(entry.call)
                tensor = _new(Tensor)
                tensor._handle, tensor.dtype, tensor._shape = _own_result(handle, _delete), dtype, None
                return tensor
        return general(x, y)

    return operator


class Tensor(Operand):
    """An immutable array in TensorFlow's memory, made from a copy of `value`. Ops on it run at once."""

    __slots__ = ("__weakref__", "_handle", "_shape", "assign", "dtype", "handle_data", "variable")
    target = EAGER
    is_tensor = is_plain = True
    _shape: tuple[int, ...] | None
    # Set only on a variable's handle: what `Output.handle_data` would be, and a weak reference to the variable.
    handle_data: bytes
    variable: Callable[[], Any]
    assign: Callable[..., Operand]  # set only on a slice of a variable, which it writes to

    __add__ = _with_shortcut("AddV2", Operand.__add__)
    __sub__ = _with_shortcut("Sub", Operand.__sub__)
    __mul__ = _with_shortcut("Mul", Operand.__mul__)

    def __init__(self, value: TensorLike, dtype: DTypeLike | None = None) -> None:
        self._fill(*as_array(value, None if dtype is None else dtypes.as_dtype(dtype), keeps_text=True))
        if isinstance(value, Operand) and scopes.recorders.get() and scopes.body.get() is None:
            record_copy(value.as_input(False), self)

    def _fill(self, array: Array, dtype: DType) -> None:
        handle = lib.tfc_new_handle(dtype.enum, array.shape, array.ndim, ffi.from_buffer(array), array.nbytes)
        if not handle:
            raise MemoryError(f"Cannot allocate a {dtype.name} tensor of shape {array.shape}")
        self._handle, self.dtype, self._shape = _own_result(handle, _delete), dtype, array.shape

    @classmethod
    def _of_array(cls, array: Array, dtype: DType) -> Tensor:
        """For what `as_array` returned."""
        self = cls.__new__(cls)
        self._fill(array, dtype)
        return self

    @classmethod
    def _of_handle(cls, handle: Pointer, dtype: DType) -> Tensor:
        self = _new(cls)
        self._handle, self.dtype, self._shape = _own_result(handle, _delete), dtype, None
        return self

    @classmethod
    def adopt(cls, tensor: Pointer) -> Tensor:
        """Shares the memory of a TF_Tensor."""
        return cls._of_handle(checked(lib.TFE_NewTensorHandle, tensor), dtypes.from_enum(lib.TF_TensorType(tensor)))

    def alias(self) -> Tensor:
        alias = Tensor.__new__(Tensor)
        alias._handle, alias.dtype, alias._shape = self._handle, self.dtype, self._shape
        return alias

    def resolve(self) -> Pointer:
        """The value as a TF_Tensor in main memory."""
        return own(checked(lib.TFE_TensorHandleResolve, self._handle), lib.TF_DeleteTensor)

    @classmethod
    def from_proto(cls, proto: Message) -> Tensor:
        """Decodes a TensorProto, which has many encodings."""
        tensor = buffers.new_tensor(np.zeros(()), dtypes.float64)
        checked(lib.TF_TensorFromProto, new_buffer(proto.SerializeToString()), tensor)
        return cls.adopt(tensor)

    @property
    def static_shape(self) -> tuple[int, ...]:
        if self._shape is None:
            dims = _new_dims()
            self._shape = tuple(ffi.unpack(dims, lib.tfc_handle_shape(self._handle, dims)))
        return self._shape

    @property
    def device(self) -> str:
        return text(checked(lib.TFE_TensorHandleDeviceName, self._handle))

    def to_device(self, name: str) -> Tensor:
        """The same value on another device, such as `/gpu:0`. Gradients pass through."""
        return EAGER.copy_to(self, name)

    @property
    def ndim(self) -> int:
        return len(self.static_shape)

    @property
    def size(self) -> int:
        return math.prod(self.static_shape)

    @property
    def nbytes(self) -> int:
        """The size of the elements; for strings, the sum of their lengths."""
        return sum(map(len, self.borrowed_array().flat)) if self.dtype is dtypes.string else self.size * self.dtype.size

    def borrowed_array(self) -> Array:
        """The tensor's own memory, which the caller must not change or hand out."""
        return buffers.view(self.resolve(), self.dtype, self.static_shape)

    def copied_array(self) -> Array:
        if self.dtype is dtypes.string or len(self.static_shape) > buffers.MAX_NUMPY_RANK:
            return self.borrowed_array()
        array = np.empty(self._shape, self.dtype.numpy)  # type: ignore[type-var]
        if not lib.tfc_read_handle(self._handle, self.dtype.enum, ffi.from_buffer(array), array.nbytes):
            raise kept_error()
        return array

    known_array = copied_array

    def numpy(self) -> Any:
        """A copy of the value: an array, or a scalar at rank 0. Strings are `bytes`."""
        return buffers.unwrap_scalar(self.copied_array())

    def to_array(self, dtype: DTypeLike) -> Array:
        """A flat copy of the elements, which must be of the given dtype."""
        wanted = dtypes.as_dtype(dtype)
        if wanted is not self.dtype:
            raise TypeError(f"The tensor holds {self.dtype.name}, not {wanted.name}")
        return self.copied_array().reshape(-1)

    def tobytes(self) -> bytes:
        """The elements' bytes in row-major order. Of strings, only a scalar has them."""
        if self.dtype is not dtypes.string:
            return self.borrowed_array().tobytes()
        if self.static_shape:
            raise TypeError("A tensor of several strings has no single run of bytes: use `numpy()`")
        return self.numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("A Tensor is immutable, so it becomes an array only by a copy")
        return np.asarray(self.copied_array(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        """Exports a copy, since the consumer may write to it. TensorFlow aborts on one that is not aligned."""
        if self.dtype is dtypes.string:
            raise BufferError("DLPack has no strings")
        if options.pop("copy", None) is False:  # NumPy would answer True with a second copy, which is not aligned
            raise BufferError("A Tensor is immutable, so it is exported only as a copy")
        source = self.borrowed_array()
        room = np.empty(source.nbytes + _ALIGNMENT, np.uint8)
        copy: Array = np.ndarray(source.shape, source.dtype, room, -room.ctypes.data % _ALIGNMENT)
        copy[...] = source
        return copy.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0

    def _item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"Only a tensor of one element is a single value, not one of shape {self.static_shape}")
        return self.copied_array().item()

    def __bool__(self) -> bool:
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __index__(self) -> int:
        if self.static_shape or not self.dtype.is_integer:
            raise TypeError(f"Only an integer scalar is an index, not {self!r}")
        return self._item()

    def __len__(self) -> int:
        if not self.static_shape:
            raise TypeError("A scalar has no length")
        return self.static_shape[0]

    def __format__(self, specification: str) -> str:
        return format(self._item(), specification) if specification else str(self)

    def __copy__(self) -> Tensor:
        return self  # it is immutable, and a tape would not know a copy

    def __deepcopy__(self, memo: object) -> Tensor:
        if self.dtype.is_opaque:
            raise TypeError(f"A {self.dtype.name} tensor is an opaque handle, so what it holds cannot be copied")
        return self

    def __reduce__(self) -> tuple[type[Tensor], tuple[Array, dtypes.DType]]:
        return Tensor, (self.copied_array(), self.dtype)

    def __repr__(self) -> str:
        shown = (
            "<opaque>"
            if self.dtype.is_opaque
            else np.array2string(self.borrowed_array(), separator=", ", prefix="Tensor(")
        )
        return f"Tensor({shown}, shape={self.static_shape}, dtype={self.dtype.name})"


class LentTensor(Tensor):
    """A handle or a path that belongs to a model. A function that captures one can be called at once or in any graph.

    `before_use` is called ahead of each eager op on it. `in_graph` gives the Output that stands for it in a graph.
    """

    __slots__ = ("before_use", "in_graph", "plain")

    def __init__(self, plain: Tensor, before_use: Callable[[], None], in_graph: Callable[[Any], Any]) -> None:
        self.plain, self.before_use, self.in_graph = plain, before_use, in_graph
        self.dtype, self._shape = plain.dtype, plain.static_shape

    @property
    def _handle(self) -> Pointer:
        self.before_use()
        return self.plain._handle


def _failure(call: Call) -> Exception:
    error = kept_error()
    if not error.message.startswith("tfc_dtype "):
        return error
    index, found = map(int, error.message.split()[1:])
    return wrong_result(f"Result {index} of {call.type}", call.output_dtypes[index], found)


def record_copy(source: Operand, copy: Operand) -> None:
    """Lets gradients pass through a copy that no op has made."""
    if scopes.recorders.get():
        scopes.record(op_def("Cast").bind((source,), None, {"DstT": copy.dtype}), (source,), (copy,))


def list_devices() -> list[Device]:
    """The devices that eager ops can run on. Like the first such op, this fixes the options of `eager`."""
    return EAGER.list_devices()


def eager(**options: Any) -> AbstractContextManager[object]:
    """A block in which every op runs at once, unless one of its inputs is in a graph.

    The options are those of `Session`. They hold for the whole process, and must come before its first eager op.
    """
    if options:
        EAGER.configure(make_config(**options))
    return EAGER.as_default()


def from_dlpack(value: Any) -> Tensor:
    """A copy of a CPU array of any library that supports DLPack."""
    return Tensor(np.from_dlpack(value))
