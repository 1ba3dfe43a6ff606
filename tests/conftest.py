import os
from pathlib import Path

import pytest
from helpers.support import tensorflow_folder
from hypothesis import HealthCheck, settings

import tf_cffi as tf
from tf_cffi.core.behaviour import Behaviour
from tf_cffi.core.tensor_shape import DimensionShape

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def fresh_default_graph():
    tf.reset_default_graph()
    DimensionShape.is_default = Behaviour.is_v1 = False


@pytest.fixture
def graph(fresh_default_graph):
    """This test's default graph."""
    return tf.get_default_graph()


@pytest.fixture
def session(graph):
    """A session on this test's default graph."""
    with tf.Session(graph) as session:
        yield session


@pytest.fixture(scope="session")
def official():
    """The official `tensorflow` module. Its import takes seconds, so only tests that ask for it pay."""
    tensorflow_folder()
    import tensorflow

    return tensorflow


@pytest.fixture(scope="session")
def shared_models():
    """The folder of third-party models, each in a subfolder with a case.json."""
    folder = os.environ.get("TF_CFFI_TEST_MODELS")
    if not folder:
        pytest.skip("TF_CFFI_TEST_MODELS is not set")
    return Path(folder)
