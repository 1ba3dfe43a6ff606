"""The runs of a model that use more names than its graph has: a signature's keys, and tensors within calls."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from ...core import nest
from ...core.composite_values import parts_like
from ...core.graph import dependencies
from ...core.graph.operation import Operation, Output
from ...core.opdefs import traits
from ...core.operands.target import TensorLike
from ...core.session.helper_nodes import Element
from ...core.session.plan import resolve
from ...core.session.preparing import prepare
from ...core.session.session import Session, run_settings
from ..signature import Signature

if TYPE_CHECKING:
    from ...graphdef.edges import Edge
    from ..model import Model

# Given the values of the feeds and a time-out, it gives a value for each fetch.
_Run = Callable[[Collection[TensorLike], float | None], list[Any]]
_MAX_CACHED = 256
_UNPREPARED = cast(_Run, object())


class NamedRuns:
    """Prepares each run once. It does not hold the model, which would then be freed late."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, _Run | None] = {}

    def run(
        self,
        model: Model,
        fetches: object,
        feed_dict: Mapping[Any, TensorLike] | None,
        signature: str | None,
        timeout: float | None,
    ) -> Any:
        feed_dict = {} if feed_dict is None else feed_dict
        is_plain = type(fetches) in (str, Output, Operation)
        leaves = (fetches,) if is_plain else tuple(nest.flatten(fetches))
        try:
            run = self._runs.get(key := (leaves, tuple(feed_dict), signature), _UNPREPARED)
        except TypeError:  # the session names what is wrong
            run = None
        if run is _UNPREPARED:
            if len(self._runs) >= _MAX_CACHED:
                self._runs.clear()
            run = self._runs[key] = self._prepare(model, *key)
        if run is None or not (type(feed_dict) is dict or isinstance(feed_dict, Mapping)):
            return model.session.run(fetches, feed_dict, timeout=timeout)
        results = run(feed_dict.values(), timeout)
        return results[0] if is_plain else nest.pack(fetches, results)

    def _prepare(
        self, model: Model, fetches: Sequence[object], feeds: Sequence[object], name: str | None
    ) -> _Run | None:
        """None for a run that the session understands as it is."""
        session = model.session
        if name is None and not any(_is_foreign(session, *pair) for pair in _with_roles(fetches, feeds)):
            return None
        signature, wanted, fed = resolve_names(model, name, fetches, feeds)
        edges, defaults = nest.flatten(fed), {}
        for key, value in signature.defaults.items() if signature else ():
            if signature and isinstance(edge := signature.inputs[key], Output) and edge not in edges:
                defaults[edge] = value
        if signature:
            _require_inputs(signature, nest.flatten(wanted), {*edges, *defaults})
        prepared = prepare(session.connection, nest.flatten(wanted), [*edges, *defaults])
        is_flat = not any(map(nest.is_nested, wanted))
        is_dense = all(isinstance(template, Output) for template in fed)

        def run(values: Collection[TensorLike], timeout: float | None) -> list[Any]:
            if not is_dense:
                values = [
                    part for given in zip(fed, values, map(str, feeds), strict=True) for part in parts_like(*given)
                ]
            results = prepared([*values, *defaults.values()], None if timeout is None else run_settings(b"", timeout))
            return results if is_flat else list(nest.pack(wanted, results))

        return run


def _with_roles(fetches: Sequence[object], feeds: Sequence[object]) -> list[tuple[object, str]]:
    return [*[(fetch, "fetch") for fetch in fetches], *[(feed, "feed") for feed in feeds]]


def _is_foreign(session: Session, item: object, role: str) -> bool:
    """Whether it is a name that the stored graph has no use for in this role."""
    if isinstance(item, str):
        with contextlib.suppress(KeyError, ValueError):
            session.graph.as_graph_element(item, allow_operation=role == "fetch")
            return False
    return isinstance(item, str)


