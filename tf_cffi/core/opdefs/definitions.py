"""What the library knows about each op type, and op types bound to dtypes and attributes."""

from __future__ import annotations

import collections
import copy
import functools
import keyword
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ... import errors
from .. import dtypes
from ..dtypes import DType
from ..native import plugins, protos
from ..native.bindings import Pointer, c_string, ffi, lib, own, read_proto, take_buffer
from ..native.protos import Message
from . import attrs as attr_values
from . import crash_checks
from .attrs import Attrs
from .crash_checks import Described

_dtype_of = operator.attrgetter("dtype")
_MAX_CACHED_CALLS = 512
_MAX_CACHED_BYTES = 16 * 1024
_MAX_OUTPUTS = 2**24
# Attributes that the generated ops pass and the oldest library lacks, with the default that means its behaviour.
_RECENT_ATTRS: dict[str, Any] = {
    "enable_batching_task_lazy_cancellation": False,
    "enable_priority_aware_batch_scheduler": False,
    "enable_priority_aware_batch_scheduler_resplit": False,
    "num_sparsecores_per_device": -1,
    "num_warmup_batch_threads": 0,
    "per_criticality_batch_timeout_micros": (),
    "use_shardy_partitioner": False,
}


class Argument(NamedTuple):
    """An input or output of an op type."""

    name: str
    dtype: DType | None
    type_attr: str
    number_attr: str
    type_list_attr: str
    is_list: bool
    takes_variable: bool  # the variable itself, not its value


def _argument(proto: Message) -> Argument:
    dtype = dtypes.from_enum(proto.type) if proto.type else None
    is_list = bool(proto.number_attr or proto.type_list_attr)
    takes_variable = proto.is_ref or dtype is dtypes.resource
    return Argument(
        proto.name, dtype, proto.type_attr, proto.number_attr, proto.type_list_attr, is_list, takes_variable
    )


class OpDef:
    """An op type, or the signature of a function."""

    def __init__(self, proto: Message) -> None:
        self.proto = proto
        self.name: str = proto.name
        self.is_stateful: bool = proto.is_stateful
        self.inputs = tuple(map(_argument, proto.input_arg))
        self.outputs = tuple(map(_argument, proto.output_arg))
        self.has_list_output = any(argument.is_list for argument in self.outputs)
        self.kinds: dict[str, str] = {attr.name: attr.type for attr in proto.attr}
        self.function_attrs = [name for name, kind in self.kinds.items() if attr_values.element_kind(kind) == "func"]
        self.defaults = {
            attr.name: attr_values.decode(attr.default_value) for attr in proto.attr if attr.HasField("default_value")
        }
        self.allowed_types = {
            attr.name: [dtypes.from_enum(enum) for enum in attr.allowed_values.list.type]
            for attr in proto.attr
            if attr.allowed_values.list.type
        }
        self._calls: dict[Any, Call] = {}

    def bind(self, inputs: Sequence[Described], lengths: tuple[int, ...] | None, attrs: Attrs) -> Call:
        """The Call for these flat inputs. `lengths` is as in `Call`, or None when no input is a list."""
        form = [lengths, *map(_dtype_of, inputs)]
        key = tuple(form) if not attrs or attr_values.add_to_key(attrs, form) else None
        if call := self._calls.get(key):
            return call
        call = Call(self, [value.dtype for value in inputs], lengths, attrs)
        if key is not None and call.is_worth_keeping:
            if len(self._calls) >= _MAX_CACHED_CALLS:
                self._calls.clear()
            self._calls[key] = call
        return call

    def encode(self, name: str, value: object) -> Message:
        """Checks the attribute's name as well, since TensorFlow ignores one that it does not know."""
        kind = self.kinds.get(name)
        if kind is None:
            if not re.fullmatch(r"_[\w.]+", name):
                raise ValueError(f"{self.name} has no attribute {name!r}. It has: {', '.join(self.kinds) or 'none'}")
            kind = attr_values.guess_kind(value)
        return attr_values.encode(kind, value, f"Attribute {name!r} of {self.name}")

    def call_like(self, node: Message, inputs: Sequence[Described]) -> Call:
        """The Call with a NodeDef's attributes."""
        kept = {key: value for key, value in node.attr.items() if key != "_class"}
        return Call(self, [value.dtype for value in inputs], self.lengths_in(node, self.inputs), kept)

    def lengths_in(self, node: Message, arguments: Sequence[Argument]) -> list[int]:
        """How long these inputs or outputs are, by a NodeDef's attributes. As in `Call`, -1 is a single tensor."""
        lengths = []
        for argument in arguments:
            attr = argument.number_attr or argument.type_list_attr
            value = attr_values.decode(node.attr[attr]) if attr in node.attr else self.defaults.get(attr, -1)
            lengths.append(len(value) if isinstance(value, list) else value)
        return lengths

    @functools.cached_property
    def result_type(self) -> Any:
        names = [argument.name + "_" * keyword.iskeyword(argument.name) for argument in self.outputs]
        return collections.namedtuple(self.name.lstrip("_"), names, rename=True)


