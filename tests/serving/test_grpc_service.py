"""The gRPC server, through TensorFlow Serving's own client."""

import asyncio
import contextlib
import importlib
import socket
import threading
import time
import types

import numpy as np
import pytest
from helpers.support import LONG, PATIENCE, run_python

import tf_cffi as tf
from tf_cffi.serving.limits import Limits

grpc = pytest.importorskip("grpc")
Service = pytest.importorskip("tf_cffi.serving.service").Service
start_grpc = pytest.importorskip("tf_cffi.serving.grpc_service").start_grpc
Code = grpc.StatusCode
PREDICT = "/tensorflow.serving.PredictionService/Predict"
ECHOED = [
    "float32",
    "float64",
    "float16",
    "bfloat16",
    "complex64",
    "int8",
    "uint16",
    "int64",
    "uint64",
    "bool",
    "string",
]


@pytest.fixture(scope="module")
def api(official):
    pytest.importorskip("tensorflow_serving")
    names = "predict classification regression get_model_metadata get_model_status"
    modules = [f"{name}_pb2" for name in names.split()] + ["prediction_service_pb2_grpc", "model_service_pb2_grpc"]
    found = [vars(importlib.import_module(f"tensorflow_serving.apis.{module}")) for module in modules]
    return types.SimpleNamespace(**{name: value for names in found for name, value in names.items()})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextlib.contextmanager
def served(api, path, **options):
    loop, port, service = asyncio.new_event_loop(), free_port(), Service(path, "m", **options)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(PATIENCE)

    run(service.start())
    server = run(start_grpc(service, "127.0.0.1", port))
    try:
        with connect(port) as channel:
            stubs = vars(api.PredictionServiceStub(channel)) | vars(api.ModelServiceStub(channel))
            yield types.SimpleNamespace(**stubs, channel=channel, service=service, port=port, run=run)
    finally:
        run(server.stop(None))
        run(service.stop())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def connect(port):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(f"127.0.0.1:{port}", options)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with tf.Graph().as_default() as graph, tf.Session(graph) as session:
        x, steps = tf.placeholder(tf.float32, [None, 1]), tf.placeholder(tf.int64, [])
        echoed = {name: tf.placeholder(tf.as_dtype(name)) for name in ECHOED}
        text = tf.placeholder(tf.string, [None])
        features = tf.io.parse_example(text, {key: tf.io.FixedLenFeature([1], tf.float32, [0.0]) for key in "ab"})
        total = features["a"] + features["b"]
        pair = tf.concat([total, -total], 1)
        signatures = {
            "serving_default": ({"x": x}, {"y": x / 2 + 2, "z": -x}),
            "echo": (echoed, {name: tf.identity(value) for name, value in echoed.items()}),
            "count": (
                {"steps": steps},
                {"steps": tf.while_loop(lambda i: i < steps, lambda i: [i + 1], [steps * 0])},
            ),
            "regress": ({"inputs": text}, {"outputs": total}),
            "classify": ({"inputs": text}, {"scores": pair, "classes": tf.ops.as_string(pair > 0)}),
            "wide_regress": ({"inputs": text}, {"outputs": pair}),
            "flat_classify": ({"inputs": text}, {"scores": total[:, 0]}),
        }
        tf.save(folder / "7", session, signatures)
    return folder


@pytest.fixture(scope="module")
def client(api, path):
    with served(api, path, limits=Limits(body_bytes=2**20, queue_bytes=2**23)) as client:
        yield client


@pytest.fixture(scope="module")
def request_for(api, official):
    def request_for(signature="", **inputs):
        tensors = {key: official.make_tensor_proto(value) for key, value in inputs.items()}
        return api.PredictRequest(model_spec={"name": "m", "signature_name": signature}, inputs=tensors)

    return request_for


def spec(signature="", **fields):
    return {"name": "m", "signature_name": signature} | fields


def example(**features):
    return {"features": {"feature": {key: {"float_list": {"value": [value]}} for key, value in features.items()}}}


