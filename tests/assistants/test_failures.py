"""A reply for each row of the table of failures, and what a sweep then does."""

import json

import pytest

from evaluator.assistants.base import Failure
from evaluator.assistants.failures import RULES, UNFINISHED, ProviderError, failure_of, rule_for
from tests.support.stand_in_server import Completion, Response, error, skeleton
from tests.support.sweeps import answer_count

WAIT, SPENT = Failure.RATE_LIMITED, Failure.QUOTA_SPENT
SETUP, SAMPLE = Failure.BAD_SETUP, Failure.BAD_SAMPLE


def gemini(quota, limit=10):
    message = (
        "You exceeded your current quota, please check your plan and billing details. "
        + "For more information on this error, see the page on rate limits. " * 6
        + f"Quota exceeded for metric: generate_content_free_tier_requests, limit: {limit}"
    )
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": quota}],
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.3s"},
    ]
    body = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Response(429, json.dumps({"error": body}))


def anthropic(status, kind, message, **more):
    body = {"type": "error", "error": {"type": kind, "message": message, **more}}
    return Response(status, json.dumps(body))


def blaming(param):
    return Response(400, json.dumps({"error": {"message": "Unsupported value.", "param": param}}))


PER_MINUTE = gemini("GenerateRequestsPerMinutePerProjectPerModel-FreeTier")
CEREBRAS = Response(
    429,
    json.dumps(
        {
            "message": "Tokens per minute limit exceeded - too many tokens processed.",
            "type": "too_many_tokens_error",
            "code": "token_quota_exceeded",
        }
    ),
)
PROJECT_LIMIT = error(429, "Limit reached.", "project_spend_limit_exceeded")
MONTHLY_CAP = anthropic(
    429, "rate_limit_error", "Stopped.", details={"error_code": "enforced_spend_limit_reached"}
)
OWN_CAP = anthropic(
    400, "invalid_request_error", "You have reached your specified API usage limits."
)
ROWS = {
    "OpenAI's spend limits": (PROJECT_LIMIT, SPENT),
    "OpenAI's credit": (error(429, "No more.", "insufficient_quota"), SPENT),
    "Anthropic's monthly cap": (MONTHLY_CAP, SPENT),
    "Gemini's daily quota": (gemini("GenerateRequestsPerDayPerProjectPerModel"), SPENT),
    "Gemini's lack of any quota": (gemini("GenerateRequestsPerMinutePerProject", 0), SPENT),
    "Gemini's per-minute quota": (PER_MINUTE, WAIT),
    "Cerebras' token rate": (CEREBRAS, WAIT),
    "a key's code": (error(400, "No.", "invalid_api_key"), SETUP),
    "a length's code": (error(400, "No.", "context_length_exceeded"), SAMPLE),
    "Ollama's context": (error(400, "No.", "exceed_context_size_error"), SAMPLE),
    "a filter's code": (error(400, "No.", "content_filter"), SAMPLE),
    "a model's code": (error(400, "No.", "model_not_found"), SETUP),
    "the temperature's name": (blaming("temperature"), SETUP),
    "payment required": (error(402), SPENT),
    "unauthorised": (error(401), SETUP),
    "content too large": (error(413), SAMPLE),
    "Groq's flex capacity": (error(498), WAIT),
    "more than a minute's tokens": (error(429, "Request too large for m on tokens."), SAMPLE),
    "a 429 that says when to come back": (
        error(429, "You exceeded your current quota.", headers={"Retry-After": "1"}),
        WAIT,
    ),
    "a spend limit in words": (OWN_CAP, SPENT),
    "a quota in words": (error(400, "Your credit balance is too low."), SPENT),
    "too many requests": (error(429, "Too many tokens, please wait."), WAIT),
    "a header that cannot be sent": (error(500, "Illegal header value b'k\\n'"), SETUP),
    "a key in words": (error(400, "API key not valid."), SETUP),
    "a length in words": (error(400, "The prompt is too long."), SAMPLE),
    "a filter in words": (error(400, "The input was flagged."), SAMPLE),
    "forbidden": (error(403), SETUP),
    "not found": (error(404), SETUP),
    "a model in words": (error(400, "Invalid model name."), SETUP),
    "the temperature in words": (error(400, "`temperature` is deprecated."), SETUP),
    "a parameter in words": (error(400, "Unrecognized request argument: top_k"), SETUP),
}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_each_row_decides_its_reply(rule):
    response, failure = ROWS[rule.name]
    reply = ProviderError.of_response(response.status, response.body, response.headers)
    assert rule_for(reply, has_answered=False) is rule
    assert failure_of(reply, has_answered=False).failure is failure


@pytest.mark.parametrize(("response", "least_s"), [(PER_MINUTE, 0.3), (CEREBRAS, 0)])
def test_a_rate_limit_is_waited_out_whatever_its_words(sweep, serve, db_path, response, least_s):
    server = serve(lambda request: response if request.number == 1 else None)
    assert (sweep(*server.options(), samples=1).status, answer_count(db_path)) == (0, 4)
    assert server.requests[1].arrived - server.requests[0].arrived >= least_s


@pytest.mark.parametrize(
    ("model", "response"),
    [("openai/x", PROJECT_LIMIT), ("anthropic/x", MONTHLY_CAP), ("anthropic/x", OWN_CAP)],
)
def test_a_spend_limit_stops_the_setup_and_is_named(sweep, serve, monkeypatch, model, response):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a key")
    server = serve(lambda _: response)
    result = sweep(*server.options(model))
    assert (result.status, server.count) == (3, 1)
    assert "spend limit is reached" in result.err


@pytest.mark.parametrize("reason", UNFINISHED)
def test_a_reply_that_the_server_broke_off_is_asked_again(sweep, serve, reason):
    server = serve(lambda r: Completion(skeleton(), reason) if r.number == 2 else None)
    [cell] = sweep(*server.options(), "--json", samples=1).json["cells"]
    assert (cell["answers"], cell["valid"], server.count) == (4, 4, 5)


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ("max_completion_tokens", "Unrecognized request argument supplied: max_completion_tokens"),
    ],
)
def test_an_azure_deployment_is_sent_the_limit_that_it_takes(
    sweep, serve, monkeypatch, refused, message
):
    monkeypatch.setenv("AZURE_API_KEY", "a key")
    server = serve(lambda request: error(400, message) if refused in request.body else None)
    assert sweep(*server.options("azure/ours"), "--max-tokens", 77, samples=1).status == 0
    [taken] = {"max_tokens", "max_completion_tokens"} - {refused}
    assert [request.body[taken] for request in server.requests[-4:]] == [77] * 4


@pytest.mark.parametrize("model", ["openai/x", "openai/o3-mini"])
def test_a_rejected_temperature_is_to_be_left_out(sweep, serve, model):
    result = sweep(*serve(lambda _: blaming("temperature")).options(model), "--temperature", 0.2)
    assert result.status == 2
    assert "leave the temperature out" in result.err
    assert "drop_params" not in result.err
