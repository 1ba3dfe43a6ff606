"""The state that goes into a checkpoint, and the ops that write and read it."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import errors
from ..api.variables import group_ops
from ..core import dtypes, shapes
from ..core.dtypes import DType
from ..core.graph import dependencies
from ..core.graph.body import outside_blocks
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.protos import Message
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.session.helper_nodes import adding_helpers
from ..core.session.session import Session
from ..core.shapes import Shape
from ..core.tensor import EAGER
from ..dispatch import apply, peek_constant
from ..variables import Variable

# A SaverDef holds only names, so this keeps no graph alive.
_built: weakref.WeakKeyDictionary[Graph, dict[Hashable, Message]] = weakref.WeakKeyDictionary()
_UNFIT_FOR_A_NAME = re.compile(r"^[^A-Za-z0-9.]+|[^A-Za-z0-9_./>-]")


class Entry(NamedTuple):
    """A tensor of a checkpoint. `part` says which slice of it is meant, if not all."""

    key: str
    dtype: DType
    shape: Shape
    part: str = ""


def entry_of_part(info: Message, dtype: DType, key: str | None = None) -> Entry:
    """For the part of a partitioned variable that a SaveSliceInfoDef describes."""
    extents = ":".join(f"{start},{size}" for start, size in zip(info.var_offset, info.var_shape, strict=True))
    return Entry(key or info.full_name, dtype, tuple(info.full_shape), " ".join([*map(str, info.full_shape), extents]))


class SavedVariable:
    def __init__(self, variable: Variable, key: str | None = None, reshape: bool = False) -> None:
        self.variable, self.name, self.reshape = (
            variable,
            variable.name,
            reshape and shapes.is_known(variable.static_shape),
        )
        self.entries = [Entry(variable.checkpoint_name if key is None else key, variable.dtype, variable.static_shape)]
        if (info := variable.slice_info) is not None:
            self.entries = [entry_of_part(info, variable.dtype, key)]

    def read(self) -> Sequence[Operand]:
        variable = self.variable  # a read of a ref variable would copy it
        return [variable.read_value() if variable.is_resource else apply("Identity", (variable.handle,), {})]

    def assign(self, values: Sequence[Operand]) -> Operation | None:
        variable, (value,) = self.variable, values
        if self.reshape:
            value = apply("Reshape", (value, np.array(variable.static_shape, np.int64)), {})
        value.set_shape(variable.static_shape)
        if variable.is_resource:
            return variable.assign(value, read_value=False)
        return apply("Assign", (variable.handle, value), {"validate_shape": shapes.is_known(variable.static_shape)}).op


class SavedTable:
    reshape = False

    def __init__(self, handle: Output, key: str | None = None) -> None:
        node = table_node(handle.op)
        if node is None:
            raise TypeError(f"{handle!r} is neither a variable nor a lookup table")
        self.handle, self.name = handle, handle.name
        self._version = "V2" if handle.dtype is dtypes.resource else ""
        key = key or _restored_key(handle) or handle.op.name
        row = shapes.from_proto(node.attr["value_shape"].shape) if "OfTensors" in node.op else ()
        value_shape = None if row is None or "Dense" in node.op else (None, *row)
        self.entries = [
            Entry(f"{key}-keys", dtypes.from_enum(node.attr["key_dtype"].type), None),
            Entry(f"{key}-values", dtypes.from_enum(node.attr["value_dtype"].type), value_shape),
        ]

    def read(self) -> Sequence[Operand]:
        types = {"Tkeys": self.entries[0].dtype, "Tvalues": self.entries[1].dtype}
        return apply(f"LookupTableExport{self._version}", (self.handle,), types)

    def assign(self, values: Sequence[Operand]) -> Operation | None:
        return apply(f"LookupTableImport{self._version}", (self.handle, *values), {})


Saveable = SavedVariable | SavedTable


def table_node(op: Operation) -> Message | None:
    """The node that makes the lookup table that this op gives: the op's own, or one in the function that it calls."""
    nodes = [op.node_def] if "HashTable" in op.type else []
    if op.type == "StatefulPartitionedCall" and [edge.dtype for edge in op.outputs] == [dtypes.resource]:
        nodes = [node for function in dependencies.called_functions([op]) for node in function.node_def]
    tables = [node for node in nodes if "HashTable" in node.op and "key_dtype" in node.attr]
    return tables[0] if len(tables) == 1 else None


def holds_state(op: Operation) -> bool:
    """Whether this is a table whose contents only a checkpoint can bring back."""
    node = table_node(op)
    return node is not None and ("Mutable" in node.op or _restored_key(op.outputs[0]) is not None)


