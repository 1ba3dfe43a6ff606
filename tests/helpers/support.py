"""Helpers shared by the test modules."""

import importlib.util
import os
import re
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest

import tf_cffi as tf

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
PATIENCE = 30  # Seconds after which something that should end at once counts as hung.
LONG = bool(os.environ.get("TF_CFFI_TEST_LONG"))  # Asks for the forms of tests that take minutes and gigabytes.
_INHERITED = ("TF_CFFI_", "TF_ENABLE_ONEDNN_OPTS")
UNSILENCEABLE = re.compile(
    r"^(WARNING: All log messages before absl::|[IWE]\d{4} |.*GPU trace was not collected).*\n", re.MULTILINE
)


def library_is_older():
    """Whether the loaded TensorFlow is older than the pinned one."""
    from tf_cffi.core.native import bindings, library

    return library.release(bindings.LIBRARY_VERSION) < (2, 22)


def without_library_noise(stderr):
    """Drops the lines that older libraries write whatever the log level."""
    return UNSILENCEABLE.sub("", stderr) if library_is_older() else stderr


def child_environment():
    # Importing the official package sets TF_* variables, which would make a child depend on the order of tests.
    return {
        name: value for name, value in os.environ.items() if name.startswith(_INHERITED) or not name.startswith("TF_")
    }


def run_python(code, *arguments, env=None, cwd=None, check=True):
    """Run a snippet in a new interpreter, which can import the test modules. Returns the finished process."""
    environment = child_environment()
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    environment.update({name: str(value) for name, value in (env or {}).items()})
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=2 * PATIENCE,
    )
    if "TF_CPP_MIN_LOG_LEVEL" not in environment:
        process.stderr = without_library_noise(process.stderr)
    if check:
        assert process.returncode == 0, f"exit status {process.returncode}\n{process.stdout}\n{process.stderr}"
    return process


def tensorflow_folder():
    """Where the official wheel is installed, found without importing it. Skips the test if there is none."""
    wheel = importlib.util.find_spec("tensorflow")
    if wheel is None:
        pytest.skip("the official package is not installed")
    return Path(wheel.origin).parent


def in_thread(function, *arguments, **keywords):
    """Start a call on a daemon thread, so that a hang fails one test and not the whole run."""
    future = Future()

    def call():
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


class Queue:
    """A FIFO queue of float32 values in the default graph. Dequeuing from an empty one blocks a run."""

    def __init__(self):
        self.handle = tf.ops.fifo_queue_v2(component_types=[tf.float32])
        self.item = tf.placeholder(tf.float32)
        self.enqueue = tf.ops.queue_enqueue_v2(self.handle, [self.item])
        self.dequeue = tf.ops.queue_dequeue_v2(self.handle, component_types=[tf.float32])[0]


def start_blocked_run(session):
    """Start a run that blocks inside TensorFlow. Returns its future and the queue whose next item it waits for."""
    with session.graph.as_default():
        entered, gate = Queue(), Queue()
        with tf.control_dependencies([entered.enqueue]):
            blocked = tf.ops.queue_dequeue_v2(gate.handle, component_types=[tf.float32])[0]
    future = in_thread(session.run, blocked, {entered.item: 0})
    session.run(entered.dequeue, timeout=PATIENCE)
    return future, gate


def ref_variable(value, name=None, trainable=True):
    """A variable of the kind that TensorFlow 1 made by default."""
    value = tf.constant(value)
    variable = tf.Variable.from_handle(tf.ops.variable_v2(value.shape, value.dtype, name=name))
    variable.initializer = variable.assign(value, read_value=False)
    tf.add_to_collection(tf.GraphKeys.GLOBAL_VARIABLES, variable)
    if trainable:
        tf.add_to_collection(tf.GraphKeys.TRAINABLE_VARIABLES, variable)
    return variable


def aligned_array(size, offset=0):
    """The float32 values 0, 1, 2... starting `offset` bytes past a 64-byte boundary."""
    block = np.empty(4 * size + 64 + offset, np.uint8)
    start = -block.ctypes.data % 64 + offset
    array = block[start : start + 4 * size].view(np.float32)
    array[:] = np.arange(size)
    return array


def values(*tensors):
    """Each tensor as Python numbers or lists."""
    return [None if tensor is None else np.asarray(tensor).tolist() for tensor in tensors]


def assert_identical(actual, expected):
    """Same dtype, shape and bits, so NaN payloads and the sign of zero count."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == object:
        assert actual.tolist() == expected.tolist()
    else:
        assert actual.tobytes() == expected.tobytes(), f"{actual} != {expected}"


def event_values(folder):
    """By tag, the metadata and the (step, value) pairs that TensorBoard finds in a folder."""
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.plugin_event_accumulator")
    from tensorboard.util.tensor_util import make_ndarray

    events = accumulator.EventAccumulator(str(folder)).Reload()
    return {
        tag: (events.SummaryMetadata(tag), [(e.step, make_ndarray(e.tensor_proto)) for e in events.Tensors(tag)])
        for tag in events.Tags()["tensors"]
    }