def _require_inputs(signature: Signature, fetches: list[Any], fed: Collection[Output]) -> None:
    needed = dependencies.needed_ops([resolve(signature.session.graph, fetch, "fetch") for fetch in fetches], fed)
    unfed = {op.outputs[0] for op in needed if op.type in traits.PLACEHOLDERS}
    if missing := [key for key, edges in signature.inputs.items() if unfed.intersection(nest.flatten(edges))]:
        signature.refuse(f"is missing the input {', '.join(map(repr, missing))}")


def resolve_names(
    model: Model,
    name: str | None,
    fetches: Sequence[object],
    feeds: Sequence[object],
) -> tuple[Signature | None, list[Any], list[Any]]:
    """The signature that has all the names, with what the session is to fetch and to feed for them."""
    session, first = model.session, None if name is None else model.signatures[name]
    signatures = [first] if first else list(model.signatures.values())
    with contextlib.suppress(ValueError):
        first = first or model.default_signature
    items, problems = _with_roles(fetches, feeds), list[Exception]()
    fitting: list[_Reading] = []
    for signature in dict.fromkeys([first, *signatures] if first else signatures):
        try:
            fitting.append(_Reading(signature, items))
        except KeyError as error:
            problems.append(error)
        except ValueError as error:  # it has the name, which is of no use
            if signature is first:
                raise
            problems.insert(0, error)
        if fitting and signature is first:
            break
    if len(fitting) > 1:
        listed = ", ".join(reading.signature.name for reading in fitting)
        raise ValueError(f"Several signatures have these names, so choose one with `signature=`: {listed}")
    if not fitting and problems:
        raise problems[0]
    found = fitting[0].elements() if fitting else [resolve(session.graph, item, role) for item, role in items]
    return fitting[0].signature if fitting else None, found[: len(fetches)], found[len(fetches) :]


class _Reading:
    """What some fetches and feeds mean in one signature. Raises KeyError for a name that it lacks."""

    def __init__(self, signature: Signature, items: list[tuple[object, str]]) -> None:
        self.signature, self._items = signature, items
        self._stored: dict[int, Any] = {}
        self._inner: dict[int, Edge] = {}
        for index, (item, role) in enumerate(items):
            keys = signature.outputs if role == "fetch" else signature.inputs
            if not (isinstance(item, str) and _is_foreign(signature.session, item, role)):
                self._stored[index] = item
            elif item in keys:
                self._stored[index] = keys[item]
            elif edge := signature.interior.find(item):
                self._inner[index] = edge
            else:
                raise _unknown(signature, item, role)

    def elements(self) -> list[Any]:
        graph, found = self.signature.session.graph, {}
        for index, stored in self._stored.items():
            role = self._items[index][1]
            is_as_given = role == "fetch" and not self._inner  # which tells a variable from its value
            resolved = functools.partial(resolve, graph, role=role)
            found[index] = stored if is_as_given else nest.map_structure(resolved, stored)
        if self._inner:
            fetched: list[Element] = nest.flatten([found[i] for i in found if self._items[i][1] == "fetch"])
            interior = self.signature.interior.covering(fetched)
            found = {index: nest.map_structure(interior.counterpart, stored) for index, stored in found.items()}
            for index, edge in self._inner.items():
                element = interior.element(edge)
                is_read = self._items[index][1] == "fetch" and isinstance(element, Output)
                found[index] = resolve(graph, element.name, "fetch") if is_read else element
        return [found[index] for index in range(len(self._items))]


def _unknown(signature: Signature, name: str, role: str) -> KeyError:
    from ...graphdef.inner_names import listing

    side, keys = ("outputs", signature.outputs) if role == "fetch" else ("inputs", signature.inputs)
    closest = listing(signature.interior.op_types, name)
    return KeyError(
        f"Cannot {role} {name!r}: the model has no {side[:-1]}, node or tensor of that name. "
        f"The {side} are: {', '.join(keys) or 'none'}. The closest names are: {closest}"
    )
