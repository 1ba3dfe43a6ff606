"""Text, bytes, numbers and dimensions, whichever way they are given."""

from __future__ import annotations

import numbers
import os
from typing import Any

import numpy as np

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)


def _require_text(value: object) -> None:
    if not isinstance(value, bytes | bytearray | str):
        raise TypeError(f"Expected bytes or a string, not {value!r:.200}")


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    _require_text(bytes_or_text)
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)


def as_text(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> str:
    _require_text(bytes_or_text)
    return bytes_or_text if isinstance(bytes_or_text, str) else bytes_or_text.decode(encoding)


as_str = as_text


def as_str_any(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def dimension_value(dimension: Any) -> int | None:
    return getattr(dimension, "value", dimension)


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether graphs may use what TensorFlow had on that day."""
    return (year, month, day) < (2019, 9, 4)
