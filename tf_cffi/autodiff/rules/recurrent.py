"""The fused LSTM and GRU ops."""

from __future__ import annotations

from ... import ops
from ...core.operands.operand import Operand
from ...dispatch import apply
from ..registry import Gradients, NoGradientError, RuleTable, Step

RULES = RuleTable()


def _unclipped(op: Step) -> Operand | None:
    """1 where `cell_clip` has left the cell state alone, and 0 elsewhere. None if there is no limit."""
    limit, state = op.get_attr("cell_clip"), op.outputs[1]
    return ops.cast(abs(state) < limit, state.dtype) if limit > 0 else None


@RULES.register("BlockLSTM", "BlockLSTMV2", takes_none=True)
def _lstm_sequence(op: Step, *grads: Operand | None) -> Gradients:
    i_grad, state_grad, *gate_grads, h_grad = grads
    if any(grad is not None for grad in (i_grad, *gate_grads)):
        raise NoGradientError(f"Of the outputs of {op.type} {op.name!r}, only `cs` and `h` have a gradient")
    i, state, f, *others = op.outputs
    # The kernel ignores the clipping. All that it sends back from a state is a multiple of one of these two gates.
    if (passes := _unclipped(op)) is not None:
        i, f = i * passes, f * passes
    incoming = [ops.zeros_like(state) if grad is None else grad for grad in (state_grad, h_grad)]
    inputs = *op.inputs, i, state, f, *others, *incoming
    found = list(apply(op.type.replace("LSTM", "LSTMGrad"), inputs, op.attrs("use_peephole")))
    if not all((state.static_shape or (None,))[:2]):  # for an empty batch, the kernel leaves rubbish in the sums
        found[3:] = [ops.select(ops.size(state) > 0, total, ops.zeros_like(total)) for total in found[3:]]
    return None, *found


def _through_product(
    x: Operand, h: Operand, weights: Operand, grad: Operand
) -> tuple[Operand, Operand, Operand, Operand]:
    """The gradients of `concat([x, h], 1) @ weights + bias`, in that order."""
    width = ops.shape(x)[1] if not x.static_shape or x.static_shape[1] is None else x.static_shape[1]
    for_x, for_h = ops.split_v(ops.mat_mul(grad, weights, transpose_b=True), [width, -1], 1, 2)
    return for_x, for_h, ops.mat_mul(ops.concat_v2([x, h], 1), grad, transpose_a=True), ops.sum(grad, 0)


@RULES.register("LSTMBlockCell")
def _lstm_cell(op: Step, *grads: Operand) -> Gradients:
    x, old_state, old_h, weights, peep_i, peep_f, peep_o, _ = op.inputs
    i, state, f, o, candidate, squashed, _ = op.outputs
    i_grad, state_grad, f_grad, o_grad, candidate_grad, squashed_grad, h_grad = grads
    peeps = op.get_attr("use_peephole")
    for_o = ops.sigmoid_grad(o, o_grad + h_grad * squashed)
    state_grad += ops.tanh_grad(squashed, squashed_grad + h_grad * o)
    if peeps:
        state_grad += for_o * peep_o
    if (passes := _unclipped(op)) is not None:
        state_grad *= passes
    for_i = ops.sigmoid_grad(i, i_grad + state_grad * candidate)
    for_f = ops.sigmoid_grad(f, f_grad + state_grad * old_state)
    gates = ops.concat_v2([for_i, ops.tanh_grad(candidate, candidate_grad + state_grad * i), for_f, for_o], 1)
    for_x, for_h, for_weights, for_bias = _through_product(x, old_h, weights, gates)
    if not peeps:
        return for_x, state_grad * f, for_h, for_weights, *map(ops.zeros_like, op.inputs[4:7]), for_bias
    for_peeps = (ops.sum(term, 0) for term in (for_i * old_state, for_f * old_state, for_o * state))
    return for_x, state_grad * f + for_i * peep_i + for_f * peep_f, for_h, for_weights, *for_peeps, for_bias


@RULES.register("GRUBlockCell")
def _gru_cell(op: Step, reset_grad: Operand, update_grad: Operand, candidate_grad: Operand, grad: Operand) -> Gradients:
    """The new state is `update * h + (1 - update) * candidate`, and the candidate sees `reset * h`."""
    x, h, gate_weights, weights, _, _ = op.inputs
    reset, update, candidate, _ = op.outputs
    inner = ops.tanh_grad(candidate, candidate_grad + grad * (1 - update))
    for_x, for_seen, for_weights, for_bias = _through_product(x, reset * h, weights, inner)
    for_reset = ops.sigmoid_grad(reset, reset_grad + for_seen * h)
    gates = ops.concat_v2([for_reset, ops.sigmoid_grad(update, update_grad + grad * (h - candidate))], 1)
    gated_x, gated_h, for_gate_weights, for_gate_bias = _through_product(x, h, gate_weights, gates)
    for_h = gated_h + for_seen * reset + grad * update
    return for_x + gated_x, for_h, for_gate_weights, for_weights, for_gate_bias, for_bias
