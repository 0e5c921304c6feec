"""Keeps other sites out of the dashboard, and the dashboard's pages away from other sites."""

import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_CONTENT_POLICY = (
    "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
)


class Guard:
    """Refuses an unknown host name, as DNS rebinding sends, and a request from another origin.

    Streamlit checks only its WebSocket, and asks an outside service for the machine's public
    address when it sees a foreign origin. Such a request never reaches it.
    """

    def __init__(self, app: ASGIApp, names: Sequence[str]) -> None:
        self._app, self._names = app, {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_POLICY
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and (refusal := self._refusal(Headers(scope=scope))):
            app = PlainTextResponse(refusal, 403) if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send_with_policy)

    def _refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
            foreign = origin is not None and urlsplit(origin).netloc != host
        except ValueError:
            return "The Host or Origin header cannot be read."
        if name not in self._names and not _is_address(name):
            return "This host name is not allowed. Start the dashboard with --allow-host NAME."
        return "Requests from other sites are refused." if foreign else None


def _is_address(name: str) -> bool:
    """Only a name can be rebound."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
