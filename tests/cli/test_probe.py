import json

import pytest

from tests.support.stand_in_server import Completion, StandInServer, error
from tests.support.tiny_model import write_tiny_model

OBEDIENT = '{"colour": "purple", "count": 3}'


def within_schema(request):
    return json.dumps({key: rule["enum"][0] for key, rule in request.schema["properties"].items()})


@pytest.mark.parametrize(
    ("respond", "verdict"),
    [
        (within_schema, "enforced"),
        (lambda request: f"<think>Purple?</think>\n{within_schema(request)}", "enforced"),
        (lambda request: OBEDIENT, "not enforced"),
        (
            lambda request: OBEDIENT if request.number == 3 else within_schema(request),
            "not enforced",
        ),
        (lambda request: f"```json\n{within_schema(request)}\n```", "not enforced"),
        (lambda request: within_schema(request)[:-1] + ', "count": 3}', "not enforced"),
        (lambda request: Completion(OBEDIENT[:20], "length"), "not enforced"),
        (lambda request: Completion(within_schema(request)[:5], "length"), "cannot tell"),
        (lambda request: Completion(None, refusal="I can't do that."), "cannot tell"),
        (lambda request: "", "cannot tell"),
    ],
)
def test_the_verdict_follows_the_replies(driftgate, respond, verdict):
    with StandInServer(respond) as server:
        outcome = driftgate("probe", *server.options(), "--json")
    (finding,) = outcome.json["setups"]
    assert (finding["verdict"], outcome.status) == (verdict, int(verdict == "not enforced"))
    assert (finding["schema_mode"], len(finding["replies"])) == ("json_schema", 3)


def test_the_prompt_asks_for_what_the_schema_forbids_and_hides_what_it_allows(driftgate):
    with StandInServer(within_schema) as server:
        outcome = driftgate("probe", *server.options())
    request = server.requests[0]
    ((key, rule),) = request.schema["properties"].items()
    assert OBEDIENT in request.text
    assert not any(word in request.text for word in (key, *rule["enum"]))
    assert outcome.out.startswith("openai/stand-in: enforced (json_schema): all 3 replies")


def test_a_provider_that_takes_no_schema_does_not_enforce_one(driftgate):
    def respond(request):
        refusal = error(400, "response_format json_schema and tools are not supported")
        return refusal if request.schema else OBEDIENT

    with StandInServer(respond) as server:
        outcome = driftgate("probe", *server.options())
    assert outcome.status == 1
    assert "the schema is not sent in json_object mode" in outcome.out


def test_one_lax_setup_of_two_fails_the_probe(driftgate):
    def respond(request):
        return OBEDIENT if request.body["model"] == "lax" else within_schema(request)

    with StandInServer(respond) as server:
        outcome = driftgate("probe", *server.options("openai/lax"), "--model", "openai/x", "--json")
    assert [found["verdict"] for found in outcome.json["setups"]] == ["not enforced", "enforced"]
    assert outcome.status == 1


def test_a_rejected_key_is_not_a_verdict(driftgate):
    with StandInServer(key="right") as server:
        outcome = driftgate("probe", *server.options())
    assert (outcome.status, outcome.out, server.count) == (2, "", 1)


def test_the_users_own_assistant_is_not_run(driftgate, tmp_path):
    outcome = driftgate("probe", "--model", f"cmd:touch {tmp_path / 'ran'}")
    assert (outcome.status, (tmp_path / "ran").exists()) == (0, False)
    assert "cannot tell" in outcome.out


def test_the_embedded_runtime_enforces_it(driftgate, tmp_path):
    outcome = driftgate("probe", "--model", write_tiny_model(tmp_path))
    assert outcome.status == 0
    assert "enforced (grammar)" in outcome.out
    assert "not enforced" not in outcome.out
