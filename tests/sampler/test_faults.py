"""A provider's faults, through the real command over real HTTP."""

import random
import socket

import pytest

from evaluator.assistants import retry
from evaluator.assistants.litellm_library import load_litellm
from tests.support.stand_in_server import (
    Completion,
    Reset,
    Response,
    Stall,
    error,
    rate_limited,
    skeleton,
)
from tests.support.sweeps import answer_count, cell_sizes, query, sample_of, write_config

FAULTS = {
    "500": error(500),
    "503": error(503, "Overloaded."),
    "529": error(529, "Overloaded."),
    "429 without a time": error(429, "Slow down."),
    "reset": Reset(),
    "html": Response(200, "<html>Bad gateway</html>", {"Content-Type": "text/html"}),
    "cut-off json": Response(200, '{"choices": [{"mess'),
    "no choices": Response(200, '{"choices": []}'),
    "error in a 200": Response(200, '{"error": {"message": "upstream failed", "code": 502}}'),
    "failed midway": Completion('{"fault_hyp', finish_reason="error"),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_retried_and_is_not_an_answer(sweep, serve, fault):
    server = serve(lambda request: fault if request.number in (1, 3) else None)
    result = sweep(*server.options(), "--json", samples=1)
    assert result.status == 0
    assert [(cell["answers"], cell["valid"]) for cell in result.json["cells"]] == [(4, 4)]
    assert server.count == result.json["requests_sent"] == 6


def test_a_stall_is_abandoned_at_the_timeout(sweep, serve, db_path):
    server = serve(lambda request: Stall(200) if request.number == 2 else None)
    result = sweep(*server.options(), "--timeout", 1, samples=1)
    assert (result.status, answer_count(db_path)) == (0, 4)
    assert "--timeout" in result.err


def test_completes_with_a_fifth_of_requests_failing(sweep, serve, db_path):
    chance = random.Random(1)
    faults = list(FAULTS.values())
    server = serve(lambda _: chance.choice(faults) if chance.random() < 0.2 else None)
    result = sweep(*server.options(), "--json", samples=10, n=10)
    assert result.status == 0
    assert server.count > 110
    assert {(cell["answers"], cell["valid"]) for cell in result.json["cells"]} == {(10, 10)}


def test_a_429_pauses_and_lowers_concurrency_which_then_recovers(sweep, serve):
    server = serve(lambda r: rate_limited(1) if 2 <= r.number <= 9 else None, delay_s=0.25)
    assert sweep(*server.options(), "--concurrency", 8, samples=7, n=10).status == 0
    limited, later = server.requests[1:9], server.requests[9:]
    assert later[0].arrived >= limited[0].arrived + 1
    assert max(request.in_flight for request in later[:6]) <= 4
    assert max(request.in_flight for request in later) > 4


def test_an_outage_is_waited_out_with_growing_pauses(sweep, serve, db_path):
    server = serve(lambda request: error(503) if 3 <= request.number <= 60 else None)
    result = sweep(*server.options(), samples=6)
    assert (result.status, answer_count(db_path)) == (0, 24)
    assert result.err.count("retrying for up to 900 s") == 1


def test_patience_ends_an_outage_with_status_3_and_the_sweep_resumes(sweep, serve, db_path):
    server = serve(lambda request: error(503) if request.number > 5 else None)
    result = sweep(*server.options(), "--patience", 0.5)
    assert (result.status, answer_count(db_path)) == (3, 5)
    assert "no answer for 0.5 s" in result.err
    assert "Resume with: driftgate sweep" in result.err
    server.respond = lambda _: None
    assert sweep(*server.options()).status == 0
    assert set(cell_sizes(db_path).values()) == {4}
    assert query(db_path, "SELECT json_extract(state, '$.stopped') FROM setups") == [(None,)]


def test_a_wait_longer_than_the_patience_is_not_begun(sweep, serve):
    server = serve(lambda _: rate_limited(86400))
    result = sweep(*server.options())
    assert (result.status, server.count) == (3, 1)
    assert "86400 s" in result.err


def test_an_address_that_never_answers_gets_less_patience(sweep, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_CONTACT_PATIENCE_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        result = sweep("--model", "openai/x", "--api-base", url)
    assert result.status == 3
    assert "no connection" in result.err


@pytest.mark.parametrize(
    ("response", "status", "cause"),
    [
        (error(401, "Incorrect API key provided."), 2, "API key"),
        (error(400, "API key not valid. Please pass a valid API key."), 2, "API key"),
        (error(403, "Forbidden."), 2, "API key"),
        (error(404, "The model `x` does not exist.", "model_not_found"), 2, "unknown model"),
        (error(400, "Invalid model name passed in model=x."), 2, "unknown model"),
        (error(400, "Unsupported value: 'temperature' does not support 0."), 2, "temperature"),
        (error(429, "You exceeded your current quota.", "insufficient_quota"), 3, "quota"),
        (error(400, "Your credit balance is too low."), 3, "quota"),
        (error(402, "Payment required."), 3, "quota"),
    ],
)
def test_a_lasting_cause_stops_its_setup_and_the_others_go_on(
    sweep, serve, tmp_path, db_path, response, status, cause
):
    bad, good = serve(lambda _: response), serve()
    config = write_config(
        tmp_path,
        f'[[setup]]\nname = "bad"\nmodel = "openai/x"\napi_base = "{bad.url}"\n'
        f'[[setup]]\nname = "good"\nmodel = "openai/x"\napi_base = "{good.url}"\n',
    )
    result = sweep("--config", config)
    assert (result.status, bad.count, good.count) == (status, 1, 12)
    assert cause in result.err.partition("Error: bad: ")[2]


def test_a_setup_in_an_outage_does_not_hold_back_the_others(sweep, serve, db_path):
    server = serve(lambda request: error(503) if request.body["model"] == "down" else None)
    result = sweep(*server.options("openai/down"), "--model", "openai/up", "--patience", 2, n=1)
    assert result.status == 3
    assert [size for (setup, _), size in cell_sizes(db_path).items() if "up" in setup] == [1] * 3


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (
            error(400, "This model's maximum context length is 8.", "context_length_exceeded"),
            "long",
        ),
        (error(413, "Payload too big."), "long"),
        (error(400, "The prompt was filtered.", "content_filter"), "filter"),
        (error(400, "No."), "refused"),
    ],
)
@pytest.mark.parametrize("culprit", ["s00", "s01"])
def test_one_bad_sample_does_not_stop_the_rest(sweep, serve, db_path, response, cause, culprit):
    server = serve(lambda request: response if sample_of(request) == culprit else None)
    result = sweep(*server.options(), "--json")
    assert (result.status, result.json["complete"]) == (3, False)
    assert {sample for (_, sample), size in cell_sizes(db_path).items() if size < 4} == {culprit}
    assert f"skipped the sample {culprit}" in result.err
    assert cause in result.err
    assert all(request.schema for request in server.requests if sample_of(request) != culprit)