def _restored_key(table: Output) -> str | None:
    """The name under which an imported saver keeps this table."""
    for op in table.consumers():
        if op.type.startswith("LookupTableImport") and op.origin is None and op.inputs[1].op.type == "RestoreV2":
            keys = peek_constant(op.inputs[1].op.inputs[1])
            if keys is not None:
                return keys[op.inputs[1].index].decode().removesuffix("-keys")
    return None


def entries_of(saveables: Sequence[Saveable]) -> list[Entry]:
    return [entry for saveable in saveables for entry in saveable.entries]


def write_values(prefix: TensorLike, saveables: Sequence[Saveable], version: int = 2) -> Operation | None:
    """Version 1 is the single file of the releases before 2017."""
    entries = entries_of(saveables)
    values = [value for saveable in saveables for value in saveable.read()]
    keys, parts = [entry.key for entry in entries], [entry.part for entry in entries]
    return apply("SaveSlices" if version == 1 else "SaveV2", (prefix, keys, parts, values), {})


def read_values(prefix: TensorLike, entries: Sequence[Entry]) -> Sequence[Operand]:
    keys, types, _, parts = map(list, zip(*entries, strict=True))
    return apply("RestoreV2", (prefix, keys, parts), {"dtypes": types})


def restore_values(
    prefix: TensorLike, saveables: Sequence[Saveable], entries: list[Entry] | None = None
) -> list[Operation | None]:
    """One op reads everything, so nothing is assigned if any of it cannot be read. `entries` replace their own."""
    values = iter(read_values(prefix, entries or entries_of(saveables)))
    return [saveable.assign([next(values) for _ in saveable.entries]) for saveable in saveables]


def as_op_name(name: str) -> str:
    """A name in a checkpoint or signature may hold what an op's name cannot."""
    return _UNFIT_FOR_A_NAME.sub("", name).rstrip("/")


@contextlib.contextmanager
def running_at_once() -> Iterator[None]:
    """A block for saving or restoring eager variables, which no tape sees."""
    if scopes.body.get() is not None:
        raise RuntimeError("Eager variables cannot be saved or restored while a function is traced: do it outside")
    with EAGER.as_default(), scopes.setting(scopes.recorders, ()):
        yield


def require_fit_keys(entries: Sequence[Entry]) -> None:
    for (key, _), count in collections.Counter((entry.key, entry.part) for entry in entries).items():
        if not isinstance(key, str) or not key or "\0" in key:
            raise ValueError(f"{key!r} cannot be a name in a checkpoint")
        if count > 1:
            raise ValueError(f"Several values would be saved under the name {key!r}")


def saver_def_for(
    graph: Graph, saveables: Sequence[Saveable], name: str = "save", version: int = 2, filename: str | None = None
) -> Message:
    """Names the ops that save and restore this state. A graph gets them once, even if it is finalized."""
    require_fit_keys(entries := entries_of(saveables))
    identity = (
        name,
        version,
        filename,
        tuple((saveable.name, saveable.reshape) for saveable in saveables),
        tuple(entries),
    )
    with graph.lock:
        built = _built.setdefault(graph, {})
        if identity not in built:
            with adding_helpers(graph), outside_blocks(graph), graph.name_scope(name):
                if filename is None:
                    prefix = apply("Placeholder", (), {"dtype": dtypes.string, "shape": ()}, "filename")
                else:
                    prefix = apply("PlaceholderWithDefault", (filename,), {"shape": ()}, "filename")
                with graph.control_dependencies([write_values(prefix, saveables, version)]):
                    saved = apply("Identity", (prefix,), {}, "saved")
                restored = group_ops(graph, filter(None, restore_values(prefix, saveables)), "restore_all")
            built[identity] = protos.SaverDef(
                filename_tensor_name=prefix.name,
                save_tensor_name=saved.name,
                restore_op_name=restored.name,
                max_to_keep=5,
                keep_checkpoint_every_n_hours=10000,
                version=version,
            )
    return protos.SaverDef.FromString(built[identity].SerializeToString())


def run_save(session: Session, saver_def: Message, prefix: str) -> None:
    """Writes the values straight from the session to the files."""
    try:
        session.run(saver_def.save_tensor_name, {saver_def.filename_tensor_name: os.fsencode(prefix)})
    except errors.FailedPreconditionError as error:
        if os.path.dirname(prefix) in error.message:  # the file system's complaint
            raise
        raise errors.FailedPreconditionError(
            f"Cannot save a variable or table that is not initialized: run its initializer first. {error}"
        ) from None
