"""The routes, over real connections. The assistant is a scripted function."""

import asyncio
import json
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from evaluator import Gate
from evaluator.common.errors import InputError
from evaluator.setups.setup import AnswerMap, Price
from tests.support.gate import SCRIPTED, TRACE, Script, policy_for, reply
from tests.support.sweeps import query

JSON = {"Content-Type": "application/json"}
ANSWERED = {"crash": TRACE, "answers": [reply()] * 5}


def diagnose(client, **body):
    return client.post("/v1/diagnose", json={"crash": TRACE} | body)


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def sent_by_hand(client, head, body=b""):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port))
    usual = "HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json"
    connection.sendall(f"POST /v1/diagnose {usual}\r\n{head}\r\n\r\n".encode() + body)
    return connection


class Stalled:
    def __init__(self):
        self.begun, self.cancelled = threading.Event(), threading.Event()
        Script.play(*[self.forever] * 20)

    async def forever(self):
        try:
            self.begun.set()
            await asyncio.Event().wait()
        finally:
            self.cancelled.set()


def test_a_decision_is_the_gates_and_takes_feedback(served, driftgate, db_path):
    client = served(SCRIPTED)
    Script.play(*[reply()] * 5)
    asked, given = diagnose(client).json(), client.post("/v1/decide", json=ANSWERED).json()
    expected = Gate(setup=SCRIPTED).decide(**ANSWERED).as_json()
    for decision in (asked, given):
        assert decision | {"id": expected["id"], "decided_at": expected["decided_at"]} == expected
    schema = client.get("/openapi.json").json()
    jsonschema.validate(asked, schema | {"$ref": "#/components/schemas/Decision"})

    outcome = {"id": asked["id"], "outcome": "confirmed", "minutes": 4}
    assert client.post("/v1/feedback", json=outcome).status_code == 200
    assert client.post("/v1/feedback", json=outcome | {"id": "d-0"}).status_code == 404
    assert query(db_path, "SELECT decision_id, minutes FROM outcomes") == [(asked["id"], 4)]
    assert driftgate("feedback", given["id"], "--outcome", "refuted").status == 0
    assert metric(client, "driftgate_decisions_total", verdict="show") == 2
    assert metric(client, "driftgate_http_responses_total", status="404") == 1
    assert metric(client, "driftgate_unpriced_requests_total") == 5


def test_a_stored_crash_is_masked_and_half_an_emoji_is_survived(served, db_path):
    crash = {"trace": f"{TRACE}for ann@corp.io \ud83d", "sources": {"cart.js": "x"}}
    body = json.dumps({"crash": crash, "answers": [reply(fault_hypothesis="No \ud83d.")] * 5})
    assert served().post("/v1/decide", content=body, headers=JSON).status_code == 200
    [(stored,)] = query(db_path, "SELECT body FROM decisions")
    assert "totalFor" in json.loads(stored)["crash"]["trace"]
    assert "ann@corp.io" not in stored


@pytest.mark.parametrize("policy", [None, policy_for()])
def test_with_no_setup_to_ask_only_diagnose_is_refused(served, policy):
    client = served(policy=policy)
    assert diagnose(client).status_code == 409
    assert client.post("/v1/decide", json=ANSWERED).status_code == 200
    assert client.get("/healthz").json() == {"status": "ready", "diagnoses": False}


def test_a_wrong_setup_is_not_blamed_on_the_client(served):
    refused = diagnose(served(SCRIPTED.model_copy(update={"model": "python:json:nothing"})))
    assert (refused.status_code, "cannot use" in refused.json()["error"]) == (502, True)


def test_a_bad_request_is_told_why_and_asks_nothing(served):
    client, asked = served(SCRIPTED), Script.play()
    crash = json.dumps(TRACE)
    for body, status, cause in [
        ("", 400, "is empty"),
        ('{"crash": ', 400, "not valid JSON"),
        (b'{"crash": "\xff"}', 400, "not valid JSON"),
        (f'{{"crash": {crash}, "deadline_s": NaN}}', 400, "NaN is not"),
        ("[" * 200 + "]" * 200, 400, "nested deeper"),
        ("[" * 200_000, 400, "nested deeper"),
        (iter([b" " * 2**16] * 17), 413, "limit of 1 MB"),
        ("null", 422, "a JSON object"),
        ("{}", 422, "crash: Field required"),
        ('{"crash": 3}', 422, "crash: give its text"),
        ('{"crash": " "}', 422, "empty"),
        (f'{{"crash": {crash}, "deadline_s": -1}}', 422, "deadline_s"),
        (f'{{"crash": {crash}, "model": "cmd:true"}}', 422, "model: unknown key"),
        (f'{{"crash": {{"trace": {crash}, "screenshots": ["a.png"]}}}}', 422, "as data URLs"),
    ]:
        refused = client.post("/v1/diagnose", content=body, headers=JSON)
        assert (refused.status_code, cause in refused.json()["error"]) == (status, True), cause
    assert client.post("/v1/diagnose", data={"crash": TRACE}).status_code == 415
    assert not asked


