"""Einsum. An input's gradient is the same contraction with that input and the output in each other's places."""

from __future__ import annotations

import functools
import string

from ... import ops
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from ..sparse import filled_like
from .elementwise import conj, unbroadcast

RULES = RuleTable()
_BATCH = "..."


@RULES.register("Einsum")
def _einsum(op: Step, grad: Operand) -> Gradients:
    inputs, output = op.get_attr("equation").decode().split("->")
    if _BATCH not in output:  # then it stands for no axes in the inputs either
        inputs = inputs.replace(_BATCH, "")
    terms = inputs.split(",")

    def for_input(position: int) -> Operand:
        x, term = op.inputs[position], terms[position]
        factors = [grad, *[conj(other) for index, other in enumerate(op.inputs) if index != position]]
        sources = ",".join([output, *terms[:position], *terms[position + 1 :]])
        if _BATCH in output and _BATCH not in term:
            return _summed_over_batch(factors, sources, x, term)
        if inputs.count(_BATCH) < 2:
            return _contracted(factors, sources, x, term)
        # The two batches broadcast, which can be undone only with the batch in front.
        if term.startswith(_BATCH):
            gradient = _contracted(factors, sources, x, term)
            return unbroadcast(gradient, x, gradient)
        front = _BATCH + "".join(dict.fromkeys(term.replace(_BATCH, "")))
        moved = ops.einsum([x], f"{term}->{front}")
        gradient = _contracted(factors, sources, moved, front)
        return ops.einsum([unbroadcast(gradient, moved, gradient)], f"{front}->{term}")

    return [functools.partial(for_input, position) for position in range(len(terms))]


def _contracted(factors: list[Operand], sources: str, x: Operand, term: str, batch: str = "") -> Operand:
    """The product of the factors with the axes `batch + term`. It is constant along axes that only `x` has."""
    shared = "".join(label for label in term if label in sources)
    gradient = ops.einsum(factors, f"{sources}->{batch}{shared}")
    if shared == term:
        return gradient
    return ops.einsum([gradient, filled_like(x, 1)], f"{batch}{shared},{term}->{batch}{term}")


def _summed_over_batch(factors: list[Operand], sources: str, x: Operand, term: str) -> Operand:
    """The kernel sums only over axes that have labels, and the batch can be given labels only if its rank is known."""
    shape, output = factors[0].static_shape, sources.partition(",")[0]
    if shape is None:
        gradient = _contracted(factors, sources, x, term, _BATCH)
        return ops.sum(gradient, ops.range(0, ops.rank(gradient) - len(term), 1))
    unused = "".join(label for label in string.ascii_letters if label not in sources + term)
    return _contracted(
        factors, sources.replace(_BATCH, unused[: len(shape) - len(output.replace(_BATCH, ""))]), x, term
    )
