"""`tf.signal` and `tf.audio` against their official namesakes on generated arguments."""

import numpy as np
import pytest
from helpers.generated_calls import COMPLEX, ROUNDS, Call, Recipes

recipes = Recipes(dialect=2)
REAL = ("float32", "float64")


def signal(draw, dtype, axes=1, shortest=1):
    shape = (*draw.shape(0, 2), *(draw.integer(shortest, 12) for _ in range(axes)))
    return draw.tensor(shape, dtype, finite=True)


def size(draw, low, high):
    return draw.maybe_fed(draw.integer(low, high))


def takes_more(aspect, call, ours, theirs):
    """Officially an empty batch is not padded, and some sizes and ranks must be known."""
    reasons = (
        "must have length of at least",
        "enters the loop with shape",
        "'NoneType' object",
        "Cannot infer argument",
        "unknown rank",
    )
    return aspect == "accepts" and any(reason in str(theirs.error) for reason in reasons)


def crops_to_one(aspect, call, ours, theirs):
    """The official gradient then spreads over the samples that the transform ignores."""
    lengths = call.arguments[1]
    lengths = (
        [] if lengths is None else [getattr(length, "value", length) for length in getattr(lengths, "value", lengths)]
    )
    return (aspect == "gradient" and 1 in lengths) or takes_more(aspect, call, ours, theirs)


def differentiates_padding(aspect, call, ours, theirs):
    """Officially `pad_value` has no gradient."""
    return (
        aspect == "gradient" and theirs.gradients[1:] == [None] and np.allclose(ours.gradients[0], theirs.gradients[0])
    )


def with_dtype(tf, name):
    return lambda *arguments: getattr(tf.signal, name.split(".")[1])(*arguments[:-1], tf.as_dtype(arguments[-1]))


def with_window(tf, name):
    """Window functions are passed by name, since each package has its own."""

    def call(*arguments, window, **keywords):
        if window == "inverse":
            window_fn = tf.signal.inverse_stft_window_fn(arguments[2], tf.signal.hamming_window)
        else:
            window_fn = window and getattr(tf.signal, window)
        return getattr(tf.signal, name.split(".")[1])(*arguments, window_fn=window_fn, **keywords)

    return call


@recipes.add("signal.fft signal.ifft signal.fft2d signal.ifft2d")
def complex_transform(draw):
    return Call(signal(draw, COMPLEX, draw.integer(1, 2)))


@recipes.add("signal.rfft signal.irfft signal.rfft2d signal.irfft2d", differs=crops_to_one)
def real_transform(draw):
    axes = 2 if "2d" in draw.name else 1
    lengths = [draw.integer(1, 14) for _ in range(axes)]
    x = signal(draw, COMPLEX if "irfft" in draw.name else REAL, axes, shortest=2)  # a length of 0 aborts officially
    return Call(x, draw.choice(None, lengths, draw.fed(lengths, "int32"), [draw.maybe_fed(n) for n in lengths]))


@recipes.add("signal.fftshift signal.ifftshift", differs=takes_more)
def shift(draw):
    x = draw.tensor(draw.shape(1))
    return Call(x, draw.choice(None, draw.axis(x), (0,), [draw.axis(x), -1]))


@recipes.add("signal.dct signal.idct", differs=takes_more)
def cosine(draw):
    x = signal(draw, REAL)
    return Call(x, draw.integer(1, 4), draw.choice(None, None, draw.integer(1, 9)), norm=draw.choice(None, "ortho"))


@recipes.add("signal.hann_window signal.hamming_window", with_dtype)
def window(draw):
    return Call(size(draw, 0, 9), draw.maybe_fed(draw.flag(), "bool"), draw.choice(*REAL, "float32", "int32"))


@recipes.add("signal.frame", differs=lambda *case: takes_more(*case) or differentiates_padding(*case))
def frame(draw):
    x = signal(draw, ("float32", "float64", "int32", "complex64"), shortest=0)
    axis = draw.choice(-1, -1, draw.maybe_fed(draw.integer(-x.ndim, x.ndim - 1)))
    fill = draw.choice(0, 3, draw.tensor((), x.dtype, finite=True))
    return Call(x, size(draw, 1, 8), size(draw, 1, 6), draw.flag(), fill, axis)


@recipes.add("signal.overlap_and_add")
def overlap_and_add(draw):
    return Call(signal(draw, (*REAL, "int32", "complex64"), 2), size(draw, 1, 8))


@recipes.add("signal.stft", with_window, differs=takes_more)
def stft(draw):
    arguments = signal(draw, REAL), size(draw, 1, 8), size(draw, 1, 4), draw.choice(None, size(draw, 2, 10))
    return Call(*arguments, window=draw.choice("hann_window", "hamming_window", None), pad_end=draw.flag())


@recipes.add("signal.inverse_stft", with_window, differs=takes_more)
def inverse_stft(draw):
    arguments = signal(draw, COMPLEX, 2), size(draw, 1, 8), size(draw, 1, 4), draw.choice(None, size(draw, 2, 10))
    return Call(*arguments, window=draw.choice("hann_window", "inverse", None))


@recipes.add("signal.linear_to_mel_weight_matrix", with_dtype)
def mel(draw):
    rate = draw.choice(8000, 16000.0, draw.fed(22050, "int32"), 6000)
    edges = draw.choice(0.0, 125.0, 80, -1.0), draw.choice(3800.0, 4000, 3000.0)
    return Call(draw.integer(1, 8), size(draw, 2, 40), rate, *edges, draw.choice(*REAL))


@recipes.add("signal.mfccs_from_log_mel_spectrograms", differs=takes_more)
def mfccs(draw):
    return Call(signal(draw, REAL))


@recipes.add("audio.encode_wav")
def encode_wav(draw):
    return Call(draw.tensor((draw.integer(1, 5), draw.integer(1, 3)), "float32", True), draw.maybe_fed(8000))


def after_encoding(tf, name):
    return lambda audio, *counts: tf.audio.decode_wav(tf.audio.encode_wav(audio, 8000), *counts)


@recipes.add("audio.decode_wav", after_encoding)
def decode_wav(draw):
    return Call(encode_wav(draw).arguments[0], draw.choice(-1, 1, 2, 4), draw.choice(-1, 2, 9))


@pytest.mark.parametrize("name", recipes)
def test_namesake(official, name):
    recipes.check(official, name, range(ROUNDS // 3))  # these take long to build officially
