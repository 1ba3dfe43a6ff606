"""What the recorded cases of the same name cannot show."""

import os
import struct
import subprocess
import sys
import unittest
from operator import attrgetter

import numpy as np
import pytest

import tf_cffi.compat.v1 as tf
from tf_cffi.compat.v1 import python

TENSORFLOW_1 = os.environ.get("TF_CFFI_TEST_TENSORFLOW1")
EXCHANGE = """
import sys, tensorflow as tf
with tf.Session() as session:
    if sys.argv[1] == "save":
        x = tf.placeholder(tf.float32, [None, 2])
        y = tf.nn.softmax(tf.matmul(x, tf.Variable([[1.0, 2.0], [3.0, 4.0]])))
        open("words", "w").write("a b")
        tf.add_to_collection(tf.GraphKeys.ASSET_FILEPATHS, tf.constant("words"))
        text = tf.Variable("", collections=[])
        read = tf.assign(text, tf.io.read_file(tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)[0]))
        tf.train.AdamOptimizer().minimize(y[0, 0])
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, "model", {"x": x}, {"y": y, "text": tf.identity(text)}, read.op)
    else:
        signature = tf.saved_model.load(session, ["serve"], "model").signature_def["serving_default"]
        outputs = [signature.outputs[key].name for key in ("y", "text")]
        y, text = session.run(outputs, {signature.inputs["x"].name: [[1, 0]]})
        print("%.4f" % y[0, 0], text, len(tf.global_variables()))
"""


@pytest.mark.skipif(not TENSORFLOW_1, reason="needs TensorFlow 1.15.5")
@pytest.mark.parametrize("order", [1, -1])
def test_saved_models_go_both_ways(tmp_path, order):
    (tmp_path / "exchange.py").write_text(EXCHANGE)
    saver, loader = [[TENSORFLOW_1], [sys.executable, "-m", "tf_cffi.compat.v1"]][::order]
    subprocess.run([*saver, "exchange.py", "save"], cwd=tmp_path, check=True)
    (tmp_path / "words").unlink()
    assert subprocess.check_output([*loader, "exchange.py", "load"], cwd=tmp_path) == b"0.2689 b'a b' 5\n"


@pytest.mark.parametrize("path", python._CONTENTS)
def test_every_name_of_an_inner_module_exists(path):
    module = attrgetter(path)(tf)
    assert [getattr(module, name) for name in module.__all__]


def test_mnist_is_read_from_plain_files_and_never_downloaded(tmp_path):
    read = tf.examples.tutorials.mnist.input_data.read_data_sets
    with pytest.raises(FileNotFoundError, match="downloads nothing"):
        read(tmp_path)
    for part in ("train", "t10k"):
        (tmp_path / f"{part}-images.idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 2, 1, 2) + b"\0\xff\xff\0")
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 2) + b"\3\4")
    data = read(tmp_path, validation_size=1)
    assert (data.train.images.tolist(), data.test.labels.tolist()) == ([[1, 0]], [3, 4])
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 2))
    with pytest.raises(ValueError, match="truncated"):
        read(tmp_path)


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-5] + b"x" + data[-4:]])
def test_the_records_before_a_damaged_one_are_read(tmp_path, damage):
    with tf.python_io.TFRecordWriter(path := tmp_path / "records") as writer:
        writer.write(b"one"), writer.write(b"two")
    path.write_bytes(damage(path.read_bytes()))
    records = tf.python_io.tf_record_iterator(path)
    assert next(records) == b"one"
    with pytest.raises(tf.errors.DataLossError):
        next(records)


def test_a_file_with_a_scheme_is_refused():
    with pytest.raises(tf.errors.UnimplementedError, match="local files only"):
        tf.gfile.Exists("nowhere://folder/file")


def test_devices_have_their_short_names():
    assert tf.python.client.device_lib.list_local_devices()[0].name == "/device:CPU:0"
    assert tf.config.experimental.list_physical_devices("CPU") == [("/physical_device:CPU:0", "CPU")]
    assert tf.test.is_gpu_available() == bool(tf.config.experimental.list_physical_devices("GPU"))


def test_the_assertions_of_a_test_case_pass_and_fail():
    class Case(tf.test.TestCase):
        def test_assertions(self):
            with self.cached_session() as first:
                x = tf.constant([1.0, 2.0])
            with self.test_session() as second:
                self.assertIs(first, second)
            for check, right, wrong in [
                (self.assertAllEqual, [1, 2], [[1, 2]]),
                (self.assertAllClose, [1, 2 + 1e-7], [1, 2.001]),
                (self.assertAllCloseAccordingToType, np.float16([1, 2.002]), [1, 2.002]),
                (self.assertAllLess, 3, 2),
                (self.assertAllInSet, [1, 2], [1]),
                (self.assertNotAllClose, [1, 3], [1, 2]),
                (self.assertDTypeEqual, np.float32, np.float64),
            ]:
                check(x, right)
                self.assertRaises(AssertionError, check, x, wrong)
            self.assertAllClose({"a": [x, 1]}, {"a": [[1, 2], 1]})
            with self.assertRaisesOpError("placeholder"):
                self.evaluate(tf.placeholder(tf.float32))

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(result)
    assert (result.errors, result.failures, result.testsRun) == ([], [], 2)