def failure(method, request, **options):
    with pytest.raises(grpc.RpcError) as caught:
        method(request, **{"timeout": PATIENCE} | options)
    return caught.value.code()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_predict_names_what_answered_and_filters_outputs(client, request_for):
    request = request_for(x=[[1.0], [5.0]])
    response = client.Predict(request)
    assert response.model_spec == type(response.model_spec)(**spec("serving_default", version={"value": 7}))
    assert {key: list(value.float_val) for key, value in response.outputs.items()} == {"y": [2.5, 4.5], "z": [-1, -5]}
    request.output_filter.append("z")
    request.model_spec.version.value = 7
    assert list(client.Predict(request, compression=grpc.Compression.Gzip).outputs) == ["z"]


def test_a_column_may_be_sent_flat(client, request_for, official):
    assert official.make_ndarray(client.Predict(request_for(x=[1.0, 2.0, 5.0])).outputs["y"]).tolist() == [2.5, 3, 4.5]


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_values_come_back_as_they_were_sent(client, request_for, official, shape):
    numbers = np.arange(1, np.prod(shape) + 1).reshape(shape)
    inputs = {name: numbers.astype("S" if name == "string" else tf.as_dtype(name).numpy) for name in ECHOED}
    outputs = client.Predict(request_for("echo", **inputs)).outputs
    for name, sent in inputs.items():
        found = official.make_ndarray(outputs[name])
        assert (found.shape, found.tolist(), outputs[name].dtype) == (shape, sent.tolist(), tf.as_dtype(name).enum)
        assert not outputs[name].tensor_content


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"model_spec": {}}, Code.INVALID_ARGUMENT),
        ({"model_spec": {"name": "é" * 50_000}}, Code.NOT_FOUND),
        ({"model_spec": spec(version={"value": 0})}, Code.NOT_FOUND),
        ({"model_spec": spec(version_label="stable")}, Code.INVALID_ARGUMENT),
        ({"model_spec": spec("absent")}, Code.FAILED_PRECONDITION),
        ({"output_filter": ["y", "y"]}, Code.INVALID_ARGUMENT),
        ({"output_filter": ["Placeholder:0"]}, Code.INVALID_ARGUMENT),
        ({"inputs": {}}, Code.INVALID_ARGUMENT),
        ({"inputs": {"other": {"dtype": 1}}}, Code.INVALID_ARGUMENT),
        ({"inputs": {"x": {"dtype": 1}}}, Code.INVALID_ARGUMENT),
        ({"inputs": {"x": {"dtype": 1, "tensor_shape": {"dim": [{"size": 2**50}]}}}}, Code.INVALID_ARGUMENT),
        ({"inputs": {"x": {"dtype": 1, "tensor_content": bytes(2**20)}}}, Code.RESOURCE_EXHAUSTED),
    ],
)
def test_a_bad_predict_gets_its_code(client, api, request_for, fields, code):
    good = {"model_spec": spec(), "inputs": request_for(x=[[1.0]]).inputs}
    assert failure(client.Predict, api.PredictRequest(**good | fields)) == code
    assert client.Predict(api.PredictRequest(**good)).outputs["y"].float_val == [2.5]


def test_calls_that_are_not_requests(client):
    assert failure(client.channel.unary_unary(PREDICT), b"\xff\xff") == Code.INVALID_ARGUMENT
    assert failure(client.channel.stream_unary(PREDICT), iter([])) == Code.INVALID_ARGUMENT
    assert failure(client.channel.unary_unary(PREDICT + "Other"), b"") == Code.UNIMPLEMENTED


def test_classify_and_regress_with_and_without_a_context(client, api):
    examples = [example(a=1), example(a=-20)]
    for given, totals in [
        ({"example_list": {"examples": examples}}, [1, -20]),
        ({"example_list_with_context": {"examples": examples, "context": example(b=10)}}, [11, -10]),
    ]:
        response = client.Regress(api.RegressionRequest(model_spec=spec("regress"), input=given))
        assert [item.value for item in response.result.regressions] == totals
        assert (response.model_spec.signature_name, response.model_spec.version.value) == ("regress", 7)
        result = client.Classify(api.ClassificationRequest(model_spec=spec("classify"), input=given)).result
        found = [[(item.label, item.score) for item in row.classes] for row in result.classifications]
        assert found == [[(str(score > 0).lower(), score) for score in (total, -total)] for total in totals]


