"""What the recorded cases of the layers leave out: refusals, subclasses and import paths."""

import subprocess
import sys

import numpy as np
import pytest

import tf_cffi.compat.v1 as tf

slim = tf.contrib.slim


@pytest.fixture
def images():
    with tf.Graph().as_default():
        yield tf.placeholder(tf.float32, (None, 4, 4, 2))


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda x: tf.layers.batch_normalization(x, renorm=True), NotImplementedError, "renorm"),
        (lambda x: slim.batch_norm(x, renorm=True), NotImplementedError, "renorm"),
        (lambda x: slim.batch_norm(x, batch_weights=[1.0]), NotImplementedError, "batch_weights"),
        (lambda x: tf.layers.batch_normalization(x, axis=0), ValueError, "size along axis 0 is known"),
        (lambda x: tf.layers.conv1d(x, 1, 1), ValueError, "ndim=3"),
        (lambda x: tf.layers.conv2d(x, 1, (1, 2, 3)), ValueError, "kernel_size"),
        (lambda x: tf.layers.conv2d(x, 1, 1, padding="causal"), ValueError, "padding"),
        (lambda x: tf.layers.dense(tf.cast(x, tf.int32), 1), TypeError, "floating-point"),
        (lambda x: tf.layers.dense(x, 1, activation="rleu"), ValueError, "Unknown activation"),
        (lambda x: [tf.layers.dense(x, 1, name="a") for _ in range(2)], ValueError, "already exists"),
        (lambda x: slim.conv2d(x, 1, 1, data_format="channels_last"), ValueError, "data_format"),
        (lambda x: slim.arg_scope([tf.layers.dense], units=1).__enter__(), ValueError, "add_arg_scope"),
        (lambda x: slim.l2_regularizer(1), ValueError, "float"),
    ],
)
def test_a_mistake_is_named(images, build, error, cause):
    with pytest.raises(error, match=cause):
        build(images)


def test_a_subclass_has_the_weights_of_the_layers_that_it_holds(images):
    class TwoSteps(tf.layers.Layer):
        def __init__(self):
            super().__init__()
            self.steps = [tf.layers.Conv2D(3, 2), tf.layers.BatchNormalization(scale=False)]

        def call(self, x, training):
            return self.steps[1](self.steps[0](x), training=training)

    layer = TwoSteps()
    layer(images, True)
    trained = ["conv2d/kernel", "conv2d/bias", "batch_normalization/beta"]
    assert [v.op.name for v in layer.trainable_variables] == [f"two_steps/{name}" for name in trained]
    assert (layer.count_params(), layer.updates) == (36, tf.get_collection(tf.GraphKeys.UPDATE_OPS))
    assert layer.steps[0].compute_output_shape([5, 4, 4, 2]).as_list() == [5, 3, 3, 3]


def test_channels_first_gives_what_channels_last_gives(images):
    def network(x, data_format):
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            x = tf.layers.conv2d_transpose(x, 3, 3, 2, data_format=data_format, name="a")
            x = tf.layers.batch_normalization(x, 1 if "first" in data_format else 3, training=True, name="b")
            x = tf.layers.separable_conv2d(x, 2, 2, data_format=data_format, name="c")
            x = tf.layers.conv2d(x, 4, 2, data_format=data_format, name="d")
            return tf.layers.flatten(tf.layers.max_pooling2d(x, 2, 2, data_format=data_format), None, data_format)

    both = network(images, "channels_last"), network(tf.transpose(images, [0, 3, 1, 2]), "channels_first")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        last, first = session.run(both, {images: session.run(tf.random_normal([2, 4, 4, 2], seed=1))})
    assert first == pytest.approx(last, abs=1e-4)


def test_dropout_follows_a_fed_flag(images):
    flag = tf.placeholder_with_default(False, ())
    dropped = slim.dropout(tf.ones([100]), 0.5, is_training=flag, seed=1)
    with tf.Session() as session:
        assert (set(session.run(dropped)), set(session.run(dropped, {flag: True}))) == ({1}, {0, 2})


def test_the_inner_import_paths_lead_to_the_same_functions():
    program = """
import tf_cffi.compat.v1; tf_cffi.compat.v1.install()
import tensorflow.contrib.slim as slim
from tensorflow.contrib.framework.python.ops import arg_scope, variables
from tensorflow.contrib.layers.python.layers import batch_norm, initializers, layers, utils
from tensorflow.contrib.slim.python.slim import learning
from tensorflow.contrib.slim.python.slim.data import parallel_reader
from tensorflow.contrib.slim.python.slim.nets.resnet_v1 import resnet_v1_50
assert (arg_scope, variables.variable, batch_norm) == (slim.arg_scope, slim.variable, slim.batch_norm)
assert (layers.conv2d, utils, learning) == (slim.convolution2d, slim.utils, slim.learning)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


@pytest.mark.kernels
@pytest.mark.parametrize("padding", ["valid", "same"])
def test_a_strided_layer_with_one_tap_and_few_channels_has_a_gradient(padding):
    pixels = np.random.RandomState(0).rand(3, 12, 10, 8).astype(np.float32)
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, (None, 12, 10, 8))
        [gradient] = tf.gradients(tf.layers.conv2d(x, 8, 1, 2, padding, use_bias=False), tf.trainable_variables())
        assert "StridedSlice" in {source.op.type for source in gradient.op.inputs}  # oneDNN's own way corrupts memory
        session.run(tf.global_variables_initializer())
        assert session.run(gradient, {x: pixels})[0, 0, :, 0] == pytest.approx(pixels[:, ::2, ::2].sum((0, 1, 2)), 1e-5)