@pytest.mark.parametrize(("length", "status"), [(10**12, b"413"), (100, b"408")])
def test_a_body_that_is_announced_is_not_waited_for(served, monkeypatch, length, status):
    monkeypatch.setattr("evaluator.service.admission.BODY_PATIENCE_S", 0.01)
    with sent_by_hand(served(), f"Content-Length: {length}") as connection:
        assert connection.recv(12).endswith(status)


def test_the_host_and_the_token_are_checked(served):
    client = served(token="open sesame")

    def status(path="/metrics", **headers):
        return client.get(path, headers=headers).status_code

    right = {"Authorization": "Bearer open sesame"}
    assert (status(**right), status("/healthz")) == (200, 200)
    assert {status(), status("/openapi.json"), status(Authorization="Bearer open")} == {401}
    assert client.post("/v1/decide", json=ANSWERED).status_code == 401
    assert {status(Host="other.test", **right), status(Origin="http://other.test", **right)} == {
        403
    }


def test_a_full_queue_refuses_and_a_client_that_leaves_cancels(served, db_path):
    client, stalled = served(SCRIPTED, queue=1), Stalled()
    body = json.dumps({"crash": TRACE}).encode()
    with sent_by_hand(client, f"Content-Length: {len(body)}", body):
        stalled.begun.wait()
        refused = diagnose(client)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "queue of 1" in refused.json()["error"]
        assert client.get("/healthz").status_code == 200
    stalled.cancelled.wait()
    assert query(db_path, "SELECT * FROM decisions") == []
    assert diagnose(client, deadline_s=0).json()["cut_short"] == "deadline"


def test_a_request_cannot_outstay_the_services_deadline(served):
    Stalled()
    decision = diagnose(served(SCRIPTED, deadline_s=0.01), deadline_s=9000).json()
    assert decision["reason"] == "Too few answers came within 0.01 s."


def test_stopping_cancels_what_does_not_finish(served, monkeypatch):
    monkeypatch.setattr("evaluator.service.server.GRACE_S", 0)
    client, stalled = served(SCRIPTED), Stalled()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(diagnose, client)
        stalled.begun.wait()
        client.server.should_exit = True
    assert (asking.result().status_code, "stopping" in asking.result().text) == (503, True)


def test_a_decision_that_cannot_be_stored_is_not_returned(served, db_path, monkeypatch):
    monkeypatch.setattr("evaluator.service.records._LOCK_PATIENCE_S", 0)
    client = served()
    with closing(sqlite3.connect(f"{db_path}.pending")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        refused = client.post("/v1/decide", json=ANSWERED)
        assert (refused.status_code, "is locked" in refused.text) == (503, True)
        assert client.get("/healthz").status_code == 503
    assert client.get("/healthz").status_code == 200


PRICED = SCRIPTED.model_copy(update={"price": Price(per_request=0.1)})
REPORTING = SCRIPTED.model_copy(update={"answer_map": AnswerMap(cost="usd")})


@pytest.mark.parametrize(
    ("setup", "cap"),
    [(SCRIPTED, {"max_requests": 7}), (PRICED, {"max_cost": 0.7}), (REPORTING, {"max_cost": 0.75})],
)
def test_a_cap_holds_under_load_and_across_restarts_until_the_next_day(
    served, monkeypatch, setup, cap
):
    answer = reply(usd=0.1) if setup.answer_map else reply()
    client, asked = served(setup, **cap), Script.play(*[answer] * 99)
    assert diagnose(client).json()["verdict"] == "show"
    with ThreadPoolExecutor(6) as pool:
        assert {one.status_code for one in pool.map(diagnose, [client] * 6)} == {429}
    restarted = served(setup, **cap)
    refused = diagnose(restarted)
    assert (refused.status_code, len(asked)) == (429, 5)
    assert "the day's cap" in refused.json()["error"]
    assert 0 < int(refused.headers["Retry-After"]) <= 86_400
    assert restarted.post("/v1/decide", json=ANSWERED).status_code == 200
    monkeypatch.setattr("evaluator.service.spending.now", lambda: "2999-01-01T00:00")
    assert diagnose(restarted).json()["verdict"] == "show"


def test_a_cap_on_cost_needs_a_cost(served):
    with pytest.raises(InputError, match="--max-cost cannot be kept"):
        served(SCRIPTED, max_cost=1)
    client, asked = served(REPORTING, max_cost=1), Script.play(*[reply()] * 99)
    assert [diagnose(client).status_code for _ in range(3)] == [502] * 3
    assert len(asked) == 1
