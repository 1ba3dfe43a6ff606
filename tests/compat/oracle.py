"""Runs the cases, and records what TensorFlow 1.15.5 gives for them.

Usage, with the Python that has that release: python tests/compat/oracle.py [--check] [TOPIC ...]
`--check` compares with the recordings and does not replace them.
"""

import importlib.util
import inspect
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
TOPICS = sorted(path.stem for path in (HERE / "cases").glob("[a-z]*.py"))


def cases(topic):
    spec = importlib.util.spec_from_file_location(topic, HERE / "cases" / f"{topic}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    own = [(name, f) for name, f in vars(module).items() if inspect.isfunction(f) and f.__module__ == topic]
    return {name: function for name, function in own if not name.startswith("_")}


def plain(value):
    """As JSON holds it. Floats keep the digits that float32 has."""
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, complex):
        return plain([value.real, value.imag])
    if isinstance(value, float):
        return float(f"{value:.7g}")
    return value.decode("latin-1") if isinstance(value, bytes) else value


def run(tf, case):
    start = os.getcwd()
    with tempfile.TemporaryDirectory() as folder, tf.Graph().as_default():
        os.chdir(folder)
        try:
            return plain(case(tf))
        finally:
            os.chdir(start)


def differences(found, expected, where="result"):
    if isinstance(expected, dict) and isinstance(found, dict) and found.keys() == expected.keys():
        for key in expected:
            yield from differences(found[key], expected[key], f"{where}[{key!r}]")
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for index, item in enumerate(expected):
            yield from differences(found[index], item, f"{where}[{index}]")
    elif isinstance(expected, float) and isinstance(found, float):
        if not np.isclose(found, expected, rtol=1e-4, atol=1e-5, equal_nan=True):
            yield f"{where} is {found}, not {expected}"
    elif found != expected or type(found) is not type(expected):
        yield f"{where} is {found!r}, not {expected!r}"


def recording(topic):
    return HERE / "recorded" / f"{topic}.json"


def main():
    import tensorflow as tf

    assert tf.__version__ == "1.15.5" and tf.__name__ == "tensorflow"
    tf.logging.set_verbosity(tf.logging.ERROR)
    for topic in [name for name in sys.argv[1:] if name != "--check"] or TOPICS:
        results = {name: run(tf, case) for name, case in cases(topic).items()}
        if "--check" not in sys.argv:
            lines = [f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items()]
            recording(topic).write_text("{\n" + ",\n".join(lines) + "\n}\n")
        elif list(differences(results, json.loads(recording(topic).read_text()))):
            sys.exit(f"The recording of {topic} is not what TensorFlow 1.15.5 gives")


if __name__ == "__main__":
    main()
