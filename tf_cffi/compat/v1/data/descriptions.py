"""What the elements of a dataset or an iterator are like, in the structure of an element."""

from __future__ import annotations

from typing import Any

from ....data.elements import Described


def get_output_types(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_classes
