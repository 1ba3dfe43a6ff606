"""Each case gives here what it gave in TensorFlow 1.15.5."""

import json

import pytest

import tf_cffi.compat.v1 as tf
from compat import oracle

CASES = {f"{topic}.{name}": case for topic in oracle.TOPICS for name, case in oracle.cases(topic).items()}


@pytest.mark.parametrize("key", CASES)
def test_a_case_gives_the_recorded_result(key):
    topic, name = key.split(".")
    tf.disable_v2_behavior()
    expected = json.loads(oracle.recording(topic).read_text())[name]
    assert list(oracle.differences(oracle.run(tf, CASES[key]), expected))[:5] == []
