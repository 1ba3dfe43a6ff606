"""Bounds what uvicorn leaves open: the number of connections, their patience, and the size of a request's head."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .limits import Limits

HEAD_BYTES = 64 * 2**10
PIPELINED_REQUESTS = 128
_CROWDED_IDLE_SECONDS = 2.0
_LAST_REQUEST_SECONDS = 0.25


class _WholeAnswers:
    """A transport that sends a success's head with its body. A second packet would cost a small request an eighth."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head or not data.startswith(b"HTTP/1.1 200 "):
            head, self._head = self._head, b""
            self._transport.write(head + data)
        else:
            self._head = data

    def flush(self) -> None:
        if self._head:  # the answer to HEAD has no body
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Connection(HttpToolsProtocol):
    def __init__(self, limits: Limits, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self.limits = limits
        self.since = time.monotonic()  # of the last whole head or answer, so that a trickle of bytes gains no time
        self._head_bytes = 0
        self._is_ending = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = self._answers = _WholeAnswers(transport)  # type: ignore[assignment]
        if len(self.connections) > 2 * self.limits.connections:
            transport.abort()
        elif len(self.connections) > self.limits.connections:
            self.app = _refuse

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= PIPELINED_REQUESTS:
            raise httptools.HttpParserError("Too many requests are pipelined")
        self.since, self._head_bytes = time.monotonic(), 0
        super().on_headers_complete()
        if self._is_ending:
            super().shutdown()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._answers.flush()
        self.since = time.monotonic()
        super().on_response_complete()

    def shutdown(self) -> None:
        """A connection that looks idle may have a request on its way, which is answered as its last."""
        self._is_ending = True
        self.loop.call_later(_LAST_REQUEST_SECONDS, super().shutdown)


async def _refuse(scope: object, receive: Any, send: Any) -> None:
    while (await receive()).get("more_body"):  # closing with unread bytes would reset the connection, answer and all
        pass
    body = b'{"error": "The server has too many connections"}'
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(body)),
        (b"connection", b"close"),
    ]
    await send({"type": "http.response.start", "status": 503, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def drop_stalled(connections: Iterable[Connection], limits: Limits) -> None:
    """Ends the connections whose clients are silent, or too slow to send a head or to read an answer."""
    newest_first = sorted(connections, key=lambda connection: -connection.since)
    is_crowded = len(newest_first) >= limits.connections
    now, unread_bytes = time.monotonic(), 0
    for connection in newest_first:
        unread = connection.transport.get_write_buffer_size()
        allowed = limits.idle_seconds
        if connection.app is not _refuse and connection.cycle and not connection.cycle.response_complete:
            allowed += limits.timeout  # which the app enforces
        elif unread_bytes > limits.queue_bytes if unread else is_crowded:
            allowed = min(allowed, _CROWDED_IDLE_SECONDS)
        if now - connection.since > allowed:
            connection.transport.abort()
        unread_bytes += unread
