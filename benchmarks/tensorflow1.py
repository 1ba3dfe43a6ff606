"""Times the same TensorFlow 1 programs in TensorFlow 1.15.5 and here, and prints how many times as fast we are.

Usage: python benchmarks/tensorflow1.py PYTHON [name filter ...], where PYTHON is one that has TensorFlow 1.15.5.
Each side runs in a process of its own, and the two take turns.
"""

import argparse
import contextlib
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

PROGRAMS = str(Path(__file__).with_name("tensorflow1_programs.py"))
START_UP = "start to 1,000 dense steps"
CELLS = "BasicRNNCell", "GRUCell", "BasicLSTMCell", "LSTMCell", "stack"
STEPS = [*map(" ".join, itertools.product(["dynamic_rnn"], CELLS, ["small", "medium", "large"])), "convolution"]
ROUNDS = 3


def whole_run(command: Sequence[str]) -> float:
    start = time.perf_counter()
    subprocess.run([*command, PROGRAMS, "dense"], check=True, capture_output=True)
    return time.perf_counter() - start


@contextlib.contextmanager
def step_timer(command: Sequence[str]) -> Iterator[Callable[[str], float]]:
    with subprocess.Popen([*command, PROGRAMS, "steps"], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True) as process:

        def measure(name: str) -> float:
            assert process.stdout
            print(name, file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"{name} failed in {command}"))

        yield measure


def report(name: str, rounds: Sequence[Sequence[float]]) -> None:
    theirs, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name:36}{theirs * 1e3:10.2f} ms{ours * 1e3:10.2f} ms{theirs / ours:8.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("filters", nargs="*", default=[""])
    arguments = parser.parse_args()
    commands = [arguments.python], [sys.executable, "-m", "tf_cffi.compat.v1"]
    chosen = [name for name in [START_UP, *STEPS] if any(part in name for part in arguments.filters)]
    print(f"{'':36}{'1.15.5':>13}{'tf_cffi':>13}")
    if START_UP in chosen:
        chosen.remove(START_UP)
        report(START_UP, [[whole_run(command) for command in commands] for _ in range(ROUNDS)])
    if chosen:
        with step_timer(commands[0]) as theirs, step_timer(commands[1]) as ours:
            for name in chosen:
                report(name, [(theirs(name), ours(name)) for _ in range(ROUNDS)])


if __name__ == "__main__":
    main()
