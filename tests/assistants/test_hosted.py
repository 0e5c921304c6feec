"""What litellm really sends, and what is kept of it."""

import base64
import json

import pytest

from evaluator.assistants.litellm_library import load_litellm
from evaluator.version import VERSION
from tests.support.stand_in_server import Completion, Response, error, skeleton, varied_reply
from tests.support.sweeps import query, sample_of, stored_bytes, write_config, write_samples

PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
KEY_A, KEY_B = "alpha-0123456789abcdef", "bravo-0123456789abcdef"


def provenances(db_path):
    return [json.loads(body) for (body,) in query(db_path, "SELECT body FROM provenances")]


def mode_of(request):
    if "tools" in request.body:
        return "tool_call"
    return request.body.get("response_format", {}).get("type", "prompt")


def accepting(*modes):
    refusal = error(400, "This response_format or tools value is not supported.")
    return lambda request: None if mode_of(request) in modes else refusal


def test_each_setup_has_its_own_endpoint_key_and_parameters(
    sweep, serve, tmp_path, db_path, monkeypatch
):
    monkeypatch.setenv("FIRST", KEY_A)
    monkeypatch.setenv("SECOND", KEY_B)
    first, second = serve(key=KEY_A), serve(key=KEY_B)
    config = write_config(
        tmp_path,
        f'[[setup]]\nmodel = "openai/a"\napi_base = "{first.url}"\napi_key_env = "FIRST"\n'
        "max_tokens = 77\nparams = { top_p = 0.5, top_k = 3 }\n"
        f'[[setup]]\nmodel = "openai/b"\napi_base = "{second.url}"\n'
        'headers = { Authorization = "Bearer ${SECOND}", X-Team = "search" }\n',
    )
    result = sweep("--config", config)
    assert (result.status, first.count, second.count) == (0, 12, 12)
    assert {"max_tokens": 77, "top_p": 0.5, "top_k": 3}.items() <= first.requests[0].body.items()
    assert second.requests[0].body.keys() == {"model", "messages", "response_format"}
    assert (second.requests[0].headers["x-team"], "x-team" in first.requests[0].headers) == (
        "search",
        False,
    )
    sent = {one["endpoint"]: one["params_sent"] for one in provenances(db_path)}
    assert (sent[first.url]["top_k"], "max_tokens" in sent[second.url]) == (3, False)
    assert b"0123456789abcdef" not in stored_bytes(db_path) + (result.out + result.err).encode()


def test_repeats_are_the_same_request_with_no_seed_history_or_truth(sweep, serve, tmp_path):
    server = serve()
    sweep(*server.options(), samples=write_samples(tmp_path, 1, truth={"locations": ["hid.js:9"]}))
    [body] = {json.dumps(request.body) for request in server.requests}
    assert not {"seed", "n", "temperature"} & json.loads(body).keys()
    assert "hid.js" not in body


def test_an_answer_is_stored_with_what_the_provider_said_of_it(sweep, serve, db_path):
    reply = Completion(skeleton(), "eos_token", "id-1", "gpt-4o-2030", usage=(1000, 100))
    sweep(*serve(lambda _: reply).options("openai/gpt-4o"), "--temperature", 0, samples=1, n=1)
    columns = "text, finish_reason, input_tokens, output_tokens, cost, response_id, latency_s > 0"
    assert query(db_path, f"SELECT {columns} FROM answers") == [
        (json.dumps(skeleton()), "eos_token", 1000, 100, pytest.approx(0.0035), "id-1", 1)
    ]
    [provenance] = provenances(db_path)
    assert provenance["model_version"] == "gpt-4o-2030"
    assert provenance["params_sent"]["temperature"] == 0
    assert query(db_path, "SELECT product_version FROM provenances") == [(VERSION,)]