class Traced(Protocol):
    """What the gradient of one op needs beyond its attributes: a branch, a loop, a trace or a custom rule."""

    @property
    def bodies(self) -> Sequence[Any]:
        """The `Body` of each function that the op runs."""


class Call:
    """An op type with all its attributes settled, checked and encoded. A graph or the eager context adds the inputs.

    `lengths` has an entry for each input argument: the length of its list, or -1 for a single tensor.
    """

    def __init__(
        self, definition: OpDef, input_dtypes: list[DType], lengths: Sequence[int] | None, attrs: Attrs
    ) -> None:
        self.definition = definition
        self.type = definition.name
        self.traced: Traced | None = None
        self.lengths = [-1] * len(input_dtypes) if lengths is None else list(lengths)
        self.messages = {
            name: definition.encode(name, value)
            for name, value in attrs.items()
            if value is not None or (definition.kinds.get(name) == "shape" and name not in definition.defaults)
            if name in definition.kinds or name not in _RECENT_ATTRS or not np.array_equal(value, _RECENT_ATTRS[name])
        }
        given = {name: attr_values.decode(message) for name, message in self.messages.items()}
        self.attrs: dict[str, Any] = given
        self._infer(input_dtypes)
        for name, value in given.items():
            if name not in self.messages:
                self.messages[name] = definition.encode(name, value)
        if self.type == "LogicalNot":  # or the optimizer turns ~(x < y) into x >= y, which is wrong for NaN
            self.messages["_grappler_do_not_remove"] = definition.encode("_grappler_do_not_remove", True)
        self.attrs = definition.defaults | given
        self._check_attrs()
        crash_checks.check_attrs(self.type, self.attrs)
        self.check_inputs = crash_checks.inputs_check(self.type, self.attrs)
        groups = [self._dtypes_of(argument) for argument in definition.outputs]
        self.output_dtypes = [dtype for group in groups for dtype in group]
        self.output_enums = [dtype.enum for dtype in self.output_dtypes]
        self.output_lengths = [len(group) for group in groups]
        self.has_one_output = len(groups) == 1 and not definition.outputs[0].is_list
        self.is_function = False
        self.c = self.encode()
        # A cache must not hold on to data. Nor can its keys tell tensors of 0, 0.0 and -0.0 apart.
        has_tensors = any("tensor" in definition.kinds.get(name, "") for name in self.messages)
        self.is_worth_keeping = not has_tensors and self.c.attrs_size <= _MAX_CACHED_BYTES

    @functools.cached_property
    def eager(self) -> Pointer:
        """As `c`, for an op that may run at once."""
        crash_checks.check_can_run_at_once(self.type)
        return self.c

    def encode(self, **extra: Message) -> Pointer:
        """The call as the C layer reads it."""
        packed = b"".join(attr_values.pack(name, message) for name, message in (self.messages | extra).items())
        parts = ffi.new("char[]", self.type.encode()), ffi.from_buffer(packed), ffi.new("int[]", self.lengths)
        call = ffi.new("tfc_call*", (parts[0], parts[1], len(packed), parts[2], len(self.lengths)))
        return own(call, lambda call, delete=lib.TFE_DeleteOp, keep=parts: delete(call.spare))  # type: ignore[misc]

    def with_gradient(self, rule_name: str) -> Call:
        """The same call, marked to be differentiated by the rule of this name."""
        marked, key = copy.copy(self), "_gradient_op_type"
        marked.messages = self.messages | {key: self.definition.encode(key, rule_name)}
        marked.attrs = self.attrs | {key: rule_name.encode()}
        marked.c = marked.encode()
        return marked

    def _infer(self, input_dtypes: list[DType]) -> None:
        arguments = self.definition.inputs
        if len(arguments) != len(self.lengths):
            names = ", ".join(argument.name for argument in arguments)
            raise ValueError(f"{self.type} takes {len(arguments)} inputs ({names}), not {len(self.lengths)}")
        remaining = iter(input_dtypes)
        for argument, length in zip(arguments, self.lengths, strict=True):
            label = f"Input {argument.name!r} of {self.type}"
            if argument.is_list != (length >= 0):
                raise TypeError(f"{label} takes {'a list of tensors' if argument.is_list else 'a single tensor'}")
            found = [next(remaining) for _ in range(length if argument.is_list else 1)]
            if argument.number_attr and self.attrs.setdefault(argument.number_attr, length) != length:
                raise ValueError(f"{label} has {length} tensors where {self.attrs[argument.number_attr]} are needed")
            if argument.type_list_attr:
                expected = self.attrs.setdefault(argument.type_list_attr, found)
            else:
                expected = [argument.dtype or self.attrs.setdefault(argument.type_attr, dtype) for dtype in found]
            if found != expected:
                have, need = (", ".join(dtype.name for dtype in group) for group in (found, expected))
                raise TypeError(f"{label} is {have} where {need} is needed")

    def _check_attrs(self) -> None:
        for attr in self.definition.proto.attr:
            label = f"Attribute {attr.name!r} of {self.type}"
            if attr.name not in self.attrs:
                if (self.type, attr.name) == ("Const", "value"):  # may arrive beside the call, as a TF_Tensor
                    continue
                raise ValueError(f"{label} is missing")
            value = self.attrs[attr.name]
            items = value if isinstance(value, list) else [value]
            if attr.has_minimum and (len(items) if isinstance(value, list) else value) < attr.minimum:
                raise ValueError(f"{label} must be at least {attr.minimum} (in size or length), not {value}")
            allowed = attr_values.decode(attr.allowed_values)
            if allowed and any(item not in allowed for item in items):
                problem = TypeError if attr.name in self.definition.allowed_types else ValueError
                raise problem(f"{label} cannot be {value}. It can be: {', '.join(map(repr, allowed))}")

    def _dtypes_of(self, argument: Argument) -> list[DType]:
        if argument.type_list_attr:
            return self.attrs[argument.type_list_attr]
        count = self.attrs[argument.number_attr] if argument.number_attr else 1
        if not 0 <= count <= _MAX_OUTPUTS:
            raise ValueError(f"{self.type} cannot have {count} outputs")
        return [argument.dtype or self.attrs[argument.type_attr]] * count

    def arrange(self, outputs: Sequence[Any]) -> Any:
        """Groups flat outputs by the OpDef's arguments: a list for one argument, a named tuple for several."""
        arguments = self.definition.outputs
        if len(arguments) == 1:
            return list(outputs) if arguments[0].is_list else outputs[0]
        if not self.definition.has_list_output:
            return self.definition.result_type._make(outputs)
        results, start = [], 0
        for argument, length in zip(arguments, self.output_lengths, strict=True):
            results.append(list(outputs[start : start + length]) if argument.is_list else outputs[start])
            start += length
        return self.definition.result_type(*results)


@functools.cache
def _empty_graph() -> Pointer:
    return own(lib.TF_NewGraph(), lib.TF_DeleteGraph)


@functools.cache
def op_def(op_type: str) -> OpDef:
    plugins.load_installed()
    try:
        return OpDef(protos.OpDef.FromString(read_proto(lib.TF_GraphGetOpDef, _empty_graph(), c_string(op_type))))
    except errors.NotFoundError:
        raise ValueError(
            f"TensorFlow has no op type {op_type!r}. If it is a custom op, call `tf.load_op_library` first."
        ) from None


def all_op_types() -> list[str]:
    """Every op type that is registered now, private ones included."""
    plugins.load_installed()
    return [op.name for op in protos.OpList.FromString(take_buffer(lib.TF_GetAllOpList())).op]
