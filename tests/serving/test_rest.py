"""The REST API, through the ASGI interface."""

import asyncio
import gzip
import json
import tracemalloc

import numpy as np
import pytest
from helpers import support

import tf_cffi as tf

for library in ("orjson", "simdjson", "prometheus_client", "starlette"):
    pytest.importorskip(library)
httpx = pytest.importorskip("httpx")

from prometheus_client.parser import text_string_to_metric_families  # noqa: E402
from starlette.applications import Starlette  # noqa: E402
from starlette.routing import Mount  # noqa: E402

from tf_cffi.serving import Limits, create_app, json_documents  # noqa: E402

DTYPES = ["float32", "float64", "float16", "bfloat16", "int8", "int32", "int64", "uint8", "uint64", "bool", "string"]
PREDICT = "/v1/models/m:predict"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    with tf.Graph().as_default(), tf.Session() as session:
        given = {name: tf.placeholder(getattr(tf, name)) for name in DTYPES}
        signatures = {name: ({"x": x}, {"y": tf.identity(x)}) for name, x in given.items()}
        number, text, column = given["float32"], given["string"], tf.placeholder(tf.float32, [None, 1])
        features = {"x": tf.io.FixedLenFeature([], tf.float32), "n": tf.io.FixedLenFeature([], tf.int64, 0)}
        serialized = tf.placeholder(tf.string, [None])
        parsed = tf.io.parse_example(serialized, {**features, "s": tf.io.FixedLenFeature([], tf.string, "")})
        total = parsed["x"] + tf.cast(parsed["n"], tf.float32)
        signatures |= {
            "serving_default": ({"x": column}, {"y": column / 2 + 2}),
            "pair": ({"a": number, "b": text}, {"a": number, "b": text, "b_bytes": text}),
            "read": ({"x": text}, {"y": tf.io.read_file(tf.strings.join([f"{folder}/", text]))}),
            "regress": ({"inputs": serialized}, {"outputs": total}),
            "classify": ({"inputs": serialized}, {"classes": parsed["s"][:, None], "scores": total[:, None]}),
        }
        tf.save(folder / "m" / "7", session, signatures)
    return folder / "m"


class Client:
    def __init__(self, app, host=None):
        self.app, self.loop = app, asyncio.new_event_loop()
        self.http = httpx.AsyncClient(transport=httpx.ASGITransport(host or app), base_url="http://127.0.0.1")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.loop.run_until_complete(self.app.service.stop())
        self.loop.close()

    def send(self, method, path, body=None, **options):
        return self.loop.run_until_complete(self.http.request(method, path, content=body, **options))

    def call(self, signature, members, verb="predict"):
        return self.send("POST", f"/v1/models/m:{verb}", f'{{"signature_name": "{signature}", {members}}}')


@pytest.fixture(scope="module")
def client(model):
    with Client(create_app(model)) as client:
        yield client


@pytest.fixture(params=["small", "medium", "large"])
def either_size(request, monkeypatch):
    """Every body must mean the same when it is read as a large one is."""
    if request.param == "medium":
        monkeypatch.setattr(json_documents, "_LONG_LIST_BYTES", 1)
    if request.param == "large":
        monkeypatch.setattr(json_documents, "LARGE_BYTES", 3)
        monkeypatch.setattr(json_documents, "_LONG_LIST_BYTES", 1)
        monkeypatch.setattr(json_documents, "MANY_VALUES", 1)
    return " " * 2000 * (request.param != "small")  # large bodies have few quotes for their length


def refusal(response, status=400):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert list(response.json()) == ["error"]
    return response.json()["error"]