def test_another_provider_s_protocol(sweep, serve, db_path, monkeypatch):
    def as_anthropic(request):
        content = [{"type": "text", "text": json.dumps(skeleton())}]
        usage = {"input_tokens": 9, "output_tokens": 4}
        message = {"id": "m", "model": "c-1", "content": content, "usage": usage}
        return Response(
            200, json.dumps(message | {"role": "assistant", "stop_reason": "max_tokens"})
        )

    monkeypatch.setenv("OTHER", KEY_A)
    server = serve(as_anthropic)
    endpoint = ("--api-base", server.url.removesuffix("/v1"), "--api-key-env", "OTHER")
    model = ("--model", "anthropic/claude-sonnet-4-5", "--temperature", 0.5)
    assert sweep(*model, *endpoint, samples=1, n=1).status == 0
    assert server.requests[0].headers["x-api-key"] == KEY_A
    assert query(db_path, "SELECT finish_reason, input_tokens FROM answers") == [("length", 9)]
    assert provenances(db_path)[0]["params_sent"]["temperature"] == 0.5
    assert "no sku" not in json.dumps(provenances(db_path))


def test_a_refusal_is_an_invalid_answer(sweep, serve):
    server = serve(lambda _: Completion(None, refusal="I cannot help with that."))
    report = sweep(*server.options(), "--json", samples=1).json
    assert (report["cells"][0]["invalid"], server.count) == ({"refused": 4}, 4)


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "MINE"])
def test_a_key_that_the_provider_repeats_is_masked(sweep, serve, db_path, monkeypatch, variable):
    server = serve(key=KEY_A)
    monkeypatch.setenv(variable, KEY_B)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    naming = ("--api-key-env", variable) if variable == "MINE" else ()
    result = sweep(*server.options(), *naming, "--json")
    assert (result.status, server.count) == (2, 1)
    assert "provided: [key]" in result.err
    assert KEY_B.encode() not in stored_bytes(db_path) + (result.out + result.err).encode()


def test_a_login_in_the_address_is_sent_but_not_kept(sweep, serve, db_path):
    server = serve()
    url = server.url.replace("//", "//me:hunter2pass@")
    result = sweep("--model", "openai/x", "--api-base", url, "--max-requests", 2)
    login = base64.b64encode(b"me:hunter2pass").decode()
    assert server.requests[0].headers["authorization"] == f"Basic {login}"
    everything = stored_bytes(db_path) + (result.out + result.err).encode()
    assert b"hunter2pass" not in everything
    assert login.encode() not in everything


def test_a_missing_key_is_named_before_any_request(sweep, serve):
    server = serve()
    result = sweep(*server.options(), "--api-key-env", "NOT_SET_ANYWHERE")
    assert (result.status, server.count) == (2, 0)
    assert "NOT_SET_ANYWHERE is not set" in result.err


@pytest.mark.parametrize(
    ("mode", "refusals"), [("json_schema", 0), ("tool_call", 1), ("json_object", 2), ("prompt", 3)]
)
def test_the_schema_mode_is_found_once_and_kept(sweep, serve, db_path, mode, refusals):
    server = serve(accepting(mode))
    report = sweep(*server.options(), "--json", samples=1).json
    assert (report["cells"][0]["valid"], server.count) == (4, 4 + refusals)
    server.respond = lambda _: None
    sweep(*server.options(), samples=2)
    assert {mode_of(request) for request in server.requests[refusals:]} == {mode}
    assert [one["schema_mode"] for one in provenances(db_path)] == [mode]


def test_a_mode_that_is_refused_later_stops_the_setup_rather_than_mix(sweep, serve):
    server = serve()
    sweep(*server.options(), n=2)
    server.respond = accepting("prompt")
    result = sweep(*server.options(), n=4)
    assert (result.status, server.count) == (2, 7)
    assert "two modes" in result.err


def test_a_refusal_that_names_no_cause_is_tried_without_a_schema(sweep, serve):
    server = serve(lambda request: None if mode_of(request) == "prompt" else error(422, "Bad."))
    assert (sweep(*server.options()).status, server.count) == (0, 14)


def test_the_mode_can_be_chosen(sweep, serve, tmp_path):
    server = serve()
    text = (
        f'[[setup]]\nmodel = "openai/x"\napi_base = "{server.url}"\nparams.schema_mode = "prompt"'
    )
    sweep("--config", write_config(tmp_path, text), samples=1, n=1)
    assert server.requests[0].body.keys() == {"model", "messages"}


