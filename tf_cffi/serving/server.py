"""The server of `tf-cffi serve`: both ports, in worker processes that are forked before the model loads."""

from __future__ import annotations

import asyncio
import functools
import math
import resource
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
import uvloop

from .app import App
from .connections import Connection, drop_stalled
from .grpc_service import start_grpc
from .workers import Workers

_BACKLOG = 4096


def serve(app: App, host: str, port: int, grpc_port: int, workers: int, on_ready: Callable[[str, str], None]) -> None:
    """Serves until SIGTERM or Ctrl-C. `on_ready` is given the addresses of REST and gRPC."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with _bind(host, grpc_port, "--grpc-port") as grpc_socket:
        # gRPC takes no socket, so each worker binds its own beside this one, which keeps other servers off the port.
        grpc_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
        grpc_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
        with _bind(host, port, "--port") as rest_socket:
            grace = app.service.limits.timeout + 1  # to send the last answer

            def work(report_ready: Callable[[], None]) -> None:
                uvloop.run(_Worker(app, grpc_socket.getsockname()[:2], grace, report_ready).load_and_serve(rest_socket))

            announce = functools.partial(on_ready, _address(rest_socket), _address(grpc_socket))
            Workers(work, workers, grace + 1).run(announce, on_stop=rest_socket.close)


def _bind(host: str, port: int, option: str) -> socket.socket:
    bound = None
    try:
        addresses = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(addresses, key=lambda found: found[0])  # IPv4, if the name has both
        bound = socket.socket(family, kind, protocol)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        bound.bind(address)
    except OSError as error:
        if bound is not None:
            bound.close()
        raise OSError(f"Cannot listen on port {port} of {host}: {error.strerror}. See --host and {option}") from None
    return bound


def _address(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class _Worker(uvicorn.Server):
    """uvicorn's server, with gRPC on the same event loop."""

    def __init__(self, app: App, grpc_address: tuple[str, int], grace: float, on_ready: Callable[[], None]) -> None:
        self._service, self._grpc_address, self._grace, self._on_ready = app.service, grpc_address, grace, on_ready
        protocol: Any = functools.partial(Connection, app.service.limits)
        config = uvicorn.Config(
            app,
            http=protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=math.ceil(app.service.limits.idle_seconds),
            timeout_graceful_shutdown=math.ceil(grace),
        )
        super().__init__(config)

    async def load_and_serve(self, rest_socket: socket.socket) -> None:
        await self._service.start()  # until `serve` takes the signals, they end the process at once
        await self.serve([rest_socket])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._grpc = await start_grpc(self._service, *self._grpc_address, shares_port=True)
        await super().startup(sockets)
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % 5 == 0:
            connections: Any = self.server_state.connections
            drop_stalled(connections, self._service.limits)
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: object) -> None:
        self.should_exit = True  # what a second signal means is for the parent to say

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(super().shutdown(sockets), self._grpc.stop(self._grace))
        await self._service.stop()
