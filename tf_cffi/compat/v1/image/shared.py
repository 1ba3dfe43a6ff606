"""What `tf.image` shares with `tf.io`."""

from ..io import reading

decode_and_crop_jpeg = reading.decode_and_crop_jpeg
decode_bmp = reading.decode_bmp
decode_gif = reading.decode_gif
extract_jpeg_shape = reading.extract_jpeg_shape
is_jpeg = reading.is_jpeg
