"""Refuses, before they run, the ops of a loaded model that write files or open connections. It is no sandbox."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .. import errors
from ..core import reach
from ..core.graph_defs import source_name
from ..core.operation import Operation
from ..core.protos import Message

_WRITES = re.compile(
    r"Save(V2|Slices|Dataset(V2)?)?|MergeV2Checkpoints|WriteFile|DumpTensor|CalibrationStatisticsSaver|ImportEvent"
    r"|CreateSummary\w+Writer|Write\w*Summary|SnapshotDataset(V2)?|(Experimental)?(DatasetToTFRecord|SqlDataset)"
)
_CONNECTS = re.compile(r"(Try)?Rpc\w*|DataServiceDataset\w*|RegisterDataset\w*|DistributedSave|Gcs\w+|BigQuery\w+")
# Whether these write or connect depends on an attribute or an input.
_MAY_WRITE = re.compile(r"PrintV2|Debug\w+|CacheDataset(V2)?")
# These read files, and so connect if they are given a URL.
_READS = re.compile(
    r"ReadFile|\w*MatchingFiles\w*|\w*Restore\w*|InitializeTableFromTextFile\w*|\w*(Record|Line|CSV|LMDB|Load)Dataset\w*"
    r"|\w*Snapshot\w+|Reader\w+|RecordInput|ImmutableConst|LoadAndRemapMatrix|GenerateVocabRemapping|Skipgram"
    r"|FixedUnigramCandidateSampler"
)
_URL = re.compile(rb"(?!file:|ram:)[A-Za-z][\w.+-]*://")


def refuse_io(ops: list[Operation], op_types: set[str]) -> None:
    """Raises if a run of these ops is not allowed. Ops that the user added are the user's own business."""
    patterns = _WRITES, _CONNECTS, _MAY_WRITE, _READS
    if "Abort" not in op_types and not any(pattern.fullmatch(name) for name in op_types for pattern in patterns):
        return
    reader = url = None
    for nodes in _node_groups([op for op in ops if op._origin is None]):
        for node in nodes.values():
            if node.op == "Abort":
                _refuse(node, "ends the process")
            if _WRITES.fullmatch(node.op) or (_MAY_WRITE.fullmatch(node.op) and _has_destination(node, nodes)):
                _refuse(node, "writes a file")
            if _CONNECTS.fullmatch(node.op):
                _refuse(node, "opens a connection")
            reader = reader or (node if _READS.fullmatch(node.op) else None)
            url = url or next((text for text in _paths_in(node) if _URL.match(text)), None)
    if reader and url:
        _refuse(reader, f"may open a connection to {url.decode(errors='replace')[:200]!r}")


def _refuse(node: Message, deed: str) -> None:
    raise errors.PermissionDeniedError(
        f"The model would run {node.op} {node.name!r}, which {deed}. If you trust it, load it with allow_io=True."
    )


def _node_groups(ops: list[Operation]) -> Iterator[dict[str, Message]]:
    """The nodes of the ops, then those of each function that they call."""
    yield {op.name: op.node_def for op in ops}
    for function in reach.called_functions(ops):
        yield {node.name: node for node in function.node_def}


def _has_destination(node: Message, nodes: dict[str, Message]) -> bool:
    if node.op == "PrintV2":
        return node.attr["output_stream"].s.startswith(b"file://")
    if node.op.startswith("Debug"):
        return bool(node.attr["debug_urls"].list.s)
    file_name = nodes.get(source_name(node.input[1]))  # a cache without one is kept in memory
    return file_name is None or file_name.op != "Const" or any(_paths_in(file_name))


def _paths_in(node: Message) -> list[bytes]:
    if node.op == "Const":
        tensor = node.attr["value"].tensor
        return [*tensor.string_val, *[tensor.tensor_content] * (tensor.dtype == 7)]
    return [value.s for value in node.attr.values()] if _READS.fullmatch(node.op) else []
