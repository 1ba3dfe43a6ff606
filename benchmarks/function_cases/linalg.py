"""`tf.linalg`, `tf.signal` and `tf.audio`."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case


class Inputs:
    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        random = np.random.default_rng(0)
        size = min(side, 256)  # decompositions take cubic time
        noise = random.normal(size=(size, size)).astype(np.float32)
        self.matrix, self.vector = make(noise), make(noise[0])
        self.definite = make(noise @ noise.T / size + np.eye(size, dtype=np.float32))
        values = random.normal(size=(side, side)).astype(np.float32)
        self.real, self.complex = make(values), make(values.astype(np.complex64))
        self.triples, self.sound = make(values[:, :3]), make(values.reshape(-1))
        self.channels, self.side = make(values.reshape(-1, 2)), side


def calls(namespace: str, names: str, *inputs: str, **options: Any) -> dict[str, Case]:
    def call(name: str, tf: Any, given: Inputs) -> Any:
        return operator.attrgetter(name)(tf)(*[getattr(given, input) for input in inputs], **options)

    return {name: functools.partial(call, f"{namespace}.{name}") for name in names.split()}


CASES: dict[str, Case] = {
    **calls("linalg", "adjoint matrix_transpose diag_part trace norm normalize l2_normalize", "real"),
    **calls("linalg", "cholesky det eig eigh eigvals eigvalsh expm inv logdet lu slogdet sqrtm", "definite"),
    **calls("linalg", "matrix_rank pinv qr svd", "matrix"),
    **calls("linalg", "cholesky_solve lstsq matmul solve triangular_solve", "definite", "matrix"),
    **calls("linalg", "matvec set_diag", "matrix", "vector"),
    **calls("linalg", "band_part", "real", num_lower=1, num_upper=0),
    **calls("linalg", "cross", "triples", "triples"),
    **calls("linalg", "diag", "vector"),
    **calls("linalg", "eye", "side"),
    **calls("linalg", "tensordot", "real", "real", axes=1),
    **calls("signal", "fft fft2d ifft ifft2d irfft irfft2d", "complex"),
    **calls("signal", "dct idct fftshift ifftshift rfft rfft2d mfccs_from_log_mel_spectrograms", "real"),
    **calls("signal", "hann_window hamming_window linear_to_mel_weight_matrix", "side"),
    **calls("signal", "frame stft", "sound", frame_length=400, frame_step=160, pad_end=True),
    **calls("signal", "inverse_stft", "complex", frame_length=400, frame_step=160),
    **calls("signal", "overlap_and_add", "real", frame_step=3),
    **calls("audio", "encode_wav", "channels", sample_rate=16000),
    "decode_wav": lambda tf, x: tf.audio.decode_wav(tf.audio.encode_wav(x.channels, 16000)),
}
