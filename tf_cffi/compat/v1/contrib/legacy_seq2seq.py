"""`tf.contrib.legacy_seq2seq`: the plain decoder and the losses, which take a list with an item for each step."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .... import nn, ops
from ....api.variable_scopes import variable_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import graph_of
from ....namespaces import missing
from ..nn.rnn_cell.base import Nested, RNNCell, Scope

__all__ = ["rnn_decoder", "sequence_loss", "sequence_loss_by_example"]
__getattr__ = missing("tf.compat.v1.contrib.legacy_seq2seq")


def rnn_decoder(
    decoder_inputs: Sequence[TensorLike],
    initial_state: Nested,
    cell: RNNCell,
    loop_function: Callable[[Operand, int], Operand] | None = None,
    scope: Scope = None,
) -> tuple[list[Operand], Nested]:
    """The outputs and the final state. `loop_function(previous_output, step)` replaces all inputs but the first."""
    outputs: list[Operand] = []
    state = initial_state
    with variable_scope(scope or "rnn_decoder") as opened:
        for step, given in enumerate(decoder_inputs):
            if step:
                opened.reuse_variables()
            if step and loop_function:
                with variable_scope("loop_function"):
                    given = loop_function(outputs[-1], step)
            output, state = cell(given, state)
            outputs.append(output)
    return outputs, state


def sequence_loss_by_example(
    logits: Sequence[TensorLike],
    targets: Sequence[TensorLike],
    weights: Sequence[TensorLike],
    average_across_timesteps: bool = True,
    softmax_loss_function: Callable[..., Operand] | None = None,
    name: str | None = None,
) -> Operand:
    """Each sequence's weighted cross-entropy."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(f"There are {len(logits)} logits, {len(targets)} targets and {len(weights)} weights")

    def cross_entropy(labels: TensorLike, logits: TensorLike) -> Operand:
        return nn.sparse_softmax_cross_entropy_with_logits(labels=ops.reshape(labels, [-1]), logits=logits)

    loss_of = softmax_loss_function or cross_entropy
    with graph_of(*logits).name_scope(name or "sequence_loss_by_example"):
        steps = zip(logits, targets, weights, strict=True)
        total = ops.add_n([loss_of(labels=labels, logits=scores) * weight for scores, labels, weight in steps])
        return total / (ops.add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Sequence[TensorLike],
    targets: Sequence[TensorLike],
    weights: Sequence[TensorLike],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., Operand] | None = None,
    name: str | None = None,
) -> Operand:
    """The sum or the mean of `sequence_loss_by_example`."""
    with graph_of(*logits).name_scope(name or "sequence_loss"):
        each = sequence_loss_by_example(logits, targets, weights, average_across_timesteps, softmax_loss_function)
        total = ops.sum(ops.reshape(each, [-1]), 0)
        return total / ops.cast(ops.shape(targets[0])[0], total.dtype) if average_across_batch else total
