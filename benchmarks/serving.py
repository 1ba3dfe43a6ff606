"""Times `tf-cffi serve` against the same HTTP stack around the official package, on loopback. It needs `wrk`.

The parts are dense, tabular, MobileNetV2, memory and overload. Name some to run only those.
"""

import argparse
import asyncio
import collections
import contextlib
import json
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networks
import numpy as np
import psutil
import uvloop
from harness import check_same, starting_environment
from peer import export_dense_model, official

HOST = "127.0.0.1"
PREDICT = "/v1/models/model:predict"
TARGETS = {"dense": 3.0, "tabular": 3.0, "MobileNetV2": 1.7}
READY_TARGET = 4.0
ROUNDS, ROUND_SECONDS = 3, 2
OVERLOAD, OVERLOAD_SECONDS = 10, 60
WORDS = [f"word{number}" for number in range(1000)]
CATEGORIES, NUMBERS = [f"category{n}" for n in range(6)], [f"number{n}" for n in range(6)]


def export_tabular_model(folder: Path) -> Path:
    """Six strings that are looked up and embedded, and six numbers, through two dense layers."""
    keras, layers = official.keras, official.keras.layers
    keras.utils.set_random_seed(0)
    inputs = {name: keras.Input([1], name=name, dtype="string") for name in CATEGORIES}
    ids = [layers.StringLookup(vocabulary=WORDS)(text) for text in inputs.values()]
    features = [layers.Flatten()(layers.Embedding(len(WORDS) + 1, 8)(column)) for column in ids]
    inputs |= {name: keras.Input([1], name=name) for name in NUMBERS}
    joined = layers.Concatenate()([*features, *(inputs[name] for name in NUMBERS)])
    output = layers.Dense(1, activation="sigmoid")(layers.Dense(64, activation="relu")(joined))
    keras.Model(inputs, output).export(str(folder / "tabular"), verbose=False)
    return folder / "tabular"


def model_and_row(name: str, folder: Path) -> tuple[Path, Any]:
    random = np.random.default_rng(0)
    if name == "dense":
        return export_dense_model(folder), random.random(784).round(4).tolist()
    if name == "tabular":
        row = {key: [random.choice(WORDS)] for key in CATEGORIES} | {key: [random.random()] for key in NUMBERS}
        return export_tabular_model(folder), row
    return networks.export(folder, name), random.uniform(-1, 1, (224, 224, 3)).round(4).tolist()


def body_of(row: Any) -> bytes:
    return json.dumps({"instances": [row]}).encode()


class Server:
    """A process that has given its first answer."""

    def __init__(self, process: psutil.Popen, port: int, body: bytes) -> None:
        self.process, self.port = process, port
        start = time.perf_counter()
        while True:
            try:
                self.predict(body)
                break
            except urllib.error.URLError as error:
                if not isinstance(error.reason, ConnectionRefusedError) or process.poll() is not None:
                    raise
                time.sleep(0.01)
        self.ready_seconds = time.perf_counter() - start

    def predict(self, body: bytes, path: str = PREDICT) -> Any:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{HOST}:{self.port}{path}", body) as response:
            return np.array(json.load(response)["predictions"])

    def megabytes(self) -> list[float]:
        """The proportional set size of the parent, and of each worker."""
        return [process.memory_full_info().pss / 1e6 for process in [self.process, *self.process.children()]]


@contextlib.contextmanager
def started(body: bytes, *command: object) -> Iterator[Server]:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    words = [sys.executable, *(str(word).replace("{port}", str(port)) for word in command)]
    environment = {"TF_CPP_MIN_LOG_LEVEL": "3"} | starting_environment()
    process = psutil.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield Server(process, port, body)
    finally:
        process.terminate()
        process.wait()


def our_command(model: Path) -> list[object]:
    return ["-m", "tf_cffi", "serve", model, "--name", "model", "--port", "{port}", "--grpc-port", 0]


