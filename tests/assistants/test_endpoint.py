"""The user's own assistant over HTTP. A stand-in server plays it."""

import asyncio
import json

import pytest

from evaluator.assistants.base import AskError, CrashedError, Failure
from evaluator.assistants.config import build_setup
from evaluator.assistants.kinds import create_assistant
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.prompts.build import build_prompt
from evaluator.sampler.setup_choice import SetupChoice
from tests.support.gate import TRACE
from tests.support.stand_in_server import Reset, Response, Stall, StandInServer, error, skeleton
from tests.support.sweeps import answer_count, stored_bytes, write_config, write_samples

KEY = "a-key-of-the-tests-own"


def ask(**values):
    async def once():
        try:
            return await assistant.ask(build_prompt(Sample(id="a", trace=TRACE), setup, assistant))
        finally:
            await assistant.close()

    assistant = create_assistant(setup := build_setup(values))
    return asyncio.run(once())[0]


def test_a_sweep_posts_the_sample_with_keys_and_reads_through_the_map(
    driftgate, tmp_path, db_path, monkeypatch
):
    def play(request):
        if request.number == 2:
            return Response(503, "busy", {"Retry-After": "0"})
        return Response(200, "\ufeff" + json.dumps({"result": {"why": f"No sku. {KEY}"}, "usd": 1}))

    monkeypatch.setenv("OURS", KEY)
    with StandInServer(play) as server:
        config = write_config(
            tmp_path,
            f'[[setup]]\nmodel = "{server.url}/debug"\napi_key_env = "OURS"\ntemperature = 0.5\n'
            'headers = { X-Team = "t-${OURS}" }\nlimits = { concurrency = 1 }\n'
            'categoriser = "none"\n'
            'answer_map = { fault_hypothesis = "result.why", cost = "usd" }\n',
        )
        done = driftgate("sweep", write_samples(tmp_path, 2), "--config", config, "-n", 2, "--json")
    [setup] = json.loads(done.out)["setups"]
    assert (done.status, answer_count(db_path), setup["valid"], setup["cost"]) == (0, 4, 4, 4)
    first = server.requests[0]
    assert (len(server.requests), max(one.in_flight for one in server.requests)) == (5, 1)
    assert first.body.keys() == {"id", "trace", "sources", "question", "params"}
    assert (first.path, first.body["params"]) == ("/v1/debug", {"temperature": 0.5})
    assert (first.headers["authorization"], first.headers["x-team"]) == (
        f"Bearer {KEY}",
        f"t-{KEY}",
    )
    assert KEY.encode() not in stored_bytes(db_path)


@pytest.mark.parametrize(
    ("played", "failure", "words"),
    [
        (error(401), Failure.BAD_SETUP, "key is missing or rejected"),
        (Response(404, "Not Found"), Failure.BAD_SETUP, "unknown model or endpoint"),
        (Response(405, ""), Failure.BAD_SETUP, "takes no POST"),
        (Response(307, "", {"Location": "/v2"}), Failure.BAD_SETUP, "redirects to /v2"),
        (Response(422, '{"detail": "no trace"}'), Failure.BAD_SAMPLE, "no trace"),
        (Response(429, "", {"Retry-After": "7"}), Failure.RATE_LIMITED, "rate limited"),
        (Response(500, "KeyError: sku"), CrashedError, "KeyError: sku"),
        (Response(200, " "), CrashedError, "is empty"),
        (Response(200, "x" * 4_000_001), CrashedError, "4,000,000 bytes"),
        (Reset(), CrashedError, "connection failed"),
        (Stall(2), CrashedError, "no reply within 1 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_never_an_answer(played, failure, words):
    with StandInServer(lambda _: played) as server, pytest.raises(AskError, match=words) as raised:
        ask(model=server.url, timeout_s=1 if isinstance(played, Stall) else 60)
    assert failure in (raised.value.failure, type(raised.value))
    assert len(server.requests) == 1


def test_a_login_in_the_address_is_sent_and_not_kept():
    with StandInServer(lambda _: Response(200, json.dumps(skeleton()))) as server:
        address = server.url.replace("//", "//me:secret@")
        assert json.loads(ask(model=address).text) == skeleton()
    assert server.requests[0].headers["authorization"] == "Basic bWU6c2VjcmV0"
    assert "secret" not in build_setup({"model": address}).model_dump_json()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"model": "http://"}, "model: write a whole address"),
        ({"model": "http://127.0.0.1:port/a"}, "model: write a whole address"),
        ({"model": "http://127.0.0.1/a?token=abc"}, "model holds a key"),
        ({"model": "http://127.0.0.1/a", "api_base": "http://127.0.0.1"}, "its address already"),
    ],
)
def test_a_wrong_address_is_refused_before_any_request(values, words):
    with pytest.raises(InputError, match=words):
        build_setup(values)


def test_a_key_goes_to_one_host_only():
    models = ("http://127.0.0.1:1/a", "http://127.0.0.1:1/b", "http://127.0.0.1:2/a", "openai/x")
    setups = SetupChoice(models, api_key_env="OURS", judge="openai/y").resolve()
    assert [one.api_key_env for one in setups] == ["OURS", "OURS", None, None]
    assert setups[0].judge.api_key_env is None
