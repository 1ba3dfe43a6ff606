"""TensorLists. A list's gradient is a list of the same length, in which an element never set counts as zero."""

from __future__ import annotations

from collections.abc import Sequence

from ... import ops
from ...core import dtypes
from ...core.graph.operation import Output
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ..registry import Gradients, RuleTable, Step
from ..sparse import filled_like, value_shape

RULES = RuleTable()


def _zeros_for(items: Operand, op: Step) -> Operand:
    return ops.tensor_list_reserve(-1, ops.tensor_list_length(items), op.get_attr("element_dtype"))


def _row_shape(x: Operand) -> TensorLike:
    return value_shape(x)[1:]


def _terms(gradient: Operand) -> list[Operand]:
    if isinstance(gradient, Output) and gradient.op.type == "AddN":
        return [term for part in gradient.op.inputs for term in _terms(part)]
    return [gradient]


def _has_one_item(term: Operand) -> bool:
    if not isinstance(term, Output) or term.op.type != "TensorListSetItem":
        return False
    items, _, item = term.op.inputs
    return items.op.type == "TensorListReserve" and item.dtype is not dtypes.variant


def sum_of_lists(gradients: Sequence[Operand]) -> Operand:
    """Adds a read's gradient to its one element. Adding whole lists would make each iteration as long as the loop."""
    terms = [term for gradient in gradients for term in _terms(gradient)]
    whole, *others = sorted(terms, key=_has_one_item)
    for term in others:
        if not _has_one_item(term):
            whole = ops.add_n([whole, term])
            continue
        _, index, item = term.op.inputs
        so_far = ops.tensor_list_get_item(whole, index, value_shape(item), item.dtype)
        whole = ops.tensor_list_set_item(whole, index, ops.add_n([so_far, item]))
    return whole


@RULES.register("TensorListPushBack")
def _push_back(op: Step, grad: Operand) -> Gradients:
    item = op.inputs[1]
    rest, popped = ops.tensor_list_pop_back(grad, value_shape(item), item.dtype)
    popped.set_shape(item.static_shape)  # inference does not read the shape input
    return rest, popped


@RULES.register("TensorListPopBack", takes_none=True)
def _pop_back(op: Step, rest_grad: Operand | None, item_grad: Operand | None) -> Gradients:
    rest, item = op.outputs
    rest_grad = _zeros_for(rest, op) if rest_grad is None else rest_grad
    return ops.tensor_list_push_back(rest_grad, filled_like(item, 0) if item_grad is None else item_grad), None


@RULES.register("TensorListStack")
def _stack(op: Step, grad: Operand) -> Gradients:
    return ops.tensor_list_from_tensor(grad, -1), None


@RULES.register("TensorListFromTensor")
def _from_tensor(op: Step, grad: Operand) -> Gradients:
    x = op.inputs[0]
    return ops.tensor_list_stack(grad, _row_shape(x), x.dtype), None


@RULES.register("TensorListGetItem")
def _get_item(op: Step, grad: Operand) -> Gradients:
    items, index, _ = op.inputs
    return ops.tensor_list_set_item(_zeros_for(items, op), index, grad), None, None


@RULES.register("TensorListSetItem")
def _set_item(op: Step, grad: Operand) -> Gradients:
    items, index, item = op.inputs
    for_item = ops.tensor_list_get_item(grad, index, value_shape(item), item.dtype)

    def for_list() -> Operand:
        # Made from the read, the zeros come after it. A write that came first would have to copy the list.
        cleared = ops.tensor_list_set_item(grad, index, ops.zeros_like(for_item))
        grew = op.get_attr("resize_if_index_out_of_bounds")
        return ops.tensor_list_resize(cleared, ops.tensor_list_length(items)) if grew else cleared

    return for_list, None, for_item


@RULES.register("TensorListGather")
def _gather(op: Step, grad: Operand) -> Gradients:
    items, indices, _ = op.inputs
    distinct, positions = ops.unique(indices)  # a repeated index would overwrite, where gradients add up
    summed = ops.unsorted_segment_sum(grad, positions, ops.size(distinct))
    return ops.tensor_list_scatter_into_existing_list(_zeros_for(items, op), summed, distinct), None, None


@RULES.register("TensorListScatterV2", "TensorListScatterIntoExistingList")
def _scatter(op: Step, grad: Operand) -> Gradients:
    is_new = op.type == "TensorListScatterV2"
    x, indices = op.inputs[:2] if is_new else op.inputs[1:]
    # Of the rows that go to one place, only the last one counts.
    distinct, groups = ops.unique(indices)
    order = ops.range(0, ops.size(indices), 1)
    last = ops.unsorted_segment_max(order, groups, ops.size(distinct))
    rows = ops.unsorted_segment_sum(
        ops.tensor_list_gather(grad, distinct, _row_shape(x), x.dtype), last, ops.size(indices)
    )
    if is_new:
        return rows, None, None, None
    cleared = ops.tensor_list_scatter_into_existing_list(grad, ops.zeros_like(x), indices)
    return ops.tensor_list_resize(cleared, ops.tensor_list_length(op.inputs[0])), rows, None


@RULES.register("TensorListConcatV2")
def _concat(op: Step, grad: Operand, lengths_grad: None) -> Gradients:
    return ops.tensor_list_split(grad, -1, op.outputs[1]), None, None


@RULES.register("TensorListSplit")
def _split(op: Step, grad: Operand) -> Gradients:
    x, _, lengths = op.inputs
    sizes = ops.concat_v2([[-1], ops.shape(x, dtypes.int64)[1:]], 0)
    return ops.tensor_list_concat_v2(grad, sizes, lengths, x.dtype).tensor, None, None


@RULES.register("TensorListResize")
def _resize(op: Step, grad: Operand) -> Gradients:
    return ops.tensor_list_resize(grad, ops.tensor_list_length(op.inputs[0])), None