def load(server: Server, path: str, body: bytes, connections: int, seconds: int) -> tuple[float, float]:
    """Requests a second, and the share of one core that the load generator took."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        print(f'wrk.method = "POST"\nwrk.body = [==[{body.decode()}]==]', file=script, flush=True)
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script.name]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        report = subprocess.check_output(["wrk", *options, f"http://{HOST}:{server.port}{path}"], text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    rate = re.search(r"Requests/sec:\s*(\S+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    while is_busy(server):  # with the requests that wrk has left behind
        pass
    return float(rate[1]), (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / seconds


def is_busy(server: Server) -> bool:
    return [server.process, *server.process.children()][-1].cpu_percent(0.05) > 30


def report(name: str, theirs: str, ours: str, gain: float, target: float, remark: str = "") -> None:
    verdict = "met" if gain >= target else "MISSED"
    print(f"{name:28}{theirs:>10}{ours:>10}{gain:7.2f}x  target {target}x {verdict}  {remark}", flush=True)


def compare(name: str, folder: Path) -> None:
    model, row = model_and_row(name, folder)
    body, connections = body_of(row), 8 if name == "MobileNetV2" else 32
    readers = ["orjson"] if isinstance(row, dict) else ["orjson", "simdjson"]
    ways = [f"/{reader}/{place}" for reader in readers for place in ("inline", "threads")]
    commands = [Path(__file__).with_name("serving_peer.py"), model, "{port}"], our_command(model)
    first_starts = []
    for command in commands:
        with started(body, *command) as server:
            first_starts.append(server.ready_seconds)
    with started(body, *commands[0]) as theirs, started(body, *commands[1]) as ours:
        for way in ways:
            check_same(theirs.predict(body, way), ours.predict(body))
        way = max(ways, key=lambda way: max(load(theirs, way, body, connections, 1)[0] for _ in range(2)))
        contestants = (theirs, way), (ours, PREDICT)
        rounds = [[load(*each, body, connections, ROUND_SECONDS) for each in contestants] for _ in range(ROUNDS)]
        lone = [load(*each, body, 1, 1)[0] for each in contestants]
    (their_rate, their_share), (our_rate, our_share) = np.median(rounds, axis=0)
    remark = (
        f"{connections} connections; official by {way[1:]}; wrk took {their_share:.0%} and {our_share:.0%} of a core"
    )
    report(
        f"{name}, requests/s", f"{their_rate:,.0f}", f"{our_rate:,.0f}", our_rate / their_rate, TARGETS[name], remark
    )
    print(f"{'  on one connection':28}{lone[0]:10,.0f}{lone[1]:10,.0f}{lone[1] / lone[0]:7.2f}x")
    slow, quick = map(min, first_starts, (theirs.ready_seconds, ours.ready_seconds))
    report("  first answer", f"{slow:.2f} s", f"{quick:.2f} s", slow / quick, READY_TARGET, "the quicker of two starts")


def memory(folder: Path) -> None:
    model, row = model_and_row("dense", folder)
    body, app = body_of(row), f"tf_cffi.serving:create_app({str(model)!r}, 'model')"
    gunicorn = ["-m", "gunicorn", "-w", 4, "-k", "uvicorn_worker.UvicornWorker", "-b", HOST + ":{port}", app]
    commands = {
        "tf-cffi serve": [*our_command(model), "--workers", 4],
        "gunicorn --preload": [*gunicorn, "--preload"],
        "gunicorn": gunicorn,
    }
    for name, command in commands.items():
        with started(body, *command) as server:
            load(server, PREDICT, body, 32, 2)
            parent, *workers = server.megabytes()
        print(
            f"memory, {name}: {statistics.mean(workers):.0f} MB for each of 4 workers, {parent:.0f} MB for the parent"
        )


def overload(folder: Path) -> None:
    """On a model that is slow enough for the load generator to send ten times what the server can answer."""
    model, rows = networks.export(folder, "encoder"), np.random.default_rng(0).integers(30522, size=(32, 128))
    loaded = official.saved_model.load(str(model))
    [expected] = loaded.signatures["serving_default"](x=rows.astype(np.int32)).values()
    bodies = [body_of(row) for row in rows.tolist()]
    with started(bodies[0], *our_command(model)) as server:
        capacity = load(server, PREDICT, bodies[0], 16, 3)[0]
        outcomes, samples, seconds = uvloop.run(flood(server, bodies, expected.numpy(), OVERLOAD * capacity))
        check_same(expected.numpy()[:1], server.predict(bodies[0]), 1e-3)
    counts = ", ".join(f"{outcomes[kind]:,} {kind}" for kind in ("right", "refused with 503", "wrong", "lost"))
    print(f"overload: it serves {capacity:.0f} requests/s, and was sent {outcomes.total() / seconds:.0f}/s: {counts}")
    print(f"  MB at every tenth second of {seconds:.0f}:", *(f"{sample:.0f}" for sample in samples))
    if outcomes["wrong"] or outcomes["lost"]:
        sys.exit("Answers were wrong or lost")


async def flood(
    server: Server, bodies: list[bytes], expected: Any, rate: float
) -> tuple[collections.Counter[str], list[float], float]:
    """An open loop: each request leaves on time, on a new connection if none is free."""
    free: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def ask(index: int) -> str:
        while free and free[-1][0].at_eof():
            free.pop()[1].close()
        try:
            reader, writer = free.pop() if free else await asyncio.open_connection(HOST, server.port)
            body = bodies[index]
            writer.write(
                f"POST {PREDICT} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            head = (await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 60)).lower()
            answer = json.loads(await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0])))
        except (OSError, EOFError, asyncio.TimeoutError):
            return "lost"
        if b"connection: close" in head:
            writer.close()
        else:
            free.append((reader, writer))
        if head.startswith(b"http/1.1 503"):
            return "refused with 503"
        is_right = "predictions" in answer and np.allclose(answer["predictions"], expected[index], 1e-3, 1e-4)
        return "right" if is_right else "wrong"

    start, requests, samples = time.perf_counter(), [], list[float]()
    for number in range(int(rate * OVERLOAD_SECONDS)):
        await asyncio.sleep(start + number / rate - time.perf_counter())
        requests.append(asyncio.ensure_future(ask(number % len(bodies))))
        if number / rate >= 10 * len(samples):
            samples.append(sum(await asyncio.to_thread(server.megabytes)))
    seconds = time.perf_counter() - start
    samples.append(sum(server.megabytes()))
    outcomes = collections.Counter(await asyncio.gather(*requests))
    for _, writer in free:
        writer.close()
    return outcomes, samples, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", default=[""])
    filters = parser.parse_args().filters
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(f"{'':28}{'official':>10}{'tf_cffi':>10}")
    with tempfile.TemporaryDirectory() as temporary:
        for name in [*TARGETS, "memory", "overload"]:
            if any(part.lower() in name.lower() for part in filters):
                if name in TARGETS:
                    compare(name, Path(temporary))
                else:
                    {"memory": memory, "overload": overload}[name](Path(temporary))


if __name__ == "__main__":
    main()
