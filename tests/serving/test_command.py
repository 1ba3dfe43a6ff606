"""`tf-cffi serve` and gunicorn, as real processes."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers.support import PATIENCE, child_environment, in_thread, run_python

import tf_cffi as tf
from tf_cffi.cli.main import main

grpc, psutil, _ = map(pytest.importorskip, ["grpc", "psutil", "uvicorn"])

HOST = "127.0.0.1"
FREE_PORTS = ["--port", "0", "--grpc-port", "0"]
BODY = b'{"instances": [1, 2]}'
REQUEST = b"POST /v1/models/double:predict HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%b" % (len(BODY), BODY)
ANSWER = (200, {"predictions": [2, 4]})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("with space") / "double"
    with tf.Graph().as_default() as graph, tf.Session(graph) as session:
        x, n = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
        count = tf.while_loop(lambda i: i < n, lambda i: [i + 1], [tf.constant(0)])
        signatures = {
            "serving_default": ({"x": x}, {"y": 2 * x}),
            "count": ({"n": n}, {"count": count}),
            "fill": ({"n": n}, {"ones": tf.fill([n], 1)}),
        }
        tf.save(path / "1", session, signatures)
    return path


@contextlib.contextmanager
def running(*command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    options["env"] = child_environment() | options.get("env", {})
    with subprocess.Popen([sys.executable, *map(str, command)], start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def serving(model, *options):
    with running("-m", "tf_cffi", "serve", model, *FREE_PORTS, *options) as server:
        line = server.stdout.readline()
        ports = re.fullmatch(rf"Serving double: REST at http://{HOST}:(\d+)/\S+, gRPC at {HOST}:(\d+)\n", line)
        assert ports, line or server.stderr.read()
        server.port, server.grpc_port = map(int, ports.groups())
        yield server


def send(port, data=REQUEST):
    connection = socket.create_connection((HOST, port), PATIENCE)
    connection.sendall(data)
    return connection


def answer(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())


def predict(port, data=REQUEST):
    with send(port, data) as connection:
        return answer(connection)


def check_answers_without_a_body(port):
    for ending in (b"\r\n", b"Connection: close\r\n\r\n"):
        with send(port, b"HEAD /v1/models/double HTTP/1.1\r\nHost: a\r\n" + ending) as connection:
            assert connection.recv(12) == b"HTTP/1.1 200"
    with send(port, REQUEST.replace(BODY, b"").replace(b"Host", b"Expect: 100-continue\r\nHost")) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(BODY)
        assert answer(connection) == ANSWER


def keep_asking(connection):
    """On one connection, until the server says that an answer is its last."""
    with contextlib.closing(connection):
        while True:
            connection.request("POST", "/v1/models/double:predict", BODY)
            response = connection.getresponse()
            assert (response.status, json.load(response)) == ANSWER
            if response.will_close:
                return True


def request_for(signature, n):
    body = json.dumps({"signature_name": signature, "inputs": {"n": n}}).encode()
    return REQUEST.replace(b"Length: %d" % len(BODY), b"Length: %d" % len(body)).replace(BODY, body)


def grpc_count(channel, n, signature="count"):
    """The future of a response."""
    from tf_cffi.serving import messages

    request = messages.PredictRequest(model_spec={"name": "double", "signature_name": signature})
    request.inputs["n"].dtype, request.inputs["n"].int_val[:] = tf.int32.as_datatype_enum, [n]
    call = channel.unary_unary(
        "/tensorflow.serving.PredictionService/Predict", None, messages.PredictResponse.FromString
    )
    return call.future(request.SerializeToString(), timeout=PATIENCE)


def counted(future):
    tensor = future.result().outputs["count"]
    return [*tensor.int_val, *np.frombuffer(tensor.tensor_content, np.int32)]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) != 0


def is_closed(connection):
    with connection, contextlib.suppress(ConnectionError):
        while connection.recv(2**20):
            pass
    return True


def listening(process):
    addresses = [found.laddr for found in process.net_connections() if found.status == psutil.CONN_LISTEN]
    return {(address.ip.removeprefix("::ffff:"), address.port) for address in addresses}


@pytest.mark.parametrize("stop", ["SIGTERM", "Ctrl-C"])
def test_a_signal_lets_the_requests_in_flight_finish(model, stop):
    steps = 150_000
    with serving(model) as server, grpc.insecure_channel(f"{HOST}:{server.grpc_port}") as channel:
        check_answers_without_a_body(server.port)
        idle, half_sent = send(server.port, b""), send(server.port, REQUEST[:-5])
        slow_rest, slow_grpc = send(server.port, request_for("count", steps)), grpc_count(channel, steps)
        busy = http.client.HTTPConnection(HOST, server.port, timeout=PATIENCE)
        busy.connect()
        client = in_thread(keep_asking, busy)
        # Later requests have answers, so the earlier ones have arrived.
        assert predict(server.port) == ANSWER
        assert grpc_count(channel, 0, "absent").code() == grpc.StatusCode.FAILED_PRECONDITION
        if stop == "SIGTERM":
            server.terminate()
        else:
            os.killpg(server.pid, signal.SIGINT)
        eventually(lambda: refuses(server.port))
        with half_sent, slow_rest:
            half_sent.sendall(REQUEST[-5:])
            assert answer(half_sent) == ANSWER
            assert answer(slow_rest) == (200, {"outputs": steps})
        assert counted(slow_grpc) == [steps]
        assert is_closed(idle)
        assert client.result(PATIENCE)
        assert server.wait(PATIENCE) == 0
        assert not re.search("Traceback|ERROR", server.stderr.read())


def test_workers_share_loopback_ports_are_replaced_and_end_with_the_parent(model):
    with serving(model, "--workers", 2) as server:
        parent, ports = psutil.Process(server.pid), {(HOST, server.port), (HOST, server.grpc_port)}
        first = parent.children()
        assert [listening(worker) for worker in first] == [ports, ports]
        assert any("libtensorflow" in mapped.path for mapped in parent.memory_maps())
        assert not any("pywrap_tensorflow" in mapped.path for mapped in first[0].memory_maps())

        for worker in first:
            worker.kill()
        assert predict(server.port) == ANSWER  # it waits for a new worker
        eventually(lambda: not set(first) & set(parent.children()) and len(parent.children()) == 2)
        eventually(lambda: [listening(worker) for worker in parent.children()] == [ports, ports])
        with grpc.insecure_channel(f"{HOST}:{server.grpc_port}") as channel:
            assert counted(grpc_count(channel, 3)) == [3]

        for option, port in [("--port", server.port), ("--grpc-port", server.grpc_port)]:
            assert f"port {port} of {HOST}: Address already in use" in failure(model, option, port)

        server.kill()
        log = in_thread(server.stderr.read).result(PATIENCE)  # ends when the last worker has
        assert log.count("Starting another worker") == 2
        assert refuses(server.port) and refuses(server.grpc_port)


def test_connections_are_bounded(model):
    with serving(model, "--max-connections", 4, "--max-idle-seconds", 1) as server:
        held = [send(server.port, data) for data in (b"", REQUEST, REQUEST[:20], request_for("fill", 4_000_000))]
        assert predict(server.port) == (503, {"error": "The server has too many connections"})

        def trickle_fails():
            try:
                held[2].sendall(b"a")
            except ConnectionError:
                return True

        eventually(trickle_fails)
        [worker] = psutil.Process(server.pid).children()
        eventually(lambda: all(found.status != psutil.CONN_ESTABLISHED for found in worker.net_connections()))
        assert all(map(is_closed, held))
        assert predict(server.port) == ANSWER

        for flood in (REQUEST[:58] + b"Long: " + b"a" * 70_000, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 500):
            with send(server.port, flood) as connection:
                assert connection.recv(12) == b"HTTP/1.1 400"


def failure(model, *options, prelude=""):
    code = f"import sys\n{prelude}\nfrom tf_cffi.cli.main import main\nsys.exit(main())"
    result = run_python(code, "serve", model, *FREE_PORTS, *options, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line


def test_a_failure_to_start_is_one_line(model, tmp_path):
    assert "pip install 'tf_cffi[serve]'" in failure(model, prelude="sys.modules['uvicorn'] = None")
    assert "absent" in failure(tmp_path / "absent")
    (tmp_path / "saved_model.pb").write_bytes(b"not a model")
    assert str(tmp_path) in failure(tmp_path, "--workers", 2)


@pytest.mark.parametrize("option", ["--port=65536", "--grpc-port=-1", "--workers=0", "--timeout=nan"])
def test_a_bad_option_is_refused(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "model", option])
    assert option.partition("=")[0] in capsys.readouterr().err


def test_the_name_is_the_folders(model, monkeypatch):
    from tf_cffi.serving.service import Service

    monkeypatch.chdir(model)
    for path in (model, f"{model}/", ".", "1", model / "1" / "saved_model.pb"):
        assert Service(path).name == "double"
    assert Service(model, "other").name == "other"
    with pytest.raises(ValueError, match="cannot be named"):
        Service(model, "a/b")


def test_a_service_starts_again_after_a_failure_or_a_stop(model, tmp_path):
    from tf_cffi.serving.service import Service

    service = Service(tmp_path, "double")
    with pytest.raises((FileNotFoundError, ValueError)):
        asyncio.run(service.start())
    shutil.copytree(model / "1", tmp_path / "1")
    for _ in range(2):
        asyncio.run(service.start())
        assert service.servable("double").signature("")(x=[1.0])["y"] == [2]
        asyncio.run(service.stop())
        with pytest.raises(tf.errors.UnavailableError):
            service.servable("double")


@pytest.mark.parametrize("preload", [[], ["--preload"]], ids=["plain", "preload"])
def test_gunicorn(model, preload, tmp_path):
    pytest.importorskip("uvicorn_worker")
    with socket.create_server((HOST, 0)) as listener:
        options = ["-w", 2, "-k", "uvicorn_worker.UvicornWorker", "-b", f"fd://{listener.fileno()}", *preload]
        app, home = (
            f"tf_cffi.serving:create_app({str(model)!r})",
            {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)},
        )
        with running("-m", "gunicorn", *options, app, pass_fds=[listener.fileno()], env=os.environ | home) as server:
            assert [predict(listener.getsockname()[1]) for _ in range(10)] == [ANSWER] * 10
            mapped = psutil.Process(server.pid).memory_maps()
            assert any("libtensorflow" in region.path for region in mapped) == bool(preload)
            server.terminate()
            assert server.wait(PATIENCE) == 0


def test_a_session_after_a_fork_says_how_to_serve(model):
    code = """
        import os, sys, tf_cffi as tf
        model = tf.load(sys.argv[1])
        if os.fork() == 0:
            for use in (lambda: model(x=[1.0]), lambda: tf.load(sys.argv[1])):
                try:
                    use()
                except Exception as error:
                    print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    lines = run_python(code, model).stdout.splitlines()
    assert ["create_app" in line and "start-up hook" in line for line in lines] == [True, True]
