"""Saves and restores variables and tables as checkpoints."""

from __future__ import annotations

import functools
import math
import operator
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar, cast

from .. import errors
from ..api.partitioned_variables import PartitionedVariable
from ..checkpoint import checkpoint_files
from ..checkpoint.atomic_writes import staging_in
from ..checkpoint.checkpoint_files import local_prefix
from ..checkpoint.collection_defs import restored_by
from ..checkpoint.pinned_files import one_version
from ..checkpoint.proto_files import read_meta_graph
from ..checkpoint.reader import PinnedReader, load_checkpoint
from ..checkpoint.saveables import (
    Entry,
    Saveable,
    SavedTable,
    SavedVariable,
    entries_of,
    holds_state,
    require_fit_keys,
    restore_values,
    run_save,
    running_at_once,
    saver_def_for,
    write_values,
)
from ..checkpoint.variable_keys import distinct_keys, former_entries
from ..core import shapes, signals
from ..core.graph import dependencies
from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import get_default_graph
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.paths import PathLike, local_path
from ..core.native.protos import Message, serialized
from ..core.opdefs import traits
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..core.session.session import Session
from ..core.tensor import EAGER
from ..variables import Variable
from .meta_graphs import add_meta_graph, export_meta_graph, refuse_debug_info

# A variable, or the handle of one or of a table. A list in a dict holds the parts of a partitioned variable.
VarList: TypeAlias = Iterable[Operand] | Mapping[str, Operand | Sequence[Operand]] | None
_AnySaver = TypeVar("_AnySaver", bound="Saver")
_MAX_KEPT_BYTES = 32 << 20
_OP_FIELDS = ("filename_tensor_name", "save_tensor_name", "restore_op_name")


class _Kept(NamedTuple):
    """A checkpoint that counts towards `max_to_keep`."""

    prefix: str
    written: float
    meta_graph_suffix: str = "meta"


