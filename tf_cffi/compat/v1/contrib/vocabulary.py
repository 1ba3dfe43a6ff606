"""Turns documents into rows of word numbers. The attributes have the names that programs and 1.15's pickles use."""

from __future__ import annotations

import collections
import itertools
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ....core.arrays import Array

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w-]+")  # it also splits CamelCase


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(_WORD.findall, iterator)


class CategoricalVocabulary:
    """Numbers words from 1 as they come. Once it is frozen, a new word is 0."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._freeze = unknown_token, False
        self._freq: dict[str, int] = collections.defaultdict(int)
        self._number([])

    def _number(self, words: list[str]) -> None:
        self._reverse_mapping = [self._unknown_token, *words]
        self._mapping = {word: number for number, word in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: str) -> int:
        if not self._freeze and category not in self._mapping:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: str, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keeps the words whose counts lie strictly between the two, and numbers the most frequent first."""
        ranked = sorted(self._freq.items(), key=lambda item: (-item[1], item[0]))
        kept = {word: count for word, count in ranked if count > min_frequency and not 0 < max_frequency <= count}
        self._freq = collections.defaultdict(int, kept)
        self._number(list(kept))

    def reverse(self, class_id: int) -> str:
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[str]], Iterable[list[str]]] | None = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_, self._tokenizer = vocabulary or CategoricalVocabulary(), tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[str], unused_y: object = None) -> VocabularyProcessor:
        for word in itertools.chain.from_iterable(self._tokenizer(raw_documents)):
            self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[str]) -> Iterator[Array]:
        """A row for each document, cut or padded with zeros to `max_document_length`."""
        for words in self._tokenizer(raw_documents):
            numbers = [*map(self.vocabulary_.get, itertools.islice(words, self.max_document_length))]
            yield np.array(numbers + [0] * (self.max_document_length - len(numbers)), np.int64)

    def fit_transform(self, raw_documents: Iterable[str], unused_y: object = None) -> Iterator[Array]:
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, numbers)) for numbers in documents)

    def save(self, filename: str) -> None:
        Path(filename).write_bytes(pickle.dumps(self))

    @classmethod
    def restore(cls, filename: str) -> VocabularyProcessor:
        """The file is a pickle, which can run any code: open only those that you trust."""
        return pickle.loads(Path(filename).read_bytes())
