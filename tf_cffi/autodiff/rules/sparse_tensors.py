"""Ops on the parts of sparse tensors. Only the values, and any dense input, have gradients.

Where an op moves values about, running it on their positions tells where each one went.
"""

from __future__ import annotations

from ... import ops
from ...api.math.elementwise import conj
from ...core import dtypes
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from .sizes import in_shape_of

RULES = RuleTable()


def _count(values: Operand) -> Operand:
    return ops.size(values, dtypes.int64)


def _positions(values: Operand) -> Operand:
    return ops.range(0, _count(values), 1)


def _broadcast_places(indices: Operand, shape: Operand) -> Operand:
    """For each index, the flat position of the element that is broadcast to it from a tensor of this shape."""
    strides = ops.cumprod(shape, 0, exclusive=True, reverse=True)
    return ops.sum(ops.minimum(indices, shape - 1) * strides, 1)


def _put_back(grad: Operand, sources: Operand, values: Operand) -> Operand:
    """The gradient of `values`, of which the output has those at `sources`."""
    return in_shape_of(ops.unsorted_segment_sum(grad, sources, _count(values)), values)


@RULES.register("SparseReorder", takes_none=True)
def _reorder(op: Step, _: None, grad: Operand) -> Gradients:
    indices, values, shape = op.inputs
    return None, _put_back(grad, ops.sparse_reorder(indices, _positions(values), shape)[1], values), None


@RULES.register("SparseSlice", takes_none=True)
def _slice(op: Step, _: None, grad: Operand, __: None) -> Gradients:
    indices, values, shape, start, size = op.inputs
    sources = ops.sparse_slice(indices, _positions(values), shape, start, size)[1]
    return None, _put_back(grad, sources, values), None, None, None


@RULES.register("SparseConcat", takes_none=True)
def _concat(op: Step, _: None, grad: Operand, __: None) -> Gradients:
    count = len(op.inputs) // 3
    indices, values, shapes = (op.inputs[start : start + count] for start in range(0, 3 * count, count))
    lengths, positions = ops.pack(list(map(_count, values))), _positions(grad)
    sources = ops.sparse_concat(indices, ops.split_v(positions, lengths, 0, count), shapes, op.get_attr("concat_dim"))
    pieces = ops.split_v(_put_back(grad, sources[1], grad), lengths, 0, count)
    return [*[None] * count, *pieces, *[None] * count]


@RULES.register("SparseFillEmptyRows", takes_none=True)
def _fill_empty_rows(op: Step, _: None, grad: Operand, *__: None) -> Gradients:
    places = op.outputs[3]

    def for_default() -> Operand:
        is_given = ops.unsorted_segment_sum(ops.ones_like(places), places, _count(grad)) > 0
        return ops.sum(ops.select_v2(is_given, ops.zeros_like(grad), grad), 0)

    return None, lambda: ops.gather_v2(grad, places, 0), None, for_default


@RULES.register("SparseAdd", takes_none=True)
def _add(op: Step, _: None, grad: Operand, __: None) -> Gradients:
    """A value that the threshold left out gets the place 0, which holds a zero."""
    first, second = ops.sparse_add_grad(_positions(grad) + 1, op.inputs[0], op.inputs[3], op.outputs[0])
    padded = ops.pad(grad, [[1, 0]])
    return (
        None,
        lambda: ops.gather_v2(padded, first, 0),
        None,
        None,
        lambda: ops.gather_v2(padded, second, 0),
        None,
        None,
    )


@RULES.register("SparseTensorDenseAdd")
def _add_dense(op: Step, grad: Operand) -> Gradients:
    return None, lambda: ops.gather_nd(grad, op.inputs[0]), None, grad


@RULES.register("SparseReduceSum")
def _sum(op: Step, grad: Operand) -> Gradients:
    indices, _, shape, axes = op.inputs
    rank = ops.size(shape)
    is_summed = ops.any(ops.equal(ops.reshape(axes % rank, [-1, 1]), ops.range(0, rank, 1)), 0)
    places = _broadcast_places(indices, ops.select_v2(is_summed, 1, shape))
    return None, ops.gather_v2(ops.reshape(grad, [-1]), places, 0), None, None


@RULES.register("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv")
def _with_dense(op: Step, grad: Operand) -> Gradients:
    indices, values, shape, dense = op.inputs
    sizes = ops.concat_v2([ops.ones_like(shape), ops.shape(dense, dtypes.int64)], 0)[ops.rank(dense) :]
    places = _broadcast_places(indices, sizes)
    if op.type == "SparseDenseCwiseAdd":
        return None, grad, None, lambda: _put_back(grad, places, dense)
    met = conj(ops.gather_v2(ops.reshape(dense, [-1]), places, 0))
    if op.type == "SparseDenseCwiseMul":
        return None, lambda: grad * met, None, lambda: _put_back(grad * conj(values), places, dense)
    return None, lambda: grad / met, None, lambda: _put_back(-grad * conj(op.outputs[0]) / met, places, dense)


@RULES.register("SparseSoftmax")
def _softmax(op: Step, grad: Operand) -> Gradients:
    """The output is in row-major order, so each innermost row is a run of it."""
    indices, values, shape = op.inputs
    ordered, sources = ops.sparse_reorder(indices, _positions(values), shape)
    heads = ordered[:, :-1]
    starts_row = ops.any(ops.not_equal(heads, ops.concat_v2([heads[:1], heads[:-1]], 0)), 1)
    rows, y = ops.cumsum(ops.cast(starts_row, dtypes.int64), 0), op.outputs[0]
    means = ops.gather_v2(ops.segment_sum(grad * y, rows), rows, 0)
    return None, _put_back((grad - means) * y, sources, values), None
