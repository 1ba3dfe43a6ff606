"""Tables that never change, so each graph and the eager context can have a copy of its own."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, cast

from ... import ops
from ...core import dtypes, shapes
from ...core.dtypes import DType, DTypeLike
from ...core.graph.body import outermost, outside_blocks
from ...core.graph.collections import GraphKeys
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation, Output
from ...core.operands import scopes
from ...core.operands.operand import Operand
from ...core.operands.target import Target, TensorLike
from ...core.tensor import EAGER, LentTensor, Tensor
from ...dispatch import apply, convert, target_of
from ..composites import on_values
from .initializers import TableInitializer, brought_to, kept

_MISSING = -1


@contextlib.contextmanager
def _at_top_level(target: Target) -> Iterator[None]:
    with outside_blocks(target), scopes.setting(scopes.recorders, ()):
        yield


class _Handle(LentTensor):
    """Stands for a table in a trace. The table is made in a place when the trace first runs there."""

    def __init__(self, contents: TableInitializer, name: str) -> None:
        self.dtype, self._shape = dtypes.resource, ()
        self._contents, self._name = contents, name
        self._types = {"key_dtype": contents.key_dtype, "value_dtype": contents.value_dtype}
        self._key = object()  # a graph keeps its copy under this, and so keeps no other copy alive
        self._lock, self._is_filled = threading.Lock(), False

    def before_use(self) -> None:
        if not self._is_filled:
            with self._lock, _at_top_level(EAGER):
                if not self._is_filled:
                    table = apply("AnonymousHashTable", (), self._types)  # it is freed with its last handle
                    self._contents.fill(EAGER, table)
                    self.plain, self._is_filled = table, True

    def in_graph(self, graph: Graph) -> Output:
        with graph.lock:
            if self._key not in graph.borrowed:
                with _at_top_level(graph), graph.name_scope(self._name) as scope:
                    table = apply("HashTableV2", (), {**self._types, "use_node_name_sharing": True}, scope)
                    graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, self._contents.fill(graph, table))
                graph.borrowed[self._key] = table
            return graph.borrowed[self._key]

    def at(self, target: Target) -> Operand:
        if target is EAGER:
            self.before_use()
            return self.plain
        return self if target.is_traced else self.in_graph(cast(Graph, target))


class _Table:
    key_dtype: DType
    value_dtype: DType
    name: str

    def lookup(self, keys: TensorLike, name: str | None = None) -> Operand:
        """The value for each key, in the shape of `keys`, which may be sparse or ragged."""
        if isinstance(keys, Operand) and keys.dtype is not self.key_dtype:
            raise TypeError(f"The keys of the table {self.name} are {self.key_dtype.name}, not {keys.dtype.name}")
        return on_values(keys, self._find, name)

    def _find(self, keys: TensorLike, name: str | None) -> Operand:
        raise NotImplementedError

    def __getitem__(self, keys: TensorLike) -> Operand:
        return self.lookup(keys)


class StaticHashTable(_Table):
    """Maps the keys of `initializer` to its values, and any other key to `default_value`.

    It works at once, in traces and in any graph. In a graph, run `tf.tables_initializer()` first.
    """

    def __init__(
        self,
        initializer: TableInitializer,
        default_value: TensorLike,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if not isinstance(initializer, TableInitializer):
            raise TypeError(f"Expected a KeyValueTensorInitializer or a TextFileInitializer, not {initializer!r:.200}")
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        self.name = name or "hash_table"
        self.default_value = kept(default_value, self.value_dtype)
        if not shapes.compatible(self.default_value.static_shape, ()):
            raise ValueError(f"default_value is one value, but has the shape {self.default_value.static_shape}")
        self._handle = _Handle(initializer, self.name)
        self._home = outermost(target_of([*initializer.given, default_value]))
        self._handle.at(self._home)

    @property
    def resource_handle(self) -> Operand:
        """The table as an input for `tf.ops`."""
        return self._handle.at(target_of((), self._home))

    @property
    def initializer(self) -> Operation | None:
        """The operation that fills the table in its graph. An eager table is filled already."""
        handle = self._handle.at(outermost(target_of((), self._home)))
        return handle.consumers()[0] if isinstance(handle, Output) else None

    def _find(self, keys: TensorLike, name: str | None) -> Operand:
        target = target_of((keys,), self._home)
        default: Operand = self.default_value
        if target is EAGER and type(keys) is Tensor and type(default) is Tensor:
            return apply("LookupTableFindV2", (self._handle.at(EAGER), keys, default), {})
        with target.as_default():
            keys = convert(keys, self.key_dtype)
            if isinstance(default, Output) and not (target.is_traced and default.graph is outermost(target)):
                default = brought_to(target, default)
            values = ops.lookup_table_find_v2(self._handle.at(target), keys, default, name)
        values.set_shape(keys.static_shape)
        return values

    def size(self, name: str | None = None) -> Operand:
        """The number of keys."""
        return ops.lookup_table_size_v2(self.resource_handle, name)

    def export(self, name: str | None = None) -> tuple[Operand, Operand]:
        """All keys and their values, in no particular order."""
        keys, values = ops.lookup_table_export_v2(self.resource_handle, self.key_dtype, self.value_dtype, name)
        keys.set_shape([None])
        values.set_shape([None])
        return keys, values


class StaticVocabularyTable(_Table):
    """Gives each key of `initializer` its int64 id. Any other key is hashed to one of `num_oov_buckets` further ids.

    Without an initializer, all keys are hashed.
    """

    value_dtype = dtypes.int64

    def __init__(
        self,
        initializer: TableInitializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike | None = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets has to be positive, not {num_oov_buckets}: or use StaticHashTable")
        stored = dtypes.string if initializer is None else initializer.key_dtype
        self.key_dtype = stored if lookup_key_dtype is None else dtypes.as_dtype(lookup_key_dtype)
        if not (self.key_dtype.is_integer or self.key_dtype is dtypes.string):
            raise TypeError(f"A vocabulary's keys are strings or integers, not {self.key_dtype.name}")
        if initializer is not None:
            if stored not in (dtypes.int64, dtypes.string) or stored.is_integer != self.key_dtype.is_integer:
                raise TypeError(f"A vocabulary of {stored.name} keys cannot look up {self.key_dtype.name} keys")
            if initializer.value_dtype is not dtypes.int64:
                raise TypeError(f"A vocabulary's ids are int64, not {initializer.value_dtype.name}")
        self.name, self._buckets = name or "vocabulary_table", num_oov_buckets
        self._known = None if initializer is None else StaticHashTable(initializer, _MISSING, self.name)

    @property
    def resource_handle(self) -> Operand | None:
        return None if self._known is None else self._known.resource_handle

    @property
    def initializer(self) -> Operation | None:
        """The operation that fills the table in its graph. An eager table is filled already."""
        return ops.no_op() if self._known is None else self._known.initializer

    def _find(self, keys: TensorLike, name: str | None) -> Operand:
        known = self._known
        target = target_of((keys,), None if known is None else known._home)
        with target.as_default():
            keys = convert(keys, self.key_dtype)
            if self.key_dtype.is_integer:
                keys = ops.cast(keys, dtypes.int64)
            texts = ops.as_string(keys) if self.key_dtype.is_integer else keys
            if known is None:
                return ops.string_to_hash_bucket_fast(texts, self._buckets, name)
            ids, others = known.lookup(keys), ops.string_to_hash_bucket_fast(texts, self._buckets) + known.size()
            return ops.select(ops.not_equal(ids, _MISSING), ids, others, name)

    def size(self, name: str | None = None) -> Operand:
        """The number of ids, with those for unknown keys."""
        known: Any = 0 if self._known is None else self._known.size()
        return ops.add_v2(convert(known, dtypes.int64), self._buckets, name)
