"""Which columns feed which inputs of a signature, and the values that a batch of rows gives them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...core import dtypes, nest
from ...core.arrays import Array
from ...core.composite_values import RaggedValue, SparseValue
from ...core.graph.dependencies import needed_ops
from ...core.graph.operation import Output
from ...core.operands.target import TensorLike
from ...models.composite import Edges
from ..model_calls import Call
from .blocks import WHOLE_ROW, Block, Header, listed
from .cells import CellReader, Cells, has_numbers, require_count
from .example_features import Feature, encode_rows

# The value of an input for some rows of a block.
Feeder = Callable[[slice], TensorLike]


class Feeds(NamedTuple):
    feeders: dict[str, Feeder]
    fixed_batch: int | None  # the only number of rows that the model takes


class RowInputs:
    """`chosen` has the columns that the user gave for inputs and features. `note` tells the user of an assumption."""

    def __init__(
        self,
        call: Call,
        features: Mapping[str, Mapping[str, Feature]],
        chosen: Mapping[str, list[str]],
        reader: CellReader,
        note: Callable[[str], None],
    ) -> None:
        self._signature, self._features, self._reader, self._note = call.signature, features, reader, note
        self._inputs = {key: edges for key, edges in call.signature.inputs.items() if key not in call.inputs}
        self._chosen, self._is_first = dict(chosen), True
        known = [*self._inputs, *itertools.chain.from_iterable(features.values())]
        if unknown := [key for key in chosen if key not in known]:
            raise ValueError(f"--column names {listed(unknown)}, but the rows can give only: {listed(known)}")

    def feeds(self, block: Block) -> Feeds:
        if self._is_first:
            self._match_columns(block)
            self._is_first = False
        feeders: dict[str, Feeder] = {}
        sizes: set[int] = set()
        for key, edges in self._inputs.items():
            names = self._columns_for(key, block.header)
            if not isinstance(edges, Output):
                feeders[key] = self._composite(block, key, names or [key], edges)
            elif names or self._features.get(key):
                if self._takes_features(key, block.header):
                    cells = self._examples(block, key)
                else:
                    cells = self._reader.read(block, names, edges.dtype, keeps_empty_text=True)
                feeders[key] = _dense(block, ", ".join(names) or key, cells, edges)
                sizes.add(1 if edges.static_shape == () else (edges.static_shape or (0,))[0] or 0)
        self._reader.settle_doubts(block)
        return Feeds(feeders, max(sizes, default=0) or None)

    def _columns_for(self, key: str, header: Header) -> list[str]:
        if key in self._chosen:
            return self._chosen[key]
        if header.find(key) is not None:
            return [key]
        numbered = (f"{key}[{index}]" for index in itertools.count())
        return list(itertools.takewhile(lambda name: header.find(name) is not None, numbered))

    def _takes_features(self, key: str, header: Header) -> bool:
        """A column with the input's own name holds examples that are serialized already."""
        features = self._features.get(key)
        return bool(features and (key in features or not self._columns_for(key, header)))

    def _match_columns(self, block: Block) -> None:
        header = block.header
        for name in itertools.chain.from_iterable(self._chosen.values()):
            header.require(name)
        wanted: dict[str, bool] = {}  # whether the model can do without each
        for key, edges in self._inputs.items():
            if self._takes_features(key, header):
                wanted |= {name: not feature.is_required for name, feature in self._features[key].items()}
            else:
                wanted[key] = not (isinstance(edges, Output) and self._is_needed(key, edges))
        needed = [key for key, is_optional in wanted.items() if not is_optional]
        if len(needed) == 1 and not any(self._features.values()) and not self._columns_for(needed[0], header):
            self._chosen[needed[0]] = self._columns_by_position(block, needed[0])
        absent = [key for key in wanted if not self._columns_for(key, header)]
        missing = absent if len(absent) == len(wanted) else [key for key in needed if key in absent]
        if not wanted:
            self._signature.refuse("has no input left for the rows")
        if missing:
            raise ValueError(
                f"There is no column for {listed(missing)}. The columns are: {listed(header.names)}. Rename one, "
                f"give --column {missing[0]}=COLUMN, or give --header-line if the header is further down"
            )
        if absent:
            self._note(f"There is no column for {listed(absent)}, so the model gets no value there")

    def _is_needed(self, key: str, edge: Output) -> bool:
        """Whether an output depends on the input, and the graph cannot compute it from the others."""
        signature = self._signature
        others = set(nest.flatten([edges for other, edges in signature.inputs.items() if other != key]))
        if key in signature.defaults or edge.op not in needed_ops(nest.flatten(signature.outputs), others):
            return False
        return any(op.type in ("Placeholder", "PlaceholderV2") for op in needed_ops([edge], others))

    def _columns_by_position(self, block: Block, key: str) -> list[str]:
        """For a model's only input: all the columns, or else all those with numbers."""
        edge, names = self._inputs[key], [name for name in block.header.names if name]
        assert isinstance(edge, Output)
        if names == [WHOLE_ROW]:
            return names
        taken = names
        if edge.dtype is not dtypes.string:
            taken = [name for name in names if has_numbers(block.column(name))]
        sizes = (None,) if edge.static_shape is None else edge.static_shape[1:]
        width = None if None in sizes else math.prod(size or 0 for size in sizes)
        if len(names) == width or len(names) == 1 != len(taken):
            return names
        if len(taken) != width and len(names) > 1:
            raise ValueError(
                f"No column is named {key!r}, which takes {width or 'any number of'} values from each row. The "
                f"columns are: {listed(names)}. Choose with --column {key}=A,B,... or give --header-line if the "
                "header is further down"
            )
        if taken != names:
            self._note(f"The input {key!r} takes the columns with numbers: {listed(taken)}")
        return taken

    def _examples(self, block: Block, key: str) -> Cells:
        columns = {}
        for name, feature in self._features[key].items():
            names = self._columns_for(name, block.header)
            if names or feature.is_required:
                cells = columns[name] = self._reader.read(block, names or [name], feature.dtype, feature.is_required)
                if feature.size is not None:
                    require_count(block, ", ".join(names) or name, cells, feature.size, not feature.is_required)
        return Cells(encode_rows(columns, block.count), np.ones(block.count, np.int64))

    def _composite(self, block: Block, key: str, names: list[str], edges: Edges) -> Feeder:
        values = getattr(edges, "values", None)
        if not isinstance(values, Output):
            raise TypeError(f"The input {key!r} is nested too deeply to come from a column: give it with --input")
        cells = self._reader.read(block, names, values.dtype)
        all_splits = cells.splits

        def feed(rows: slice) -> TensorLike:
            counts, splits = cells.counts[rows], all_splits[rows.start : rows.stop + 1]
            items, splits = cells.values[splits[0] : splits[-1]], splits - splits[0]
            if isinstance(edges, RaggedValue):
                return RaggedValue(items, splits)
            row_of = np.repeat(np.arange(len(counts)), counts)
            indices = np.stack([row_of, np.arange(len(items)) - splits[row_of]], 1)
            return SparseValue(indices, items, [len(counts), max(counts.max(), 1)])

        return feed


def _dense(block: Block, name: str, cells: Cells, edge: Output) -> Feeder:
    first = int(cells.counts[0]) or 1
    shape = ((None,) if first == 1 else (None, None)) if edge.static_shape is None else edge.static_shape
    if shape[1:].count(None) > 1:
        raise TypeError(f"A row cannot tell the sizes of {edge.name}, of shape {list(shape)}: give it with --input")
    known = math.prod(size for size in shape[1:] if size is not None)
    require_count(block, name, cells, max(first // known, 1) * known if None in shape[1:] else known)
    array: Array = cells.values.reshape(block.count, *[-1 if size is None else size for size in shape[1:]])
    if not shape:
        return lambda rows: array[rows].reshape(())
    if size := shape[0]:  # the last batch is filled up with copies of its last row
        return lambda rows: array[np.minimum(np.arange(size) + rows.start, rows.stop - 1)]
    return array.__getitem__
