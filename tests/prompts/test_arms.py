"""Each arm's request, as it arrives over HTTP, against the skeleton's."""

import json
from difflib import ndiff

import pytest

from evaluator.prompts.messages import CONSISTENCY_PLEA
from evaluator.prompts.schema import Choices, reply_schema
from evaluator.setups.arms import ARMS
from tests.support.stand_in_server import StandInServer

SAMPLE = {
    "id": "cart",
    "trace": "TypeError: Cannot read properties of undefined (reading 'price')\n"
    "    at totalFor (/app/cart.js:2:24)",
    "sources": {"cart.js": "function totalFor(basket) {\n  return basket.sku.price;\n}\n"},
}


@pytest.fixture
def sent(driftgate, tmp_path):
    """The requests of a sweep of two answers."""
    samples = tmp_path / "samples.jsonl"
    samples.write_text(json.dumps(SAMPLE))

    def sweep(*options):
        with StandInServer() as server:
            fixed = ("-n", 2, "--categoriser", "none", *server.options())
            outcome = driftgate("sweep", samples, *fixed, *options)
        assert outcome.status == 0, outcome.err
        assert all(request.body == server.requests[0].body for request in server.requests)
        return server.requests

    return sweep


@pytest.fixture
def base(sent):
    return sent()[0]


def changes(before, after):
    lines = ndiff(before.text.split("\n"), after.text.split("\n"))
    return [line for line in lines if line[0] in "+-"]


def apart_from(request, *keys):
    return {key: value for key, value in request.body.items() if key not in keys}


def test_the_skeleton_sends_a_strict_schema_and_no_seed_or_temperature(base):
    assert base.body["response_format"]["json_schema"]["strict"]
    assert len(base.schema["required"]) == 7
    assert not base.body.keys() & {"seed", "temperature", "n"}


def test_no_counter_drops_one_line_and_one_key(sent, base):
    request = sent("--arm", "no-counter")[0]
    (dropped,) = changes(base, request)
    assert dropped.startswith("- - counter_evidence:")
    del base.schema["properties"]["counter_evidence"]
    base.schema["required"].remove("counter_evidence")
    assert apart_from(request, "messages") == apart_from(base, "messages")


def test_counter_required_rewords_one_line(sent, base):
    request = sent("--arm", "counter-required")[0]
    assert changes(base, request)[1:] == [
        "+ - counter_evidence: a list of lines that speak against it, copied likewise; "
        "give at least one"
    ]
    assert apart_from(request, "messages") == apart_from(base, "messages")


def test_a_guided_model_cannot_leave_required_counter_evidence_out():
    arm = ARMS["counter-required"]
    schema = reply_schema(arm.fields, ["other"], arm, Choices(["a line"], []))
    assert schema["properties"]["counter_evidence"]["minItems"] == 1


def test_be_consistent_adds_one_line(sent, base):
    request = sent("--arm", "be-consistent")[0]
    assert changes(base, request) == [f"+ {CONSISTENCY_PLEA}"]
    assert apart_from(request, "messages") == apart_from(base, "messages")


def test_free_text_shows_the_same_crash_with_no_skeleton(sent, base):
    request = sent("--arm", "free-text")[0]
    assert request.body["messages"][-1] == base.body["messages"][-1]
    assert "JSON" not in request.text
    assert apart_from(request, "messages") == apart_from(base, "messages", "response_format")


def test_renamed_changes_the_names_and_nothing_else(sent, base):
    request = sent("--arm", "renamed")[0]
    assert "totalFor" not in request.text
    assert "basket" not in request.text
    assert "TypeError: Cannot read properties of undefined" in request.text
    assert request.text.count("\n") == base.text.count("\n")
    assert request.body["messages"][0] == base.body["messages"][0]
    assert apart_from(request, "messages") == apart_from(base, "messages")


def test_two_in_one_asks_once_for_two_skeletons(sent, base):
    (request,) = sent("--arm", "two-in-one")
    dropped, added = sorted(changes(base, request), reverse=True)
    assert dropped.startswith("- Reply with one JSON object")
    assert '"hypotheses" lists 2' in added
    assert request.schema["properties"]["hypotheses"]["items"] == base.schema


def test_a_temperature_of_zero_is_sent(sent, base):
    assert sent("--temperature", 0)[0].body == base.body | {"temperature": 0}


def test_the_users_prompt_is_the_whole_request(sent, tmp_path):
    (tmp_path / "prompt.txt").write_text('Answer as {"why": "..."}: {trace}')
    request = sent("--prompt", tmp_path / "prompt.txt")[0]
    assert request.text == 'Answer as {"why": "..."}: ' + SAMPLE["trace"]
    assert request.schema is None
