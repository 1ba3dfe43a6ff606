"""One embedding for each row of ids."""

from __future__ import annotations

from collections.abc import Callable

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ..assertions import shaped_like
from ..casting import at_least_single, cast
from ..ragged_tensor import RaggedTensor
from ..selection import embedding_lookup
from ..sparse_tensor import as_sparse

_UNWEIGHTED = {"sum": ops.sparse_segment_sum, "mean": ops.sparse_segment_mean, "sqrtn": ops.sparse_segment_sqrt_n}


def embedding_lookup_sparse(
    params: TensorLike,
    sp_ids: TensorLike,
    sp_weights: TensorLike,
    combiner: str | None = None,
    max_norm: TensorLike = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Operand:
    """The weighted "mean" (the default), "sum" or "sqrtn" of the embeddings of each row's ids.

    The ids and the weights, which may be None, are sparse or ragged matrices. The result ends with the last row that
    has an id. A list of tables holds the embeddings in runs. `allow_fast_lookup` has no effect.
    """
    if sp_weights is None and max_norm is None and _is_single_tensor(params):  # no rows have to be copied
        ids, rows = _ids_and_rows(sp_ids)
        return _UNWEIGHTED[_checked(combiner)](params, ids, rows, sparse_gradient=True, name=name)
    return combined_embeddings(
        lambda ids: embedding_lookup(params, ids, "div", max_norm=max_norm), sp_ids, sp_weights, combiner, name
    )


def combined_embeddings(
    look_up: Callable[[Operand], Operand], ids: TensorLike, weights: TensorLike, combiner: str | None, name: str | None
) -> Operand:
    """As `embedding_lookup_sparse`, with a function that gives the embeddings of a vector of ids."""
    combiner, (ids, rows) = _checked(combiner), _ids_and_rows(ids)
    if weights is None:
        distinct, places = ops.unique(ids)
        embeddings = look_up(distinct)
        total = _UNWEIGHTED[combiner](at_least_single(embeddings), places, rows, name=name)
    else:
        embeddings = look_up(ids)
        factors = (weights if isinstance(weights, RaggedTensor) else as_sparse(weights)).values
        factors = shaped_like(factors, ids, "sp_weights needs one weight for each id")
        total = _weighted(at_least_single(embeddings), factors, rows, combiner, name)
    return total if total.dtype is embeddings.dtype else cast(total, embeddings.dtype)


def _is_single_tensor(params: TensorLike) -> bool:
    """Not a variable, which would be read as a whole."""
    return isinstance(params, Operand) and params.is_plain and params.dtype in (dtypes.float32, dtypes.float64)


def _checked(combiner: str | None) -> str:
    if combiner is not None and combiner not in _UNWEIGHTED:
        raise ValueError(f"combiner is 'mean', 'sqrtn' or 'sum', not {combiner!r}")
    return combiner or "mean"


def _ids_and_rows(ids: TensorLike) -> tuple[Operand, Operand]:
    if isinstance(ids, RaggedTensor):
        return ids.values, ids.value_rowids()
    ids = as_sparse(ids)
    return ids.values, ids.indices[:, 0]


def _weighted(embeddings: Operand, weights: Operand, rows: Operand, combiner: str, name: str | None) -> Operand:
    shape = embeddings.static_shape
    column = [-1, *[1] * (len(shape) - 1)] if shape else ops.one_hot(0, ops.rank(embeddings), -1, 1)
    weights = ops.reshape(cast(weights, embeddings.dtype), column)
    if combiner == "sum":
        return ops.segment_sum(embeddings * weights, rows, name)
    total = ops.segment_sum(embeddings * weights, rows)
    if combiner == "mean":
        return ops.div_no_nan(total, ops.segment_sum(weights, rows), name)
    return ops.div_no_nan(total, ops.sqrt(ops.segment_sum(ops.square(weights), rows)), name)
