"""The life of the TFE_Context, in which ops run at once."""

from __future__ import annotations

import collections
import os
import threading
import weakref
from collections.abc import Iterable, Sequence

from . import devices
from .config import make_config, making_devices
from .native.bindings import Pointer, checked, import_function, lib, own
from .native.device_list import Device, read_devices
from .native.forking import claim_threads
from .native.protos import Message


class EagerContext:
    """There is one, which is never freed, so no tensor can outlive it."""

    def __init__(self) -> None:
        self.native: Pointer | None = None
        self.config = make_config()
        self.only_device = b""  # its name, if there is no other
        self.seedings = 0  # how often the seed has been set
        self._found_devices: dict[str, bytes] = {}
        self._lock = threading.RLock()
        self._function_users: collections.Counter[str] = collections.Counter()

    def configure(self, config: Message) -> None:
        with self._lock:
            if self.native is not None and config != self.config:
                raise RuntimeError("Eager options have to be set before the first op runs at once")
            self.config = config

    def start(self) -> Pointer:
        claim_threads(self)
        with self._lock:
            if self.native is None:
                options = own(lib.TFE_NewContextOptions(), lib.TFE_DeleteContextOptions)
                serialized = self.config.SerializeToString()
                checked(lib.TFE_ContextOptionsSetConfig, options, serialized, len(serialized))
                with making_devices(self.config):
                    context = checked(lib.TFE_NewContext, options)
                present = read_devices(checked(lib.TFE_ContextListDevices, context))
                self.only_device, self.native = present[0].name.encode() if len(present) == 1 else b"", context
        return self.native

    def pool_is_taken(self) -> bool:
        """Whether Python callbacks may occupy all the threads on which functions run."""
        asked = self.config.inter_op_parallelism_threads or int(os.environ.get("TF_NUM_INTEROP_THREADS") or 0)
        return lib.tfc_taken_pool_threads() >= (asked if asked > 0 else len(os.sched_getaffinity(0)))

    def after_fork(self) -> None:
        self.native, self._lock = None, threading.RLock()  # `start` now refuses

    def find_device(self, device: str) -> bytes:
        """The full name of the first device that matches. The context's devices never change."""
        if device not in self._found_devices:
            present = [found.name for found in self.list_devices()]
            matching = [name for name in present if devices.matches(device, name)]
            if not matching:
                raise ValueError(f"There is no device {device}. There are: {', '.join(present)}")
            self._found_devices[device] = matching[0].encode()
        return self._found_devices[device]

    def list_devices(self) -> list[Device]:
        return read_devices(checked(lib.TFE_ContextListDevices, self.start()))

    def restart_random_ops(self) -> None:
        """A random op's position in its sequence lives in its cached kernel."""
        self.seedings += 1
        if self.native is not None:
            lib.TFE_ContextClearCaches(self.native)

    def hold_functions(self, functions: Sequence[Message], owner: object) -> None:
        """Makes the functions callable for as long as `owner` lives."""
        context = self.start()
        with self._lock:
            for function in functions:
                name = function.signature.name
                self._function_users[name] += 1
                if not lib.TFE_ContextHasFunction(context, name.encode()):
                    checked(lib.TFE_ContextAddFunction, context, import_function(function))
        weakref.finalize(owner, self._release_functions, [f.signature.name for f in functions]).atexit = False

    def _release_functions(self, names: Iterable[str]) -> None:
        with self._lock:
            for name in names if self.native else ():
                self._function_users[name] -= 1
                if not self._function_users[name]:
                    del self._function_users[name]
                    checked(lib.TFE_ContextRemoveFunction, self.native, name.encode())
