"""The ASGI app: HTTP's routes, status codes and limits around the REST API."""

from __future__ import annotations

import asyncio
import io
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from .. import errors
from . import json_documents, rest
from .json_documents import LARGE_BYTES, TooLargeError
from .service import Service
from .timer import Timer
from .versions import Servable

Scope = MutableMapping[str, Any]
Event = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]

_log = logging.getLogger(__name__)
_JSON = (b"content-type", b"application/json")
_METRICS = (b"content-type", b"text/plain; version=0.0.4; charset=utf-8")
_MESSAGE_LENGTH = 2000  # a kernel's error can quote a whole input
_PROBE_SECONDS = 0.5  # for which /health/ready waits for a model that is loading
# TensorFlow Serving's, but for its 504 after a time-out. Any other error is a 500.
_HTTP_STATUSES = {
    errors.CANCELLED: 499,
    errors.INVALID_ARGUMENT: 400,
    errors.DEADLINE_EXCEEDED: 503,
    errors.NOT_FOUND: 404,
    errors.ALREADY_EXISTS: 409,
    errors.PERMISSION_DENIED: 403,
    errors.RESOURCE_EXHAUSTED: 429,
    errors.FAILED_PRECONDITION: 400,
    errors.ABORTED: 409,
    errors.OUT_OF_RANGE: 400,
    errors.UNIMPLEMENTED: 501,
    errors.UNAVAILABLE: 503,
    errors.UNAUTHENTICATED: 401,
}


class _Response(NamedTuple):
    status: int
    body: bytes
    headers: tuple[tuple[bytes, bytes], ...] = (_JSON,)


class _EncodingError(errors.InvalidArgumentError):
    """The body is compressed in another way than gzip."""


def create_app(path: str | os.PathLike[str], name: str | None = None, **options: Any) -> App:
    """An ASGI app with TensorFlow Serving's REST API for the model at `path`.

    The options are `limits`, `batching`, `poll_seconds` and those of `tf.load`. Each worker loads the model when it
    starts or, where the app is mounted in another, at its first request.
    """
    return App(Service(path, name, **options))


