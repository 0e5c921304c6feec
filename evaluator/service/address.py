"""Where the service and the dashboard listen, and which requests may reach them."""

import errno
import ipaddress
import socket
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from evaluator.common.errors import InputError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def listen(host: str, port: int) -> socket.socket:
    if not host.strip():
        raise InputError("--host is blank; 0.0.0.0 listens on every interface")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} is in use; choose another with --port") from None
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Connections inherit it. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(host: str) -> bool:
    """Any other name may lead anywhere.

    >>> is_loopback("localhost"), is_loopback("::1"), is_loopback("0.0.0.0"), is_loopback("box")
    (True, True, False, False)
    """
    return ipaddress.ip_address(host).is_loopback if _is_address(host) else host == "localhost"


def foreign_request(headers: Mapping[str, str], names: Collection[str]) -> str | None:
    """Why to refuse an unknown host name, as DNS rebinding sends, or another site's request."""
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname or ""
        foreign = origin is not None and urlsplit(origin).netloc != host
    except ValueError:
        return "The Host or Origin header cannot be read."
    # Only a name can be rebound.
    if name not in map(str.lower, names) and not _is_address(name):
        return "The name in the Host header is not allowed. Start with --allow-host NAME."
    return "Requests from other sites are refused." if foreign else None


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
