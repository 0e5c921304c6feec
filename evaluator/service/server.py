"""Runs the service until a signal ends it."""

import asyncio
import os
import signal
import socket

import uvicorn

from evaluator.common.errors import InputError
from evaluator.sampler.interrupts import ending_signals
from evaluator.service.address import is_loopback
from evaluator.service.admission import Admission
from evaluator.service.app import Service, create_app

TOKEN_VARIABLE = "DRIFTGATE_TOKEN"
GRACE_S = 5.0
"""How long diagnoses in flight get to finish after a signal. Docker kills after 10 s."""
CLOSING_S = 8


def token_for(host: str) -> str | None:
    """The bearer token. Raises InputError if `host` is not loopback and there is none."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and host.strip() and not is_loopback(host):  # `listen` refuses a blank one.
        raise InputError(
            f"on {host!r}, others could read and spend; set {TOKEN_VARIABLE} to a long random "
            "secret, which clients then send as a bearer token, or type into the dashboard"
        )
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} holds a character that no header can; copy it again")
    return token or None


class Server(uvicorn.Server):
    def __init__(self, service: Service, admission: Admission) -> None:
        config = uvicorn.Config(
            create_app(service, admission),
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=CLOSING_S,
        )
        super().__init__(config)
        self._service = service

    def catch_signals(self) -> None:
        """Uvicorn raises its signal again once it has closed, which must then do nothing more."""
        for number in ending_signals():
            signal.signal(number, self.handle_exit)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(GRACE_S, self._service.stopping.set)
        await super().shutdown(sockets)