@pytest.mark.parametrize(
    ("signature", "given", "expected"),
    [
        ("", "[1.0, 2.0, 5.0]", "[2.5,3.0,4.5]"),
        ("", '[{"x": [1]}, {"x": [2]}]', "[[2.5],[3.0]]"),
        ("float32", "[0.1, 1, 16777217, 555557.5, -0.0]", "[0.1,1.0,16777216.0,555557.5,-0.0]"),
        ("float32", "[[NaN, Infinity], [-Infinity, 1e300]]", "[[NaN,Infinity],[-Infinity,Infinity]]"),
        (
            "float64",
            "[0.1, 0.30000000000000004, 36893488147419103232]",
            "[0.1,0.30000000000000004,3.6893488147419103e+19]",
        ),
        ("float32", "[[[0.1]]]", "[[[0.1]]]"),
        ("float32", '[{"x": [1, 2]}]', "[[1.0,2.0]]"),
        ("float16", "[0.5, 3]", "[0.5,3.0]"),
        ("bfloat16", "[0.5, 3]", "[0.5,3.0]"),
        ("float32", "[[], []]", "[[],[]]"),
        ("int64", "[9223372036854775807, -9223372036854775808]", "[9223372036854775807,-9223372036854775808]"),
        ("uint64", "[0, 18446744073709551615]", "[0,18446744073709551615]"),
        ("bool", "[[true], [false]]", "[[true],[false]]"),
        ("string", r'["é", "null", "a\u0000", "\"[[\\", {"b64": "aGk"}]', r'["é","null","a\u0000","\"[[\\","hi"]'),
        ("string", r'[{"b64": "_w=="}, {"b64": "/w\n=="}]', '[{"b64":"/w=="},{"b64":"/w=="}]'),
        ("pair", '[{"b": "hi", "a": NaN}]', '[{"a":NaN,"b":"hi","b_bytes":{"b64":"aGk="}}]'),
    ],
)
def test_rows(client, either_size, signature, given, expected):
    assert client.call(signature, f'"instances": {given}{either_size}').text == f'{{"predictions":{expected}}}'


@pytest.mark.parametrize(
    ("signature", "given", "expected"),
    [
        ("float32", "0.1", "0.1"),
        ("float32", '{"x": NaN}', "NaN"),
        ("int32", "[]", "[]"),
        ("int32", '{"x": [[1, 2]], "unused": 1}', "[[1,2]]"),
        ("string", '{"b64": "aGk="}', '"hi"'),
        ("pair", '{"a": [1, 2], "b": ["hi"]}', '{"a":[1.0,2.0],"b":["hi"],"b_bytes":[{"b64":"aGk="}]}'),
    ],
)
def test_columns(client, either_size, signature, given, expected):
    assert client.call(signature, f'"inputs": {given}{either_size}').text == f'{{"outputs":{expected}}}'


@pytest.mark.parametrize(
    ("signature", "members", "message"),
    [
        ("float32", '"instances": [1, true]', "Type: True is not of expected type: float32"),
        ("float32", '"instances": [1, "2"]', "Type: String"),
        ("float32", '"instances": [null]', "Type: Null"),
        ("float32", f'"instances": [1{"0" * 400}]', "Type: Number"),
        ("int32", '"instances": [1, 2.0]', "2.0 Type: Number is not of expected type: int32"),
        ("int8", '"instances": [1, 128]', "128"),
        ("uint64", '"instances": [-1]', "-1"),
        ("int64", '"instances": [9223372036854775808]', "9223372036854775808"),
        ("bool", '"instances": [1]', "expected type: bool"),
        ("string", '"instances": [1]', "expected type: string"),
        ("string", '"instances": [{"b64": "a$=="}]', "Unable to base64 decode"),
        ("string", '"instances": [[{"b64": 1}]]', "not formatted correctly for base64"),
        ("string", r'"instances": ["\ud800"]', "surrogate"),
        ("string", '"instances": ["a", {"x": "b"}]', "Expecting value/list but got object"),
        ("int32", '"instances": [[1, 2], [3], [4, 5, 6]]', "Expecting"),
        ("int32", '"instances": [[1], []]', "Expecting tensor size"),
        ("int32", '"instances": [[1], 2]', "Expecting shape"),
        ("int32", '"instances": [{"x": [1]}, {"x": [1, 2]}]', "Expecting"),
        ("int32", '"instances": [{"x": 1}, 2]', "Expecting object but got list at item 1"),
        ("int32", '"instances": [{"z": 1}]', "does not have named input: 'z'"),
        ("int32", '"instances": []', "No values in 'instances' array"),
        ("int32", '"instances": 1', "to be an list/array"),
        ("int32", '"instances": [1], "inputs": [1]', "only one of"),
        ("int32", '"other": [1]', "Missing 'inputs' or 'instances' key"),
        ("int32", '"inputs": [1 2]', "JSON Parse error"),
        ("pair", '"instances": [1]', "expecting list of objects"),
        ("pair", '"instances": [{"a": 1}]', "keys must be equal to: a,b"),
        ("pair", '"inputs": {"a": 1}', "Missing named input: b"),
        ("absent", '"inputs": 1', "absent"),
        ("", '"inputs": [[1, 2]]', "shape"),
        ("", '"signature_name": 1', "must be a string value"),
    ],
)
def test_refused_predictions(client, either_size, signature, members, message):
    assert message in refusal(client.call(signature, members + either_size))


