"""Runs a TensorFlow 1 program unchanged, with `import tensorflow` meaning tf_cffi.compat.v1.

Usage: python -m tf_cffi.compat.v1 PROGRAM.py [its arguments]
       python -m tf_cffi.compat.v1 -m MODULE [its arguments]
"""

import builtins
import gc
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType, TracebackType

_LAUNCHER = sys.modules[__name__]


def _start_up() -> None:
    gc.disable()  # what the imports make lasts as long as the process, so no collection has to look at it
    from ...core.native.bindings import register_ops_in_background

    register_ops_in_background()
    from .aliasing import install

    install()
    gc.freeze()
    gc.enable()


def _run_file(path: str) -> None:
    """Unlike with `runpy`, the program stays `__main__` after its last line, for its threads and exit handlers."""
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program).update(__file__=os.path.abspath(path), __builtins__=builtins)
    exec(compile(Path(path).read_bytes(), os.path.abspath(path), "exec"), vars(program))


def _report(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
    """Prints a traceback that begins in the program."""
    while frames and frames.tb_frame.f_globals.get("__file__") in (runpy.__file__, _LAUNCHER.__file__):
        frames = frames.tb_next
    sys.__excepthook__(kind, error.with_traceback(frames), frames)


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return
    if arguments in ([], ["-m"]):
        sys.exit(__doc__)
    _start_up()
    sys.excepthook = _report
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif os.path.exists(arguments[0]) and not os.path.isdir(arguments[0]):
        sys.argv = arguments
        _run_file(arguments[0])
    else:
        sys.exit(f"There is no program {arguments[0]}")


if __name__ == "__main__":
    main()
