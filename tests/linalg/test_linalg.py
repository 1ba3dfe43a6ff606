"""What the comparison with the official package does not reach: hard matrices and second derivatives."""

import numpy as np
import pytest
from helpers.gradient_check import case, check_in_graph, check_under_tapes, normal

import tf_cffi as tf


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-12)])
def test_expm_scales_each_matrix_of_a_batch_on_its_own(dtype, tolerance):
    angles = np.array([0, 1e-3, 3.9, 5.3, 10, 100])
    found = tf.linalg.expm(tf.Tensor(angles[:, None, None] * [[0, -1], [1, 0]], dtype))
    rotations = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
    np.testing.assert_allclose(found, rotations.transpose(2, 0, 1), rtol=0, atol=tolerance)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_expm_keeps_a_bad_matrix_from_the_others(bad):
    found = tf.linalg.expm(tf.Tensor(np.array([[[bad, 0], [0, 1]], [[0, 20], [0, 0]]])))
    np.testing.assert_allclose(found, [np.full((2, 2), np.nan), [[1, 20], [0, 1]]])


def test_a_matrix_of_low_rank():
    a, b = normal(5, 2) @ normal(2, 4), normal(5, 1)
    assert int(tf.linalg.matrix_rank(tf.Tensor(a))) == 2
    np.testing.assert_allclose(tf.linalg.pinv(tf.Tensor(a)), np.linalg.pinv(a))
    np.testing.assert_allclose(tf.linalg.lstsq(tf.Tensor(a), b, fast=False), np.linalg.pinv(a) @ b)


@pytest.mark.parametrize("k", [-1, 2])
def test_diag_of_unknown_length_claims_no_size(k):
    x = tf.placeholder(tf.float32, [5, None])
    result = tf.linalg.diag(x, k=k)
    assert result.shape == [5, None, None]
    with tf.Session() as session:
        assert session.run(tf.shape(result), {x: np.ones((5, 3))}).tolist() == [5, 3 + abs(k), 3 + abs(k)]


@pytest.mark.parametrize("check", [check_in_graph, check_under_tapes])
@pytest.mark.parametrize(
    ("op_type", "given"),
    [
        ("MatrixSolve", case(tf.linalg.expm, normal(2, 2, 2) * [[[0.1]], [[4]]], known=("rank",))),
        (
            "Cholesky",
            case(tf.linalg.lstsq, normal(2, 4, dtype=complex), normal(2, 1, dtype=complex), 0.5, known=("rank",)),
        ),
        ("Svd", case(tf.linalg.pinv, normal(4, 2), known=("rank",))),
    ],
    ids=["expm", "lstsq", "pinv"],
)
def test_first_and_second_derivatives(check, op_type, given):
    check(op_type, given)
