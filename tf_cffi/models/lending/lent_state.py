"""Lends a model's variables, tables and files to eager ops and to other graphs.

A session and the eager context cannot see each other's resources. So each resource gets an eager twin, and the values
go to whichever side is used next. Another graph gets resources of its own, whose initializers are fed from the twins.
"""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, cast

from ... import errors
from ...checkpoint.saveables import as_op_name, table_node
from ...core import dtypes
from ...core.graph.body import outside_blocks
from ...core.graph.collections import GraphKeys
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation, Output
from ...core.opdefs import attrs, traits
from ...core.opdefs.definitions import op_def
from ...core.operands import scopes
from ...core.operands.operand import Operand
from ...core.operands.target import Target
from ...core.session.connection import Connection
from ...core.session.helper_nodes import add_placeholder, adding_helpers
from ...core.session.session import Session
from ...core.session.sharing import run_sharing
from ...core.tensor import EAGER, LentTensor, Tensor
from ...dispatch import apply, constant
from ...variables import Variable
from ..optimizing.weights import same_bits

_NOT_FILLED = errors.FailedPreconditionError, errors.AbortedError, errors.NotFoundError
_states: weakref.WeakKeyDictionary[Session, LentState] = weakref.WeakKeyDictionary()


def state_of(session: Session) -> LentState:
    with session.graph.lock:
        if session not in _states:
            _states[session] = LentState(session.connection)
        return _states[session]


@contextlib.contextmanager
def unobserved(target: Target) -> Iterator[None]:
    """A block for ops at the top level of `target`, of which no open tape, trace or scope learns."""
    with outside_blocks(target), scopes.setting(scopes.recorders, ()), scopes.setting(scopes.variable_watchers, ()):
        yield


class _Loan:
    """One thing that is lent. `handle` stands for it in traces and eager ops."""

    def __init__(self, state: LentState, source: Output, twin: Tensor) -> None:
        self.connection, self.source, self.twin = state.connection, source, twin
        self.handle = LentTensor(twin, state.bring_to_eager, self.in_graph)
        self.is_filled = False

    @property
    def copies(self) -> Hashable:
        """The key of a graph's collection that holds its copy. It keeps neither side alive."""
        return weakref.ref(self.source.op.graph), self.source.name

    def in_graph(self, graph: Graph) -> Output:
        if graph is self.source.graph:
            return self.source
        with graph.lock:
            if self.copies not in graph.borrowed:
                with unobserved(graph):
                    graph.borrowed[self.copies] = self._copy_into(graph)
            return graph.borrowed[self.copies]

    def _copy_into(self, graph: Graph) -> Output:
        raise NotImplementedError


class _Asset(_Loan):
    def _copy_into(self, graph: Graph) -> Output:
        path = cast(Output, constant(self.twin.numpy(), name="asset"))
        graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, path)
        return path


class _Resource(_Loan):
    """Its contents are a list of tensors."""

    can_change = True
    is_changed_in_place = False  # so what is read from it has to be copied

    @functools.cached_property
    def reads(self) -> Sequence[Output]:
        with unobserved(self.source.graph), adding_helpers(self.source.graph):
            return cast("Sequence[Output]", self.read(self.source))

    @functools.cached_property
    def writer(self) -> tuple[list[Output], Operation]:
        """What to feed, and what to run."""
        graph = self.source.graph
        fed = [add_placeholder(graph, read.dtype) for read in self.reads]
        with unobserved(graph), adding_helpers(graph):
            return fed, self.write(self.source, fed)

    def read(self, handle: Operand) -> Sequence[Operand]:
        raise NotImplementedError

    def write(self, handle: Operand, contents: Sequence[Operand]) -> Any:
        raise NotImplementedError

    def detached(self, contents: Sequence[Operand]) -> list[Tensor]:
        parts = cast("list[Tensor]", list(contents))
        return [Tensor(part.borrowed_array(), part.dtype) for part in parts] if self.is_changed_in_place else parts

    def _supplied(self, graph: Graph, index: int, dtype: dtypes.DType, **attributes: object) -> Output:
        """A placeholder to which each run that needs it feeds this part of the present contents."""

        def supply() -> Tensor:
            with unobserved(EAGER):
                return cast(Tensor, self.read(self.handle)[index])

        fed: Output = apply("Placeholder", (), {"dtype": dtype, **attributes}, "value_of_model")
        graph.supplied[fed] = supply
        return fed


