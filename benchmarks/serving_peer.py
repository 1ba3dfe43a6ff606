"""What one would write around the official package: a bare ASGI app on uvicorn, with the same JSON libraries.

Usage: python serving_peer.py MODEL PORT. The path of a request picks the way, so that the fastest can be found.
"""

import asyncio
import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import orjson
import simdjson
import tensorflow
import uvicorn

from tf_cffi.serving.connections import Connection
from tf_cffi.serving.limits import Limits

model = tensorflow.saved_model.load(sys.argv[1])
signature = model.signatures["serving_default"]
specs = signature.structured_input_signature[1]
dtypes = {name: spec.dtype.as_numpy_dtype for name, spec in specs.items()}
pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))


def predict(body: bytes, is_flat: bool) -> bytes:
    if is_flat:
        [(name, spec)] = specs.items()
        document: Any = simdjson.Parser().parse(body)
        columns = {name: np.frombuffer(document["instances"].as_buffer(of_type="d")).reshape(-1, *spec.shape[1:])}
    elif isinstance((rows := orjson.loads(body)["instances"])[0], dict):
        columns = {name: [row[name] for row in rows] for name in specs}  # type: ignore[misc]
    else:
        columns = dict.fromkeys(specs, rows)
    inputs = {name: tensorflow.constant(np.asarray(column, dtypes[name])) for name, column in columns.items()}
    [output] = signature(**inputs).values()
    return orjson.dumps({"predictions": output.numpy()}, option=orjson.OPT_SERIALIZE_NUMPY)


async def app(scope: Any, receive: Any, send: Any) -> None:
    parts = [await receive()]
    while parts[-1].get("more_body"):
        parts.append(await receive())
    if parts[-1]["type"] == "http.disconnect":
        return
    body, is_flat = b"".join(part["body"] for part in parts), "simdjson" in scope["path"]
    if "threads" in scope["path"]:
        answer = await asyncio.get_running_loop().run_in_executor(pool, predict, body, is_flat)
    else:
        answer = predict(body, is_flat)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": answer})


protocol: Any = functools.partial(Connection, Limits())  # uvicorn's httptools protocol, as `tf-cffi serve` tunes it
uvicorn.run(
    app,
    host="127.0.0.1",
    port=int(sys.argv[2]),
    loop="uvloop",
    http=protocol,
    ws="none",
    lifespan="off",
    log_level="error",
    access_log=False,
    proxy_headers=False,
    server_header=False,
)
