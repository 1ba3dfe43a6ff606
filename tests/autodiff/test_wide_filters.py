"""Wide filters have gradient rules of their own."""

import numpy as np
import pytest

import tf_cffi as tf

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("is_static", [True, False])
@pytest.mark.parametrize(("width", "padding"), [(16, "VALID"), (16, "SAME"), (23, "VALID"), (23, "SAME")])
@pytest.mark.parametrize("strides", [[1, 1, 1, 1], [1, 2, 3, 1]])
@pytest.mark.parametrize("height", [3, 15])
def test_the_gradients_are_those_of_the_plain_kernels(width, padding, strides, is_static, height):
    random = np.random.default_rng(0)
    images, taps = random.random((2, height + 3, width, 2), np.float32), random.random((height, 16, 2, 4), np.float32)
    with tf.Graph().as_default(), tf.Session() as session:
        x, filters = (
            tf.placeholder(tf.float32, images.shape if is_static else [None, None, width, 2]),
            tf.constant(taps),
        )
        y = tf.nn.conv2d(x, filters, strides, padding)
        found = tf.gradients(y, [x, filters], y)
        expected = [
            tf.ops.conv2d_backprop_input(images.shape, filters, y, strides, padding),
            tf.ops.conv2d_backprop_filter(x, taps.shape, y, strides, padding),
        ]
        transposed = tf.ops.conv2d_backprop_input(images.shape, filters, tf.stop_gradient(y), strides, padding)
        found, expected = [*found, *tf.gradients(transposed, [filters], images)], [*expected, expected[1]]
        assert [gradient.shape for gradient in found] == [x.shape, filters.shape, filters.shape]
        for one, other in zip(*session.run([found, expected], {x: images}), strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-4)
