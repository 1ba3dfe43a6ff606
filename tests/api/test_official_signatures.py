"""What shares a name with the official package takes all its arguments, under their names and at their positions."""

import functools
import inspect
import operator
from inspect import Parameter
from pathlib import Path

import pytest

import tf_cffi as tf

NAMESPACES = [
    name for name in tf.__all__ if name not in ("ops", "autodiff", "compat") and inspect.ismodule(getattr(tf, name))
]
# These follow TensorFlow 2, defaults included. All other names follow `tf.compat.v1`.
SECOND_DIALECT = {
    f"{namespace}.{name}".removeprefix("tf.")
    for line in Path(__file__).with_name("tensorflow2_names.txt").read_text().splitlines()[1:]
    for namespace, _, names in [line.partition(": ")]
    for name in names.split()
}
# What `tf.compat.v1` has under another name.
RENAMED = {
    "Output": "Tensor",
    "distribute.ClusterSpec": "train.ClusterSpec",
    "distribute.Server": "train.Server",
    "distribute.replica_device_setter": "train.replica_device_setter",
    "data.parse_example": "parse_example",
    "data.parse_single_example": "parse_single_example",
    "data.FixedLenFeature": "FixedLenFeature",
}
# Programs get these from the package and never call the class.
NOT_CONSTRUCTED = {"Operation", "Output", "Tensor", "DType", "RaggedTensor", "data.Dataset", "data.Iterator"}
# From this position on the order is the one in docs/differences.md.
OWN_ORDER_FROM = {"function": 2, "gradients": 3}
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def parameters(owner, name):
    """Those that a caller passes to the attribute `name`: for a class, its constructor's, and never `self`."""
    function = getattr(owner, name)
    if inspect.isclass(function):
        return list(
            inspect.signature(
                function.__new__ if issubclass(function, tuple) else function.__init__
            ).parameters.values()
        )[1:]
    found = list(inspect.signature(function).parameters.values())
    is_bound = isinstance(inspect.getattr_static(owner, name, None), staticmethod) or inspect.ismethod(function)
    return found[1:] if inspect.isclass(owner) and not is_bound else found


def namesakes(official, namespace):
    """The name, our parameters and the official ones, for each function, class and method that both have."""
    module = getattr(tf, namespace) if namespace else tf
    for short_name in getattr(module, "__all__", dir(module)):
        name = f"{namespace}.{short_name}".lstrip(".")
        *path, official_name = RENAMED.get(name, name).split(".")
        official_module = functools.reduce(getattr, path, official if name in SECOND_DIALECT else official.compat.v1)
        ours, theirs = getattr(module, short_name), getattr(official_module, official_name, None)
        if short_name.startswith("_") or not callable(theirs) or hasattr(theirs, "DESCRIPTOR"):
            continue
        if name not in NOT_CONSTRUCTED:
            yield name, parameters(module, short_name), parameters(official_module, official_name)
        for method in dir(ours) if inspect.isclass(ours) and inspect.isclass(theirs) else ():
            pair = getattr(ours, method, None), getattr(theirs, method, None)
            is_public = method == "__call__" or not method.startswith("_")
            if is_public and all(inspect.isfunction(f) or inspect.ismethod(f) for f in pair):
                yield f"{name}.{method}", parameters(ours, method), parameters(theirs, method)


def complaints(name, ours, theirs):
    ordered = OWN_ORDER_FROM.get(name, len(theirs))
    by_name = {p.name: p for p in ours if p.kind not in (*VARIADIC, Parameter.POSITIONAL_ONLY)}
    positions = [p.name for p in ours if p.kind in POSITIONAL]
    for position, official in enumerate(theirs):
        if official.kind in VARIADIC:
            continue
        if official.name not in by_name:
            yield f"lacks {official.name}"
        elif (
            official.kind in POSITIONAL and position < ordered and positions[position : position + 1] != [official.name]
        ):
            yield f"needs {official.name} at position {position}"
        elif official.default is not Parameter.empty and by_name[official.name].default is Parameter.empty:
            yield f"needs a default for {official.name}"
        elif name in SECOND_DIALECT and not is_same_default(by_name[official.name].default, official.default):
            yield f"needs {official.default!r} as the default of {official.name}"


def is_same_default(ours, theirs):
    """Dtypes are of another class, and functions are our own."""
    if hasattr(theirs, "as_datatype_enum"):
        return theirs.name == getattr(ours, "name", None)
    return callable(ours) if callable(theirs) and theirs is not Parameter.empty else ours == theirs


@pytest.mark.parametrize("namespace", ["", *NAMESPACES])
def test_every_namesake_takes_the_official_arguments(official, namespace):
    pairs = list(namesakes(official, namespace))
    assert pairs
    found = [f"{name} {', '.join(wrong)}" for name, *pair in pairs if (wrong := list(complaints(name, *pair)))]
    assert not found, "\n".join(found)


def test_every_name_of_the_second_dialect_exists():
    for name in SECOND_DIALECT:
        operator.attrgetter(name.replace("Dataset.element_spec", "Dataset"))(tf)  # that is on instances
