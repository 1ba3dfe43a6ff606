"""The one path by which every op is bound to its inputs, applied, and recorded for tapes."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from typing import Any

from .. import dtypes
from ..opdefs.attrs import Attrs, add_to_key
from ..opdefs.definitions import Call, op_def
from . import call_cache, scopes
from .conversion import Fallback, apply_call, find_target, gather, no_fallback, to_operand
from .target import Input, Target, TensorLike

_WRITE_INTO_INPUT = frozenset({"InplaceAdd", "InplaceSub", "InplaceUpdate"})
_body, _block, _recorders, _cached = scopes.body.get, scopes.block.get, scopes.recorders.get, call_cache.entries.get
_resource_numbers = itertools.count()
# With this name, TensorFlow makes a new variable each time and frees it with its last handle.
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_PROCESS_MARK = os.urandom(4).hex()


def apply(
    op_type: str,
    inputs: Sequence[TensorLike],
    attrs: Attrs,
    name: str | None = None,
    fallback: Fallback = no_fallback,
) -> Any:
    """Applies an op to its inputs, given in the OpDef's order. An attribute of None takes its default."""
    key: Any = [op_type, _body(), _block()]
    operands: list[Any] = []
    for value in inputs:
        if isinstance(value, Input) and value.is_plain:
            if not value.is_tensor:
                key = None
                break
            key.append(value.dtype)
            operands.append(value)
        elif not call_cache.describe(value, key, operands):
            key = None
            break
    else:
        key = tuple(key) if not attrs or add_to_key(attrs, key) else None
    entry = _cached(key)

    if entry is not None and (not entry.conversions or _converted(operands, entry)):
        target, call = entry.target, entry.call
        for position, known in entry.constants:
            operands[position] = known
    else:
        target, given = find_target(inputs, fallback), operands
        try:
            call, operands = _bind(op_type, target, inputs, attrs)
        except TypeError:  # looking only now costs dense inputs nothing
            for value in inputs:
                if isinstance(value, Input) and (whole := value.apply_to_values(op_type, inputs, attrs, name)):
                    return whole
            raise
        if key and not entry and target.is_eager and call.is_worth_keeping and op_type not in _WRITE_INTO_INPUT:
            call_cache.remember(key, target, call, inputs, given, operands)
    outputs = apply_call(target, call, operands, name) if _recorders() else target.apply(call, operands, name)
    if call.has_one_output:
        return outputs[0]
    return call.arrange(outputs) if call.definition.outputs else outputs


def _converted(operands: list[Any], entry: call_cache.Entry) -> bool:
    """Reads variables and copies arrays. False if one does not fit, so that the long way can say why."""
    try:
        for position, dtype in entry.conversions:
            operands[position] = to_operand(entry.target, operands[position], dtype, None, dtype is dtypes.resource)
    except (TypeError, ValueError):
        return False
    return True


def _bind(op_type: str, target: Target, inputs: Sequence[TensorLike], attrs: Attrs) -> tuple[Call, list[Any]]:
    definition = op_def(op_type)
    operands, lengths = list(inputs), None
    for value in inputs:
        if not (isinstance(value, Input) and value.is_plain and value.target is target):
            operands, lengths = gather(definition, target, inputs, attrs)
            break
    if op_type == "VarHandleOp":
        attrs = with_own_resource(op_type, attrs, target.is_eager)
    elif op_type in _WRITE_INTO_INPUT and (target.is_eager or target.is_traced):  # tensors are immutable
        operands[0] = apply("DeepCopy", operands[:1], {})
    return definition.bind(operands, lengths, attrs), operands


def with_own_resource(op_type: str, attrs: Attrs, is_eager: bool = False) -> Attrs:
    """Names an unnamed variable, because TensorFlow takes all those without a `shared_name` for one and the same."""
    given = attrs.get("shared_name")
    if op_type != "VarHandleOp" or getattr(given, "s", given):
        return attrs
    return {**attrs, "shared_name": ANONYMOUS if is_eager else f"unnamed_{_PROCESS_MARK}_{next(_resource_numbers)}"}
