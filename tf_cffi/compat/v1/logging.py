"""`tf.logging`: Python's logger named "tensorflow". It shows warnings, and inside `tf.app.run` information too."""

from __future__ import annotations

import collections
import logging
import sys
from logging import DEBUG as DEBUG
from logging import ERROR as ERROR
from logging import FATAL as FATAL
from logging import INFO as INFO

WARN = logging.WARNING

_logger = logging.getLogger("tensorflow")
_calls: collections.Counter[tuple[str, int]] = collections.Counter()

if not logging.root.handlers:
    _handler = logging.StreamHandler()
    _handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    _logger.addHandler(_handler)

debug, info, warning, error, fatal = _logger.debug, _logger.info, _logger.warning, _logger.error, _logger.critical
warn, log, vlog, get_verbosity = warning, _logger.log, _logger.log, _logger.getEffectiveLevel


def get_logger() -> logging.Logger:
    return _logger


def set_verbosity(v: int | str) -> None:
    _logger.setLevel(v)


def flush() -> None:
    for handler in _logger.handlers:
        handler.flush()


def _earlier_calls() -> int:
    """How often the program's line that is calling now has called before."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def log_if(level: int, msg: object, condition: object, *args: object) -> None:
    if condition:
        log(level, msg, *args)


def log_every_n(level: int, msg: object, n: int, *args: object) -> None:
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: object, n: int, *args: object) -> None:
    log_if(level, msg, _earlier_calls() < n, *args)
