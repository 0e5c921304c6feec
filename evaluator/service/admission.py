"""What a request must pass before the gate sees it: its host, its token, the queue and its body."""

import asyncio
import hmac
import json
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evaluator.inputs import limits
from evaluator.inputs.rows import is_too_deep
from evaluator.service.address import LOOPBACK_NAMES, foreign_request
from evaluator.service.telemetry import Telemetry

CLIENT_LEFT = 499
BODY_PATIENCE_S = 10.0
_OPEN_PATH = "/healthz"


@dataclass(frozen=True)
class Admission:
    queue: int
    """The most requests that a route accepts at once, whether running or waiting."""
    body_megabytes: int
    host_names: tuple[str, ...] = LOOPBACK_NAMES
    token: str | None = None


def json_response(
    document: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """In ASCII, since UTF-8 cannot hold the lone surrogate that a reply may have."""
    return Response(json.dumps(document), status, headers, "application/json")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response({"error": message}, status, headers)


class AdmissionMiddleware:
    """Refuses on the headers alone, so that a flood is never read, and counts every response."""

    def __init__(self, app: ASGIApp, admission: Admission, telemetry: Telemetry) -> None:
        self._app, self._admission, self._telemetry = app, admission, telemetry
        self._queued: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route, status, started = self._telemetry.route(scope["path"]), 500, time.monotonic()

        async def send_and_record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        app = self._refusal(route, Headers(scope=scope)) or self._app
        self._count(route, app is self._app)
        try:
            await app(scope, receive, send_and_record_status)
        finally:
            self._count(route, -(app is self._app))
            self._telemetry.responded(route, status, time.monotonic() - started)

    def _count(self, route: str, change: int) -> None:
        self._queued[route] += change
        self._telemetry.queued.labels(route).set(self._queued[route])

    def _refusal(self, route: str, headers: Headers) -> Response | None:
        if foreign := foreign_request(headers, self._admission.host_names):
            return refusal(403, foreign)
        if route != _OPEN_PATH and not self._has_token(headers):
            message = "the token is missing or wrong; send Authorization: Bearer TOKEN"
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        if self._queued[route] >= self._admission.queue:
            message = f"the queue of {self._admission.queue} requests is full (see --queue)"
            return refusal(503, message, {"Retry-After": "1"})
        return None

    def _has_token(self, headers: Headers) -> bool:
        token = self._admission.token
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return token is None or (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(), token.encode())
        )


class BoundedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def bounded(request: Request) -> Response:
            return await handle(_BoundedRequest(request.scope, request.receive))

        return bounded


class _BoundedRequest(Request):
    """Its body is JSON, of a bounded size and depth, that arrives in time."""

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            media_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
            self._check_size(int(self.headers.get("content-length", 0)))
            if media_type != "application/json":
                raise HTTPException(415, "send the body with Content-Type: application/json")
            if self.headers.get("content-encoding", "identity").lower() != "identity":
                raise HTTPException(415, "send the body uncompressed, with no Content-Encoding")
            self._body = await self._read()
        return self._body

    async def _read(self) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_PATIENCE_S):
                async for chunk in self.stream():
                    body += chunk
                    self._check_size(len(body))
        except TimeoutError:
            raise HTTPException(408, f"the body took over {BODY_PATIENCE_S:g} s to come") from None
        except ClientDisconnect:
            raise HTTPException(CLIENT_LEFT, "the client left") from None
        if not body:
            raise HTTPException(400, "the body is empty; send a JSON object")
        return bytes(body)

    def _check_size(self, size: int) -> None:
        limit = self.app.state.admission.body_megabytes * limits.MEGABYTE
        if size > limit:
            cure = "send the part that matters, or raise --max-body"
            raise HTTPException(413, str(limits.too_large("the body", limit, cure)))

    async def json(self) -> Any:
        body = await self.body()
        try:
            value = json.loads(body, parse_constant=_refuse_constant)
            if body.count(b"{") + body.count(b"[") > limits.MAX_NESTING and is_too_deep(value):
                raise RecursionError
        except RecursionError:
            raise HTTPException(400, str(limits.too_deep("the body"))) from None
        except ValueError as error:
            raise HTTPException(400, f"the body is not valid JSON: {error}") from None
        if not isinstance(value, dict):
            raise HTTPException(422, "the body must be a JSON object")
        return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