class _LentVariable(_Resource):
    def __init__(self, state: LentState, variable: Variable) -> None:
        self.variable, self.is_changed_in_place = variable, not variable.is_resource
        twin = apply("VarHandleOp", (), {"dtype": variable.dtype, "shape": variable.static_shape})
        super().__init__(state, cast(Output, variable.handle), twin)
        self.eager = variable.eager_twin(self.handle)

    def read(self, handle: Operand) -> Sequence[Operand]:
        if handle.dtype is not dtypes.resource:
            return [handle]
        return [apply("ReadVariableOp", (handle,), {"dtype": self.variable.dtype})]

    def write(self, handle: Operand, contents: Sequence[Operand]) -> Any:
        if handle.dtype is not dtypes.resource:
            return apply("Assign", (handle, *contents), {"validate_shape": False}).op
        return apply("AssignVariableOp", (handle, *contents), {})

    def _copy_into(self, graph: Graph) -> Output:
        source = self.variable
        copy = Variable(
            lambda: self._supplied(graph, 0, source.dtype, shape=source.static_shape),
            source.trainable,
            validate_shape=False,
            shape=source.static_shape,
            name=as_op_name(source.op.name),
            constraint=source.constraint,
        )
        return cast(Output, copy.handle)


class _LentTable(_Resource):
    def __init__(self, state: LentState, op: Operation) -> None:
        node = table_node(op)
        assert node is not None
        self.kind = node.op.removeprefix("Anonymous").removesuffix("V2")
        self.can_change, self.is_changed_in_place = "Mutable" in self.kind, "Dense" in self.kind
        if self.is_changed_in_place and len(op.inputs) != 2:
            raise ValueError(f"The dense table {op.name!r} can be used only in the model's own graph")
        names = op_def(f"Anonymous{self.kind}").kinds
        self.attrs = {name: attrs.decode(node.attr[name]) for name in names if name in node.attr}
        self.special_keys = run_sharing(state.connection, op.inputs, (), {}) if self.is_changed_in_place else []
        super().__init__(state, op.outputs[0], apply(f"Anonymous{self.kind}", self.special_keys, self.attrs))
        self.handle.handle_data = self.source.handle_data

    def read(self, handle: Operand) -> Sequence[Operand]:
        types = {"Tkeys": self.attrs["key_dtype"], "Tvalues": self.attrs["value_dtype"]}
        return apply(f"LookupTableExport{_version(handle)}", (handle,), types)

    def write(self, handle: Operand, contents: Sequence[Operand]) -> Any:
        return apply(f"LookupTableImport{_version(handle)}", (handle, *contents), {})

    def _copy_into(self, graph: Graph) -> Output:
        with graph.name_scope(as_op_name(self.source.op.name)) as scope:
            table: Output = apply(f"{self.kind}V2", self.special_keys, {**self.attrs, "shared_name": scope[:-1]}, scope)
            self.handle.before_use()
            if self.is_filled:  # or else the signature fills it
                types = self.attrs["key_dtype"], self.attrs["value_dtype"]
                contents = [self._supplied(graph, index, dtype) for index, dtype in enumerate(types)]
                graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.write(table, contents))
        return table


def _version(table: Operand) -> str:
    return "V2" if table.dtype is dtypes.resource else ""


def _identity_of(op: Operation) -> Hashable:
    """Equal for the nodes that stand for one resource in a session."""
    if "shared_name" not in op.definition.kinds:
        return op
    return op.type, op.get_attr("container"), op.get_attr("shared_name") or op.type == "VarHandleOp" or op.name


