"""The options that several commands share."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from typing import Any


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a SavedModel, a Keras file, a GraphDef or a checkpoint")
    parser.add_argument(
        "--tags",
        metavar="TAG,TAG",
        type=lambda text: text.replace(",", " ").split(),
        help="which graph of a SavedModel that has several",
    )
    add_code_option(parser)


def add_code_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-code", action="store_true", help="let a Keras file run the Python code that it holds")


def add_io_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-io", action="store_true", help="let the model write files and open connections")


def add_load_options(parser: argparse.ArgumentParser) -> None:
    """With `add_model_options`, what `model_calls.load_model` reads."""
    parser.set_defaults(optimize=True, precision="float32")
    add_io_option(parser)
    parser.add_argument(
        "--init",
        metavar="NODE",
        action="append",
        default=[],
        help="an op to run first, such as the initializer of a bare graph's variables; repeatable",
    )


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(check_numerics=False)
    parser.add_argument("--signature", metavar="NAME", help="by default serving_default, or the only one")
    parser.add_argument(
        "--fetch",
        metavar="NAME",
        action="append",
        default=[],
        help="an output's key, or a tensor's name or its ending, in place of the signature's outputs; repeatable",
    )


def add_call_options(parser: argparse.ArgumentParser) -> None:
    """All that `model_calls.load_model` and `model_calls.prepare_call` read."""
    add_model_options(parser)
    parser.add_argument(
        "--input",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="VALUE is JSON, a .npy, .npz or .json file, @FILE for a file's bytes, or a word for a string. "
        "Without KEY=, a .npz or .json file gives several inputs. Repeatable",
    )
    add_output_options(parser)
    add_load_options(parser)
    add_speed_options(parser)


def add_speed_options(parser: argparse.ArgumentParser) -> None:
    speed = parser.add_mutually_exclusive_group()
    speed.add_argument("--no-optimize", dest="optimize", action="store_false", help="run the stored graph as it is")
    speed.add_argument(
        "--precision",
        choices=("float32", "bfloat16"),
        default="float32",
        help="bfloat16 rounds products more, and is faster on CPUs that have it (default: float32)",
    )


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    add_call_options(parser)
    parser.add_argument("--batch", type=positive(int), default=1, help="an unknown first size of a made-up input")
    parser.add_argument("--freeze", action="store_true", help="turn the variables into constants first")


def load_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `tf.load`."""
    return {name: getattr(arguments, name) for name in ("tags", "allow_io", "allow_code", "optimize", "precision")}


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """An argument type."""

    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return kind(text)

    return number