class Saver:
    """Writes and reads checkpoints in TensorFlow's format.

    `var_list` holds variables and table handles: a list, or a dict by their names in the checkpoint. By default it is
    the default graph's global variables and mutable tables. With `saver_def`, the graph's existing ops are used.
    Only the newest `max_to_keep` checkpoints that this saver wrote stay (all, for None or 0), and one for each
    `keep_checkpoint_every_n_hours`.

    For eager variables, pass None as the session. Those of a list that share a name are told apart by their order.

    With `reshape`, a stored value needs only the right number of elements. `sharded`, `restore_sequentially` and
    `save_relative_paths` make no difference: there is one data file, and its folder can be moved.
    """

    _unfit_names: tuple[str, ...] = ("", ".", "..")  # for the end of a prefix, since the files would be hidden

    def __init__(
        self,
        var_list: VarList = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Message | None = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = protos.SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if max_to_keep is not None and operator.index(max_to_keep) < 0:
            raise ValueError(f"max_to_keep cannot be {max_to_keep}")
        if builder is not None:
            raise ValueError("A Saver builds its own ops, so it takes no builder: give it a saver_def instead")
        if write_version not in (protos.SaverDef.V1, protos.SaverDef.V2):
            raise ValueError(f"write_version has to be 1 or 2, not {write_version!r}")
        if defer_build and var_list:
            raise ValueError("defer_build is for variables that are yet to be made, so it takes no var_list")
        self._reshape, self._allow_empty, self._name = bool(reshape), allow_empty, name or "save"
        self._filename = filename
        self._step_format = "08d" if pad_step_number else "d"
        self.saver_def = protos.SaverDef(version=write_version, sharded=bool(sharded) and write_version == 2)
        if saver_def is not None:
            self.saver_def.CopyFrom(protos.coerce(protos.SaverDef, saver_def))
        self.saver_def.max_to_keep = max_to_keep or 0
        self.saver_def.keep_checkpoint_every_n_hours = keep_checkpoint_every_n_hours
        self._kept: dict[str, _Kept] = {}  # by prefix without links, which may come to lead elsewhere; oldest first
        self._last_spared = time.time()
        self._exported: tuple[object, bytes] = None, b""
        self._target: Target | None = None  # until it is built
        if not defer_build:
            self._build(var_list)

    def build(self) -> None:
        """For `defer_build`: takes the variables that there are now."""
        if self._target is None:
            self._build(None)

    def _build(self, var_list: VarList) -> None:
        self._saveables: list[Saveable] = []
        self._keys_are_ours = not isinstance(var_list, Mapping)
        if self.saver_def.restore_op_name:
            target: Target = get_default_graph()
            self._entries = _restored_entries(get_default_graph(), self.saver_def)
        else:
            target, self._saveables = _saveables(var_list, self._reshape)
            self._entries = entries_of(self._saveables)
            if not (self._saveables or self._allow_empty):
                raise ValueError(
                    "There are no variables to save. A Saver takes those of the default graph unless given some."
                )
            if not isinstance(target, Graph):
                require_fit_keys(self._entries)
            elif self._saveables:
                built = saver_def_for(target, self._saveables, self._name, self.saver_def.version, self._filename)
                for field in _OP_FIELDS:
                    setattr(self.saver_def, field, getattr(built, field))
        self._target = target

    def as_saver_def(self) -> Message:
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> Message | None:
        """The SaverDef, with `export_scope` taken off its names. None if they lie outside it."""
        if not export_scope:
            return self.saver_def
        scope = f"{export_scope.rstrip('/')}/"
        if not all(getattr(self.saver_def, field).startswith(scope) for field in _OP_FIELDS):
            return None
        return _renamed(self.saver_def, lambda name: name.removeprefix(scope))

    @classmethod
    def from_proto(cls: type[_AnySaver], saver_def: Message, import_scope: str | None = None) -> _AnySaver:
        """The Saver whose ops the default graph has under `import_scope`."""
        scope = f"{import_scope.rstrip('/')}/" if import_scope else ""
        stored = _renamed(protos.coerce(protos.SaverDef, saver_def), lambda name: scope + name)
        hours = stored.keep_checkpoint_every_n_hours or 10000.0
        return cls(saver_def=stored, max_to_keep=max(stored.max_to_keep, 0), keep_checkpoint_every_n_hours=hours)

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints that count towards `max_to_keep`, oldest first."""
        return [kept.prefix for kept in self._kept.values()]

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Iterable[tuple[PathLike, float]]) -> None:
        """Takes charge of checkpoints, given oldest first with when each was written."""
        kept = [_Kept(local_prefix(path), written) for path, written in last_checkpoints_with_time]
        self._kept = {_without_links(item.prefix): item for item in kept}

    def set_last_checkpoints(self, last_checkpoints: Iterable[PathLike]) -> None:
        """As `recover_last_checkpoints`."""
        self.recover_last_checkpoints(last_checkpoints)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[PathLike]) -> None:
        """Takes charge of an earlier run's checkpoints, given oldest first, so that they are deleted in their turn."""
        prefixes = filter(checkpoint_files.has_values, map(local_prefix, checkpoint_paths))
        self.set_last_checkpoints_with_time(
            (prefix, os.path.getmtime(checkpoint_files.files_of(prefix)[0])) for prefix in prefixes
        )

    def save(
        self,
        sess: Session | None,
        save_path: PathLike,
        global_step: TensorLike | None = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str:
        """Writes a checkpoint and gives its absolute prefix: `save_path`, followed by `-<global_step>` if given.

        A Saver that `allow_empty` has left without variables writes nothing and gives None.
        """
        self._require_session(sess)
        refuse_debug_info(save_debug_info)
        if self._is_empty:
            return cast(str, None)
        path = os.fsdecode(save_path)
        if isinstance(global_step, Operand):
            global_step = global_step.numpy() if sess is None else sess.run(global_step)
        if global_step is not None:
            path += f"-{operator.index(global_step):{self._step_format}}"
        state_file = latest_filename or checkpoint_files.STATE_FILE
        if os.path.basename(state_file) != state_file:
            raise ValueError(f"latest_filename is a file's name without a folder, not {state_file!r}")
        if os.path.basename(path) in (*self._unfit_names, state_file):
            raise ValueError(f"{path!r} cannot be a checkpoint's prefix: end it in a name such as 'model'")
        if not isinstance(meta_graph_suffix, str) or re.search(r"/|^index$|^data-", meta_graph_suffix):
            raise ValueError(f"meta_graph_suffix cannot be {meta_graph_suffix!r}")
        prefix = local_prefix(path)
        folder, name = os.path.split(prefix)
        with staging_in(folder) as staging:
            if sess is None:
                with running_at_once():
                    write_values(os.fsencode(os.path.join(staging.new, name)), self._saveables, self.saver_def.version)
            else:
                run_save(sess, self.saver_def, os.path.join(staging.new, name))
            if write_meta_graph and sess is not None:
                staging.write(f"{name}.{meta_graph_suffix}", self._serialized_meta_graph(strip_default_attrs))
            place = os.path.join(staging.folder, name)
            history = [item for item in self._kept.items() if item[0] != place]
            history.append((place, _Kept(prefix, time.time(), meta_graph_suffix)))
            first_kept = -self.saver_def.max_to_keep
            if write_state:
                staging.write(state_file, checkpoint_files.encode_state(staging.folder, [*dict(history[first_kept:])]))
            old_values = [path for path in checkpoint_files.files_of(place) if path not in (place, f"{place}.meta")]
            staging.publish(map(os.path.basename, old_values))
            if write_state:
                self._kept = dict(history[first_kept:])
                self._retire(history[:first_kept])
        return prefix

    def _retire(self, expired: list[tuple[str, _Kept]]) -> None:
        for place, kept in expired:
            if kept.written - self._last_spared >= 3600 * self.saver_def.keep_checkpoint_every_n_hours:
                self._last_spared = kept.written
            elif _without_links(place) not in self._kept:  # its folder may have become a link since
                checkpoint_files.delete(place, kept.meta_graph_suffix)

    def restore(self, sess: Session | None, save_path: PathLike) -> None:
        """Sets the variables and tables from a checkpoint. If it does not fit them, none is changed."""
        self._require_session(sess)
        if self._is_empty:
            return
        reader = load_checkpoint(save_path)
        former = None
        if self._saveables and not all(reader.has_tensor(entry.key) for entry in self._entries):
            entries = former_entries(self._target, self._saveables, self._keys_are_ours)
            former = entries if all(reader.has_tensor(entry.key) for entry in entries) else None
        _require_entries(reader, former or self._entries, self._reshape)
        try:
            with signals.Held():
                reader.files.read(lambda: self._read(sess, reader.files.name_of_values(reader.prefix), former))
        except (errors.OutOfRangeError, errors.DataLossError) as error:
            checkpoint_files.refuse_foreign_parts(reader.prefix)
            raise errors.DataLossError(f"The checkpoint {reader.prefix} is truncated or damaged: {error}") from None

    def _read(self, session: Session | None, prefix: str, entries: list[Entry] | None) -> None:
        if session is None:
            with running_at_once():
                restore_values(os.fsencode(prefix), self._saveables, entries)
            return
        feeds: dict[str | Output, TensorLike] = {self.saver_def.filename_tensor_name: os.fsencode(prefix)}
        if entries:
            _, keys, parts = self._readers[0].inputs
            feeds |= {keys: [entry.key for entry in entries], parts: [entry.part for entry in entries]}
        # With several readers, an imported saver would assign some values before it finds others damaged.
        if len(self._readers) > 1:
            session.run(self._readers, feeds)
        session.run(self._graph.as_operation(self.saver_def.restore_op_name), feeds)

    @property
    def _graph(self) -> Graph:
        if not isinstance(self._target, Graph):
            raise TypeError("A Saver of eager variables has no graph: export a tf.function with tf.save")
        return self._target

    @property
    def _is_empty(self) -> bool:
        return not (self._saveables or self.saver_def.restore_op_name)

    @functools.cached_property
    def _readers(self) -> list[Operation]:
        restore_op = self._graph.as_operation(self.saver_def.restore_op_name)
        return [op for op in dependencies.needed_ops([restore_op]) if op.type in traits.RESTORES]

    def _serialized_meta_graph(self, strip_default_attrs: bool) -> bytes:
        """Training saves the same graph again and again, and exporting it can take longer than writing the values."""
        state = self._graph.version, self.saver_def.SerializeToString(), strip_default_attrs
        exported_at, data = self._exported
        if exported_at != state:
            data = serialized(self.export_meta_graph(strip_default_attrs=strip_default_attrs))
            self._exported = (state, data) if len(data) <= _MAX_KEPT_BYTES else (None, b"")
        return data

    def export_meta_graph(
        self,
        filename: PathLike | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Message:
        """As `tf.train.export_meta_graph`, for this saver and its graph."""
        return export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            graph=None if self._target is None else self._graph,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
            save_debug_info=save_debug_info,
        )

    def _require_session(self, session: Session | None) -> None:
        if self._target is None:
            raise RuntimeError("This Saver was made with defer_build: call its build() first")
        if self._is_empty:
            return
        if self._target is EAGER:
            if session is not None:
                raise TypeError(f"Eager variables are in no session: pass None first, not {session!r:.200}")
            return
        if not isinstance(session, Session):
            raise TypeError(f"Expected a Session first, not {session!r:.200}")
        if session.graph is not self._target:
            raise ValueError("The session runs another graph than the one that this Saver was made for")


def import_meta_graph(
    meta_graph_or_file: PathLike | Message,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    input_map: Mapping[str, TensorLike] | None = None,
    graph: Graph | None = None,
    restore_collections_predicate: Callable[[str], bool] | None = None,
) -> Saver | None:
    """Adds a MetaGraphDef or `.meta` file to the default graph. Gives its Saver, or None if it has no variables."""
    meta_graph = as_meta_graph(meta_graph_or_file)
    with (graph or get_default_graph()).as_default() as graph:
        earlier = set(graph.get_collection(GraphKeys.GLOBAL_VARIABLES))
        prefix = add_meta_graph(
            graph, meta_graph, clear_devices, import_scope, input_map, restore_collections_predicate
        )
        savers = graph.collections.get(GraphKeys.SAVERS, [])
        savers[:] = [Saver.from_proto(item) if isinstance(item, bytes) else item for item in savers]
        stored = meta_graph.saver_def
        if not stored.restore_op_name:
            added = [v for v in graph.get_collection(GraphKeys.GLOBAL_VARIABLES) if v not in earlier]
            return Saver({v.op.name.removeprefix(prefix): v for v in added} if prefix else added) if added else None
        for item in () if prefix else restored_by(graph, stored.restore_op_name):
            if not item.is_slice and (variable := graph.variables.get(f"{item.node}:0")) is not None:
                variable.checkpoint_name = item.key
        return Saver.from_proto(stored, prefix)


def as_meta_graph(meta_graph_or_file: PathLike | Message) -> Message:
    if isinstance(meta_graph_or_file, str | os.PathLike):
        meta_graph = one_version(lambda _: read_meta_graph(local_path(meta_graph_or_file)))
    else:
        meta_graph = protos.coerce(protos.MetaGraphDef, meta_graph_or_file)
    if not meta_graph.graph_def.node:
        raise ValueError(f"{meta_graph_or_file!s:.200} is truncated, or is not a MetaGraphDef: it holds no graph")
    return meta_graph


def _renamed(saver_def: Message, rename: Callable[[str], str]) -> Message:
    copy = protos.SaverDef.FromString(saver_def.SerializeToString())
    for field in _OP_FIELDS:
        setattr(copy, field, rename(getattr(copy, field)))
    return copy


def _saveables(var_list: VarList, reshape: bool) -> tuple[Target, list[Saveable]]:
    if var_list is None:
        graph = get_default_graph()
        tables = [op.outputs[0] for op in graph.get_operations() if holds_state(op)]
        var_list = [*graph.get_collection(GraphKeys.GLOBAL_VARIABLES), *tables]
    if isinstance(var_list, Operand | str):
        raise TypeError("var_list is a list or dict of variables, not a single one")
    pairs: list[tuple[str | None, TensorLike]]
    named = var_list.items() if isinstance(var_list, Mapping) else [(None, item) for item in dict.fromkeys(var_list)]
    pairs = [
        (key, item) for key, v in named for item in (v if isinstance(v, list | tuple | PartitionedVariable) else [v])
    ]
    if not pairs:
        return get_default_graph(), []
    saveables = [_saveable(key, item, reshape) for key, item in pairs]
    graph = pairs[0][1].target
    if strangers := [item for _, item in pairs if item.target is not graph]:
        raise ValueError(f"{strangers[0]!r} belongs to another graph than {pairs[0][1]!r}")
    if graph is EAGER and not isinstance(var_list, Mapping):
        keys = distinct_keys([item for _, item in pairs])
        saveables = [SavedVariable(item, keys[item], reshape) for _, item in pairs]
    return graph, saveables


def _saveable(key: str | None, item: object, reshape: bool) -> Saveable:
    if isinstance(item, Variable):
        return SavedVariable(item, key, reshape)
    if not isinstance(item, Output):
        raise TypeError(f"{item!r:.200} is neither a variable nor a lookup table")
    item.graph.get_all_collection_keys()  # a loaded model names its variables when its collections are first used
    if item.op.type in traits.VARIABLES:
        return SavedVariable(Variable.from_handle(item), key, reshape)
    return SavedTable(item, key)


def _restored_entries(graph: Graph, saver_def: Message) -> list[Entry]:
    entries = []
    for item in restored_by(graph, saver_def.restore_op_name):
        op = graph.get_operation_by_name(item.node)
        if op.type in traits.VARIABLES:
            variable = Variable.from_handle(op.outputs[0], trainable=False)
            entries.append(Entry(item.key, variable.dtype, None if item.is_slice else variable.static_shape))
    return entries


def _require_entries(reader: PinnedReader, entries: list[Entry], reshape: bool) -> None:
    for entry in entries:
        try:
            dtype, shape = reader.describe(entry.key)
        except errors.NotFoundError as error:
            raise errors.NotFoundError(f"Cannot restore from {reader.prefix}. {error}") from None
        fits = shapes.compatible(shape, entry.shape)
        if reshape and not entry.part and shapes.is_known(entry.shape):
            fits = math.prod(shape) == math.prod(entry.shape)
        if dtype is not entry.dtype or not fits:
            raise errors.InvalidArgumentError(
                f"Cannot restore {entry.key!r} from {reader.prefix}: it is {dtype.name} of shape {shape} there, "
                f"but {entry.dtype.name} of shape {entry.shape} in the graph"
            )


def _without_links(prefix: str) -> str:
    folder, name = os.path.split(prefix)
    return os.path.join(os.path.realpath(folder), name)
