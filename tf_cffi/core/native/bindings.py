"""The loaded library, and the three things that every use of it needs: statuses, ownership and buffers."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeAlias

import _tf_cffi

from ... import errors
from . import callback_failures, library
from .protos import Message

REVISION = 6
Pointer: TypeAlias = Any

ffi: Any = _tf_cffi.ffi
lib: Any = _tf_cffi.lib
NULL: Pointer = ffi.NULL

if getattr(lib, "TFC_REVISION", None) != REVISION:
    raise ImportError(f"{_tf_cffi.__file__} was built for another version of tf_cffi. Install tf_cffi again.")

LIBRARY_PATH = library.load()


def text(pointer: Pointer) -> str:
    return ffi.string(pointer).decode(errors="backslashreplace")


LIBRARY_VERSION = text(lib.TF_Version())

_clean_statuses: list[Pointer] = []
_deleters: dict[object, Any] = {}  # replaced in a forked child


def own(pointer: Pointer, delete: Callable[[Pointer], object]) -> Pointer:
    """Frees a pointer when its last reference goes. A call in flight holds one, so nothing is freed while in use."""
    return ffi.gc(pointer, unless_inherited(delete))


def unless_inherited(delete: Callable[[Pointer], object]) -> Callable[[Pointer], object]:
    """`delete`, for this process only: in a forked child it could wait for a thread or a lock of the parent."""
    if type(delete) is FunctionType:
        owner = _deleters
        return lambda pointer: owner is _deleters and delete(pointer)
    # No Python code may run when a tensor is freed, as a Ctrl-C that landed in it would be swallowed.
    return _deleters.get(delete) or _deleters.setdefault(delete, functools.partial(delete))


def disown_all() -> None:
    """Leaves everything that is owned so far unfreed."""
    global _deleters
    for deleter in _deleters.values():
        deleter.__setstate__((id, (), {}, None))  # it now calls a function that does nothing
    _deleters = {}


def c_string(value: str) -> bytes:
    if "\0" in value:
        raise ValueError(f"{value!r} contains a NUL character")
    return value.encode(errors="surrogateescape")


def as_name(name: object) -> str:
    if isinstance(name, str):
        return name
    if isinstance(name, bytes):
        return name.decode()
    raise TypeError(f"A name is a string, not {name!r}")


def uses_onednn() -> bool:
    """The library decides by the CPU and the environment, and only its C++ function `IsMKLEnabled` tells."""
    import ctypes

    try:
        return bool(ctypes.CFUNCTYPE(ctypes.c_bool)(("_ZN10tensorflow12IsMKLEnabledEv", ctypes.CDLL(LIBRARY_PATH)))())
    except AttributeError:  # a build without it
        return False


def register_ops_in_background() -> None:
    """The first graph fills TensorFlow's registry of ops, which another core can do while Python imports."""
    first_graph = threading.Thread(target=lambda: lib.TF_DeleteGraph(lib.TF_NewGraph()))
    first_graph.start()
    os.register_at_fork(before=first_graph.join)


def new_status() -> Pointer:
    return own(lib.TF_NewStatus(), lib.TF_DeleteStatus)


def error_of(status: Pointer) -> errors.OpError:
    """The error for a failed status. If a Python callback caused it, this raises the callback's own exception."""
    message = text(lib.TF_Message(status))
    callback_failures.raise_if_named(message)
    return errors.BY_CODE.get(lib.TF_GetCode(status), errors.UnknownError)(message)


def kept_error() -> errors.OpError:
    """The failure that a function of the call layer has just reported."""
    return error_of(own(lib.tfc_take_status(), lib.TF_DeleteStatus))


def checked(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function whose last parameter is a status. One that has failed is dropped, as some never reset it."""
    try:
        status = _clean_statuses.pop()
    except IndexError:
        status = new_status()
    result = function(*arguments, status)
    if lib.TF_GetCode(status):
        raise error_of(status)
    _clean_statuses.append(status)
    return result


def new_buffer(data: bytes) -> Pointer:
    return own(lib.TF_NewBufferFromString(data, len(data)), lib.TF_DeleteBuffer)


def empty_buffer() -> Pointer:
    return own(lib.TF_NewBuffer(), lib.TF_DeleteBuffer)


def buffer_bytes(buffer: Pointer) -> bytes:
    size = buffer.length
    return ffi.buffer(buffer.data, size)[:] if size else b""


def take_buffer(buffer: Pointer) -> bytes:
    """The contents of a buffer that the library handed over."""
    return buffer_bytes(own(buffer, lib.TF_DeleteBuffer)) if buffer else b""


def read_proto(function: Callable[..., Any], *arguments: Any) -> bytes:
    """Calls a function whose last parameters are a buffer to fill and a status."""
    buffer = lib.TF_NewBuffer()
    try:
        checked(function, *arguments, buffer)
        return buffer_bytes(buffer)
    finally:
        lib.TF_DeleteBuffer(buffer)


def import_function(function: Message) -> Pointer:
    data = function.SerializeToString()
    return own(checked(lib.TF_FunctionImportFunctionDef, data, len(data)), lib.TF_DeleteFunction)
