"""What the generated comparison of the array functions cannot show: better answers, guards and sparse inputs."""

import numpy as np
import pytest
from helpers.support import run_python

import tf_cffi as tf

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


@pytest.fixture
def eager():
    with tf.eager():
        yield


@pytest.mark.parametrize("source", [*INTEGERS, "float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("target", INTEGERS)
def test_saturate_cast_stops_at_the_limits(eager, source, target):
    source, target = tf.as_dtype(source), tf.as_dtype(target)
    low, one, high = tf.saturate_cast(np.array([source.min, 1, source.max], source.numpy), target).numpy().tolist()
    least = max(int(source.min), int(target.min))
    most = min(int(float(source.max) if source.is_floating else source.max), target.max)
    assert (low, one) == (least, 1)
    assert most * 0.99 < high <= most if source.is_floating else high == most


@pytest.mark.parametrize("dtype", INTEGERS)
def test_sorting_takes_the_extreme_integers_and_keeps_ties_in_order(eager, dtype):
    limits = np.iinfo(dtype)
    values = np.array([limits.max, 1, limits.min, 1, limits.max, limits.min] * 9, dtype)
    assert tf.sort(values).numpy().tolist() == sorted(values.tolist())
    assert tf.argsort(values).numpy().tolist() == np.argsort(values, kind="stable").tolist()


def test_repeat_knows_its_static_shape():
    x = tf.placeholder(tf.float32, [None, 2])
    assert tf.repeat(x, [2, 3], axis=1).shape == (None, 5)
    assert tf.repeat(x, [2, 3, 1], axis=0).shape == (6, 2)
    assert tf.repeat(x, tf.constant(3), axis=-1).shape == (None, 6)


def test_scalar_mul_keeps_slices_sparse(eager):
    scaled = tf.scalar_mul(2.0, tf.IndexedSlices(tf.Tensor([[1.0]]), tf.Tensor([1]), tf.Tensor([3, 1])))
    assert isinstance(scaled, tf.IndexedSlices)
    assert scaled.values.numpy().tolist() == [[2.0]]


def test_a_strided_slice_of_a_variable_can_be_assigned_to(eager):
    variable = tf.Variable([1, 2, 3, 4])
    tf.strided_slice(variable, [0], [4], [2], var=variable).assign([0, 0])
    assert variable.numpy().tolist() == [0, 2, 0, 4]


def test_a_segment_of_half_floats_is_counted_to_its_end(eager):
    data = np.zeros(4096, np.float16)
    data[0] = 4096
    assert tf.math.unsorted_segment_mean(data, np.zeros(4096, np.int32), 1).numpy().tolist() == [1]


@pytest.mark.parametrize("axis", [None, -1])
@pytest.mark.parametrize("option", [{}, {"maxlength": 3}, {"minlength": 7}, {"binary_output": True}, "dense", "sparse"])
def test_bincount_takes_a_sparse_tensor(official, eager, axis, option):
    def counted(tf):
        places = [[0, 0], [0, 2], [2, 0], [2, 1]]
        weights = {"dense": np.arange(9.0).reshape(3, 3), "sparse": tf.SparseTensor(places, [0.5, 1, 2, 4], [3, 3])}
        options = {"weights": weights[option]} if isinstance(option, str) else option
        counts = tf.math.bincount(tf.SparseTensor(places, [1, 1, 4, 0], [3, 3]), axis=axis, **options)
        return counts.dtype.name, counts.numpy().tolist()

    if option != "dense":
        assert counted(tf) == counted(official)
    else:  # which the official package refuses
        assert counted(tf)[1] == ([[0, 2, 0, 0, 0], [0] * 5, [7, 0, 0, 0, 6]] if axis else [7, 2, 0, 0, 6])


def test_set_seed_repeats_gamma_and_poisson_samples(eager):
    def draws():
        tf.random.set_seed(3)
        return [draw([8], 5.0).numpy().tolist() for draw in (tf.random.gamma, tf.random.poisson) for _ in range(2)]

    try:
        first = draws()
        assert draws() == first
        assert first[0] != first[1]
        assert first[2] != first[3]
    finally:
        tf.random.set_seed(None)


@pytest.mark.parametrize("alg", ["auto_select", "philox", "threefry"])
def test_compiled_stateless_samples_are_the_official_ones(official, alg):
    def drawn(tf):
        draw = tf.function(
            lambda seed: tf.random.stateless_uniform([4], seed, 0, 99, tf.int32, alg=alg), jit_compile=True
        )
        return draw(np.int32([7, -2])).numpy().tolist()

    assert drawn(tf) == drawn(official)


def test_calls_that_would_hang_or_abort_are_errors():
    code = """
        import signal
        import numpy as np
        import pytest
        import tf_cffi as tf

        signal.alarm(60)
        for rate, dtype in [(np.nan, tf.float32), (1e12, tf.int32), (1e6, tf.float16)]:
            with pytest.raises(ValueError, match="lam must be"):
                tf.random.poisson([1], tf.Tensor([1.0, rate]), dtype)
            fed = tf.placeholder(tf.float32)
            with pytest.raises(tf.errors.InvalidArgumentError, match="lam must be"), tf.Session() as session:
                session.run(tf.random.poisson([1], fed, dtype), {fed: [1.0, rate]})
        with pytest.raises(tf.errors.InvalidArgumentError, match="too many"):
            tf.math.bincount(tf.Tensor(np.full((4, 2), 2**62)), axis=-1)
    """
    run_python(code)
