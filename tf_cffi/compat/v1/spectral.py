"""`tf.spectral`: the older home of the transforms in `tf.signal`."""

from ... import ops
from ...api import signal

dct = signal.dct
fft = signal.fft
fft2d = signal.fft2d
fft3d = ops.fft3d
idct = signal.idct
ifft = signal.ifft
ifft2d = signal.ifft2d
ifft3d = ops.ifft3d
irfft = signal.irfft
irfft2d = signal.irfft2d
rfft = signal.rfft
rfft2d = signal.rfft2d
