"""The library's entry points can name the variable that holds an endpoint's key."""

import evaluator
from tests.support.gate import TRACE
from tests.support.stand_in_server import StandInServer
from tests.support.sweeps import write_samples

KEY = "key-0123456789abcdef"


def test_the_gate_and_a_sweep_send_the_named_key(monkeypatch, tmp_path, db_path):
    monkeypatch.setenv("TEAM_KEY", KEY)
    with StandInServer(key=KEY) as server:
        asking = {"model": "openai/x", "api_base": server.url, "api_key_env": "TEAM_KEY"}
        evaluator.run_sweep(write_samples(tmp_path, 1), repeats=1, db=db_path, **asking)
        assert evaluator.Gate(**asking).diagnose(TRACE).cut_short is None
    assert {one.headers["authorization"] for one in server.requests} == {f"Bearer {KEY}"}
