"""The dashboard's access control: host and origin checks, the token, and the content policy."""

import hmac
from collections.abc import Sequence
from pathlib import Path
from string import Template
from urllib.parse import parse_qs

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from evaluator.service.address import foreign_request

_CONTENT_POLICY = (
    "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
)
_LOGIN_PAGE = Template((Path(__file__).parent / "assets/login.html").read_text(encoding="utf-8"))
_FORM = "application/x-www-form-urlencoded"
_MAX_FORM_BYTES = 8192


class Guard:
    """Refuses an unknown host name, as DNS rebinding sends, and a request from another origin.

    Streamlit checks only its WebSocket, and asks an outside service for the machine's public
    address when it sees a foreign origin. Such a request never reaches it.

    With a token, a request needs it as a bearer token, or the cookie of a browser that gave it.
    """

    def __init__(self, app: ASGIApp, names: Sequence[str], token: str | None = None) -> None:
        self._app, self._names, self._token = app, names, token
        # Browsers send a cookie to every port of a host, so it must not hold the token itself.
        # It is derived from the token, so that open pages outlast a restart.
        self._session = hmac.digest((token or "").encode(), b"dashboard", "sha256").hex()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_POLICY
            await send(message)

        refusal = None if scope["type"] == "lifespan" else await self._refusal(scope, receive)
        await (refusal or self._app)(scope, receive, send_with_policy)

    async def _refusal(self, scope: Scope, receive: Receive) -> ASGIApp | None:
        connection = HTTPConnection(scope)
        foreign = foreign_request(connection.headers, self._names)
        if not foreign and self._is_signed_in(connection):
            return None
        if scope["type"] != "http":
            return WebSocketClose()
        if foreign:
            return PlainTextResponse(foreign, 403)
        return await self._sign_in(Request(scope, receive))

    def _is_signed_in(self, connection: HTTPConnection) -> bool:
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        return (
            self._token is None
            or _matches(connection.cookies.get(_cookie_name(connection), ""), self._session)
            or (scheme.lower() == "bearer" and _matches(given, self._token))
        )

    async def _sign_in(self, request: Request) -> Response:
        """The form posts to the page's own address, so a shared link survives the sign-in."""
        if request.method != "POST" or request.headers.get("content-type") != _FORM:
            return _login_page()
        if not (self._token and _matches(await _token_in_form(request), self._token)):
            return _login_page("That is not the token.")
        response = RedirectResponse(f"?{request.url.query}", 303)
        is_secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(_cookie_name(request), self._session, httponly=True, secure=is_secure)
        return response


def _cookie_name(connection: HTTPConnection) -> str:
    """Includes the port, so that two dashboards on one host do not share a cookie."""
    _, port = connection.scope.get("server") or (None, None)
    return f"driftgate-{port}"


def _matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), secret.encode())


async def _token_in_form(request: Request) -> str:
    body = b""
    while len(body) <= _MAX_FORM_BYTES:
        message = await request.receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            fields: dict[str, list[str]] = parse_qs(body.decode(errors="replace"))
            return fields.get("token", [""])[0]
    return ""


def _login_page(problem: str = "") -> Response:
    headers = {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"}
    return HTMLResponse(_LOGIN_PAGE.substitute(problem=problem), 401, headers)
