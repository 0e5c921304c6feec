"""Logs that hold reasoning, drafts or several choices beside the answer."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from evaluator import load_answers
from tests.support.records import write_lines

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"
SEATS = ("--samples", LOGS / "seats.jsonl")
FREE_TEXT = ("--arm", "free-text")
CAUSE = (
    "The list `free` is empty because every seat is taken, so `return free[0]` fails in "
    "`first_free`."
)


@pytest.fixture
def answers(driftgate):
    def run(*arguments):
        outcome = driftgate("import", *arguments, "--name", "s", "--categoriser", "none")
        assert outcome.status == 0, outcome.err
        return load_answers("s").to_dict("records")

    return run


def test_a_map_enters_fenced_json(answers):
    [answer] = answers(
        LOGS / "envelope_fenced.jsonl", *SEATS, "--config", LOGS / "envelope_fenced.toml"
    )
    spans = [quote["span"] for quote in answer["evidence"]]
    assert spans == ["free = [r for r in rows if not r.taken]", "return free[0]"]


def test_promptfoos_thinking_changes_nothing(answers):
    plain, thought = answers(LOGS / "promptfoo_thinking.json", *FREE_TEXT)
    for key in ("cause", "evidence", "regions"):
        assert plain[key] == thought[key]
    assert (thought["cause"], thought["regions"]) == (CAUSE, ["seats.py:first_free"])


def test_open_webuis_reasoning_is_no_part_of_the_cause(answers):
    [answer] = answers(LOGS / "details_prose.jsonl", *SEATS, *FREE_TEXT)
    assert (answer["cause"], answer["regions"]) == (CAUSE, ["seats.py:first_free"])


def test_each_output_message_of_a_span_is_an_answer(answers):
    paths = {"response": "output.messages", "input": "input.messages", "model": "request.model"}
    options = [f"--map={field}=attributes.gen_ai.{path}" for field, path in paths.items()]
    for _ in range(2):
        categories = [one["category"] for one in answers(LOGS / "otlp_choices.jsonl", *options)]
        assert categories == ["input_validation", "other", "input_validation"]


def said(text, **more):
    return {"role": "assistant", "content": text} | more


@pytest.mark.parametrize(
    ("output", "hypotheses"),
    [
        ([said("A race?"), said(CAUSE)], [CAUSE]),
        ([said("A race?", finish_reason="tool_call"), said(CAUSE, finish_reason="stop")], [CAUSE]),
        (said("A race", stop_reason="max_tokens"), [None]),
        (
            {
                "choices": [
                    {"message": said("A"), "finish_reason": "length"},
                    {"message": said("B")},
                ]
            },
            [None, "B"],
        ),
        (
            {"role": "model", "parts": [{"text": "A race?", "thought": True}, {"text": CAUSE}]},
            [CAUSE],
        ),
    ],
)
def test_a_logged_reply_gives_its_finished_choices(answers, tmp_path, output, hypotheses):
    write_lines(tmp_path / "log.jsonl", [{"sample_id": "seats", "output": output}])
    options = ("--map=response=output", *SEATS, *FREE_TEXT)
    read = answers(tmp_path / "log.jsonl", *options)
    assert [one["hypothesis"] if one["valid"] else None for one in read] == hypotheses


def test_an_inspect_sample_that_hit_a_limit_is_truncated(answers, tmp_path):
    run = json.loads(gzip.decompress((LOGS / "inspect.json.gz").read_bytes()))
    run["samples"][0]["limit"] = {"type": "message", "limit": 4}
    (tmp_path / "run.json").write_text(json.dumps(run))
    invalid = [one["invalid_reason"] for one in answers(tmp_path / "run.json") if not one["valid"]]
    assert invalid == ["truncated"]


def test_a_map_adds_to_a_row_that_has_its_own_answer(answers, tmp_path):
    row = {"sample_id": "seats", "model": "m", "response": CAUSE, "quotes": [{"line": 5}], "n": 9}
    log = write_lines(tmp_path / "log.jsonl", [row])
    [answer] = answers(log, "--map=output_tokens=n", *SEATS, *FREE_TEXT)
    assert (answer["hypothesis"], answer["output_tokens"]) == (CAUSE, 9)


def test_a_map_fills_the_patch_its_result_and_the_verdict(answers, tmp_path):
    diff = "--- a/seats.py\n+++ b/seats.py\n@@ -5 +5 @@\n-    return free[0]\n+    return None\n"
    rows = [
        {"bug": "seats", "said": CAUSE, "run": {"diff": diff, "resolved": False}, "right": True},
        {"bug": "seats", "said": "A race."},
    ]
    paths = ("sample_id=bug", "response=said", "patch=run.diff", "fix_passed=run.resolved")
    options = [f"--map={path}" for path in (*paths, "verdict=right")]
    patched, bare = answers(write_lines(tmp_path / "log.jsonl", rows), *options, *SEATS, *FREE_TEXT)
    assert (patched["patch"], patched["fix_passed"], patched["verdict"]) == (
        diff,
        False,
        "confirmed",
    )
    assert bare["valid"]
    assert pd.isna([bare["patch"], bare["fix_passed"], bare["verdict"]]).all()
