"""The out-of-line CFFI build of `_tf_cffi`.

The module links to nothing of TensorFlow's: every prototype becomes a function pointer that `tfc_bind` fills in.
"""

import re
from pathlib import Path

from cffi import FFI

INCLUDE = Path(__file__).parent / "include"
PROTOTYPE = re.compile(r"^(?!typedef)(\w.*?)\b(TFE?_\w+)(\(.*\);)$", re.MULTILINE)

api = "".join((INCLUDE / name).read_text() for name in ("c_api.h", "c_api_eager.h", "c_api_experimental.h"))
call_layer = (INCLUDE / "calls.h").read_text()
pointers = PROTOTYPE.sub(r"static \1(*\2)\3", api)
bindings = "".join(f"  BIND({name}) \\\n" for _, name, _ in PROTOTYPE.findall(api))

builder = FFI()
builder.cdef(api + call_layer)
builder.set_source(
    "_tf_cffi",
    "\n".join(
        [
            "#include <stdbool.h>",
            "#include <stdint.h>",
            pointers,
            f"#define BIND_ALL \\\n{bindings}",
            call_layer,
            (INCLUDE / "calls.c").read_text(),
        ]
    ),
    define_macros=[("Py_LIMITED_API", "0x030A0000")],
    extra_compile_args=["-O2", "-g0"],
    libraries=["dl"],
    py_limited_api=True,
)
