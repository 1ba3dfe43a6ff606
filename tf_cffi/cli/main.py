"""Look at, run, serve, time, freeze, convert and draw TensorFlow models."""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__, errors
from . import bench, convert, draw, freeze, info, profile, run, serve, show, worker
from .terminal import handling_interrupts, printable

COMMANDS = (show, run, serve, bench, profile, freeze, convert, draw, worker, info)

_MISTAKES = (ValueError, TypeError, KeyError, OSError, RuntimeError, ImportError, MemoryError, errors.OpError)
# The lower layers give their advice to Python programmers.
_IN_SHELL_TERMS = {
    "load it with allow_code=True": "add --allow-code",
    "load it with allow_io=True": "add --allow-io",
    "choose by `tags`": "choose one with --tags",
    "with `signature=`": "with --signature",
}
_NO_VALUE = re.compile(r"(?:uninitialized value|Could not find variable) (\S*\w)")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see `{self.prog} --help`)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tf-cffi", description=__doc__)
    parser.add_argument("--version", action="version", version=f"tf_cffi {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


def _one_line(error: BaseException) -> str:
    message = str(error.args[0] if isinstance(error, KeyError) and error.args else error) or type(error).__name__
    if isinstance(error, errors.FailedPreconditionError) and (variable := _NO_VALUE.search(message)):
        message = f"The variable {variable[1]!r} has no value: give --init with the initializer that `show` names"
    for advice, translation in _IN_SHELL_TERMS.items():
        message = message.replace(advice, translation)
    return printable(re.sub(r"\s*\n\s*", " ", message.strip()))


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, and returns its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        # Python's own handler would wait for the C library to return, which a blocked or looping run never does.
        with handling_interrupts(signal.SIG_DFL):
            arguments.execute(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at its exit
        return 128 + signal.SIGPIPE
    except _MISTAKES as error:
        print(f"tf-cffi: {_one_line(error)}", file=sys.stderr)
        return 1
    return 0
