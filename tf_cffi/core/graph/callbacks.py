"""Python functions that a graph calls, through the kernel in `include/callbacks.c`."""

from __future__ import annotations

import atexit
import contextvars
import itertools
import os
import struct
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import errors
from .. import buffers, dtypes
from ..arrays import Array
from ..dtypes import DType
from ..native.bindings import Pointer, checked, ffi, lib
from ..native.callback_failures import Failures
from ..native.plugins import registered_kernels
from ..operands import scopes
from ..tensor import EAGER

STATEFUL, STATELESS = "CffiPyFunc", "CffiPyFuncStateless"
_INVOCATION = ffi.typeof("tfc_invocation*")
_callbacks: weakref.WeakValueDictionary[tuple[int, ...], Callback] = weakref.WeakValueDictionary()
_ticket_holders: weakref.WeakValueDictionary[int, Tickets] = weakref.WeakValueDictionary()
_ticket_numbers = itertools.count(1)
_ownerless_failures = Failures()
_registering = threading.Lock()
_registered: set[str] = set()

# A callback sees none of the blocks and tapes of whichever thread it gets, and its ops run at once.
_context = contextvars.Context()
_context.run(scopes.block.set, EAGER)
_context.run(scopes.in_callback.set, True)
new_context = _context.copy


class Ticket(NamedTuple):
    """As a callback's last result: an int64 scalar that stands for a Python object."""

    number: int


class Tickets(dict[int, Any]):
    """Python objects by the number of their ticket. Each is dropped once TensorFlow has freed that tensor."""

    def issue(self, held: object) -> Ticket:
        number = next(_ticket_numbers)
        self[number], _ticket_holders[number] = held, self
        return Ticket(number)


class Callback:
    """What a node of `op_type` with this `token` calls, for as long as this object lives.

    `function` gets a copy of each input, and gives an array from `as_array` for each
    of `output_dtypes`. The token is 128 random bits, so no file can hold it by chance or by a guess.
    """

    bodies = ()  # as a `Call.traced`, by which a node keeps it alive

    def __init__(
        self,
        function: Callable[[list[Array]], Sequence[Array | Ticket]],
        output_dtypes: Sequence[DType],
        is_stateful: bool = True,
    ) -> None:
        self.function, self.output_dtypes = function, output_dtypes
        self.op_type = STATEFUL if is_stateful else STATELESS
        self.token = struct.unpack("2q", os.urandom(16))
        self.failures = Failures()
        _register(self.op_type)
        _callbacks[self.token] = self


def _copy(value: Pointer) -> Array:
    dtype, shape = dtypes.from_enum(value.dtype), tuple(value.dims[0 : value.rank])
    if dtype.is_opaque:
        raise errors.InvalidArgumentError(f"A Python callback cannot take a {dtype.name}")
    if dtype is dtypes.string or not value.size or len(shape) > buffers.MAX_NUMPY_RANK:
        return buffers.view(value.tensor, dtype, shape)
    return np.ndarray(shape, dtype.numpy, bytearray(ffi.buffer(value.data, value.size)))


def _run(address: int) -> object:
    call = ffi.cast(_INVOCATION, address)
    callback = _callbacks.get(tuple(call.token))
    if callback is None or call.num_outputs != len(callback.output_dtypes):
        raise errors.FailedPreconditionError("This node's Python callback does not exist in this process")
    inputs = call.inputs
    results = new_context().run(callback.function, [_copy(inputs[index]) for index in range(call.num_inputs)])
    for index, (result, dtype) in enumerate(zip(results, callback.output_dtypes, strict=True)):
        if isinstance(result, Ticket):
            call.ticket = result.number
        else:
            output = call.outputs[index]
            output.dtype, output.rank, output.dims = dtype.enum, result.ndim, result.shape
            output.data, output.size = ffi.from_buffer(result), result.nbytes
    return results


def _drop(number: int) -> None:
    if (tickets := _ticket_holders.pop(number, None)) is not None:
        new_context().run(tickets.__delitem__, number)  # a generator leaves its `with` blocks now


def _report(address: int, error: BaseException) -> tuple[int, bytes]:
    callback = _callbacks.get(tuple(ffi.cast(_INVOCATION, address).token))
    code, message = (_ownerless_failures if callback is None else callback.failures).status_for(error)
    return code, message.replace("\0", r"\0").encode(errors="backslashreplace")


def _stop_after_exit_handlers() -> None:
    """A handler that is registered during the exit never runs, but its arguments are freed after all that do."""
    atexit.register(id, ffi.gc(ffi.NULL, lib.tfc_stop_callbacks))


def _register(op_type: str) -> None:
    with _registering:
        if op_type in _registered:
            return
        if not _registered:
            ffi.def_extern("tfc_adopt_thread")(lambda: None)
            lib.tfc_start_callbacks(*[ffi.cast("void*", id(function)) for function in (_run, _drop, _report)])
            atexit.register(_stop_after_exit_handlers)
        name = op_type.encode()
        op = lib.TF_NewOpDefinitionBuilder(name)
        lib.TF_OpDefinitionBuilderAddInput(op, b"input: Tin")
        lib.TF_OpDefinitionBuilderAddOutput(op, b"output: Tout")
        for attr in b"token: list(int) >= 2", b"Tin: list(type) >= 0", b"Tout: list(type) >= 0":
            lib.TF_OpDefinitionBuilderAddAttr(op, attr)
        lib.TF_OpDefinitionBuilderSetIsStateful(op, op_type == STATEFUL)
        lib.tfc_give_unknown_shapes(op)
        _registered.add(op_type)  # a second attempt would abort
        checked(lib.TF_RegisterOpDefinition, op)
        checked(lib.TF_RegisterKernelBuilder, name, lib.tfc_new_callback_kernel(name))
        registered_kernels.cache_clear()
