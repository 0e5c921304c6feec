"""The command, in a process of its own."""

import json
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from evaluator.assistants.base import cost_of
from evaluator.assistants.kinds import price_of
from evaluator.setups.setup import Setup
from tests.support.gate import TRACE, reply
from tests.support.manual import CHECKOUT, blocks
from tests.support.stand_in_server import StandInServer
from tests.support.sweeps import query, spawned, wait_until


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "box.test"])
def test_beyond_loopback_it_needs_a_token(driftgate, monkeypatch, host):
    monkeypatch.setenv("DRIFTGATE_TOKEN", " ")
    refused = driftgate("serve", "--host", host)
    assert (refused.status, "set DRIFTGATE_TOKEN" in refused.err) == (2, True)
    monkeypatch.setenv("DRIFTGATE_TOKEN", "open sesame")
    assert "tests listen on loopback only" in driftgate("serve", "--host", host).err


def test_no_returned_decision_is_lost_to_a_kill(db_path):
    returned = []

    def flood(url):
        with httpx.Client(timeout=120, trust_env=False) as client, suppress(httpx.TransportError):
            while True:
                body = {"crash": TRACE, "answers": [reply()] * 5}
                returned.append(client.post(f"{url}/v1/decide", json=body).json()["id"])

    options = ("--port", 0, "--queue", 8, "--max-body", 1, "--json")
    with ThreadPoolExecutor() as pool, spawned("serve", *options) as process:
        url = json.loads(process.stdout.readline())["url"]
        too_large = httpx.post(f"{url}/v1/decide", json={"crash": "x" * 2**20}, trust_env=False)
        assert too_large.status_code == 413
        clients = [pool.submit(flood, url) for _ in range(3)]
        wait_until(lambda: len(returned) >= 20)
    assert [client.result() for client in clients] == [None] * 3
    assert set(returned) <= {one for (one,) in query(db_path, "SELECT id FROM decisions")}


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_manuals_example_is_answered_though_sigterm_comes_meanwhile(monkeypatch, db_path):
    page = (CHECKOUT / "docs/gate.md").read_text()
    [script] = [code for _, code in blocks(page) if "curl" in code]
    serve, _, curl = script.partition(" &\n")

    def terminate_once(request):
        if request.number == 1:
            process.terminate()

    with StandInServer(terminate_once) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_BASE", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "a key for the stand-in")
        patient = "from evaluator.service import server; server.GRACE_S = server.CLOSING_S = 200"
        with spawned(*shlex.split(serve)[1:], "--port", 0, "--json", prelude=patient) as process:
            url = json.loads(process.stdout.readline())["url"]
            printed = subprocess.check_output(curl.replace("127.0.0.1:8750", url), shell=True)
            assert ("Traceback" in process.communicate()[1], process.returncode) == (False, 0)
    decision = json.loads(printed)
    assert decision["verdict"] == "show"
    assert query(db_path, "SELECT id FROM decisions") == [(decision["id"],)]
    [(requests, cost)] = query(db_path, "SELECT requests, cost FROM daily_spend")
    each = cost_of(price_of(Setup(name="m", model=shlex.split(serve)[3])), 100, 50)
    assert (requests, cost) == (5, pytest.approx(5 * each))
