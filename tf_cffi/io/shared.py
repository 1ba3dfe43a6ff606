"""What `tf.io` shares with the layers below. Its stub can name only modules of this folder."""

from .. import ops
from ..image.codecs import decode_image as decode_image
from ..image.codecs import decode_jpeg as decode_jpeg
from ..image.codecs import decode_png as decode_png
from ..image.codecs import encode_jpeg as encode_jpeg
from ..image.codecs import encode_png as encode_png

decode_base64 = ops.decode_base64
encode_base64 = ops.encode_base64
