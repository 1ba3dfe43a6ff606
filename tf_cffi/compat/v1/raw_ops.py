"""`tf.raw_ops`: the functions of `tf_cffi.ops`, by the types of their ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import ops
from ...core.opdefs.definitions import all_op_types
from ...dispatch.op_functions import python_name
from ...namespaces import missing


def __getattr__(op_type: str) -> Callable[..., Any]:
    if op_type.startswith("_") or op_type not in all_op_types():
        missing("tf.compat.v1.raw_ops")(op_type)
    return getattr(ops, python_name(op_type))
