"""Records the parameters of TensorFlow 1.15.5's functions, classes and methods in `signatures.txt`.

Usage, with the Python that has that release: python tests/compat/signatures.py
A line has the names of one callable, then its parameters. Names that occur nowhere in this package are left out.
"""

import enum
import inspect
import operator
import re
from pathlib import Path

HERE = Path(__file__).resolve().parent
TABLE = HERE / "signatures.txt"
NAMESPACES = """app audio bitwise compat data debugging distributions dtypes gfile graph_util image initializers io
io.gfile layers linalg logging lookup losses manip math metrics nest nn nn.rnn_cell python_io quantization random
saved_model saved_model.builder saved_model.loader saved_model.signature_def_utils saved_model.utils sets signal sparse
spectral strings summary test train train.queue_runner contrib.framework contrib.layers contrib.legacy_seq2seq
contrib.rnn contrib.seq2seq contrib.slim contrib.training"""
WITH_METHODS = """Graph Session Variable VariableScope TensorArray FIFOQueue data.Dataset data.Iterator
summary.FileWriter train.Coordinator train.ExponentialMovingAverage train.Optimizer train.Saver train.Supervisor"""


def _shown(default):
    """A default as text that is the same in both packages. What is not plain data is just `?`."""
    if isinstance(default, enum.Enum):
        return "?"
    if isinstance(default, (list, tuple)):
        return "[" + ";".join(map(_shown, default)) + "]"
    if isinstance(default, float):
        return f"{default:g}"
    if default is None or isinstance(default, (int, str)):
        return repr(default).replace(" ", r"\x20")
    return default.name if type(default).__name__ == "DType" else "?"


def parameters(function):
    """Each as `name`, `name=default`, `*` or `**`."""
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return [
        stars.get(each.kind) or each.name + ("" if each.default is each.empty else "=" + _shown(each.default))
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]


def main():
    import tensorflow as tf
    from tensorflow.python.util import tf_decorator

    assert tf.__version__ == "1.15.5"
    package = HERE.parents[1] / "tf_cffi"
    text = "".join(path.read_text() for path in package.rglob("*.py*") if path.suffix != ".pyc" and path.stem != "ops")
    defined = set(re.findall(r"(?:def|class|as) (\w+)", text)) | set(re.findall(r"(\w+) = ", text))
    names = {}
    for space in ["", *NAMESPACES.split(), *WITH_METHODS.split()]:
        holder = operator.attrgetter(space)(tf) if space else tf
        for name in sorted(defined.intersection(dir(holder))):
            found = getattr(holder, name)
            function = tf_decorator.unwrap(found.__init__ if inspect.isclass(found) else found)[1]
            if inspect.isfunction(function) and not name.startswith("_"):
                names.setdefault(function, []).append(f"{space}.{name}".lstrip("."))
    lines = [f"{' '.join(spellings)}: {' '.join(parameters(function))}" for function, spellings in names.items()]
    TABLE.write_text("".join(line.rstrip() + "\n" for line in sorted(lines)))


if __name__ == "__main__":
    main()
