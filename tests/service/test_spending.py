"""The day's caps under a burst, and with an assistant whose cost varies or is unknown."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluator.setups.setup import AnswerMap, Price
from tests.support.gate import SCRIPTED, TRACE, Script, policy_for, reply
from tests.support.sweeps import query, wait_until

PRICED = SCRIPTED.model_copy(update={"price": Price(per_request=0.01)})
REPORTING = SCRIPTED.model_copy(update={"answer_map": AnswerMap(cost="usd")})
BOUNDED = REPORTING.model_copy(update={"max_request_cost": 0.04})


def diagnose(client, **body):
    return client.post("/v1/diagnose", json={"crash": TRACE} | body)


def burst(client, requests):
    with ThreadPoolExecutor(requests) as pool:
        return [one.status_code for one in pool.map(diagnose, [client] * requests)]


def slowly(answer):
    return lambda: time.sleep(0.01) or answer


def spent(db_path):
    return query(db_path, "SELECT total(cost) FROM daily_spend")[0][0]


@pytest.mark.parametrize(
    ("setup", "cap", "decisions"),
    [
        (PRICED, {"max_cost": 0.3}, 6),
        (REPORTING, {"max_cost": 0.3}, 6),
        (BOUNDED, {"max_cost": 0.3}, 3),
        (SCRIPTED, {"max_requests": 32}, 6),
    ],
)
def test_a_burst_gets_as_many_decisions_as_one_client(served, monkeypatch, setup, cap, decisions):
    answer = reply(usd=0.01) if setup.answer_map else reply()
    client, asked = served(setup, **cap), Script.play(*[slowly(answer)] * 199)
    assert sorted(burst(client, 16)) == [200] * decisions + [429] * (16 - decisions)
    assert len(asked) == 5 * decisions
    monkeypatch.setattr("evaluator.service.spending.now", lambda: "2999-01-01T00:00")
    assert [diagnose(client).status_code for _ in range(8)].count(200) == decisions


def test_failures_in_a_burst_do_not_starve_the_admitted(served, monkeypatch):
    monkeypatch.setattr("evaluator.assistants.retry.FIRST_WAIT_S", 0.01)
    client = served(SCRIPTED, max_requests=30)
    # Not a crash, since a request that happens to meet three crashes gives up.
    overloaded = {"type": "result", "is_error": True, "result": "API Error: 503 Overloaded"}
    Script.play(*[slowly(reply()), overloaded] * 5, *[slowly(reply())] * 99)
    assert burst(client, 12).count(200) == 5


def test_admitted_diagnoses_run_together(served):
    client, together = served(BOUNDED, max_cost=10), threading.Event()
    asked = Script.play(*[lambda: together.wait(60) and reply(usd=0.01)] * 99)
    with ThreadPoolExecutor(1) as pool:
        statuses = pool.submit(burst, client, 6)
        wait_until(lambda: len(asked) > 5, 30)
        together.set()
    assert statuses.result() == [200] * 6


def test_without_a_ceiling_only_the_last_request_passes_the_cap(served, db_path):
    client = served(REPORTING, max_cost=0.5)
    asked = Script.play(reply(usd=0.01), *[reply(usd=1)] * 99)
    assert set(burst(client, 4)) == {429}
    assert (len(asked), spent(db_path)) == (2, pytest.approx(1.01))


def test_failed_runs_are_billed(served, db_path, monkeypatch):
    monkeypatch.setattr("evaluator.assistants.retry.FIRST_WAIT_S", 0.01)
    failed = {"type": "result", "is_error": True, "result": "Broke", "total_cost_usd": 0.03}
    client = served(BOUNDED, max_cost=1)
    Script.play(failed, lambda: 1 / 0, *[reply(usd=0.01)] * 5)
    assert diagnose(client).json()["verdict"] == "show"
    assert spent(db_path) == pytest.approx(0.03 + 0.04 + 0.05)


def test_a_first_request_is_billed_though_its_client_gave_up(served, db_path):
    client, may_end = served(REPORTING, max_cost=1), threading.Event()
    asked = Script.play(*[lambda: may_end.wait(60) and reply(usd=0.25)] * 9)
    while not asked:
        assert diagnose(client, deadline_s=0.2).json()["verdict"] == "uncertain"
    may_end.set()
    wait_until(lambda: spent(db_path) == 0.25, 30)


def test_a_policy_does_not_bind_the_ceiling(served):
    Script.play(*[reply(usd=0.01)] * 99)
    client = served(BOUNDED, policy=policy_for(REPORTING), max_cost=1)
    assert diagnose(client).status_code == 200
