"""Serve a model to TensorFlow Serving's REST and gRPC clients, until SIGTERM or Ctrl-C."""

from __future__ import annotations

import argparse
import dataclasses
import gc
import os
import sys

from ..serving.limits import Limits
from .options import add_io_option, add_model_options, add_speed_options, load_options, positive
from .terminal import say

_LIMITS = {
    "body_bytes": "the size of a request",
    "json_depth": "the nesting of a request's JSON",
    "tensor_bytes": "the size of a request's tensors",
    "queue_length": "requests that wait or run",
    "queue_bytes": "the size of all the requests that are held",
    "timeout": "seconds for a request",
    "connections": "open connections on each port",
    "idle_seconds": "seconds that a connection may go without a request",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--name", help="what clients call the model (default: the name of its folder)")
    parser.add_argument(
        "--host", default="127.0.0.1", help="where to listen; there is no authentication (default: %(default)s)"
    )
    parser.add_argument("--port", type=_port, default=8501, help="for REST; 0 picks a free one (default: %(default)s)")
    parser.add_argument("--grpc-port", metavar="PORT", type=_port, default=8500, help="for gRPC (default: %(default)s)")
    parser.add_argument("--workers", metavar="N", type=positive(int), default=1, help="processes (default: 1)")
    parser.add_argument(
        "--threads", metavar="N", type=positive(int), help="for one op (default: the cores, divided among the workers)"
    )
    parser.add_argument(
        "--batching",
        action=argparse.BooleanOptionalAction,
        help="run concurrent requests as one (default: where the graph shows that rows are independent)",
    )
    parser.add_argument(
        "--poll-seconds",
        metavar="S",
        type=positive(float),
        default=1.0,
        help="between looks for a version (default: 1)",
    )
    add_io_option(parser)
    add_speed_options(parser)
    limits = parser.add_argument_group("limits, for each worker")
    for name, default in dataclasses.asdict(Limits()).items():
        option, meaning = f"--max-{name.replace('_', '-')}", f"{_LIMITS[name]} (default: %(default)s)"
        option = "--timeout" if name == "timeout" else option
        limits.add_argument(option, dest=name, metavar="N", type=positive(type(default)), default=default, help=meaning)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)


def execute(arguments: argparse.Namespace) -> None:
    import logging

    from ..core.native.bindings import register_ops_in_background

    register_ops_in_background()
    gc.disable()  # what the imports make lasts as long as the process
    try:
        from ..serving.app import create_app
        from ..serving.server import serve
    except ModuleNotFoundError as error:
        raise ImportError(f"Serving needs {error.name}: pip install 'tf_cffi[serve]'") from None
    finally:
        gc.enable()

    logging.basicConfig(format="%(asctime)s [%(process)d] %(levelname)s %(message)s")
    logging.getLogger("tf_cffi.serving").setLevel(logging.INFO)
    share_of_cores = max(1, len(os.sched_getaffinity(0)) // arguments.workers) if arguments.workers > 1 else None
    app = create_app(
        arguments.model,
        arguments.name,
        limits=Limits(**{name: getattr(arguments, name) for name in _LIMITS}),
        batching=arguments.batching,
        poll_seconds=arguments.poll_seconds,
        intra_op_threads=arguments.threads or share_of_cores,
        **load_options(arguments),
    )

    def announce(rest_address: str, grpc_address: str) -> None:
        name = app.service.name
        say(f"Serving {name}: REST at http://{rest_address}/v1/models/{name}, gRPC at {grpc_address}")
        sys.stdout.flush()

    serve(app, arguments.host, arguments.port, arguments.grpc_port, arguments.workers, announce)
