"""Connectionist temporal classification: the loss of label sequences that are not aligned to frames, and decoders."""

from __future__ import annotations

from ... import ops
from ...core import dtypes
from ...core.operands.indexing import dimensions
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import beside, constant_value, convert
from ..assertions import checked
from ..casting import at_least_single, cast
from ..sparse_tensor import SparseTensor
from .windows import Size, of_rank

_IMPOSSIBLE = 706.8936  # stands for -log(0), as in the official package, so that one such example spoils no mean


def ctc_loss(
    labels: TensorLike | SparseTensor,
    logits: TensorLike,
    label_length: TensorLike | None,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    unique: object = None,
    blank_index: TensorLike | None = None,
    name: str | None = None,
) -> Operand:
    """The negative log-probability of each row of `labels`, given `logits` of shape (frames, batch, classes).

    Dense labels are read up to `label_length`, and their blank is 0 by default. Sparse ones need a `blank_index`.
    `unique` is a hint for TPUs and has no effect.
    """
    is_sparse = isinstance(labels, SparseTensor)
    if is_sparse and blank_index is None:
        raise ValueError("ctc_loss needs a blank_index if the labels are a SparseTensor")
    if not is_sparse and label_length is None:
        raise ValueError("ctc_loss needs a label_length if the labels are dense")
    with beside(labels.values if is_sparse else labels, logits, label_length, logit_length, blank_index):
        given, frames = of_rank(convert(logits), 3), cast(logit_length, dtypes.int32)
        if not given.dtype.is_floating:
            raise TypeError(f"ctc_loss needs floating-point logits, not {given.dtype.name}")
        scores = given if logits_time_major else ops.transpose(given, [1, 0, 2])
        classes = dimensions(scores, "ctc_loss")[2]
        blank = _blank(0 if blank_index is None else blank_index, classes)
        if not (isinstance(blank, int) and isinstance(classes, int) and blank == classes - 1):  # the kernel's blank
            before, blanks, after = ops.split_v(scores, [blank, 1, -1], 2, 3)
            scores = ops.concat_v2([before, after, blanks], 2)
        if is_sparse:
            values = _without_blank(cast(labels.values, dtypes.int32), blank, classes)
            loss = ops.ctc_loss(at_least_single(scores), labels.indices, values, frames)[0]
        else:
            rows, lengths = of_rank(cast(labels, dtypes.int32), 2), of_rank(cast(label_length, dtypes.int32), 1)
            loss = _dense_loss(rows, scores, lengths, frames, blank, classes)
        return cast(loss, given.dtype, name)


def _blank(index: TensorLike, classes: Size) -> Size:
    known = constant_value(index)
    if known is None:
        late = cast(index, dtypes.int32)
        return ops.select_v2(late < 0, late + classes, late)
    blank = int(known)
    if isinstance(classes, int) and not -classes <= blank < classes:
        raise ValueError(f"blank_index must be one of the {classes} classes, not {blank}")
    return blank + classes if blank < 0 else blank


def _without_blank(labels: Operand, blank: Size, classes: Size) -> Operand:
    """The labels' places among the other classes. The kernel would silently end a row at a label that is none."""
    are_labels = ops.all((labels >= 0) & (labels < classes) & ops.not_equal(labels, blank), 0)
    labels = checked(labels, are_labels, "ctc_loss needs labels that are classes other than the blank, not", labels)
    return labels - ops.cast(labels > blank, dtypes.int32)


def _dense_loss(
    labels: Operand, scores: Operand, lengths: Operand, frames: Operand, blank: Size, classes: Size
) -> Operand:
    count, width = dimensions(labels, "ctc_loss")
    fit = ops.all((lengths >= 0) & (lengths <= width), 0) & ops.equal(ops.size(lengths), count)
    lengths = checked(lengths, fit, "label_length must have a length within the width of labels for each row:", lengths)
    # The kernel refuses a row without entries, so such a row gets a blank, and its loss is replaced below.
    column = ops.expand_dims(lengths, 1)
    places = ops.where(ops.range(0, width + 1, 1) < ops.maximum(column, 1))
    is_label = ops.gather_v2(lengths, places[:, 0], 0) > 0
    entries = ops.select_v2(is_label, ops.gather_nd(ops.pad(labels, [[0, 0], [0, 1]]), places), (blank + 1) % classes)
    values = ops.select_v2(is_label, _without_blank(entries, blank, classes), classes - 1)
    frames = ops.minimum(frames, dimensions(scores, "ctc_loss")[0])
    # The kernel takes the logarithm of a softmax, which underflows in float32 for confident logits.
    loss = ops.ctc_loss(cast(scores, dtypes.float64), places, values, frames, ignore_longer_outputs_than_inputs=True)[0]
    empty = ops.where(ops.equal(lengths, 0))
    blanks = ops.log_softmax(cast(ops.gather_v2(scores, empty[:, 0], 1), dtypes.float64))[:, :, -1]
    is_frame = ops.expand_dims(ops.range(0, ops.shape(scores)[0], 1), 1) < ops.gather_nd(frames, empty)
    loss = ops.tensor_scatter_update(loss, empty, -ops.sum(ops.select_v2(is_frame, blanks, 0), 0))
    return ops.select_v2((lengths > frames) | ops.is_inf(loss), _IMPOSSIBLE, loss)


def ctc_greedy_decoder(
    inputs: TensorLike, sequence_length: TensorLike, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Operand]:
    """The best class of each frame without the blanks, in a list of one, and the negative sums of their logits.

    `inputs` has the shape (frames, batch, classes), and by default the last class is the blank.
    """
    *path, scores = ops.ctc_greedy_decoder(
        inputs, sequence_length, merge_repeated, -1 if blank_index is None else blank_index
    )
    return [SparseTensor.from_outputs(path, (None, None))], scores


def ctc_beam_search_decoder(
    inputs: TensorLike, sequence_length: TensorLike, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Operand]:
    """The `top_paths` likeliest label sequences, and their log-probabilities. The last class is the blank."""
    *parts, scores = ops.ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)
    return [SparseTensor.from_outputs(path, (None, None)) for path in zip(*parts, strict=True)], scores
