"""Audio features from files to coefficients, round trips, and sizes that would end the process."""

import wave

import numpy as np
import pytest
from helpers.gradient_check import case, check_in_graph, check_under_tapes, normal

import tf_cffi as tf


def features(tf, path):
    audio, rate = tf.audio.decode_wav(tf.io.read_file(path), desired_channels=1)
    magnitudes = tf.abs(tf.signal.stft(audio[:, 0], rate // 40, rate // 100, 512))
    weights = tf.signal.linear_to_mel_weight_matrix(40, magnitudes.shape[-1], rate, 80.0, 3800.0)
    log_mel = tf.math.log(tf.tensordot(magnitudes, weights, 1) + 1e-6)
    return tf.signal.mfccs_from_log_mel_spectrograms(log_mel)[..., :13]


def test_coefficients_of_wav_files_of_any_length_and_rate_in_a_dataset(official, tmp_path):
    paths = []
    for samples, rate, channels in (4000, 16000, 1), (1777, 8000, 2), (3000, 11025, 1), (10, 16000, 1):
        paths.append(str(tmp_path / f"clip {samples}.wav"))
        with wave.open(paths[-1], "wb") as file:
            file.setparams((channels, 2, rate, samples, "NONE", ""))
            file.writeframes((normal(samples, channels) * 3000).astype("<i2").tobytes())
    with tf.eager():
        dataset = tf.data.Dataset.from_tensor_slices(paths).map(lambda path: features(tf, path))
        assert dataset.element_spec.shape == [None, 13]
        found = list(dataset.as_numpy_iterator())
    assert [len(frames) for frames in found] == [23, 20, 25, 0]
    for path, ours in zip(paths[:3], found, strict=False):
        np.testing.assert_allclose(ours, features(official, path), atol=1e-4)


@pytest.mark.parametrize(("length", "step"), [(16, 4), (15, 4), (20, 7)])
def test_inverse_stft_restores_the_inside_of_a_signal(length, step):
    x = tf.Tensor(normal(2, 100))
    spectra = tf.signal.stft(x, length, step, pad_end=True)
    restored = tf.signal.inverse_stft(spectra, length, step, window_fn=tf.signal.inverse_stft_window_fn(step))
    np.testing.assert_allclose(restored[:, length:100], x[:, length:], atol=1e-12)


@pytest.mark.parametrize("type", [2, 3, 4])
def test_orthonormal_cosine_transforms_undo_each_other(type):
    x = tf.Tensor(normal(2, 7))
    np.testing.assert_allclose(tf.signal.idct(tf.signal.dct(x, type, norm="ortho"), type, norm="ortho"), x)


def test_an_empty_signal_is_padded_with_zeros():
    np.testing.assert_array_equal(tf.signal.rfft(tf.Tensor(np.ones((2, 0))), [4]), np.zeros((2, 3)))
    np.testing.assert_array_equal(tf.signal.irfft(tf.Tensor(np.ones((2, 0), complex)), [4]), np.zeros((2, 4)))


def test_a_real_array_is_transformed_as_complex64():
    with tf.eager():
        spectrum = tf.signal.fft(np.arange(4.0))
    assert spectrum.dtype is tf.complex64
    np.testing.assert_allclose(spectrum, np.fft.fft(np.arange(4.0)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, size: tf.signal.rfft(x, [size]),
        lambda x, size: tf.signal.irfft2d(tf.cast(x, tf.complex64), [2, size]),
        lambda x, size: tf.signal.irfft(tf.cast(x, tf.complex64)[:, : tf.abs(size) // 2 + 1]),
        lambda x, size: tf.signal.stft(x, 2, 1, size),
        lambda x, size: tf.signal.frame(x, 2, size),
        lambda x, size: tf.signal.overlap_and_add(x, size),
    ],
)
@pytest.mark.parametrize("value", [0, -1])
def test_a_size_that_is_not_positive_is_refused_at_once_and_in_a_run(function, value):
    ones = np.ones((2, 4), np.float32)
    with tf.eager(), pytest.raises(ValueError, match="must be from 1"):
        function(tf.constant(ones), tf.constant(value))
    size = tf.placeholder(tf.int32)
    result = function(tf.constant(ones), size)
    with tf.Session() as session, pytest.raises(tf.errors.InvalidArgumentError, match="must be from 1"):
        session.run(result, {size: value})


def test_a_frame_far_longer_than_the_signal_takes_no_memory():
    assert tf.signal.frame(tf.Tensor([1.0, 2.0]), 2**31 - 1, 1).shape == (0, 2**31 - 1)


def through_spectra(x):
    spectra = tf.signal.stft(x, 6, 4, pad_end=True)
    return tf.signal.inverse_stft(spectra, 6, 4), tf.signal.dct(x, 3), tf.signal.rfft(x, [1])


@pytest.mark.parametrize("check", [check_in_graph, check_under_tapes])
def test_first_and_second_derivatives(check):
    check("RFFT", case(through_spectra, normal(2, 9), known=("rank",)))
