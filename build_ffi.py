"""The out-of-line CFFI build of `_tf_cffi`.

The module links to nothing of TensorFlow's: every prototype becomes a function pointer that `tfc_bind` fills in.
"""

import re
from pathlib import Path

from cffi import FFI

INCLUDE = Path(__file__).parent / "include"
PROTOTYPE = re.compile(r"^(?!typedef)(\w.*?)\b(TFE?_\w+)(\(.*\);)$", re.MULTILINE)

api = "".join((INCLUDE / f"c_api{part}.h").read_text() for part in ("", "_eager", "_experimental", "_kernels"))
call_layer = (INCLUDE / "calls.h").read_text()
pointers = PROTOTYPE.sub(r"static \1(*\2)\3", api)
bindings = "".join(f"  BIND({name}) \\\n" for _, name, _ in PROTOTYPE.findall(api))

builder = FFI()
builder.cdef(api + call_layer + 'extern "Python" void tfc_adopt_thread(void);')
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
            (INCLUDE / "callbacks.c").read_text(),
        ]
    ),
    define_macros=[("Py_LIMITED_API", "0x030A0000")],
    extra_compile_args=["-O2", "-g0"],
    libraries=["dl", "pthread"],
    py_limited_api=True,
)
