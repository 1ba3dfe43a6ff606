"""`python -m tf_cffi` is the `tf-cffi` command."""

import sys

from .cli.main import main

if __name__ == "__main__":
    sys.exit(main())
