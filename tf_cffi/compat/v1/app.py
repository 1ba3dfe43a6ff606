"""`tf.app`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import absl.app

from . import flags, logging

__all__ = ["flags", "run"]


def _parse_known(argv: list[str]) -> list[str]:
    try:
        return flags.FLAGS(argv, known_only=True)
    except flags.Error as error:
        sys.exit(f"{error}\nPass --help to see the flags.")


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> NoReturn:
    """Parses the flags, calls `main` (by default the program's) with the other arguments, and exits with its result."""
    logging.get_logger().propagate = False  # absl adds a handler to the root, which would print each message again
    absl.app.run(main or sys.modules["__main__"].main, argv, flags_parser=_parse_known)
