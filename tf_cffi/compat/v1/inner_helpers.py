"""Functions that TensorFlow had only in `tensorflow.python`, and that published programs use all the same."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ...api.initializers import Initializer as Initializer
from .. import v1 as tf
from .gating import with_dependencies as with_dependencies
from .test.devices import list_local_devices as list_local_devices

T = TypeVar("T")


def as_shape(shape: Any) -> Any:
    return tf.TensorShape(shape)


def as_dimension(value: Any) -> Any:
    return tf.Dimension(value)


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> Any:
    rank = ndims if rank is None else rank
    return as_shape(None if rank is None else [None] * rank)


def scalar() -> Any:
    return as_shape([])


def vector(length: int | None) -> Any:
    return as_shape([length])


def matrix(rows: int | None, cols: int | None) -> Any:
    return as_shape([rows, cols])


def smart_constant_value(pred: Any) -> bool | None:
    value = tf.get_static_value(pred) if tf.is_tensor(pred) else pred
    return None if value is None else bool(value)


def smart_cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None) -> Any:
    """Builds only one branch if the condition is already known."""
    if (known := smart_constant_value(pred)) is None:
        return tf.cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def deprecated(*args: object, **kwargs: object) -> Callable[[T], T]:
    """A decorator that only documents, and leaves the function as it is."""
    return lambda function: function


def read_file_to_string(filename: str, binary_mode: bool = False) -> Any:
    with tf.gfile.GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: str, file_content: str | bytes) -> None:
    with tf.gfile.GFile(filename, "w") as file:
        file.write(file_content)


def print_tensors_in_checkpoint_file(
    file_name: str, tensor_name: str | None, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    reader = tf.train.load_checkpoint(file_name)
    shapes = reader.get_variable_to_shape_map()
    for name in sorted(shapes) if all_tensors or all_tensor_names or not tensor_name else [tensor_name]:
        if all_tensors or (tensor_name and not all_tensor_names):
            print(f"tensor_name:  {name}\n{reader.get_tensor(name)}")
        else:
            print(f"tensor_name:  {name}" if all_tensor_names else f"{name} {shapes[name]}")