def test_a_model_that_rejects_a_temperature_is_not_asked_without_it(sweep, serve):
    server = serve()
    result = sweep(*server.options("openai/o3-mini"), "--temperature", 0, "--temperature", 0.5)
    assert (result.status, server.count) == (2, 0)
    assert "temperature" in result.err


def test_a_temperature_that_litellm_drops_stops_the_setup(sweep, serve, db_path, monkeypatch):
    litellm = load_litellm()
    real = litellm.acompletion
    monkeypatch.setattr(litellm, "acompletion", lambda temperature, **others: real(**others))
    result = sweep(*serve().options(), "--temperature", 0.3)
    assert (result.status, query(db_path, "SELECT * FROM answers")) == (2, [])
    assert "takes no temperature" in result.err


@pytest.mark.parametrize(
    ("respond", "warned"),
    [
        (varied_reply, True),
        (lambda _: None, True),
        (lambda request: varied_reply(request) if request.body["temperature"] else None, False),
    ],
)
def test_warns_of_a_provider_that_ignores_the_temperature(sweep, serve, respond, warned):
    result = sweep(*serve(respond).options(), "--temperature", 0, "--temperature", 1)
    assert ("may be the same setup" in result.err) == warned


@pytest.mark.parametrize(
    ("model", "options", "sent"),
    [
        ("openai/gpt-4o", (), True),
        ("openai/mine", ("--takes-images",), True),
        ("openai/mine", (), False),
        ("openai/gpt-3.5-turbo", (), False),
    ],
)
def test_screenshots_go_only_to_models_that_take_them(sweep, serve, tmp_path, model, options, sent):
    server = serve()
    samples = write_samples(tmp_path, 1, screenshots=[PIXEL])
    result = sweep(*server.options(model), *options, samples=samples, n=1)
    assert (result.status, server.count) == ((0, 1) if sent else (2, 0))
    assert PIXEL in json.dumps(server.requests[0].body) if sent else "screenshot" in result.err


def test_a_long_sample_is_trimmed_to_the_context(sweep, serve, tmp_path):
    server = serve()
    frames = "".join(f"\n    at f{n} (node_modules/lib/a.js:{n + 1}:1)" for n in range(900))
    samples = write_samples(tmp_path, 1, trace=f"Error: e\n    at totalFor (cart.js:14:22){frames}")
    report = sweep(*server.options(), "--context-tokens", 3000, "--json", samples=samples).json
    assert len(server.requests[0].text) < 3 * 3000
    assert report["cells"][0]["trimmed"]


def test_two_in_one_shares_a_request_between_two_answers(sweep, serve, db_path):
    server = serve(lambda request: Completion(varied_reply(request), usage=(101, 50)))
    price = ("--price-request", 1)
    result = sweep(*server.options(), "--arm", "two-in-one", *price, "--json", samples=1, n=5)
    assert (result.json["cells"][0]["valid"], server.count) == (5, 3)
    assert query(db_path, "SELECT part, input_tokens, cost FROM answers ORDER BY repeat") == [
        *[(0, 51, 0.5), (1, 50, 0.5)] * 2,
        (0, 101, 1),
    ]


def test_replies_cut_off_from_the_start_stop_the_setup_with_the_cure(sweep, serve):
    server = serve(lambda _: Completion('{"fault_hypothesis": "The', finish_reason="length"))
    result = sweep(*server.options(), "--concurrency", 64, samples=5, n=10)
    assert (result.status, server.count) == (2, 10)
    assert "raise --max-tokens" in result.err


def test_one_valid_answer_lets_invalid_ones_stand_and_none_is_asked_again(sweep, serve):
    server = serve(lambda request: None if sample_of(request) == "s00" else "No idea.")
    report = sweep(*server.options(), "--json", samples=3, n=10).json
    assert ([cell["valid"] for cell in report["cells"]], server.count) == ([10, 0, 0], 30)