def test_a_sample_that_always_breaks_the_server_is_told_from_an_outage(sweep, serve, db_path):
    server = serve(lambda r: error(500) if sample_of(r) == "s00" else None, delay_s=0.02)
    result = sweep(*server.options(), "--concurrency", 2, "--patience", 60, samples=20, n=5)
    assert (result.status, answer_count(db_path)) == (3, 95)
    assert "while others were answered" in result.err


def test_a_filtered_reply_is_a_refusal_and_does_not_stop_the_rest(sweep, serve):
    filtered = Completion(None, finish_reason="content_filter")
    server = serve(lambda request: filtered if sample_of(request) == "s00" else None)
    result = sweep(*server.options(), "--json", samples=2, n=10)
    assert result.status == 0
    assert [cell["invalid"] for cell in result.json["cells"]] == [{"refused": 10}, {}]


def test_a_setup_whose_every_sample_is_refused_stops_early(sweep, serve):
    server = serve(lambda _: error(400, "No."))
    result = sweep(*server.options(), samples=30)
    assert (result.status, server.count) == (2, 15)


def test_warns_of_a_caching_proxy(sweep, serve):
    server = serve(lambda _: Completion(skeleton(), response_id="the-same"))
    assert "cach" in sweep(*server.options()).err


def test_warns_when_the_model_version_changes(sweep, serve):
    server = serve(lambda r: Completion(skeleton(), model="m-may" if r.number < 6 else "m-june"))
    complaint = sweep(*server.options()).err
    assert "m-may" in complaint
    assert "m-june" in complaint


def test_an_honest_provider_draws_no_warning(sweep, serve):
    assert "Warning" not in sweep(*serve().options()).err


def test_a_parameter_is_not_blamed_once_it_has_worked(sweep, serve, db_path):
    refusal = error(400, "Request contains an invalid argument.")
    result = sweep(*serve(lambda r: refusal if sample_of(r) == "s01" else None).options())
    assert (result.status, list(cell_sizes(db_path).values())) == (3, [4, 0, 4])


def test_a_request_that_litellm_cannot_make_is_not_waited_for(sweep, serve, monkeypatch):
    def lacking_a_package(**_):
        raise ImportError("No module named 'vendor_sdk'")

    monkeypatch.setattr(load_litellm(), "acompletion", lacking_a_package)
    result = sweep(*serve().options())
    assert (result.status, "vendor_sdk" in result.err) == (2, True)


def test_a_provider_s_message_cannot_steer_the_terminal(sweep, serve):
    assert "\x1b" not in sweep(*serve(lambda _: error(401, "\x1b[2JNo.")).options()).err


def test_the_line_end_of_a_key_read_from_a_file_is_dropped(sweep, serve, monkeypatch):
    server = serve(key="sk-0123456789")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789\r\n")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert sweep(*server.options(), "--patience", 0, n=1).status == 0


@pytest.mark.parametrize("model", ["openai/x", "anthropic/x"])
@pytest.mark.parametrize("stray", ["\n", "\u200b"])
def test_a_key_that_cannot_be_sent_is_not_an_outage(sweep, serve, monkeypatch, model, stray):
    monkeypatch.setenv("OUR_KEY", f"sk-0123{stray}456789")
    result = sweep(*serve().options(model), "--api-key-env", "OUR_KEY", "--patience", 0)
    assert (result.status, "copy it again" in result.err) == (2, True)
    assert "456789" not in result.err


def test_a_password_that_the_server_repeats_is_masked(sweep, serve):
    server = serve(lambda _: error(401, "no such login: me:hunter2secret"))
    address = server.url.replace("//", "//me:hunter2secret@")
    assert "no such login: me:[key]" in sweep("--model", "openai/x", "--api-base", address).err


def test_a_malformed_first_reply_is_no_refusal_of_the_schema(sweep, serve):
    broken = Response(200, '{"id": "x", "choices": [{"index": 0, "message": null}]}')
    server = serve(lambda request: broken if request.number == 1 else None)
    result = sweep(*server.options(), n=1)
    assert (result.status, "Traceback" in result.err) == (0, False)
    assert all("response_format" in request.body for request in server.requests)
