"""Repeats are independent, and of one model: replays, hosts, params, schema and context."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from evaluator import Gate
from evaluator.assistants import hosted
from evaluator.assistants.config import build_setup
from evaluator.assistants.model_list import ModelFacts
from evaluator.common.errors import InputError
from tests.support.stand_in_server import Completion, Response, error, skeleton
from tests.support.sweeps import query, write_samples

TRACE = "TypeError: no sku\n    at totalFor (cart.js:14:22)"
HIT = {"X-OpenRouter-Cache-Status": "HIT"}
REPLAYS = {
    "OpenRouter's": Completion(skeleton(), usage=(0, 0), headers=HIT),
    "a header alone": Completion(skeleton(), headers={"cf-aig-cache-status": "HIT"}),
    "no tokens alone": Completion(skeleton(), usage=(0, 0)),
    "the same id": Completion(skeleton(), response_id="first"),
}


def caching(replay):
    first = Completion(skeleton(), response_id="first")
    return lambda request: first if request.number == 1 else replay


@pytest.mark.parametrize("replay", REPLAYS.values(), ids=REPLAYS)
def test_a_replayed_answer_is_not_a_vote(sweep, serve, replay):
    result = sweep(*serve(caching(replay)).options(), "--json", samples=1, n=5)
    [cell] = result.json["cells"]
    assert (cell["valid"], cell["invalid"], cell["cached_replies"]) == (1, {"replayed": 4}, 4)
    assert cell["pattern"] != "stable"
    assert "response cache" in result.err
    decision = Gate("openai/x", api_base=serve(caching(replay)).url).diagnose(TRACE)
    assert (decision.verdict, decision.diagnosis) == ("uncertain", None)
    assert "replayed" in decision.reason


def test_the_same_words_from_requests_of_their_own_are_votes(serve):
    miss = Completion(skeleton(), headers={"X-OpenRouter-Cache-Status": "MISS"})
    assert Gate("openai/x", api_base=serve(lambda _: miss).url).diagnose(TRACE).verdict == "show"


def test_a_server_that_counts_no_tokens_is_no_cache(sweep, serve):
    server = serve(lambda r: Completion(skeleton(confidence=r.number / 10), usage=(0, 0)))
    assert sweep(*server.options(), "--json", samples=1).json["cells"][0]["valid"] == 4


@pytest.mark.parametrize(("hosts", "mixed"), [("AABBBBBB", 1), ("AAAABBBB", 0)])
def test_openrouter_s_hosts(sweep, serve, monkeypatch, hosts, mixed):
    monkeypatch.setenv("OPENROUTER_API_KEY", "a key")
    server = serve(lambda r: Completion(skeleton(), fields={"provider": hosts[r.number - 1]}))
    result = sweep(*server.options("openrouter/a/b"), "--json", "--concurrency", 1, samples=2)
    assert server.requests[0].body["provider"] == {"require_parameters": True}
    assert server.requests[0].headers["x-openrouter-cache"] == "false"
    [setup] = result.json["setups"]
    assert (setup["hosts"], setup["mixed_host_cells"]) == (["A", "B"], mixed)
    assert ("Several hosts" in result.err) == bool(mixed)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"params": {"extra_body": {"options": {"seed": 1}}}}, "params.extra_body.options.seed"),
        ({"params": {"extra_body": {"random_seed": 1}}}, "random_seed"),
        ({"params": {"extra_body": {"generationConfig": {"candidateCount": 2}}}}, "candidateCount"),
        ({"params": {"extra_body": {"models": ["a", "b"]}}}, "models"),
        ({"params": {"extra_body": {"fallbacks": ["b"]}}}, "fallbacks"),
        ({"params": {"extra_body": {"model": "b"}}}, "model"),
        ({"params": {"extra_body": {"cache": {"ttl": 60}}}}, "cache"),
        ({"params": {"extra_body": '{"seed": 1}'}}, "extra_body"),
        ({"params": {"route": "fallback"}}, "route"),
        ({"headers": {"X-OpenRouter-Cache": "true"}}, "headers.X-OpenRouter-Cache"),
        ({"headers": {"Helicone-Cache-Enabled": "true"}}, "Helicone"),
        ({"headers": {"cf-aig-cache-ttl": "3600"}}, "cf-aig"),
        ({"headers": {"x-portkey-config": '{"cache": {"mode": "simple"}}'}}, "portkey"),
    ],
)
def test_what_would_spoil_the_repeats_is_refused(values, named):
    with pytest.raises(InputError, match=re.escape(named)):
        build_setup({"model": "openai/x"} | values)


def test_what_turns_a_cache_off_or_caches_only_prompts_is_allowed():
    headers = {
        "X-OpenRouter-Cache": "false",
        "Cache-Control": "no-cache",
        "cf-aig-skip-cache": "true",
        "anthropic-beta": "prompt-caching-2024-07-31",
    }
    body = {"cache": {"no-cache": True}, "cache_prompt": True, "metadata": {"seed": "a tag"}}
    setup = build_setup({"model": "openai/x", "headers": headers, "params": {"extra_body": body}})
    assert (setup.headers, setup.params["extra_body"]) == (headers, body)


def test_one_unrelated_400_does_not_drop_the_schema(sweep, serve):
    server = serve(lambda request: error(400, "Bad.") if request.number == 1 else None)
    result = sweep(*server.options())
    assert (result.status, all(request.schema for request in server.requests)) == (0, True)
    assert "not enforced" not in result.out


def test_the_report_says_that_the_schema_was_dropped(sweep, serve):
    refusal = error(400, "Unknown field: response_format or tools.")
    server = serve(lambda r: refusal if r.body.keys() - {"model", "messages"} else None)
    assert "The schema was not enforced" in sweep(*server.options()).out


def ollama(done_reason="stop", text=None):
    def respond(request):
        if request.path.endswith("/show"):
            return Response(200, "{}")
        said = text or json.dumps(skeleton())
        body = {"model": "m", "response": said, "message": {"role": "assistant", "content": said}}
        counts = {"prompt_eval_count": 100, "eval_count": 50}
        return Response(200, json.dumps(body | counts | {"done": True, "done_reason": done_reason}))

    return respond


@pytest.mark.parametrize("route", ["ollama", "ollama_chat"])
def test_ollama_s_truncation_is_reported_as_that(sweep, serve, route):
    server = serve(ollama("length", '{"fault_hypothesis": "The'))
    model = ("--model", f"{route}/m", "--api-base", server.url.removesuffix("/v1"))
    assert sweep(*model, "--json", samples=1).json["cells"][0]["invalid"] == {"truncated": 4}


def test_a_log_of_ids_and_times_fits_ollama_s_context(sweep, serve, tmp_path):
    lines = "".join(f"12:{n % 60:02}:07.{n:03} id={n * 7919**3:x}\n" for n in range(600))
    samples = write_samples(tmp_path, 1, trace=f"{lines}{TRACE}")
    server = serve(ollama())
    model = ("--model", "ollama_chat/m", "--api-base", server.url.removesuffix("/v1"))
    assert sweep(*model, "--json", samples=samples, n=1).json["cells"][0]["trimmed"]
    [request] = (one for one in server.requests if one.path.endswith("/chat"))
    assert (request.body["options"]["num_ctx"], request.body["truncate"]) == (8192, False)
    # As Qwen's and Gemma's tokenizers do, this spends a token on each digit and each mark.
    assert len(re.findall(r"[A-Za-z]+|\S", request.text)) < 8192 - 1024


@pytest.mark.parametrize(("days", "words"), [(-1, "was retired"), (30, "retires"), (400, None)])
def test_warns_of_a_model_s_retirement(sweep, serve, monkeypatch, db_path, days, words):
    day = datetime.now(UTC).date() + timedelta(days)
    monkeypatch.setattr(hosted, "model_facts", lambda _: ModelFacts(retires=day, successor="next"))
    result = sweep(*serve().options(), samples=1, n=1)
    assert (f"{words} on {day}. Its successor is next" in result.err) == bool(words)
    assert (str(day) in result.err, len(query(db_path, "SELECT * FROM answers"))) == (
        bool(words),
        1,
    )
