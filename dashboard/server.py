"""Serves the app. An installed copy has no `.streamlit/`, so every option is set here."""

import logging
import signal
from collections.abc import Sequence
from contextlib import suppress

import streamlit as st
import uvicorn
from starlette.middleware import Middleware
from streamlit.web.bootstrap import load_config_options

from dashboard.app import main, prepare_process
from dashboard.guard import Guard
from dashboard.launch import LaunchOptions
from evaluator.service.address import LOOPBACK_NAMES, listen, url_of
from evaluator.service.server import token_for
from evaluator.store.database import open_database

# Under `evaluator`, so that the command prints these as it does its other notices.
log = logging.getLogger("evaluator.dashboard")

_SHUTDOWN_S = 3
_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "type",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "global.disableWidgetStateDuplicationWarning": True,  # The URL sets every widget.
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 20,
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": "#1668B0",
    "theme.light.textColor": "#1D222B",
    "theme.light.secondaryBackgroundColor": "#F1F3F6",
    "theme.dark.primaryColor": "#3385CC",
    "theme.dark.textColor": "#E8EAEE",
    "theme.dark.backgroundColor": "#12151B",
    "theme.dark.secondaryBackgroundColor": "#20252E",
}


def serve(launch: LaunchOptions, host: str, port: int, allowed_hosts: Sequence[str]) -> None:
    """Run until interrupted or terminated."""
    token = token_for(host)
    if launch.database.exists():
        open_database(launch.database).close()
    else:
        log.info("There is no database at %s yet.", launch.database)
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        names = [*LOOPBACK_NAMES, host, *allowed_hosts]
        # `Guard` checks the host name of every request. Streamlit would check only the WebSocket's.
        where = {"server.address": address, "server.port": port, "server.allowedHosts": ["*"]}
        # A private function, so Streamlit's version is bounded. `App.run` takes no listener.
        load_config_options(_OPTIONS | where)
        prepare_process()

        def run() -> None:
            main(launch)

        config = uvicorn.Config(
            st.App(run, middleware=[Middleware(Guard, names, token)]),
            log_level="warning",
            timeout_graceful_shutdown=_SHUTDOWN_S,
            ws_max_size=32 * 2**20,
        )
        # Uvicorn closes on either signal and then raises it again. Both are a normal end.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(f"The dashboard is at {url_of(host, port)} (Ctrl+C ends it).", flush=True)
            uvicorn.Server(config).run([listener])
