"""A real Dask cluster on 127.0.0.1."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.stand_in_server import error, skeleton
from tests.support.sweeps import cell_sizes, query, script_model, stored_bytes, wait_until

pytest.importorskip("distributed")

WORKERS_KEY = "worker-0123456789abcdef"
ANSWERS = "print(json.dumps(answer))"


@contextlib.contextmanager
def dask(role, folder, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *map(str, arguments)]
    environment = os.environ | {"ONLY_ON_WORKERS": WORKERS_KEY}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as node:
        try:
            yield node
        finally:
            node.kill()


class Cluster:
    def __init__(self, folder, nodes):
        self._folder, self._nodes = folder, nodes
        note = folder / "scheduler.json"
        nodes.enter_context(dask("scheduler", folder, "--port", 0, "--scheduler-file", note))
        wait_until(lambda: note.exists() and note.read_text().rstrip().endswith("}"))
        self.address = json.loads(note.read_text())["address"]

    def add_worker(self):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            before = len(client.nthreads())
            options = (
                self.address,
                "--nthreads",
                2,
                "--no-nanny",
                "--local-directory",
                self._folder,
            )
            worker = self._nodes.enter_context(dask("worker", self._folder, *options))
            client.wait_for_workers(before + 1, timeout=120)
        return worker


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as nodes:
        started = Cluster(tmp_path_factory.mktemp("cluster"), nodes)
        started.add_worker()
        yield started


def test_a_key_written_into_a_header_stays_off_the_cluster(cluster, sweep, serve, tmp_path):
    server, config = serve(), tmp_path / "setups.toml"
    table = f'[[setup]]\nmodel = "openai/m"\napi_base = "{server.url}"\n'
    options = ("--config", config, "--cluster", cluster.address)
    config.write_text(table + 'headers = { X-Gateway = "0a1b2c3d4e5f" }')
    refused = sweep(*options, samples=1, n=2)
    assert (refused.status, server.count) == (2, 0)
    assert "the header X-Gateway may hold a key" in refused.err
    config.write_text(table + 'headers = { X-Gateway = "${ONLY_ON_WORKERS}" }')
    assert sweep(*options, samples=1, n=2).status == 0
    assert server.requests[0].headers["x-gateway"] == WORKERS_KEY


def test_gives_the_same_results_budget_and_resume(cluster, sweep, tmp_path, db_path):
    model = ("--model", script_model(tmp_path, ANSWERS), "--json")
    here = sweep(*model, name="here").json
    there = (*model, "--cluster", cluster.address)
    assert sweep(*there, "--max-requests", 7).json["requests_sent"] == 7
    resumed = sweep(*there)
    assert (resumed.status, resumed.json["requests_sent"]) == (0, 5)
    for one, other in zip(here["cells"], resumed.json["cells"], strict=True):
        assert one | {"latency_s": 0} == other | {"latency_s": 0}


def test_survives_a_worker_killed_midway(cluster, sweep, tmp_path, db_path):
    victim, runs = cluster.add_worker(), tmp_path / "runs"
    body = (
        f"open({str(runs)!r}, 'a').write('.')\ntime.sleep(0.1)\n"
        f"if os.path.getsize({str(runs)!r}) > 8 and sys.argv[1] == '{victim.pid}':\n"
        f"    os.kill({victim.pid}, {signal.SIGKILL:d})\n{ANSWERS}"
    )
    model = script_model(tmp_path, body) + " $PPID"
    result = sweep("--model", model, "--cluster", cluster.address, samples=4, n=10)
    assert (result.status, victim.poll()) == (0, -signal.SIGKILL)
    assert list(cell_sizes(db_path).values()) == [10] * 4
    [(counted,)] = query(db_path, "SELECT requests FROM setups")
    assert 40 < len(runs.read_text()) <= counted <= 44


def test_a_worker_uses_its_own_key_and_the_mode_is_found_once(cluster, sweep, serve, db_path):
    refusal = error(400, "response_format is not supported")
    server = serve(lambda r: refusal if "response_format" in r.body else None, key=WORKERS_KEY)
    options = (*server.options(), "--api-key-env", "ONLY_ON_WORKERS")
    assert (sweep(*options, "--cluster", cluster.address).status, server.count) == (0, 13)
    assert WORKERS_KEY.encode() not in stored_bytes(db_path)


def test_a_worker_s_error_keeps_its_meaning(cluster, sweep):
    result = sweep("--model", "cmd:./no-such-assistant", "--cluster", cluster.address)
    assert (result.status, "not found" in result.err) == (2, True)


def test_checks_run_on_the_workers(cluster, sweep, tmp_path, program, monkeypatch):
    monkeypatch.setattr("evaluator.sampler.executors.run_step", None)
    answer = skeleton(fault_location="main.py:3", verification_code="assert amount > 0")
    model = script_model(tmp_path, f"print(json.dumps({answer!r}))")
    options = ("--model", model, "--run-checks", "--cluster", cluster.address, "--json")
    assert sweep(*options, samples=program).json["cells"][0]["runs"] == {"discriminates": 4}


def test_a_cluster_that_loses_every_worker_ends_with_work_left(sweep, tmp_path):
    with contextlib.ExitStack() as nodes:
        lonely = Cluster(tmp_path, nodes)
        options = ("--cluster", lonely.address, "--patience", 1)
        assert "has no worker" in sweep("--model", "cmd:true", *options).err
        model = f"cmd:kill -9 {lonely.add_worker().pid}"
        result = sweep("--model", model, *options, name=None)
    assert result.status == 3
    assert "no worker for 1 s" in result.err


def test_an_address_with_no_scheduler(sweep, monkeypatch):
    monkeypatch.setattr("evaluator.sampler.executors._CONNECT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = sweep("--model", "cmd:true", "--cluster", address)
    assert (result.status, "no Dask scheduler answers" in result.err) == (2, True)
