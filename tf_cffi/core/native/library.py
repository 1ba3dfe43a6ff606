"""Finds TensorFlow's C library and binds the native module to it."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator

from _tf_cffi import ffi, lib

OLDEST_VERSION = (2, 18)
OVERRIDE = "TF_CFFI_LIBRARY"
_LOG_LEVEL = "TF_CPP_MIN_LOG_LEVEL"
_STANDALONE = "libtensorflow.so.2"


@contextlib.contextmanager
def library_setting(name: str, value: str) -> Iterator[None]:
    """Shows the library an environment variable that it reads once. The user's own value wins; children see none."""
    if name in os.environ:
        yield
        return
    os.putenv(name, value)
    try:
        yield
    finally:
        os.unsetenv(name)


def _candidates() -> Iterator[str]:
    # Not `find_spec`, which stops at an alias in `sys.modules` or at a program's own folder of that name.
    for entry in sys.path:
        if os.path.isdir(folder := os.path.join(os.path.abspath(entry), "tensorflow")):
            yield os.path.join(folder, "libtensorflow_cc.so.2")
    for prefix in dict.fromkeys(filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX"), "/usr/local"))):
        yield os.path.join(prefix, "lib", _STANDALONE)
    yield _STANDALONE  # wherever the system's loader looks


def release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


def _bind(path: str) -> str | None:
    """Returns why the library at `path` cannot be used, or None once it is bound."""
    if os.sep in path and not os.path.isfile(path):
        return "no such file"
    problem = lib.tfc_bind(os.fsencode(path), os.environ.get(_LOG_LEVEL) != "0")
    if lib.tfc_version():
        version = ffi.string(lib.tfc_version()).decode()
        if release(version) < OLDEST_VERSION:
            return f"TensorFlow {version} is too old"
    return os.fsdecode(ffi.string(problem)) if problem else None


def _settle_log_level() -> None:
    """Older libraries read the level at their first message, so cause one: failing to load a model logs a notice."""
    options, graph, status = lib.TF_NewSessionOptions(), lib.TF_NewGraph(), lib.TF_NewStatus()
    lib.TF_LoadSessionFromSavedModel(options, ffi.NULL, os.fsencode(os.devnull), ffi.NULL, 0, graph, ffi.NULL, status)
    lib.TF_DeleteStatus(status)
    lib.TF_DeleteGraph(graph)
    lib.TF_DeleteSessionOptions(options)


def load() -> str:
    """Binds the first usable library and returns its path."""
    override = os.environ.get(OVERRIDE)
    # Level 3 alone hides the CUDA error of a machine without a GPU. Where there is a driver, errors are real.
    log_level = "2" if os.path.exists("/proc/driver/nvidia") or os.path.exists("/dev/dxg") else "3"
    tried = []
    with library_setting(_LOG_LEVEL, log_level):
        for path in [os.path.join(os.getcwd(), os.path.expanduser(override))] if override else _candidates():
            problem = _bind(path)
            if problem is None:
                if _LOG_LEVEL not in os.environ and release(ffi.string(lib.tfc_version()).decode()) < (2, 22):
                    _settle_log_level()
                return path
            tried.append(f"  {path}: {problem}")
    needed = "TensorFlow {}.{} or later".format(*OLDEST_VERSION)
    if override:
        advice = f"Point {OVERRIDE} at the libtensorflow_cc.so.2 or {_STANDALONE} of {needed}, or unset it."
    else:
        advice = f"Install {needed} with `pip install tensorflow`, or point {OVERRIDE} at its C library."
    raise ImportError("\n".join(["tf_cffi found no usable TensorFlow C library. It tried:", *tried, advice]))
