import json
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from dashboard import server
from dashboard.guard import Guard


def test_a_busy_port_is_one_clear_line(driftgate):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = driftgate("dashboard", "--port", port)
    assert result.status == 2
    assert result.err.endswith(f"Error: port {port} is in use; choose another with --port\n")


def test_a_blank_host_does_not_mean_every_interface(driftgate):
    assert "--host is blank" in driftgate("dashboard", "--host", "").err


def test_a_damaged_database_or_policy_stops_it_at_once(driftgate, db_path):
    db_path.write_text("This is not SQLite." * 100)
    assert "is damaged" in driftgate("dashboard").err
    assert "is not JSON" in driftgate("dashboard", "--policy", db_path).err


def test_it_listens_on_loopback_and_offers_no_setup_unless_told(driftgate, monkeypatch, db_path):
    served = []
    monkeypatch.setattr(server, "serve", lambda *arguments: served.append(arguments))
    driftgate("dashboard")
    driftgate("dashboard", "--host", "::1", "--allow-host", "dash.test", "--model", "cmd:true")
    (plain, *where), (told, *elsewhere) = served
    assert (plain.database, plain.setups, where) == (db_path, (), ["127.0.0.1", 8501, ()])
    assert (told.setups[0].model, elsewhere) == ("cmd:true", ["::1", 8501, ("dash.test",)])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "127.0.0.1:8501", "origin": "http://127.0.0.1:8501"}, 200),
        ({"host": "[::1]:8501"}, 200),
        ({"host": "Dash.test"}, 200),
        ({"host": "rebound.test:8501"}, 403),
        ({"host": "[broken"}, 403),
        ({"host": "127.0.0.1:8501", "origin": "http://other.test"}, 403),
        ({"host": "127.0.0.1:8501", "origin": "null"}, 403),
    ],
)
def test_the_guard_lets_in_only_its_own_names_and_origin(headers, status):
    client = TestClient(Guard(PlainTextResponse("inside"), ["dash.test"]))
    response = client.get("/", headers=headers)
    assert response.status_code == status
    assert "default-src 'self'" in response.headers["content-security-policy"]
    if status == 403:
        with pytest.raises(WebSocketDisconnect), client.websocket_connect("/", headers=headers):
            pass


def test_running_streamlit_by_hand_in_a_checkout_is_private_too():
    config = tomllib.loads((Path(__file__).parents[2] / ".streamlit/config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False


def test_streamlit_s_private_loader_still_sets_every_option(tmp_path):
    """`st.set_option` refuses these, and `st.App.run` cannot serve on a socket of ours."""
    program = (
        "import json, streamlit as st; from dashboard import server\n"
        "server.load_config_options(server._OPTIONS)\n"
        "print(json.dumps({key: st.get_option(key) for key in server._OPTIONS}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert json.loads(printed) == server._OPTIONS
