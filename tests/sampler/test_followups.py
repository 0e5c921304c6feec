"""A judge's replies and verification runs: stored raw, resumable and within the budget."""

import json
import re
from collections import Counter

import pytest

from tests.support.stand_in_server import error, skeleton
from tests.support.sweeps import query, write_samples

PROSE = "The item has no sku. Check the request body."
RUBRIC = [{"description": "Blames the importer", "points": 100, "concepts": [["importer"]]}]


def respond(request):
    """The model writes prose unless it has a schema. The judge goes by the schema that it has."""
    if request.body["model"] != "judge":
        return None if request.schema else PROSE
    fields = request.schema["properties"]
    if "evidence_from_stack" in fields:
        return {name: value for name, value in skeleton().items() if name in fields}
    return {"category": "type_misuse"} if "category" in fields else "{}"


def followups(db_path):
    rows = query(db_path, "SELECT followups FROM answers WHERE followups IS NOT NULL")
    return Counter(kind for (stored,) in rows for kind in json.loads(stored))


def test_a_judge_can_be_added_to_a_finished_sweep(sweep, serve, db_path):
    server = serve(respond)
    free_text = (*server.options(), "--arm", "free-text", "--json")
    assert sweep(*free_text).json["cells"][0]["jaccard"] is None
    judged = sweep(*free_text, "--judge", "openai/judge").json
    assert (judged["cells"][0]["jaccard"], judged["requests_sent"]) == (1, 12)
    assert PROSE in server.requests[-1].text
    assert sweep(*free_text, "--judge", "openai/judge").json["requests_sent"] == 0


def test_a_judge_counts_against_the_budget_and_resumes(sweep, serve, tmp_path, db_path):
    server = serve(respond)
    options = (*server.options(), "--arm", "free-text", "--judge", "openai/judge", "--json")
    options += ("--categoriser", "judge")
    samples = write_samples(tmp_path, 3, rubric=RUBRIC)
    assert sweep(*options, "--dry-run", samples=samples).json["requests"] == 48 + 3  # Stories.
    stopped = sweep(*options, "--max-requests", 30, "--concurrency", 1, samples=samples)
    assert (stopped.status, server.count) == (3, 30)
    assert stopped.json["cells"][0]["categories"] == {"type_misuse": 4}
    assert sweep(*options, "--dry-run", samples=samples).json["requests"] == 18 + 3
    assert (sweep(*options, samples=samples).status, server.count) == (0, 48)
    assert followups(db_path) == {"judge_extraction": 12, "judge_category": 12, "judge_rubric": 12}


def test_a_judge_that_fails_does_not_stop_the_answers(sweep, serve, db_path):
    server, judge = serve(respond), serve(lambda _: error(401, "Bad key."))
    naming = ("--judge", "openai/judge", "--judge-api-base", judge.url)
    result = sweep(*server.options(), "--arm", "free-text", *naming)
    assert (result.status, server.count, judge.count) == (2, 12, 1)
    assert "the judge of openai/stand-in" in result.err


def test_a_setup_keeps_its_judge_and_refuses_another(sweep, serve, db_path):
    free_text = (*serve(respond).options(), "--arm", "free-text")
    sweep(*free_text, "--judge", "openai/judge", n=1)
    sweep(*free_text, n=2)
    assert followups(db_path) == {"judge_extraction": 6}
    assert "has changed: the judge" in sweep(*free_text, "--judge", "openai/other").err


def test_a_cost_cap_needs_the_judge_s_price_too(sweep, serve):
    result = sweep(*serve().options("openai/gpt-4o"), "--judge", "openai/judge", "--max-cost", 1)
    assert "the price of openai/judge is unknown" in result.err


def test_a_bad_rubric_is_refused_before_any_request(sweep, serve, tmp_path):
    server = serve()
    samples = write_samples(tmp_path, rubric=[RUBRIC[0] | {"points": 60}])
    result = sweep(*server.options(), samples=samples)
    assert (result.status, server.count) == (2, 0)
    assert "sums to 60" in result.err


@pytest.mark.parametrize("arm", ["skeleton", "renamed"])
def test_checks_can_be_run_on_a_finished_sweep(sweep, serve, program, db_path, arm):
    def check_the_divisor(request):
        divisor = re.search(r"\) / (\w+)", request.text)[1]
        assert (divisor == "amount") == (arm == "skeleton")
        return skeleton(fault_location="main.py:3", verification_code=f"assert {divisor} > 0")

    options = (*serve(check_the_divisor).options(), "--arm", arm, "--json")
    assert sweep(*options, samples=program).json["cells"][0]["runs"] == {}
    checked = sweep(*options, "--run-checks", samples=program)
    assert checked.json["cells"][0]["runs"] == {"discriminates": 4}
    assert "No verification step is left" in sweep(*options, "--run-checks", samples=program).err
