"""Runs a TensorFlow 1 program unchanged, with `import tensorflow` meaning tf_cffi.compat.v1.

Usage: python -m tf_cffi.compat.v1 PROGRAM.py [its arguments]
       python -m tf_cffi.compat.v1 -m MODULE [its arguments]
"""

import os
import runpy
import sys

from .aliasing import install


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return
    if arguments in ([], ["-m"]):
        sys.exit(__doc__)
    install()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif os.path.exists(arguments[0]):
        sys.argv, sys.path[0] = arguments, os.path.dirname(os.path.realpath(arguments[0]))
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        sys.exit(f"There is no program {arguments[0]}")


if __name__ == "__main__":
    main()
