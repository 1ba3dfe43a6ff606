"""The Python side of `Dataset.from_generator`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import errors
from ..api.callbacks import call_in_graph, declare, inputs_of, part_specs, parts_to_give
from ..core import dtypes, nest
from ..core.arrays import Array
from ..core.buffers import unwrap_scalar
from ..core.graph.callbacks import Callback, Ticket, Tickets, new_context
from ..core.operands.composite import from_parts
from ..core.operands.operand import Operand
from ..core.specs import ShapedSpec, TensorSpec


def element_spec_of(output_types: Any, output_shapes: Any, output_signature: Any) -> Any:
    if output_signature is not None:
        if output_types is not None or output_shapes is not None:
            raise TypeError("from_generator takes either output_signature, or output_types and output_shapes")
        spec = _with_tuples(output_signature)
        if not all(isinstance(leaf, ShapedSpec) for leaf in nest.flatten(spec)):
            raise TypeError(f"output_signature has a tf.TensorSpec for each tensor, not {output_signature!r}")
    elif output_types is None:
        raise TypeError("from_generator needs output_signature, or else output_types")
    else:
        types = _with_tuples(output_types)
        leaves = nest.flatten(types)
        label = "output_types and output_shapes"
        sizes = [None] * len(leaves) if output_shapes is None else nest.flatten_like(types, output_shapes, label)
        spec = nest.pack(types, map(TensorSpec, sizes, leaves))
    if not nest.flatten(spec):
        raise ValueError("The elements of a dataset need at least one tensor")
    return spec


def _with_tuples(structure: Any) -> Any:
    """In tf.data a list is one tensor, and so cannot be a part of an element's structure."""
    if isinstance(structure, Mapping):
        return {key: _with_tuples(item) for key, item in structure.items()}
    if not isinstance(structure, list | tuple):
        return structure
    items = map(_with_tuples, structure)
    return type(structure)(*items) if hasattr(structure, "_fields") else tuple(items)


class Passes:
    """The passes over a generator that are under way. Each lasts as long as the iterator that holds its ticket."""

    def __init__(self, generator: Callable[..., Iterable[Any]], element_spec: Any) -> None:
        if not callable(generator):
            raise TypeError(f"from_generator takes a function that makes a generator, not {generator!r:.200}")
        self._generator, self._spec, self._tickets = generator, element_spec, Tickets()
        self._specs = nest.flatten(element_spec)
        self._is_dense = all(isinstance(spec, TensorSpec) for spec in self._specs)
        self._declared = [
            declare(part, f"Tensor {index} of the generator's element")
            for index, part in enumerate(part_specs(self._specs))
        ]

    def start(self, args: Sequence[Operand]) -> Operand:
        """Adds the node that gives the ticket of a new pass."""
        return call_in_graph(Callback(self._start, [dtypes.int64]), inputs_of(args), "StartGenerator")[0]

    def next_element(self, ticket: Operand) -> Any:
        """Adds the node that gives an element, and an OutOfRangeError after the last."""
        callback = Callback(self._next, [tensor.dtype for tensor in self._declared])
        outputs = call_in_graph(callback, [ticket], "Generator")
        for output, tensor in zip(outputs, self._declared, strict=True):
            tensor.describe(output)
        remaining = iter(outputs)
        return nest.map_structure(lambda spec: from_parts(spec, remaining), self._spec)

    def _start(self, args: list[Array]) -> list[Ticket]:
        # The generator's `with` blocks stay open from one element to the next, whichever thread asks for it.
        return [self._tickets.issue((new_context().run, self._elements(args)))]

    def _elements(self, args: list[Array]) -> Iterator[Any]:
        try:
            # Not `yield from`, which would close an iterator that is the user's to keep.
            for element in self._generator(*map(unwrap_scalar, args)):  # noqa: UP028
                yield element
        except errors.OutOfRangeError as error:
            raise RuntimeError("A generator raised OutOfRangeError: to end the data, it has to return") from error

    def _next(self, inputs: list[Array]) -> list[Array]:
        run, elements = self._tickets[inputs[0].item()]
        element = run(next, elements)
        if isinstance(self._spec, TensorSpec):
            return [self._declared[0].array(element, True)]
        try:
            values = nest.flatten_like(self._spec, element, "The output signature and the generator's element")
        except ValueError as error:
            raise errors.InvalidArgumentError(str(error)) from None
        parts = values if self._is_dense else parts_to_give(self._specs, values)
        return [tensor.array(value, True) for tensor, value in zip(self._declared, parts, strict=True)]
