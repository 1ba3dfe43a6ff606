"""Queues of tensors, which last from one run to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ... import ops
from ...api.file_names import without_scheme
from ...api.random.seeds import seeds
from ...core import dtypes as types
from ...core import shapes as static
from ...core.dtypes import DTypeLike
from ...core.graph.defaults import get_default_graph
from ...core.graph.operation import Operation, Output
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import Shape, ShapeLike
from ...core.tensor_shape import TensorShape, public_shape
from ...dispatch import apply, convert, peek_constant

Types: TypeAlias = "DTypeLike | Sequence[DTypeLike]"
Names: TypeAlias = str | Sequence[str] | None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _shape_list(shapes: Any, count: int) -> list[Shape] | None:
    """A shape for each component. One shape may stand for a list of one."""
    if shapes is None:
        return None
    is_single = not isinstance(shapes, list | tuple) or all(not hasattr(size, "__iter__") for size in shapes)
    found = [static.as_shape(shape) for shape in ([shapes] if is_single else shapes)]
    if len(found) != count:
        raise ValueError(f"Queue shapes must have the same length as dtypes: {len(found)} and {count}")
    return found


class QueueBase:
    """An element is a tensor, a list of tensors, or a dict of them if the queue has `names`."""

    def __init__(self, dtypes: Types, shapes: Sequence[ShapeLike] | None, names: Names, queue_ref: Operand) -> None:
        self.dtypes = [types.as_dtype(dtype) for dtype in _listed(dtypes)]
        self._shapes = _shape_list(shapes, len(self.dtypes)) or [None for _ in self.dtypes]
        self.names: list[str] | None = None if names is None else _listed(names)
        if self.names is not None and len(self.names) != len(self.dtypes):
            raise ValueError(f"Queue names must have the same length as dtypes: {self.names} and {self.dtypes}")
        self.queue_ref = queue_ref
        self._holds_file_names = False
        self._members: Sequence[QueueBase] = ()  # of one from `from_list`

    def _create(self, op_type: str, dtypes: Types, shapes: Any, names: Names, name: str | None, **attrs: Any) -> None:
        components = _listed(dtypes)
        sizes = _shape_list(shapes, len(components))
        if op_type == "PaddingFIFOQueueV2":
            if sizes is None or None in sizes:
                raise ValueError(f"A padding queue needs the rank of every component, but the shapes are {sizes}")
        elif not all(map(static.is_known, sizes or ())):
            raise ValueError(f"All shapes must be fully defined: {sizes}")
        handle = apply(op_type, (), {"component_types": components, "shapes": sizes, **attrs}, name)
        QueueBase.__init__(self, components, sizes, names, handle)

    @staticmethod
    def from_list(index: TensorLike, queues: Sequence[QueueBase]) -> QueueBase:
        """The queue that `index` chooses in each run."""
        if not queues or any((q.dtypes, q.names) != (queues[0].dtypes, queues[0].names) for q in queues):
            raise TypeError("from_list needs queues that have the same dtypes and names")
        chosen = QueueBase(queues[0].dtypes, None, queues[0].names, ops.gather([q.queue_ref for q in queues], index))
        chosen._shapes = [static.common(shapes) for shapes in zip(*[q._shapes for q in queues], strict=True)]
        chosen._members = queues
        return chosen

    @property
    def name(self) -> str:
        return self.queue_ref.op.name if isinstance(self.queue_ref, Output) else "queue"

    @property
    def shapes(self) -> list[TensorShape]:
        return [public_shape(shape) for shape in self._shapes]

    def _op_name(self, name: str | None, action: str) -> str:
        return name or f"{self.name.rpartition('/')[2]}_{action}"

    def _components(self, vals: Any) -> list[Operand]:
        if isinstance(vals, Mapping) != bool(self.names):
            raise ValueError("A queue takes a dictionary if it has names, and only then")
        if self.names:
            if sorted(vals) != sorted(self.names):
                raise ValueError(f"Keys in dictionary to enqueue do not match: {sorted(vals)} and {sorted(self.names)}")
            vals = [vals[name] for name in self.names]
        if len(vals := _listed(vals)) != len(self.dtypes):
            raise ValueError(f"The queue's elements have {len(self.dtypes)} components, not {len(vals)}")
        parts = [convert(value, dtype, near=[self.queue_ref]) for value, dtype in zip(vals, self.dtypes, strict=True)]
        return [without_scheme(parts[0])] if self._holds_file_names else parts

    def hold_file_names(self) -> None:
        """From now on its strings are local paths. A reader would connect to one that looks like a URL."""
        if self.dtypes != [types.string]:
            raise TypeError(f"A reader takes a queue of file names, not one of {self.dtypes}")
        for member in self._members:
            member.hold_file_names()
        if isinstance(self.queue_ref, Output) and not self._holds_file_names:
            for op in self.queue_ref.consumers():
                if op.type.startswith("QueueEnqueue"):
                    with op.graph.control_dependencies(None):
                        names = without_scheme(op.inputs[1])
                    if names is not op.inputs[1]:
                        op.replace_input(1, names)
        self._holds_file_names = True

    def _require_shapes(self, given: list[Shape]) -> None:
        if not all(map(static.compatible, given, self._shapes)):
            raise ValueError(f"Shapes {given} are incompatible with those of the queue's elements, {self._shapes}")

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """Adds one element, and waits while the queue is full."""
        components = self._components(vals)
        self._require_shapes([part.static_shape for part in components])
        return ops.queue_enqueue_v2(self.queue_ref, components, name=self._op_name(name, "enqueue"))

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """Adds an element for each row."""
        components = self._components(vals)
        given = [part.static_shape for part in components]
        if () in given or len({shape[0] for shape in given if shape} - {None}) > 1:
            raise ValueError(f"enqueue_many needs the same number of rows in each component, not the shapes {given}")
        self._require_shapes([shape and shape[1:] for shape in given])
        return ops.queue_enqueue_many_v2(self.queue_ref, components, name=self._op_name(name, "EnqueueMany"))

    def _element(self, components: list[Operand], rows: tuple[int | None, ...]) -> Any:
        for part, shape in zip(components, self._shapes, strict=True):
            part.set_shape(None if shape is None else (*rows, *shape))
        if self.names:
            return dict(zip(self.names, components, strict=True))
        return components[0] if len(components) == 1 else list(components)

    def dequeue(self, name: str | None = None) -> Any:
        """Takes one element. A run raises OutOfRangeError once the queue is closed and empty."""
        return self._element(ops.queue_dequeue_v2(self.queue_ref, self.dtypes, name=self._op_name(name, "Dequeue")), ())

    def dequeue_many(self, n: TensorLike, name: str | None = None) -> Any:
        """Takes `n` elements, stacked."""
        rows = peek_constant(n)
        components = ops.queue_dequeue_many_v2(self.queue_ref, n, self.dtypes, name=self._op_name(name, "DequeueMany"))
        return self._element(components, (None if rows is None else int(rows),))

    def dequeue_up_to(self, n: TensorLike, name: str | None = None) -> Any:
        """As `dequeue_many`, but a closed queue gives what it has left."""
        components = ops.queue_dequeue_up_to_v2(self.queue_ref, n, self.dtypes, name=self._op_name(name, "DequeueUpTo"))
        return self._element(components, (None,))

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        return ops.queue_close_v2(self.queue_ref, cancel_pending_enqueues, self._op_name(name, "Close"))

    def is_closed(self, name: str | None = None) -> Operand:
        return ops.queue_is_closed_v2(self.queue_ref, self._op_name(name, "Is_Closed"))

    def size(self, name: str | None = None) -> Operand:
        return ops.queue_size_v2(self.queue_ref, self._op_name(name, "Size"))


class FIFOQueue(QueueBase):
    """First in, first out. Only with `shapes` can it give several elements at once."""

    def __init__(
        self,
        capacity: int,
        dtypes: Types,
        shapes: Sequence[ShapeLike] | None = None,
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "fifo_queue",
    ) -> None:
        self._create("FIFOQueueV2", dtypes, shapes, names, name, capacity=capacity, shared_name=shared_name)


class PaddingFIFOQueue(QueueBase):
    """Sizes of None in `shapes` may vary. Elements that are taken together are padded with zeros."""

    def __init__(
        self,
        capacity: int,
        dtypes: Types,
        shapes: Sequence[ShapeLike],
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "padding_fifo_queue",
    ) -> None:
        self._create("PaddingFIFOQueueV2", dtypes, shapes, names, name, capacity=capacity, shared_name=shared_name)


class RandomShuffleQueue(QueueBase):
    """Gives its elements in random order, and keeps `min_after_dequeue` of them until it is closed."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Types,
        shapes: Sequence[ShapeLike] | None = None,
        names: Names = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str | None = "random_shuffle_queue",
    ) -> None:
        # Queues that share a name have to agree on their seeds.
        first, second = seeds(get_default_graph(), 0 if seed is None and shared_name else seed)
        attrs = {"capacity": capacity, "min_after_dequeue": min_after_dequeue, "shared_name": shared_name}
        self._create("RandomShuffleQueueV2", dtypes, shapes, names, name, seed=first, seed2=second, **attrs)
