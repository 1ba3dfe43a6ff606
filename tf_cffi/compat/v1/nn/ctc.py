"""Connectionist temporal classification, where the last class is the blank."""

from __future__ import annotations

from .... import ops
from ....api import nn
from ....api.arguments import either, required
from ....api.sparse_tensor import SparseTensor, as_sparse
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike

ctc_beam_search_decoder_v2 = nn.ctc_beam_search_decoder
ctc_loss_v2 = nn.ctc_loss


def ctc_loss(
    labels: TensorLike,
    inputs: TensorLike = None,
    sequence_length: TensorLike = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: TensorLike = None,
) -> Operand:
    labels, logits = as_sparse(labels), required("logits", either("logits", logits, "inputs", inputs))
    scores = logits if time_major else ops.transpose(logits, [1, 0, 2])
    options = preprocess_collapse_repeated, ctc_merge_repeated, ignore_longer_outputs_than_inputs
    return ops.ctc_loss(scores, labels.indices, labels.values, sequence_length, *options)[0]


def ctc_beam_search_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Operand]:
    *parts, scores = ops.ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated)
    return [SparseTensor.from_outputs(path, (None, None)) for path in zip(*parts, strict=True)], scores
