"""Strings, parsing and lookup tables."""

import itertools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tf_cffi

from . import Case

_NUMBERS = itertools.count()


class Inputs:
    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        def texts(values: Any) -> Any:
            return make(np.array(values, object))

        count = side * side // 4
        self.vocabulary = [f"w{number}" for number in range(side)]
        self.words = texts([b"w%d" % (number % (2 * side)) for number in range(count)])
        self.sentences = texts([b"The quick brown fox " * (side // 4)] * side)
        self.sentence = texts(b"The quick brown fox " * side)
        self.digits, self.numbers = texts([b"12.5"] * count), make(np.arange(count, dtype=np.float32))
        self.rows, self.encoded = texts([b"1,2.5,word"] * count), texts([b"d29yZA"] * count)
        record = tf_cffi.encode_example({"label": [1], "values": [0.5] * side, "words": [b"a"] * side})
        self.record, self.records = texts(record), texts([record] * side)
        steps = {"steps": {"feature": [{"float_list": {"value": [1.0]}}] * side}}
        self.sequence = texts(tf_cffi.train.SequenceExample(feature_lists={"feature_list": steps}).SerializeToString())
        self._folder = tempfile.TemporaryDirectory()
        self.file = f"{self._folder.name}/vocabulary.txt"
        Path(self.file).write_text("".join(f"w{number}\n" for number in range(count)))
        self.name, self.side = texts(self.file.encode()), side
        self._tables: dict[str, Any] = {}

    def table(self, tf: Any, kind: str, argument: int) -> Any:
        if kind not in self._tables:
            self._tables[kind] = getattr(tf.lookup, kind)(self.pairs(tf), argument)
        return self._tables[kind]

    def pairs(self, tf: Any) -> Any:
        return tf.lookup.KeyValueTensorInitializer(self.vocabulary, np.arange(self.side))

    def features(self, tf: Any) -> dict[str, Any]:
        return {
            "label": tf.io.FixedLenFeature([], tf.int64, -1),
            "values": tf.io.FixedLenFeature([self.side], tf.float32),
            "words": tf.io.VarLenFeature(tf.string),
        }


def _from_file(tf: Any, x: Inputs) -> Any:
    name = f"{x.file}.{next(_NUMBERS)}"  # the official package fills only the first table with a given file's name
    os.symlink(x.file, name)
    return tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(name, tf.string, -2, tf.int64, -1), -1)


CASES: dict[str, Case] = {
    "as_string": lambda tf, x: tf.as_string(x.numbers),
    "join": lambda tf, x: tf.strings.join([x.words, x.words], " "),
    "join with text": lambda tf, x: tf.strings.join(["[", x.words, "]"]),
    "length": lambda tf, x: tf.strings.length(x.words),
    "lower": lambda tf, x: tf.strings.lower(x.sentences),
    "upper": lambda tf, x: tf.strings.upper(x.sentences),
    "strip": lambda tf, x: tf.strings.strip(x.sentences),
    "substr": lambda tf, x: tf.strings.substr(x.words, 0, 1),
    "reduce_join": lambda tf, x: tf.strings.reduce_join(x.words, separator=" "),
    "regex_full_match": lambda tf, x: tf.strings.regex_full_match(x.words, "w1.*"),
    "regex_replace": lambda tf, x: tf.strings.regex_replace(x.sentences, "fox", "dog"),
    "split": lambda tf, x: tf.strings.split(x.sentences),
    "split one": lambda tf, x: tf.strings.split(x.sentence, " "),
    "to_hash_bucket_fast": lambda tf, x: tf.strings.to_hash_bucket_fast(x.words, 100),
    "to_number": lambda tf, x: tf.strings.to_number(x.digits),
    "unicode_decode": lambda tf, x: tf.strings.unicode_decode(x.sentences, "UTF-8"),
    "decode_base64": lambda tf, x: tf.io.decode_base64(x.encoded),
    "encode_base64": lambda tf, x: tf.io.encode_base64(x.words),
    "decode_csv": lambda tf, x: tf.io.decode_csv(x.rows, [0, 0.0, ""]),
    "decode_raw": lambda tf, x: tf.io.decode_raw(x.sentences, tf.uint8),
    "parse_tensor": lambda tf, x: tf.io.parse_tensor(tf.io.serialize_tensor(x.numbers), tf.float32),
    "parse_example": lambda tf, x: tf.io.parse_example(x.records, x.features(tf)),
    "parse_single_example": lambda tf, x: tf.io.parse_single_example(x.record, x.features(tf)),
    "parse_single_sequence_example": lambda tf, x: tf.io.parse_single_sequence_example(
        x.sequence, sequence_features={"steps": tf.io.FixedLenSequenceFeature([], tf.float32)}
    ),
    "read_file": lambda tf, x: tf.io.read_file(x.file),
    "read_file of a tensor": lambda tf, x: tf.io.read_file(x.name),
    "write_file": lambda tf, x: tf.io.write_file(f"{x.file}.copy", x.sentence),
    "matching_files": lambda tf, x: tf.io.matching_files(x.file),
    "table from lists": lambda tf, x: tf.lookup.StaticHashTable(x.pairs(tf), -1),
    "table from a file": _from_file,
    "StaticHashTable.lookup": lambda tf, x: x.table(tf, "StaticHashTable", -1).lookup(x.words),
    "StaticVocabularyTable.lookup": lambda tf, x: x.table(tf, "StaticVocabularyTable", 9).lookup(x.words),
}
