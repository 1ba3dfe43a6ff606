"""TensorProtos are read as TensorFlow reads them, and sizes are checked before memory is taken."""

import contextlib
import tracemalloc

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from helpers.support import LONG

import tf_cffi as tf
from tf_cffi.core import dtypes
from tf_cffi.core.native import protos
from tf_cffi.models.signature import Signature
from tf_cffi.serving import examples, grpc_tensors, messages

LIMIT = 2**20
# TensorFlow 2.18 has these.
DTYPES = [dtype for dtype in dtypes.all_dtypes() if not dtype.is_opaque and dtype.enum <= dtypes.float8_e4m3fn.enum]


@pytest.fixture
def decode(session):
    def decode(dtype, **tensors):
        inputs = {key: tf.placeholder(dtype) for key in tensors}
        return grpc_tensors.decode_inputs(Signature("s", session, inputs, inputs), tensors, LIMIT)

    return decode


def proto(dtype, shape, **fields):
    return protos.TensorProto(dtype=dtype.enum, tensor_shape={"dim": [{"size": size} for size in shape]}, **fields)


def sample(dtype, shape):
    random, count = np.random.default_rng(0), int(np.prod(shape))
    if dtype is tf.string:
        return np.array([random.bytes(size) + b"\0" for size in random.integers(300, size=count)], object).reshape(
            shape
        )
    if dtype is tf.bool:
        return np.asarray(random.random(shape) < 0.5)
    if dtype.is_integer or dtype.is_quantized:
        return np.frombuffer(random.bytes(count * dtype.size), dtype.numpy).reshape(shape)
    values = random.normal(size=shape) + (1j * random.normal(size=shape) if dtype.is_complex else 0)
    return np.asarray(values).astype(dtype.numpy)


def same(actual, expected):
    return (actual.dtype, actual.shape, actual.tolist()) == (expected.dtype, expected.shape, expected.tolist())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_encoding_is_read_as_tensorflow_reads_it(dtype, decode):
    for shape in (), (1,), (0, 3), (2, 3), (70,):
        array, tensor = sample(dtype, shape), protos.TensorProto()
        grpc_tensors.encode(tensor, array[()], dtype)
        assert not tensor.tensor_content
        assert same(tf.make_ndarray(tensor), array)
        assert same(decode(dtype, x=tensor)["x"], array)
        for other in (100,), (2,), (0,):  # the last value repeats, and what is too much is dropped
            tensor.tensor_shape.CopyFrom(proto(dtype, other).tensor_shape)
            assert same(decode(dtype, x=tensor)["x"], tf.make_ndarray(tensor))
        if array.size and dtype is not tf.string:
            assert same(decode(dtype, x=proto(dtype, shape, tensor_content=array.tobytes()))["x"], array)


def test_strings_and_bools_in_tensor_content(decode, session):
    texts = sample(tf.string, (7, 9))
    assert same(
        decode(tf.string, x=protos.TensorProto.FromString(session.run(tf.ops.serialize_tensor(texts))))["x"], texts
    )
    content = b"\x01\x00\x80\x01" + b"a" + b"b" * 128
    assert decode(tf.string, x=proto(tf.string, [3], tensor_content=content))["x"].tolist() == [b"a", b"", b"b" * 128]
    assert decode(tf.bool, x=proto(tf.bool, [3], tensor_content=b"\0\1\7"))["x"].tobytes() == b"\0\1\1"


@pytest.mark.parametrize(
    ("dtype", "tensor", "message"),
    [
        (tf.float32, proto(tf.float32, [2**40], float_val=[1]), "the limit is"),
        (tf.float32, proto(tf.float32, [2**62] * 4), "the limit is"),
        (tf.float32, proto(tf.float32, [0, 2**62, 2**62]), "the limit is"),
        (tf.float32, proto(tf.float32, [-1, -1], float_val=[1]), "fully known"),
        (tf.float32, protos.TensorProto(dtype=1, tensor_shape={"unknown_rank": True}), "fully known"),
        (tf.float32, proto(tf.float32, [1] * 300), "300 axes"),
        (tf.float32, proto(tf.float32, [2], tensor_content=b"1234567"), "7 bytes, not 8"),
        (tf.float32, proto(tf.float64, []), "takes float32, not float64"),
        (tf.float32, proto(tf.resource, []), "not resource"),
        (tf.float32, protos.TensorProto(dtype=9999), "not 9999"),
        (tf.variant, proto(tf.variant, []), "only dense tensors"),
        (tf.complex64, proto(tf.complex64, [2], scomplex_val=[1, 2, 3]), "imaginary"),
        (tf.string, proto(tf.string, [2000], string_val=[b"a" * 2000]), "the limit is"),
        (tf.string, proto(tf.string, [2**30]), "the limit is"),
        (tf.string, proto(tf.string, [2], tensor_content=b"\xff" * 20), "2 lengths"),
        (tf.string, proto(tf.string, [0], tensor_content=b"a"), "0 lengths"),
        (tf.string, proto(tf.string, [1], tensor_content=b"\xff\xff\xff\xff\x0fa"), "has 6 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_tensor_is_refused(decode, dtype, tensor, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        decode(dtype, x=tensor)


@pytest.mark.parametrize("dtype", [tf.string, tf.complex64, tf.bfloat16, tf.bool, tf.int8], ids=str)
def test_a_damaged_tensor_is_refused_or_has_its_declared_shape(dtype, session):
    random, inputs, listed = np.random.default_rng(1), {"x": tf.placeholder(dtype)}, protos.TensorProto()
    signature, array, accepted = Signature("s", session, inputs, inputs), sample(dtype, (2, 2)), 0
    grpc_tensors.encode(listed, array, dtype)
    for whole in listed.SerializeToString(), session.run(tf.ops.serialize_tensor(array)):
        for _ in range(20_000 if LONG else 200):
            data = np.frombuffer(whole, np.uint8).copy()
            data[random.integers(min(len(data), 28), size=2)] = random.choice([0, 1, 3, 8, 127, 128, 255], 2)
            with contextlib.suppress(DecodeError, tf.errors.InvalidArgumentError):
                tensor = protos.TensorProto.FromString(data.tobytes())
                found = grpc_tensors.decode_inputs(signature, {"x": tensor}, LIMIT)["x"]
                assert (found.dtype, list(found.shape)) == (dtype.numpy, [dim.size for dim in tensor.tensor_shape.dim])
                accepted += 1
    assert accepted


def test_the_limit_is_for_all_inputs_and_is_checked_before_any_is_made(decode):
    tensor = proto(tf.uint8, [LIMIT], int_val=[1])
    assert decode(tf.uint8, x=tensor)["x"].sum() == LIMIT
    tracemalloc.start()
    try:
        with pytest.raises(tf.errors.InvalidArgumentError, match="the limit is"):
            decode(tf.uint8, x=tensor, y=tensor)
        assert tracemalloc.get_traced_memory()[1] < LIMIT / 2
    finally:
        tracemalloc.stop()


def test_a_context_counts_once_for_each_example():
    context = protos.Example.FromString(tf.encode_example({"text": "a" * 2000}))
    request = messages.Input(example_list_with_context={"context": context, "examples": [{}] * 2000})
    with pytest.raises(tf.errors.InvalidArgumentError, match="the limit is"):
        examples.serialized(request, LIMIT)