def test_classify_and_regress_refuse_what_does_not_suit_them(client, api):
    given = {"example_list": {"examples": [example(a=1)]}}
    for name in "", "absent", "classify", "wide_regress":
        assert (
            failure(client.Regress, api.RegressionRequest(model_spec=spec(name), input=given)) == Code.INVALID_ARGUMENT
        )
    for name, examples in ("", given), ("regress", given), ("flat_classify", given), ("classify", {}):
        request = api.ClassificationRequest(model_spec=spec(name), input=examples)
        assert failure(client.Classify, request) == Code.INVALID_ARGUMENT


def test_status_and_metadata(client, api, path):
    (status,) = client.GetModelStatus(api.GetModelStatusRequest(model_spec=spec())).model_version_status
    assert (status.version, status.state, status.HasField("status")) == (7, status.AVAILABLE, True)
    for wrong in spec(version={"value": 8}), {"name": "other"}:
        assert failure(client.GetModelStatus, api.GetModelStatusRequest(model_spec=wrong)) == Code.NOT_FOUND
    request, found = api.GetModelMetadataRequest(model_spec=spec()), api.SignatureDefMap()
    assert failure(client.GetModelMetadata, request) == Code.INVALID_ARGUMENT
    request.metadata_field.append("signature_def")
    assert client.GetModelMetadata(request).metadata["signature_def"].Unpack(found)
    saved = importlib.import_module("tensorflow.core.protobuf.saved_model_pb2").SavedModel()
    saved.ParseFromString((path / "7" / "saved_model.pb").read_bytes())
    assert dict(found.signature_def) == {k: v for k, v in saved.meta_graphs[0].signature_def.items() if "__" not in k}


def test_the_clients_deadline_ends_the_run(client, request_for):
    start, endless = time.monotonic(), request_for("count", steps=np.int64(2**62))
    assert failure(client.Predict, endless, timeout=0.2) == Code.DEADLINE_EXCEEDED
    eventually(lambda: client.service.scheduler.counters.queued == 0)
    assert time.monotonic() - start < client.service.limits.timeout


def test_a_cancelled_call_stops_waiting_for_the_scheduler(client, request_for, monkeypatch):
    waits = []

    def run(*arguments):
        waits.append(asyncio.get_running_loop().create_future())
        return waits[0]

    monkeypatch.setattr(client.service.scheduler, "run", run)
    call = client.Predict.future(request_for(x=[[1.0]]))
    eventually(lambda: waits)
    call.cancel()
    eventually(waits[0].cancelled)


@contextlib.contextmanager
def stalled_calls(port, count):
    is_over = threading.Event()

    def nothing():
        is_over.wait(PATIENCE)
        yield from ()

    with connect(port) as channel:
        try:
            yield [channel.stream_unary(PREDICT).future(nothing()) for _ in range(count)]
        finally:
            is_over.set()


def test_stalled_calls_hold_up_no_other_connection(client, request_for):
    with stalled_calls(client.port, 20) as calls:
        time.sleep(0.1)
        assert client.Predict(request_for(x=[[2.0]])).outputs["y"].float_val == [3]
        assert not any(call.done() for call in calls)


def test_calls_are_limited_in_number_and_time(api, path):
    with served(api, path, limits=Limits(queue_length=1, timeout=0.5)) as client, contextlib.ExitStack() as stack:
        calls = [stack.enter_context(stalled_calls(client.port, 1))[0] for _ in range(8)]
        assert {call.code() for call in calls} == {Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED}


def test_answers_that_nobody_takes_fill_the_queue_until_their_client_goes(client, request_for):
    request, counters = request_for(x=[[1.0]]), client.service.scheduler.counters
    request.inputs["x"].tensor_shape.dim[0].size = 2**20  # each of the two outputs has half of queue_bytes

    async def ask_and_never_read():
        options = [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0)]
        async with grpc.aio.insecure_channel(f"127.0.0.1:{client.port}", options) as channel:
            call = channel.unary_stream(PREDICT)(request.SerializeToString())
            await asyncio.to_thread(eventually, lambda: counters.queued_bytes > 2**23)
            assert await asyncio.to_thread(failure, client.Predict, request_for(x=[[1.0]])) == Code.UNAVAILABLE
            call.cancel()

    client.run(ask_and_never_read())
    eventually(lambda: counters.queued_bytes == 0)


