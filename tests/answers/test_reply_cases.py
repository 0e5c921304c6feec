"""Replies that are easy to misread, each with its right reading, through `driftgate import`."""

import json
from pathlib import Path

import pytest

from evaluator import load_answers

FIXTURE = Path(__file__).parents[1] / "fixtures" / "replies.jsonl"
CASES = [json.loads(line) for line in FIXTURE.read_text().splitlines()]
INVALID = {
    "think_brackets_cut": "truncated",
    "details_reasoning_cut": "truncated",
    "evidence_empty_list_as_string": "no_evidence",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_reply_is_read_rightly(case, driftgate, tmp_path):
    samples, answers = tmp_path / "samples.jsonl", tmp_path / "answers.jsonl"
    samples.write_text(json.dumps({"id": "a", "trace": case["trace"], "sources": case["sources"]}))
    answers.write_text(json.dumps({"sample_id": "a", "model": "m", "response": case["response"]}))
    driftgate("import", answers, "--samples", samples, "--name", "n", "--categoriser", "none")
    [answer] = load_answers("n").to_dict("records")
    assert (answer["valid"], answer["invalid_reason"]) == (case["valid"], INVALID.get(case["name"]))
    assert [quote["span"] for quote in answer["evidence"] or ()] == case["spans"]
    category = "type_misuse" if "fees.py" in case["sources"] else "input_validation"
    assert answer["category"] == (category if case["valid"] else None)
