"""Reads rows, calls the model on batches of them, and writes the results."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, NoReturn

from tqdm import tqdm

from ... import errors
from ...core import dtypes
from ...core.graph.operation import Output
from ...models.inspecting.flow import Flow
from ...models.inspecting.outline import Outline
from ...models.stored_model import read_model
from ..model_calls import Call, load_model, prepare_call
from ..output_files import check_destination, replacing
from ..terminal import printable
from . import json_rows
from .blocks import Block
from .cells import CellReader
from .csv_rows import CsvFile
from .example_features import Feature, parsed_features
from .options import BATCH
from .result_rows import CsvWriter, JsonLinesWriter, Rows, as_rows
from .row_inputs import Feeds, RowInputs
from .text_files import lines_of

_WRITERS: dict[str, type[CsvWriter | JsonLinesWriter]] = {"csv": CsvWriter, "jsonl": JsonLinesWriter}


def score(arguments: argparse.Namespace) -> None:
    blocks, delimiter = _open_rows(arguments)
    writer_type = _WRITERS[_output_format(arguments, "csv" if delimiter else "jsonl")]
    reader = CellReader(arguments.decimal, doubts_points=delimiter not in (None, ","))
    with load_model(arguments) as model, _destination(arguments.output) as file, _progress_bar(arguments) as bar:
        call = prepare_call(model, arguments)
        if not call.signature.outputs:
            raise ValueError(f"The signature {call.signature.name!r} has no outputs. Choose some with --fetch")

        def note(text: str) -> None:
            bar.write(f"tf-cffi: {printable(text)}", sys.stderr)

        inputs = RowInputs(call, _example_features(call, arguments), dict(arguments.column), reader, note)
        writer, done = None, 0
        for block, feeds in _read_ahead((block, inputs.feeds(block)) for block in blocks):
            results = _results(call, block, feeds, arguments.batch or BATCH)
            if writer is None:  # only now, so that a mistake in the first rows prints nothing
                for name in arguments.keep:
                    block.header.require(name)
                writer = writer_type(file, arguments.keep, call.signature.outputs)
            writer.write([block.column(name) for name in arguments.keep], results)
            done += block.count
            bar.set_postfix_str(f"{done:,} rows", refresh=False)
            bar.update(min(block.fraction, 1 - bar.n))
        if writer is None:
            writer_type(file, arguments.keep, call.signature.outputs)


def _read_ahead(items: Iterator[tuple[Block, Feeds]]) -> Iterator[tuple[Block, Feeds]]:
    """The next block is parsed while the model runs, as neither holds the interpreter's lock for long."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(items, None))
        while item := coming.result():
            coming = thread.submit(lambda: next(items, None))
            yield item


def _open_rows(arguments: argparse.Namespace) -> tuple[Iterator[Block], str | None]:
    """The blocks, and the delimiter if they come from a CSV file."""
    path = os.path.expanduser(arguments.rows)
    if not os.path.isfile(path):
        if arguments.rows.lstrip().startswith(("[", "{")):
            return json_rows.text_blocks(arguments.rows, "--rows"), None
        raise FileNotFoundError(f"--rows takes a file on disk, or JSON. There is no such file as {path[:200]}")
    if arguments.output and os.path.exists(arguments.output) and os.path.samefile(path, arguments.output):
        raise ValueError(f"The results would replace the rows in {path}. Give another --output")
    encoding = arguments.encoding or "utf-8-sig"
    suffix = os.path.splitext(path)[1].lower()
    if suffix in (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip"):
        raise ValueError(f"--rows does not read {suffix} files. Save {path} as CSV")
    if suffix in (".jsonl", ".ndjson"):
        return json_rows.line_blocks(path, encoding), None
    if suffix == ".json":
        return json_rows.text_blocks("".join(lines_of(path, encoding)), path), None
    table = CsvFile(path, encoding, arguments.delimiter, arguments.header_line, arguments.decimal)
    return table.blocks(), table.delimiter


def _output_format(arguments: argparse.Namespace, usual: str) -> str:
    if arguments.output is None:
        return arguments.format or usual
    allowed = [arguments.format] if arguments.format else _WRITERS
    return check_destination(arguments.output, *[f".{name}" for name in allowed])[1:]


def _destination(path: str | None) -> contextlib.AbstractContextManager[BinaryIO]:
    return contextlib.nullcontext(sys.stdout.buffer) if path is None else replacing(path)


def _progress_bar(arguments: argparse.Namespace) -> tqdm[NoReturn]:
    is_shown = sys.stderr.isatty() and (arguments.output is not None or not sys.stdout.isatty())
    layout = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
    # The size is fixed, as tqdm draws nothing on a terminal that reports none.
    return tqdm(total=1, disable=not is_shown, leave=False, miniters=0, bar_format=layout, ncols=72, nrows=24)


def _example_features(call: Call, arguments: argparse.Namespace) -> dict[str, dict[str, Feature]]:
    texts = {
        key: edge.name
        for key, edge in call.signature.inputs.items()
        if isinstance(edge, Output) and edge.dtype is dtypes.string and key not in call.inputs
    }
    if not texts:
        return {}
    outline = Outline(read_model(arguments.model).choose(arguments.tags))
    inputs, outputs = outline.entry(arguments.signature, []).tensor_names()
    flow = Flow(outline, [*inputs, *texts.values()], outputs)
    return {key: parsed_features(flow, name) for key, name in texts.items()}


def _results(call: Call, block: Block, feeds: Feeds, batch: int) -> dict[str, list[Rows]]:
    def run(rows: slice) -> dict[str, object]:
        return call._replace(inputs=call.inputs | {key: feed(rows) for key, feed in feeds.feeders.items()}).run()

    results: dict[str, list[Rows]] = {key: [] for key in call.signature.outputs}
    batch = feeds.fixed_batch or batch
    for start in range(0, block.count, batch):
        stop = min(start + batch, block.count)
        try:
            values = run(slice(start, stop))
        except (errors.InvalidArgumentError, errors.NonFiniteError) as error:
            for row in range(start, stop):
                try:
                    run(slice(row, row + 1))
                except (errors.InvalidArgumentError, errors.NonFiniteError) as own_error:
                    raise ValueError(f"{block.place(row)}: the model refuses this row. {own_error}") from None
            raise ValueError(f"The model takes these rows only one at a time: give --batch 1. {error}") from None
        for key, value in values.items():
            results[key].append(as_rows(key, value, feeds.fixed_batch or stop - start, stop - start))
    return results