def test_the_port_is_shared_only_on_request(client):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        address = holder.getsockname()
        with pytest.raises(OSError, match="Cannot listen"):
            client.run(start_grpc(client.service, *address))
        client.run(client.run(start_grpc(client.service, *address, shares_port=True)).stop(None))
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", client.port), reuse_port=True)


def test_the_server_never_imports_the_official_packages(path):
    code = f"""if True:
        import asyncio, sys, grpc
        from tf_cffi.serving import grpc_service, messages, service
        async def main(address):
            served = service.Service(sys.argv[1], "m")
            await served.start()
            server = await grpc_service.start_grpc(served, "127.0.0.1", int(sys.argv[2]))
            x = dict(dtype=1, tensor_shape=dict(dim=[dict(size=1)]), float_val=[2])
            request = messages.PredictRequest(model_spec=dict(name="m"), inputs=dict(x=x)).SerializeToString()
            async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                response = await channel.unary_unary("{PREDICT}")(request)
            print(messages.PredictResponse.FromString(response).outputs["y"].float_val)
            await server.stop(None)
            await served.stop()
        asyncio.run(main("127.0.0.1:" + sys.argv[2]))
        print([name for name in sys.modules if name.startswith("tensorflow")])
    """
    assert run_python(code, str(path), str(free_port())).stdout.split() == ["[3.0]", "[]"]


@pytest.mark.parametrize("name", ["serving_half_plus_two_tf2", *["tfx_taxi_estimator"] * LONG])
def test_shared_models_answer_as_with_the_official_package(api, official, request_for, shared_models, name):
    path = shared_models / name / "model"
    oracle = official.saved_model.load(str(path))
    texts = np.array([tf.encode_example({"x": value}) for value in (1.0, 5.0)], object)
    if "taxi" in name:
        texts = np.array(np.load(path.parent / "io.npz", allow_pickle=False)["in_examples"].tolist(), object)
    examples = {"example_list": {"examples": [official.train.Example.FromString(text) for text in texts]}}
    with served(api, path) as client:
        for key, signature in client.service.servable("m").signatures.items():
            ((input_key, edge),) = signature.inputs.items()
            value = texts if edge.dtype is tf.string else np.full([1] * len(edge.static_shape), 3, np.float32)
            expected = {
                k: v.numpy() for k, v in oracle.signatures[key](**{input_key: official.constant(value)}).items()
            }
            outputs = client.Predict(request_for(key, **{input_key: value})).outputs
            pairs = [(official.make_ndarray(outputs[k]), v) for k, v in expected.items()]
            if value is texts and "outputs" in expected:
                result = client.Regress(api.RegressionRequest(model_spec=spec(key), input=examples)).result
                pairs.append((np.float32([item.value for item in result.regressions]), expected["outputs"][:, 0]))
            if value is texts and "scores" in expected:
                result = client.Classify(api.ClassificationRequest(model_spec=spec(key), input=examples)).result
                scores = [[item.score for item in row.classes] for row in result.classifications]
                pairs.append((np.float32(scores), expected["scores"]))
            for found, wanted in pairs:
                assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
                assert found.tolist() == wanted.tolist() or np.allclose(found, wanted, 1e-4, 1e-5)


def test_half_plus_three_which_the_official_package_cannot_load(api, request_for, shared_models):
    with served(api, shared_models / "serving_half_plus_three" / "model") as client:
        assert client.Predict(request_for(x=[2.0])).outputs["y"].float_val == [4]
        given = {"example_list": {"examples": [example(x=6)]}}
        request = api.RegressionRequest(model_spec=spec("tensorflow/serving/regress"), input=given)
        assert client.Regress(request).result.regressions[0].value == 6


def test_a_counter_keeps_its_state_between_calls(api, request_for, shared_models):
    with served(api, shared_models / "serving_counter" / "model") as client:
        steps = [("get_counter", {}), ("incr_counter", {}), ("incr_counter_by", {"delta": 3.0}), ("get_counter", {})]
        found = [client.Predict(request_for(name, **inputs)).outputs["output"].float_val for name, inputs in steps]
    assert found == [[0], [1], [4], [4]]
