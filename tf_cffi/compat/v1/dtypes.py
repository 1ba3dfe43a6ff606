"""`tf.dtypes`."""

from ...api.aliases import bool as bool
from ...api.aliases import double as double
from ...api.aliases import half as half
from ...api.casting import cast as cast
from ...api.casting import saturate_cast as saturate_cast
from ...api.math.elementwise import complex as complex
from ...api.strings import as_string as as_string
from ...core.dtypes import DType as DType
from ...core.dtypes import as_dtype as as_dtype
from ...core.dtypes import bfloat16 as bfloat16
from ...core.dtypes import complex64 as complex64
from ...core.dtypes import complex128 as complex128
from ...core.dtypes import float16 as float16
from ...core.dtypes import float32 as float32
from ...core.dtypes import float64 as float64
from ...core.dtypes import int8 as int8
from ...core.dtypes import int16 as int16
from ...core.dtypes import int32 as int32
from ...core.dtypes import int64 as int64
from ...core.dtypes import qint8 as qint8
from ...core.dtypes import qint16 as qint16
from ...core.dtypes import qint32 as qint32
from ...core.dtypes import quint8 as quint8
from ...core.dtypes import quint16 as quint16
from ...core.dtypes import resource as resource
from ...core.dtypes import string as string
from ...core.dtypes import uint8 as uint8
from ...core.dtypes import uint16 as uint16
from ...core.dtypes import uint32 as uint32
from ...core.dtypes import uint64 as uint64
from ...core.dtypes import variant as variant

# Here a variable has the dtype of its value.
bool_ref = bool
float16_ref = float16
float32_ref = float32
float64_ref = float64
int32_ref = int32
int64_ref = int64
string_ref = string