def test_rows_need_outputs_with_one_batch_size():
    from tf_cffi.serving.json_tensors import outputs_in_rows

    with pytest.raises(tf.errors.InvalidArgumentError, match="b has inconsistent batch size: 1 expecting: 2"):
        outputs_in_rows({"a": np.zeros(2), "b": np.zeros(1)})
    with pytest.raises(tf.errors.InvalidArgumentError, match="no shape information"):
        outputs_in_rows({"a": np.zeros(())})
    assert outputs_in_rows({"a": np.zeros(0), "b": np.zeros((0, 2))}) == []


def test_damaged_lists_are_read_as_json_and_numpy_read_them(client, either_size):
    random = np.random.default_rng(0)
    for _ in range(5000 if support.LONG else 200):
        text = json.dumps(random.integers(-9, 99, random.integers(1, 4, random.integers(1, 4))).tolist())
        for _ in range(random.integers(3)):
            at = random.integers(1, len(text))
            text = text[:at] + random.choice(["", *"[],1 "]) + text[at + random.integers(2) :]
        try:
            expected = np.array(json.loads(text), np.int32).tolist()
        except ValueError:
            expected = None
        assert client.call("int32", f'"inputs": {text}{either_size}').json().get("outputs") == expected, text


@pytest.mark.parametrize("form", ["plain", "named", "indented"])
def test_images_come_back_exactly(client, form):
    images = np.random.default_rng(0).normal(size=(2, 60, 50, 3)).astype(np.float32)
    images[1, 30, 2] = np.nan, np.inf, 1e-30
    rows = [{"x": image} for image in images.tolist()] if form == "named" else images.tolist()
    response = client.call("float32", f'"instances": {json.dumps(rows, indent=1 if form == "indented" else None)}')
    np.testing.assert_array_equal(np.float32(response.json()["predictions"]), images)


def test_examples(client):
    members = '"context": {"x": 0.5, "s": "a"}, "examples": [{"n": true}, {"x": [0.1], "s": {"b64": "Yg=="}, "e": []}]'
    assert client.call("regress", members, "regress").text == '{"results":[1.5,0.1]}'
    assert client.call("classify", members, "classify").text == '{"results":[[["a",1.5]],[["b",0.1]]]}'
    assert client.call("regress", '"examples": [{"x": 1e300}]', "regress").text == '{"results":[Infinity]}'


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ('"examples": [{"x": 1}]', "Data types don't match"),
        ('"examples": [{"x": [1.0, 2]}]', "expecting type: float"),
        ('"examples": [{"x": [[1.0]]}]', "unexpected JSON type: Array"),
        ('"examples": [{"x": null}]', "unexpected JSON type: Null"),
        ('"examples": [{"n": 9223372036854775808}]', "int64"),
        ('"examples": [1]', "Example must be JSON object but got JSON Number"),
        ('"examples": []', "empty array"),
        ('"examples": {}', "list/array"),
        ('"context": {}', "was not found"),
    ],
)
def test_refused_examples(client, members, message):
    assert message in refusal(client.call("regress", members, "regress"))


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", "/V1/Models/m/Versions/7:PREDICT", 200),
        ("POST", "/v1/models/m/versions/8:predict", 404),
        ("POST", "/v1/models/M:predict", 404),
        ("POST", "/v1/models/m/labels/stable:predict", 400),
        ("POST", "/v1/models/m:explain", 400),
        ("POST", f"/v1/models/m/versions/{'9' * 30}:predict", 400),
        ("POST", "/v1/models/m", 405),
        ("GET", PREDICT, 405),
        ("OPTIONS", PREDICT, 200),
        ("HEAD", "/v1/models/m", 200),
        ("GET", "/v1/models", 400),
        ("GET", "/v1/models/m/versions/8", 404),
        ("GET", "/v1/models/other/metadata", 404),
        ("GET", "/health/live", 200),
        ("GET", "/health/ready", 200),
        ("DELETE", "/metrics", 405),
        ("GET", "/", 404),
    ],
)
def test_routes(client, method, path, status):
    response = client.send(method, path, '{"instances": [1]}')
    assert response.status_code == status
    assert status == 200 or refusal(response, status)
    assert ("allow" in response.headers) == (status == 405 or method == "OPTIONS")


