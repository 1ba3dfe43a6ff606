"""Whatever we have of TensorFlow 1.15 takes its parameters, in its order and with its defaults."""

import operator

import pytest

import tf_cffi.compat.v1 as tf
from compat import signatures

# Programs get instances of these from elsewhere, and do not call them.
NOT_CALLED = {"DType", "dtypes.DType", "Operation", "Tensor", "RaggedTensor", "data.Dataset", "data.Iterator"}
NOT_CALLED |= {"ReaderBase", "distributions.Distribution"}
SAME_DEFAULTS = {
    (f"{name}=1", f"{name}={ones}") for name in ("strides", "dilation_rate") for ones in ("[1;1]", "[1;1;1]")
}
SAME_DEFAULTS |= {("reshuffle_each_iteration=True", "reshuffle_each_iteration=None")}


def mismatch(ours, theirs):
    """The first of their parameters that we lack. We may have more, and more defaults; None stands for any default."""
    for place, wanted in enumerate(theirs):
        found = ours[place] if place < len(ours) else ""
        if found in ("*", "**") or wanted in ("*", "**"):
            return None
        name, _, default = wanted.partition("=")
        own_name, _, own_default = found.partition("=")
        is_free = not default or (own_default and (default == "?" or name == "name"))
        if own_name != name or not (is_free or own_default in (default, "None") or (found, wanted) in SAME_DEFAULTS):
            return f"{found or 'nothing'} in place of {wanted}"
    return next((f"{extra} is required" for extra in ours[len(theirs) :] if extra.isidentifier()), None)


def test_each_name_takes_the_recorded_parameters():
    faults, count = [], 0
    for line in signatures.TABLE.read_text().splitlines():
        names, _, theirs = line.partition(":")
        for name in set(names.split()) - NOT_CALLED:
            try:
                function = operator.attrgetter(name)(tf)
            except AttributeError:
                continue
            count += 1
            ours = signatures.parameters(function)
            if name.startswith("data.Dataset.make_"):  # functions that are methods too
                ours = ours[1:]
            if fault := mismatch(ours, theirs.split()):
                faults.append(f"{name}: {fault}")
    assert not faults, "\n".join(faults)
    assert count > 1200


@pytest.mark.parametrize("ours", ["x", "y x", "x axis=1", "x axis", "x dim=0", "x axis=0 more"])
def test_a_wrong_signature_is_noticed(ours):
    assert mismatch(ours.split(), ["x", "axis=0"])
    assert not mismatch(["x", "axis=0", "more=1"], ["x", "axis=0"])
