"""The description of a set of record files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any


class Dataset:
    """What a `DatasetDataProvider` reads. Further keywords become attributes."""

    def __init__(
        self,
        data_sources: str | Sequence[str],
        reader: Callable[..., Any],
        decoder: Any,
        num_samples: int,
        items_to_descriptions: Mapping[str, str] | None,
        **kwargs: object,
    ) -> None:
        self.data_sources, self.reader, self.decoder = data_sources, reader, decoder
        self.num_samples, self.items_to_descriptions = num_samples, items_to_descriptions
        vars(self).update(kwargs)