def test_status_and_metadata(client):
    healthy = {"version": "7", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert client.send("GET", "/v1/models/m").json() == {"model_version_status": [healthy]}
    signatures = client.send("GET", "/v1/models/m/versions/7/metadata").json()["metadata"]["signature_def"]
    assert signatures["signature_def"]["int8"]["inputs"]["x"]["dtype"] == "DT_INT8"


def test_bodies_as_clients_send_them(client):
    body, zipped = b'{"instances": [2]}\r\n', {"Content-Encoding": "GZIP"}
    assert client.send("POST", PREDICT, b"\xef\xbb\xbf" + body).json() == {"predictions": [3.0]}
    assert client.send("POST", PREDICT, gzip.compress(body), headers=zipped).json() == {"predictions": [3.0]}
    assert "gzip" in refusal(client.send("POST", PREDICT, gzip.compress(body)[:-3], headers=zipped))
    assert "gzip" in refusal(client.send("POST", PREDICT, body, headers=zipped))
    assert "gzip" in refusal(client.send("POST", PREDICT, body, headers={"Content-Encoding": "br"}), 415)
    assert "document is empty" in refusal(client.send("POST", PREDICT))
    assert "Is not object" in refusal(client.send("POST", PREDICT, "[1]"))
    assert "JSON Parse error" in refusal(client.send("POST", PREDICT, b'{"inputs": "\xff"}'))


@pytest.mark.parametrize("depth", [70, 200_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ("[", ""), ('{"]":', "}")])
def test_depth_is_limited(client, depth, opening, closing):
    assert "limit of 64" in refusal(client.call("int32", f'"inputs": {opening * depth}1{closing * depth}'))
    assert client.call("string", f'"inputs": "\\"{"[" * depth}"').status_code == 200


def test_memory_follows_the_size_of_a_tensor(client):
    from tf_cffi.serving.rest import read_request

    body = b'{"signature_name": "float32", "inputs": [' + b"[0]," * 500_000 + b"[0]]}"
    client.send("GET", "/v1/models/m")
    tracemalloc.start()
    try:
        request = read_request(body, False, "predict", client.app.service.servable("m"), Limits())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert request.inputs["x"].shape == (500_001, 1)
    assert peak < 6 * len(body)  # as Python's lists it would be 22 times


@pytest.fixture(scope="module")
def strict(model):
    limits = Limits(body_bytes=100_000, queue_bytes=150_000, tensor_bytes=1000, timeout=0.5)
    with Client(create_app(model, 'a"b\\', limits=limits)) as client:
        client.loop.run_until_complete(client.app.service.start())
        client.path = '/v1/models/a"b%5C:predict'
        yield client


def test_sizes_are_limited(strict):
    async def endless():
        while True:
            yield b" " * 1000

    def refused(body, **headers):
        return refusal(strict.send("POST", strict.path, body, headers=headers), 413)

    assert "100000" in refused(endless())
    assert "100000" in refused(b"", **{"Content-Length": "100001"})
    assert "100000" in refused(gzip.compress(b" " * 10**6), **{"Content-Encoding": "gzip"})
    assert "tensors" in refused(json.dumps({"inputs": [0] * 251}))
    assert "tensors" in refused(json.dumps({"inputs": [0] * 30_000}))
    assert "JSON values" in refused(json.dumps({"inputs": [{}] * 20_000}))


def test_a_stalled_upload_holds_its_bytes_until_its_time_is_up(strict):
    body = '{"instances": [2]}'.ljust(90_000)

    async def scenario():
        has_stalled = asyncio.Event()

        async def stalling():
            yield b" " * 90_000
            has_stalled.set()
            await asyncio.Event().wait()

        stalled = asyncio.ensure_future(strict.http.post(strict.path, content=stalling()))
        await has_stalled.wait()
        assert "queue is full" in refusal(await strict.http.post(strict.path, content=body), 503)
        assert "time limit" in refusal(await stalled, 503)
        assert (await strict.http.post(strict.path, content=body)).status_code == 200

    strict.loop.run_until_complete(scenario())


def test_a_body_that_is_cut_off_is_not_run(client):
    events = [{"type": "http.request", "body": b'{"inputs": [1]}', "more_body": True}, {"type": "http.disconnect"}]
    sent = asyncio.Queue()

    async def receive():
        return events.pop(0)

    scope = {"type": "http", "method": "POST", "path": PREDICT, "headers": []}
    client.loop.run_until_complete(client.app(scope, receive, sent.put))
    assert sent.get_nowait()["status"] == 499


def test_metrics(strict):
    def samples(path):
        families = text_string_to_metric_families(strict.send("GET", path).text)
        return [sample for family in families for sample in family.samples]

    def total(found, name, **labels):
        return sum(each.value for each in found if each.name == name and labels.items() <= each.labels.items())

    before = samples("/metrics")
    strict.send("POST", strict.path, '{"instances": [2]}')
    strict.send("POST", "/v1/models/other:predict", "{}")
    after = samples("/monitoring/prometheus/metrics")
    for name, labels in [
        (":tensorflow:serving:request_count", {"status": "OK"}),
        (":tensorflow:serving:request_count", {"status": "NOT_FOUND"}),
        (":tensorflow:serving:request_latency_bucket", {"API": "predict", "entrypoint": "REST", "le": "+Inf"}),
    ]:
        assert total(after, name, **labels) == total(before, name, **labels) + 1
    assert total(after, "tf_cffi_model_version", version="7", state="AVAILABLE") == 1
    assert {sample.labels["model_name"] for sample in after} == {'a"b\\'}


def test_mounted_under_a_prefix_without_lifespan_events(model):
    app = create_app(model)
    with Client(app, Starlette(routes=[Mount("/v1", app)])) as client:
        assert client.send("POST", "/v1" + PREDICT, '{"instances": [2]}').json() == {"predictions": [3.0]}
        client.loop.run_until_complete(app.service.stop())
        assert refusal(client.send("GET", "/v1/health/ready"), 503)
        assert client.send("GET", "/v1/health/live").status_code == 200


def test_lifespan(model):
    async def scenario(app):
        received, sent = asyncio.Queue(), asyncio.Queue()
        life = asyncio.ensure_future(app({"type": "lifespan"}, received.get, sent.put))
        for phase, is_ready in ("startup", True), ("shutdown", False):
            await received.put({"type": f"lifespan.{phase}"})
            assert await sent.get() == {"type": f"lifespan.{phase}.complete"}
            assert app.service.is_ready == is_ready
        await life

    asyncio.run(scenario(create_app(model)))


def test_a_kernel_error_shows_no_path(client, model):
    message = refusal(client.call("read", '"inputs": "absent"'), 404)
    assert "absent" in message
    assert str(model.parent) not in message


def test_a_model_that_does_not_load_shows_no_path(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"broken")
    with Client(create_app(tmp_path, "m")) as client:
        assert str(tmp_path) not in refusal(client.send("POST", PREDICT, "{}"), 503)
