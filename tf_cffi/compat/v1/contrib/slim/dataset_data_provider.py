"""The decoded records of a `Dataset`, one for each run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .dataset import Dataset
from .parallel_reader import parallel_read


class DatasetDataProvider:
    def __init__(
        self,
        dataset: Dataset,
        num_readers: int = 1,
        reader_kwargs: Mapping[str, Any] | None = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        items = list(dataset.decoder.list_items())
        if record_key in items:
            raise ValueError(f"The decoder already has an item named {record_key!r}: choose another record_key")
        reading = dataset.data_sources, dataset.reader, num_epochs, num_readers, reader_kwargs, shuffle
        key, record = parallel_read(*reading, None, common_queue_capacity, common_queue_min, seed, scope)
        self._items = dict(zip(items, dataset.decoder.decode(record, items), strict=True)) | {record_key: key}
        self._num_samples = dataset.num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        if isinstance(items, str) or not set(items) <= set(self._items):
            raise ValueError(f"get takes a list of some of {self.list_items()}, not {items!r}")
        return [self._items[item] for item in items]

    def list_items(self) -> list[str]:
        return list(self._items)

    def num_samples(self) -> int:
        return self._num_samples