class App:
    """What `create_app` gives. A host app may await `app.service.start()` and `stop()` in its own lifespan."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._held_bytes = 0  # of the bodies that arrive or wait to be read
        self._waiting = 0  # for the reader
        # One at a time, since reading JSON takes several times its size. The thread starts with the first large body.
        self._reader = ThreadPoolExecutor(1, "tf-cffi-json")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        path, prefix = scope["path"], scope.get("root_path", "").rstrip("/")
        if prefix and path.startswith(prefix + "/"):
            path = path[len(prefix) :]
        call, method = rest.route(path), scope["method"]
        if call and (method == "POST" if call.has_body else method in ("GET", "HEAD")):
            status, body, headers = await self._answer(call, scope, receive)
        else:
            status, body, headers = await self._answer_other(call, method, path)
        length = (b"content-length", b"%d" % len(body))
        await send({"type": "http.response.start", "status": status, "headers": [*headers, length]})
        await send({"type": "http.response.body", "body": b"" if method == "HEAD" else body})

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self.service.start()
        except Exception as error:
            return await send({"type": "lifespan.startup.failed", "message": f"The model did not load: {error}"})
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self.service.stop()
        await send({"type": "lifespan.shutdown.complete"})

    async def _start(self, seconds: float) -> None:
        """A mounted app gets no lifespan events."""
        try:
            if not self.service.is_stopped:
                await asyncio.wait_for(self.service.start(), seconds)
        except asyncio.TimeoutError:
            raise errors.UnavailableError("The model is still loading") from None
        except Exception as error:
            _log.error("The model did not load: %s", error)
            raise errors.UnavailableError("The model did not load. The server's log says why") from None

    async def _answer_other(self, call: rest.Call | None, method: str, path: str) -> _Response:
        page = path.lower()
        if not call and page not in ("/health/live", "/health/ready", "/metrics", "/monitoring/prometheus/metrics"):
            if page.startswith("/v1/"):
                return _error(400, f"Malformed request: {method} {path:.200}")
            return _error(404, "There is no such route. The model's are under /v1/models/NAME")
        allowed = (b"allow", b"POST, OPTIONS" if call and call.has_body else b"GET, HEAD, OPTIONS")
        if method == "OPTIONS":
            return _Response(200, b"", (allowed,))
        if call or method not in ("GET", "HEAD"):
            return _error(405, f"Malformed request: {method} {path:.200}", allowed)
        if page.endswith("/metrics"):
            return _Response(200, self.service.metrics.page(), (_METRICS,))
        if page == "/health/ready" and not self.service.is_ready:
            try:
                await self._start(_PROBE_SECONDS)
                self.service.servable(self.service.name)
            except errors.OpError as error:
                return _error(503, error.message)
        return _Response(200, b'{"status":"ok"}')

    async def _answer(self, call: rest.Call, scope: Scope, receive: Receive) -> _Response:
        service, start, code = self.service, time.monotonic(), errors.OK
        try:
            if not service.is_ready:
                await self._start(service.limits.timeout)
            if call.has_body:
                deadline = time.monotonic() + service.limits.timeout
                servable, request = await self._take_request(call, scope, receive)
                body = await rest.run(service, servable, call.api, request, deadline - time.monotonic())
            else:
                body = json_documents.write(rest.describe(service, call))
            response = _Response(200, body)
        except errors.OpError as error:
            code, error.__traceback__ = error.error_code, None  # whose frames would keep the body, in a cycle
            message = service.versions.without_paths(error.message[:_MESSAGE_LENGTH])
            own_status = {TooLargeError: 413, _EncodingError: 415}.get(type(error))
            response = _error(own_status or _HTTP_STATUSES.get(code, 500), message)
        except MemoryError:
            code, response = errors.UNAVAILABLE, _error(503, "The server has not enough memory for this request")
        except Exception:
            _log.exception("A request for %s failed", call.api)
            code, response = errors.INTERNAL, _error(500, "The request failed. The server's log says why")
        service.metrics.record("REST", call.api, code, time.monotonic() - start)
        return response

    async def _take_request(self, call: rest.Call, scope: Scope, receive: Receive) -> tuple[Servable, rest.Request]:
        """Receives and reads the body, within the limits on size and time."""
        service, limits = self.service, self.service.limits
        declared, is_gzip = _body_headers(dict(scope["headers"]))
        self._require_room(declared, declared)
        received, size, timer = io.BytesIO(), 0, Timer(limits.timeout)
        try:
            while True:
                event = await receive()
                if event["type"] != "http.request":
                    raise errors.CancelledError("The client has gone")
                count = received.write(event.get("body", b""))
                size += count
                self._held_bytes += count
                if size != declared or size > LARGE_BYTES:
                    self._require_room(size, 0)
                if not event.get("more_body"):
                    break
            body = received.getvalue()
            servable = rest.find_servable(service, call)
            if size <= LARGE_BYTES and not is_gzip:
                return servable, rest.read_request(body, is_gzip, call.api, servable, limits)
            self._waiting += 1
            try:
                return servable, await asyncio.get_running_loop().run_in_executor(
                    self._reader, rest.read_request, body, is_gzip, call.api, servable, limits
                )
            finally:
                self._waiting -= 1
        except asyncio.CancelledError:
            timer.raise_if_expired()
            raise
        finally:
            timer.stop()
            self._held_bytes -= size

    def _require_room(self, body_bytes: int, more_bytes: int) -> None:
        limits, counters = self.service.limits, self.service.scheduler.counters
        if body_bytes > (most := min(limits.body_bytes, limits.queue_bytes)):
            raise TooLargeError(f"The body is larger than the limit of {most} bytes")
        held = self._held_bytes + counters.queued_bytes + more_bytes
        if held > limits.queue_bytes or self._waiting + counters.queued >= limits.queue_length:
            counters.refused += 1
            raise errors.UnavailableError("The server's queue is full. Try again later")


def _body_headers(headers: Mapping[bytes, bytes]) -> tuple[int, bool]:
    """The declared size, or 0, and whether the body is compressed."""
    length, encoding = headers.get(b"content-length", b""), headers.get(b"content-encoding", b"").strip().lower()
    if encoding not in (b"", b"identity", b"gzip", b"x-gzip"):
        raise _EncodingError("The only Content-Encoding that the server reads is gzip")
    return int(length[:30]) if length.isdigit() else 0, encoding.endswith(b"gzip")


def _error(status: int, message: str, *headers: tuple[bytes, bytes]) -> _Response:
    text = message.encode(errors="backslashreplace").decode()
    return _Response(status, json_documents.write({"error": text}), (_JSON, *headers))
