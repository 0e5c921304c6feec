"""Keeps other sites out of the dashboard, and the dashboard's pages away from other sites."""

from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from evaluator.service.address import foreign_request

_CONTENT_POLICY = (
    "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
)


class Guard:
    """Refuses an unknown host name, as DNS rebinding sends, and a request from another origin.

    Streamlit checks only its WebSocket, and asks an outside service for the machine's public
    address when it sees a foreign origin. Such a request never reaches it.
    """

    def __init__(self, app: ASGIApp, names: Sequence[str]) -> None:
        self._app, self._names = app, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_POLICY
            await send(message)

        app = self._app
        is_request = scope["type"] != "lifespan"
        if is_request and (refusal := foreign_request(Headers(scope=scope), self._names)):
            app = PlainTextResponse(refusal, 403) if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send_with_policy)
