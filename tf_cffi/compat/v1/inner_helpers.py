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


def deprecated(*args: object, **kwargs: object) -> Callable[[T], T]:
    """A decorator that only documents, and leaves the function as it is."""
    return lambda function: function


def read_file_to_string(filename: str, binary_mode: bool = False) -> Any:
    with tf.gfile.GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: str, file_content: str | bytes) -> None:
    with tf.gfile.GFile(filename, "w") as file:
        file.write(file_content)
