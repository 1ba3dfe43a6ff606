"""TFRecordWriter writes what TensorFlow's own reader and writer agree with."""

import gc
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as official

import tf_cffi as tf

RECORDS = [random.Random(size).randbytes(size) for size in (0, 1, 7, 8, 1000, 300_000, 1)]


def read(path, compression=None):
    return list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator())


def test_the_bytes_are_those_of_the_official_writer(tmp_path):
    for package in (tf, official):
        with package.io.TFRecordWriter(str(tmp_path / package.__name__)) as writer:
            for record in [*RECORDS, "é"]:
                writer.write(record)
    assert (tmp_path / "tf_cffi").read_bytes() == (tmp_path / "tensorflow").read_bytes()


@pytest.mark.parametrize("compression", [None, "", "GZIP", "ZLIB"])
def test_records_come_back_after_a_flush_and_without_a_close(tmp_path, compression):
    path = tmp_path / "my records"
    writer = tf.io.TFRecordWriter(path, compression)
    writer.write(bytearray(b"first"))
    writer.flush()
    assert next(tf.data.TFRecordDataset(path, compression).as_numpy_iterator()) == b"first"
    for record in RECORDS:
        writer.write(record)
    del writer
    gc.collect()
    assert read(path, compression) == [b"first", *RECORDS]


def test_the_compression_level_counts_and_threads_can_share_a_writer(tmp_path):
    records = [b"%d" % number * 500 for number in range(200)]
    for level in (0, 9):
        options = tf.io.TFRecordOptions("GZIP", compression_level=level)
        with tf.io.TFRecordWriter(tmp_path / str(level), options) as writer, ThreadPoolExecutor(4) as pool:
            list(pool.map(writer.write, records))
        assert sorted(read(tmp_path / str(level), "GZIP")) == sorted(records)
    assert (tmp_path / "9").stat().st_size * 10 < (tmp_path / "0").stat().st_size


def test_mistakes_are_refused_before_a_file_is_lost(tmp_path):
    path = tmp_path / "records"
    with tf.io.TFRecordWriter(path) as writer:
        writer.write(b"kept")
        with pytest.raises(TypeError, match="SerializeToString"):
            writer.write(3)
    writer.close()
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"late")
    with pytest.raises(ValueError, match="compression_type"):
        tf.io.TFRecordWriter(path, "BZ2")
    assert read(path) == [b"kept"]
