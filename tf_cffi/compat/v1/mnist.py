"""The MNIST reader of the tutorials. It reads the four usual files from a folder, and downloads nothing."""

from __future__ import annotations

import gzip
import math
import os
import struct
from typing import IO, Any, NamedTuple

import numpy as np

from ...core import dtypes
from ...core.arrays import Array
from ...core.native.paths import PathLike
from .graph_seeds import get_seed

NUM_CLASSES, IMAGE_SIZE, IMAGE_PIXELS = 10, 28, 784
_GZIP = b"\x1f\x8b"


def _parse(file: IO[bytes], rank: int) -> Array:
    """An IDX file of bytes: a code, the dimensions, and the values."""
    data = file.read()
    if data.startswith(_GZIP):
        data = gzip.decompress(data)
    start = 4 + 4 * rank
    if len(data) < start or data[:4] != bytes([0, 0, 8, rank]):
        raise ValueError(f"{getattr(file, 'name', file)} is not an MNIST file of {'labels' if rank == 1 else 'images'}")
    shape = struct.unpack(f">{rank}I", data[4:start])
    if len(data) - start < math.prod(shape):
        raise ValueError(f"{getattr(file, 'name', file)} is truncated")
    return np.frombuffer(data, np.uint8, math.prod(shape), start).reshape(shape)


def dense_to_one_hot(labels_dense: Array, num_classes: int) -> Array:
    return np.eye(num_classes)[labels_dense.ravel()]


def extract_images(f: IO[bytes]) -> Array:
    return _parse(f, 3)[..., None]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = NUM_CLASSES) -> Array:
    return dense_to_one_hot(_parse(f, 1), num_classes) if one_hot else _parse(f, 1)


class DataSet:
    """Images and labels, in batches. It shuffles with NumPy's global generator, seeded by `seed` or the graph's."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        if (dtype := dtypes.as_dtype(dtype)) not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"Images are uint8 or float32, not {dtype.name}")
        graph_seed, own_seed = get_seed(seed)
        if graph_seed is not None:
            np.random.seed(graph_seed if seed is None else own_seed)
        if not fake_data:
            if len(images) != len(labels):
                raise ValueError(f"There are {len(images)} images, but {len(labels)} labels")
            if reshape:
                images = images.reshape(len(images), math.prod(images.shape[1:]))
            if dtype == dtypes.float32:
                images = np.multiply(images, np.float32(1 / 255), dtype=np.float32)
        # Programs assign to these names.
        self._images, self._labels, self._num_examples = images, labels, 10000 if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0
        self.one_hot = one_hot

    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]

    def _take(self, count: int) -> tuple[Array, Array]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self._images[rows], self._labels[rows]

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[Any, Any]:
        """A batch that passes the end of an epoch goes on with the next one."""
        if fake_data:
            return [[1] * IMAGE_PIXELS] * batch_size, [[1] + [0] * 9 if self.one_hot else 0] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        images, labels = self._take(batch_size)
        if self._index_in_epoch <= self._num_examples:
            return images, labels
        self._epochs_completed, self._index_in_epoch = self._epochs_completed + 1, 0
        if shuffle:
            self._shuffle()
        more_images, more_labels = self._take(batch_size - len(images))
        return np.concatenate([images, more_images]), np.concatenate([labels, more_labels])


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def _open(folder: PathLike, name: str) -> IO[bytes]:
    for spelling in (f"{name}.gz", name, name.replace("-idx", ".idx")):
        if os.path.isfile(path := os.path.join(folder, spelling)):
            return open(path, "rb")
    raise FileNotFoundError(f"There is no {name}.gz in {folder}. tf_cffi downloads nothing: put MNIST's files there")


def _read_part(folder: PathLike, part: str, one_hot: bool) -> tuple[Array, Array]:
    with _open(folder, f"{part}-images-idx3-ubyte") as images, _open(folder, f"{part}-labels-idx1-ubyte") as labels:
        return extract_images(images), extract_labels(labels, one_hot)


def read_data_sets(
    train_dir: PathLike,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = None,
) -> Datasets:
    """The first `validation_size` training images become the validation set. The files may be gzipped or not."""
    parts: list[tuple[Any, Any]] = [([], [])] * 3
    if not fake_data:
        images, labels = _read_part(train_dir, "train", one_hot)
        if not 0 <= validation_size <= len(images):
            raise ValueError(f"validation_size must be from 0 to {len(images)}, not {validation_size}")
        parts = [(images[rows], labels[rows]) for rows in (slice(validation_size, None), slice(validation_size))]
        parts.append(_read_part(train_dir, "t10k", one_hot))
    return Datasets(*[DataSet(*part, fake_data, one_hot, dtype, reshape, seed) for part in parts])
