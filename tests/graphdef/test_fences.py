"""Stored ops that oneDNN runs only with a fence between them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tf_cffi as tf

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("padding", ["VALID", "EXPLICIT"])
def test_a_convolution_of_one_channel_runs_beside_a_depthwise_one(padding):
    amounts = [0, 0, 1, 0, 0, 1, 0, 0] if padding == "EXPLICIT" else []
    images, weights = np.ones((2, 7, 6, 1), "float32"), np.full((1, 1, 1, 1), 2, "float32")
    padded = np.pad(images, np.reshape(amounts or [0] * 8, (4, 2)))
    with tf.Graph().as_default() as built:
        x, options = tf.placeholder(tf.float32, images.shape, name="x"), {"explicit_paddings": amounts}
        first = tf.ops.bias_add(tf.ops.conv2d(x, weights, [1] * 4, padding, **options), [1.0])
        second = tf.ops.depthwise_conv2d_native(x, weights, [1] * 4, padding, **options)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(built.as_graph_def(), name="")
        for edge, bias in [(first, 1), (second, 0)] * 4:
            np.testing.assert_array_equal(session.run(edge.name, {"x:0": images}), 2 * padded + bias)


def test_a_leaky_relu_after_a_residual_sum_keeps_its_slope():
    images = np.full((1, 4, 4, 8), -1, "float32")
    with tf.Graph().as_default() as built:
        x = tf.placeholder(tf.float32, images.shape, name="x")
        x = tf.ops.conv2d(x, np.eye(8, dtype="float32")[None, None], [1] * 4, "SAME")
        convolved = tf.ops.conv2d(x, np.ones((1, 1, 8, 8), "float32"), [1] * 4, "SAME")
        y = tf.ops.leaky_relu(tf.ops.bias_add(convolved, np.ones(8, "float32")) + x, alpha=0.5)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(built.as_graph_def(), name="")
        np.testing.assert_array_equal(session.run(y.name, {"x:0": images}), 4 * images)


def test_threads_share_a_graph_whose_residual_is_still_in_use():
    images = np.ones((1, 8, 8, 8), "float32")
    with tf.Graph().as_default() as built:
        weights = np.eye(8, dtype="float32")[None, None]
        y = tf.ops.conv2d(tf.placeholder(tf.float32, images.shape, name="x"), weights, [1] * 4, "SAME")
        for _ in range(4):
            y = tf.ops.relu(tf.ops.bias_add(tf.ops.conv2d(y, weights, [1] * 4, "SAME"), np.ones(8, "float32")) + y)
    with tf.Graph().as_default(), tf.Session() as session, ThreadPoolExecutor(8) as pool:
        tf.import_graph_def(built.as_graph_def(), name="")
        assert all(pool.map(lambda _: (session.run(y.name, {"x:0": images}) == 31).all(), range(2000)))


@pytest.mark.kernels
@pytest.mark.parametrize("sizes", [[4, 16, 16, 4], [None, None, 16, 4]])
def test_a_stored_gradient_of_a_strided_pointwise_filter_gets_its_pixels_first(official, sizes):
    v1, images = official.compat.v1, np.random.default_rng(0).random((4, 16, 16, 4), np.float32)
    with v1.Graph().as_default() as stored:
        weights = v1.placeholder("float32", [1, 1, 4, 8], "w")
        y = v1.nn.conv2d(v1.placeholder("float32", sizes, "x"), weights, 2, "SAME")
        v1.identity(v1.gradients(y, weights)[0], "gradient")
    tf.import_graph_def(stored.as_graph_def().SerializeToString(), name="")
    with tf.Session() as session:
        (kernel,) = (op for op in session.graph.get_operations() if op.type == "Conv2DBackpropFilter")
        assert kernel.get_attr("strides") == [1, 1, 1, 1]
        found = session.run("gradient:0", {"x:0": images, "w:0": np.ones((1, 1, 4, 8))})
    np.testing.assert_allclose(found[0, 0, :, 0], images[:, ::2, ::2].sum((0, 1, 2)), rtol=1e-5)
