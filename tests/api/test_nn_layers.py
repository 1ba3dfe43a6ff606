"""The layers of tf.nn where the official package has no answer on some CPUs, or more than one."""

import itertools

import numpy as np
import pytest
from helpers.gradient_check import case, check_in_graph, check_under_tapes, normal, spaced
from helpers.support import run_python

import tf_cffi as tf

pytestmark = pytest.mark.kernels
VOLUMES = spaced(2, 8, 5, 4, 2, dtype=np.float32) / 16


def in_each_mode(function, *inputs):
    yield function(*map(tf.Tensor, inputs)).numpy()
    for known in (np.shape, lambda _: None):
        specs = [tf.TensorSpec(known(value), value.dtype) for value in inputs]
        yield tf.function(function, input_signature=specs)(*inputs).numpy()


def windows(x, taps, strides, padding, rates=(1, 1, 1)):
    """By the documented formula, as (batch, *places, *taps, channels), with NaN in the padding."""
    extents = [(count - 1) * rate + 1 for count, rate in zip(taps, rates, strict=True)]
    totals = [
        max((-(-size // stride) - 1) * stride + extent - size, 0) * (padding == "SAME")
        for size, stride, extent in zip(x.shape[1:-1], strides, extents, strict=True)
    ]
    padded = np.pad(
        x, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)], constant_values=np.nan
    )
    view = np.lib.stride_tricks.sliding_window_view(padded, extents, (1, 2, 3))
    every = [slice(None, None, step) for step in (1, *strides, 1, *rates)]
    return np.moveaxis(view[tuple(every)], 4, -1)


GRIDS = [((4, 1, 3), (1, 1, 1)), ((1, 1, 1), (2, 2, 1)), ((2, 3, 1), (3, 1, 2))]


@pytest.mark.parametrize(("grid", "padding"), list(itertools.product(GRIDS, ["SAME", "VALID"])))
def test_conv3d_and_its_transpose_with_dilations_and_wide_strides(grid, padding):
    (strides, rates), filters = grid, normal(2, 2, 1, 2, 3, dtype=np.float32)
    patches = np.nan_to_num(windows(VOLUMES, (2, 2, 1), strides, padding, rates))
    expected = np.tensordot(patches, filters, 4)
    for found in in_each_mode(lambda x, w: tf.nn.conv3d(x, w, strides, padding, dilations=rates), VOLUMES, filters):
        np.testing.assert_allclose(found, expected, atol=1e-4)

    def transposed(y, w):
        return tf.nn.conv3d_transpose(y, w, VOLUMES.shape, strides, padding, dilations=rates)

    y = normal(*expected.shape, dtype=np.float32)
    for found in in_each_mode(transposed, y, filters):
        np.testing.assert_allclose(np.vdot(found, VOLUMES), np.vdot(y, expected), rtol=1e-3)
    options = {"second": False, "known": ("nothing",)}
    check_in_graph("Conv3DBackpropInputV2", case(transposed, y, filters, **options))
    forward = case(lambda x, w: tf.nn.conv3d(x, w, strides, padding, dilations=rates), VOLUMES, filters, **options)
    check_in_graph("Conv3D", forward)


@pytest.mark.parametrize(("kind", "reduce"), [("max", np.nanmax), ("avg", np.nanmean)])
def test_3d_windows_that_lie_far_apart(kind, reduce):
    def pooled(x):
        return getattr(tf.nn, f"{kind}_pool3d")(x, (2, 3, 1), (4, 2, 4), "SAME")

    for found in in_each_mode(pooled, VOLUMES):
        np.testing.assert_allclose(found, reduce(windows(VOLUMES, (2, 3, 1), (4, 2, 4), "SAME"), (4, 5, 6)), atol=1e-5)
    check_under_tapes(f"{kind.title()}Pool3D", case(pooled, VOLUMES * 16, second=False))


@pytest.mark.parametrize("shape", [(2, 9001, 4), (2, 65, 64, 9), (2, 9, 10, 11, 3)])
@pytest.mark.parametrize(("window", "stride", "padding"), [(3, 2, "SAME"), (2, 3, "VALID"), (1, 4, "SAME")])
def test_a_large_batch_pools_like_its_small_parts(shape, window, stride, padding):
    def with_gradient(values):
        x = tf.Tensor(values)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = getattr(tf.nn, f"max_pool{len(shape) - 2}d")(x, window, stride, padding)
            loss = y * y
        return y.numpy(), tape.gradient(loss, x).numpy()

    batch = spaced(*shape, dtype=np.float32)
    parts = zip(*map(with_gradient, np.split(batch, 2)), strict=True)
    for whole, halves in zip(with_gradient(batch), parts, strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(halves))


def ones(*shape):
    return np.ones(shape, np.float32)


BY_LAYOUT = {
    "conv3d": (5, lambda x, layout: tf.nn.conv3d(x, ones(2, 2, 2, 4, 3), 2, "SAME", layout)),
    "convolution": (3, lambda x, layout: tf.nn.convolution(x, ones(2, 4, 3), None, "SAME", layout, 2)),
    "separable": (
        4,
        lambda x, layout: tf.nn.separable_conv2d(x, ones(2, 2, 4, 1), ones(1, 1, 4, 3), 2, "SAME", layout),
    ),
    "dilation2d": (4, lambda x, layout: tf.nn.dilation2d(x, ones(2, 2, 4), 2, "SAME", layout, 1)),
    "max_pool1d": (3, lambda x, layout: tf.nn.max_pool1d(x, 3, 2, "SAME", layout)),
    "avg_pool3d": (5, lambda x, layout: tf.nn.avg_pool3d(x, [3, 1, 2], 2, "SAME", layout)),
    "pool": (4, lambda x, layout: tf.nn.pool(x, [2, 2], "MAX", None, "VALID", layout, [2, 1])),
    "space_to_depth": (4, lambda x, layout: tf.nn.space_to_depth(x, 2, layout)),
    "depth_to_space": (4, lambda x, layout: tf.nn.depth_to_space(x, 2, layout)),
    "conv1d_transpose": (
        3,
        lambda x, layout: tf.nn.conv1d_transpose(
            x, ones(2, 3, 4), [2, 6, 3] if layout == "NWC" else [2, 3, 6], 1, "SAME", layout, 2
        ),
    ),
}


@pytest.mark.parametrize("name", BY_LAYOUT)
def test_the_channels_may_come_first(name):
    rank, layer = BY_LAYOUT[name]
    x, axes = normal(2, *(6, 2, 8)[: rank - 2], 4, dtype=np.float32), "DHW"[5 - rank :]
    expected = np.moveaxis(layer(tf.Tensor(x), f"N{axes}C").numpy(), -1, 1)
    for found in in_each_mode(lambda x: layer(x, f"NC{axes}"), np.moveaxis(x, -1, 1)):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_padded_batch_and_a_residual_sum_survive_the_optimizer():
    def block(x):
        x = tf.pad(x, [[0, 1], [1, 1], [0, 0], [0, 0], [1, 0]])
        convolved = tf.nn.bias_add(tf.nn.conv3d(x, ones(1, 1, 1, 3, 3), 1, "VALID"), ones(3))
        return tf.nn.leaky_relu(convolved + x, 0.5)

    at_once, *traced = in_each_mode(block, VOLUMES)
    for found in traced:
        np.testing.assert_allclose(found, at_once, atol=1e-5)


def test_empty_results_and_negative_sizes_leave_the_process_alive():
    run_python("""
        import numpy as np, pytest, tf_cffi as tf

        def ones(*shape):
            return np.ones(shape, np.float32)

        filters = ones(2, 2, 2, 2), ones(1, 1, 4, 3)
        for shape, layer, expected in [
            ((0, 4, 4, 4, 2), lambda x: tf.nn.conv3d(x, ones(2, 2, 2, 2, 3), 1, "VALID"), (0, 3, 3, 3, 3)),
            ((2, 4, 1, 4, 2), lambda x: tf.nn.conv3d(x, ones(2, 2, 2, 2, 3), 7, "VALID"), (2, 1, 0, 1, 3)),
            ((2, 1, 4, 2), lambda x: tf.nn.convolution(x, ones(2, 2, 2, 3)), (2, 0, 3, 3)),
            ((2, 0, 2), lambda x: tf.nn.convolution(x, ones(2, 2, 3), padding="SAME"), (2, 0, 3)),
            ((0, 4, 4, 2), lambda x: tf.nn.separable_conv2d(x, *filters, 2, "SAME"), (0, 2, 2, 3)),
            ((0, 4, 4, 4, 2), lambda x: tf.nn.max_pool3d(x, 2, 2, "SAME"), (0, 2, 2, 2, 2)),
        ]:
            x = tf.Tensor(ones(*shape))
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = layer(x)
            assert y.shape == expected
            np.testing.assert_array_equal(tape.gradient(y, x), np.zeros(shape, np.float32), strict=True)

        sizes = tf.placeholder(tf.int32)
        for count, transposed in enumerate([tf.nn.conv1d_transpose, tf.nn.conv2d_transpose, tf.nn.conv3d_transpose], 1):
            y = transposed(ones(2, *[4] * count, 2), ones(*[2] * count, 3, 2), sizes, 1)
            with pytest.raises(tf.errors.InvalidArgumentError, match="negative sizes"), tf.Session() as session:
                session.run(y, {sizes: [-1, *[4] * count, 3]})
    """)