class LentState:
    """All that one session has lent. At any time one side has the latest values, and the other gets them on demand."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._loans: dict[Hashable, _Loan] = {}
        self._resources: list[_Resource] = []
        self._new: list[_Resource] = []
        self._is_eager_ahead = False
        self._writes_seen = connection.writes

    def handle_of(self, op: Operation) -> LentTensor:
        """For the op of a variable or a table, or the constant with an asset's path."""
        return self._loan(op).handle

    def counterpart(self, variable: Variable, target: Target, create: bool) -> Variable:
        """As `Variable.counterpart`."""
        if not create and _identity_of(variable.op) not in self._loans:
            return variable
        loan = cast(_LentVariable, self._loan(variable.op))
        if not isinstance(target, Graph):
            return loan.eager
        return target.variables[loan.in_graph(target).name] if create or loan.copies in target.borrowed else variable

    def _loan(self, op: Operation) -> _Loan:
        key, graph = _identity_of(op), op.graph
        with graph.lock:
            if key not in self._loans:
                with unobserved(EAGER):
                    loan = self._loans[key] = self._new_loan(op)
                if isinstance(loan, _Resource):
                    self._new.append(loan)
            return self._loans[key]

    def _new_loan(self, op: Operation) -> _Loan:
        if op.type == "Const":
            return _Asset(self, op.outputs[0], op.get_attr("value"))
        if op.type not in traits.VARIABLES:
            return _LentTable(self, op)
        listed = op.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)  # only these know whether they are trainable
        known = op.graph.variables.get(op.outputs[0].name)
        if known is None or not (known.trainable or known in set(listed)):
            known = next((v for v in listed if _identity_of(v.op) == _identity_of(op)), known)
        return _LentVariable(self, Variable.from_handle(op.outputs[0], trainable=False) if known is None else known)

    def bring_to_eager(self) -> None:
        """Gives the twins the latest values. As the caller may change them, the session's next run takes them back."""
        if self._is_eager_ahead and not self._new:
            return
        connection = self.connection
        with connection.graph.lock, unobserved(EAGER):
            if connection.is_closed and not self._new and self._writes_seen == connection.writes:
                return  # the twins are up to date, and outlive the session
            connection.require_handle()
            stale = self._changeable() if self._writes_seen != connection.writes else []
            self._writes_seen = connection.writes
            for loan, contents in self._stored_contents([*stale, *self._new]).items():
                loan.write(loan.twin, loan.detached(contents))
                loan.is_filled = True
            self._resources += self._new
            self._new = []
            self._is_eager_ahead = True
            connection.before_next_run(self._bring_to_session)

    def _changeable(self) -> list[_Resource]:
        return [loan for loan in self._resources if loan.can_change or not loan.is_filled]

    def _stored_contents(self, loans: Sequence[_Resource]) -> dict[_Resource, list[Tensor]]:
        """Leaves out those that have no value yet."""
        reads = [read for loan in loans for read in loan.reads]
        try:
            values = iter(run_sharing(self.connection, reads, (), {}) if reads else ())
        except _NOT_FILLED:
            if (half := len(loans) // 2) == 0:
                return {}
            return self._stored_contents(loans[:half]) | self._stored_contents(loans[half:])
        return {loan: [next(values) for _ in loan.reads] for loan in loans}

    def _bring_to_session(self) -> None:
        self._is_eager_ahead = False
        with unobserved(EAGER):
            present: dict[_Resource, Sequence[Operand]] = {}
            for loan in self._changeable():
                with contextlib.suppress(*_NOT_FILLED):
                    present[loan] = loan.read(loan.twin)
            stored = self._stored_contents(list(present))
            if all(loan in stored and all(map(_is_same, stored[loan], present[loan])) for loan in present):
                return
            feeds = {
                edge: part
                for loan, contents in present.items()
                for edge, part in zip(loan.writer[0], loan.detached(contents), strict=True)
            }
            run_sharing(self.connection, (), [loan.writer[1] for loan in present], feeds)
        self._writes_seen = self.connection.note_write()


def _is_same(first: Tensor, second: Operand) -> bool:
    return same_bits(first.borrowed_array(), cast(Tensor, second).borrowed_array())
