"""Reductions over segments, and the product of a sparse matrix with a dense one."""

from __future__ import annotations

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import constant_value, convert
from ..registry import Gradients, RuleTable, Step
from .elementwise import conj
from .gathers import rows_of
from .sizes import aligned, size_along, widened

RULES = RuleTable()


class _Segments:
    """Moves values between the elements and their segments. An element with a negative id is in no segment."""

    def __init__(self, op: Step, grad: Operand, position: int = 1) -> None:
        self._grad = grad
        self.ids = widened(op.inputs[position])
        self._shifted = None
        if op.type.startswith("Unsorted") and ((known := constant_value(self.ids)) is None or (known < 0).any()):
            self._shifted = ops.maximum(self.ids, -1) + 1

    def count(self) -> TensorLike:
        return size_along(self._grad, 0)

    def sum(self, values: Operand) -> Operand:
        return ops.unsorted_segment_sum(values, self.ids, self.count())

    def spread(self, values: Operand) -> Operand:
        """For each element its segment's value, or else zero."""
        if self._shifted is None:
            return ops.gather_v2(values, self.ids, 0)
        paddings: TensorLike
        if values.static_shape is None:
            paddings = ops.pad([[1, 0]], [[0, ops.rank(values) - 1], [0, 0]])
        else:
            paddings = [[1, 0]] + [[0, 0]] * (len(values.static_shape) - 1)
        return ops.gather_v2(ops.pad(values, paddings), self._shifted, 0)

    def total(self, flags: Operand) -> Operand:
        """How many of each segment's flags are set. Counted in integers, since half floats stop early."""
        return self.sum(ops.cast(flags, dtypes.int32))

    def sizes(self) -> Operand:
        """What to divide the gradient by for a mean."""
        sizes = ops.maximum(self.sum(ops.ones_like(self.ids)), 1)
        return aligned(ops.cast(sizes, self._grad.dtype), self._grad)


def _for_data(op: Step, gradient: Operand) -> list[Operand | None]:
    return [gradient, *[None] * (len(op.inputs) - 1)]


@RULES.register("SegmentSum", "UnsortedSegmentSum")
def _sum(op: Step, grad: Operand) -> Gradients:
    return _for_data(op, _Segments(op, grad).spread(grad))


@RULES.register("SegmentMean")
def _mean(op: Step, grad: Operand) -> Gradients:
    segments = _Segments(op, grad)
    return _for_data(op, segments.spread(grad / segments.sizes()))


@RULES.register("SegmentMax", "UnsortedSegmentMax", "SegmentMin", "UnsortedSegmentMin")
def _extreme(op: Step, grad: Operand) -> Gradients:
    """The elements that equal the result share the gradient evenly."""
    segments = _Segments(op, grad)
    is_extreme = ops.equal(op.inputs[0], segments.spread(op.outputs[0]))
    share = grad / ops.cast(ops.maximum(segments.total(is_extreme), 1), grad.dtype)
    return _for_data(op, ops.select_v2(is_extreme, segments.spread(share), 0))


@RULES.register("SegmentProd", "UnsortedSegmentProd")
def _product(op: Step, grad: Operand) -> Gradients:
    """The derivative is the product of the segment's other elements. Zeros cannot be divided out, so they go apart."""
    segments, x = _Segments(op, grad), op.inputs[0]
    is_zero = ops.equal(x, 0)
    factors, zeros = ops.select_v2(is_zero, 1, x), ops.select_v2(is_zero, x, 0)
    other_factors = segments.spread(ops.unsorted_segment_prod(factors, segments.ids, segments.count())) / factors
    other_zeros = segments.spread(segments.total(is_zero)) - ops.cast(is_zero, dtypes.int32)
    # A single other zero stays in the product as itself, for the sake of the second derivative.
    single_zero = ops.select_v2(ops.equal(other_zeros, 1), segments.spread(segments.sum(zeros)) - zeros, 0)
    others = other_factors * ops.select_v2(ops.equal(other_zeros, 0), 1, single_zero)
    return _for_data(op, ops.mul_no_nan(conj(others), segments.spread(grad)))


@RULES.register(
    *(f"SparseSegment{kind}{count}" for kind in ("Sum", "Mean", "SqrtN") for count in ("", "WithNumSegments"))
)
def _of_gathered_rows(op: Step, grad: Operand) -> Gradients:
    segments = _Segments(op, grad, 2)
    if "Mean" in op.type:
        grad = grad / segments.sizes()
    elif "SqrtN" in op.type:
        grad = grad * ops.rsqrt(segments.sizes())
    rows = rows_of(op.inputs[0], op.inputs[1], segments.spread(grad))
    return _for_data(op, rows if op.get_attr("sparse_gradient") else convert(rows))


@RULES.register("SparseTensorDenseMatMul")
def _sparse_times_dense(op: Step, grad: Operand) -> Gradients:
    indices, values, shape, b = op.inputs
    adjoint_a, adjoint_b = op.get_attr("adjoint_a"), op.get_attr("adjoint_b")

    def for_values() -> Operand:
        rows, inner = ops.unpack(indices, 2, 1)[:: -1 if adjoint_a else 1]
        factors = ops.gather_v2(ops.transpose(b, [1, 0]), inner, 0) if adjoint_b else conj(ops.gather_v2(b, inner, 0))
        products = ops.sum(ops.gather_v2(grad, rows, 0) * factors, 1)
        return conj(products) if adjoint_a else products

    def for_dense() -> Operand:
        product = ops.sparse_tensor_dense_mat_mul(indices, values, shape, grad, adjoint_a=not adjoint_a)
        return ops.conjugate_transpose(product, [1, 0]) if adjoint_b else product

    return None, for_values, None, for_dense
