"""The losses of tf.nn at the edges, where the official package is no guide."""

import numpy as np
import pytest
from helpers.gradient_check import case, check_under_tapes, normal

import tf_cffi as tf

LOGITS = normal(3, 2, 4)


def ctc_with_gradient(labels, lengths, frames, logits=LOGITS, **options):
    x = tf.Tensor(logits)
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.nn.ctc_loss(labels, x, lengths, frames, **options)
    return loss.numpy(), tape.gradient(loss, x).numpy()


def test_the_weighted_cross_entropy_has_true_derivatives_at_zero():
    inputs = [0.2, 0.9, 1.0], [0.0, 0.0, -2.0], [3.0, 0.5, 2.0]
    check_under_tapes("Log1p", case(tf.nn.weighted_cross_entropy_with_logits, *inputs))


def test_ctc_of_no_labels_is_the_loss_of_all_blanks():
    loss, _ = ctc_with_gradient(np.zeros((2, 0), np.int32), [0, 0], [3, 0])
    blanks = LOGITS[:, 0, 0] - np.logaddexp.reduce(LOGITS[:, 0], -1)
    np.testing.assert_allclose(loss, [-blanks.sum(), 0], 1e-6)


@pytest.mark.parametrize(("row", "frames"), [([1, 2], 1), ([1, 2], 0), ([1, 1], 2)])
def test_ctc_labels_that_cannot_fit_cost_much_and_spoil_nothing(row, frames):
    loss, gradient = ctc_with_gradient([row, [3, 1]], [2, 2], [frames, 3])
    alone, alone_gradient = ctc_with_gradient([[3, 1]], [2], [3], LOGITS[:, 1:])
    np.testing.assert_allclose(loss, [706.8936, *alone])
    np.testing.assert_array_equal(gradient, np.concatenate([0 * alone_gradient, alone_gradient], 1))


def test_ctc_of_confidently_wrong_logits_does_not_underflow():
    loss, gradient = ctc_with_gradient([[1]], [1], [1], np.float32([[[200, 0, 0]]]))
    np.testing.assert_allclose(loss, [200])
    np.testing.assert_allclose(gradient, [[[1, -1, 0]]], atol=1e-6)


def test_ctc_takes_a_blank_and_sizes_that_only_a_run_knows():
    specs = [tf.TensorSpec(None, tf.float64), tf.TensorSpec((), tf.int64)]
    loss = tf.function(lambda x, blank: tf.nn.ctc_loss([[0, 3]] * 2, x, [2, 1], [3, 2], blank_index=blank), specs)
    np.testing.assert_allclose(loss(LOGITS, -2), ctc_with_gradient([[0, 3]] * 2, [2, 1], [3, 2], blank_index=2)[0])


@pytest.mark.parametrize(
    ("row", "lengths", "message"),
    [([1, 0], [2, 2], "other than the blank"), ([1, 4], [2, 2], "other than the blank"), ([1, 2], [3, 2], "width")],
)
def test_ctc_refuses_what_is_no_label(row, lengths, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ctc_with_gradient([row, [1, 2]], lengths, [3, 3])
