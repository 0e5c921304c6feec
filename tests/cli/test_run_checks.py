"""Verification steps and rubrics through the real command, with the user's own assistant."""

import json
import shlex
import shutil
import sys

import pytest

from evaluator.common.folders import bundled_folder
from tests.support.bundled import needs_sandbox

SAMPLES = bundled_folder("samples")
ANSWER = {
    "fault_hypothesis": "The tax rate is a string.",
    "category": "type_misuse",
    "fault_location": "invoice.py:18",
    "evidence_from_stack": ["return round(net * (1 + tax_rate), 2)"],
    "counter_evidence": [],
    "verification_code": "assert isinstance(tax_rate, float)",
    "confidence": 0.8,
}


@pytest.fixture
def assistant(tmp_path):
    """Makes a `cmd:` model that gives each of these answers once, in turn."""

    def make(*changes):
        queue = tmp_path / "queue"
        queue.mkdir()
        for number, change in enumerate(changes):
            (queue / str(number)).write_text(json.dumps(ANSWER | change))
        script = tmp_path / "assistant.py"
        script.write_text(
            "import pathlib, sys\n"
            "sys.stdin.read()\n"
            "path = min(pathlib.Path(sys.argv[1]).iterdir())\n"
            "print(path.read_text())\n"
            "path.unlink()\n"
        )
        model = "cmd:" + shlex.join([sys.executable, str(script), str(queue)])
        return ["--model", model, "-n", len(changes), "--concurrency", 1, "--categoriser", "none"]

    return make


def exported(driftgate, tmp_path, name):
    assert driftgate("export", name, "--out", tmp_path / "answers.jsonl").status == 0
    return [json.loads(line) for line in (tmp_path / "answers.jsonl").read_text().splitlines()]


@needs_sandbox
def test_steps_are_told_apart_in_the_report_and_the_export(driftgate, assistant, tmp_path):
    expected = {
        "assert isinstance(tax_rate, float)": "discriminates",
        "print('here')": "same",
        "print(net)": "same",
        "print(discount)": "error",
        "Think it over.": None,
    }
    options = assistant(*({"verification_code": step} for step in expected))
    sweep = ["sweep", SAMPLES / "invoice-total", *options, "--name", "steps", "--json"]

    [cell] = driftgate(*sweep).json["cells"]
    assert cell["discriminating_share"] is None

    [cell] = driftgate(*sweep, "--run-checks").json["cells"]
    assert cell["discriminating_share"] == 1 / 4
    # print(net) names a value of this crash, so only the run shows that it is the wrong one.
    assert cell["run_agreement"] == 3 / 4
    rows = exported(driftgate, tmp_path, "steps")
    steps = [json.loads(row["response"])["verification_code"] for row in rows]
    assert dict(zip(steps, (row["run_outcome"] for row in rows), strict=True)) == expected
    assert "1 discriminates" in " ".join(driftgate("report", "steps", "--details").out.split())


def test_without_a_sandbox_nothing_is_asked(driftgate, assistant, tmp_path, monkeypatch):
    options = assistant({})
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = driftgate("sweep", SAMPLES / "invoice-total", *options, "--run-checks")
    assert outcome.status == 2
    assert "bubblewrap" in outcome.err
    assert (tmp_path / "queue/0").exists()


def test_a_rubric_scores_each_answer(driftgate, assistant, tmp_path):
    deep = "The quote has an extra apostrophe, so the exact substring match fails."
    options = assistant({"fault_hypothesis": deep}, {"fault_hypothesis": "The query is wrong."})
    outcome = driftgate("sweep", SAMPLES / "review-evidence", *options, "--name", "deep", "--json")
    [cell] = outcome.json["cells"]
    assert (cell["rubric_score"], cell["rubric_level"]) == (15, 0.5)
    assert sorted(row["rubric_score"] for row in exported(driftgate, tmp_path, "deep")) == [0, 30]


def test_a_rubric_that_the_prompt_meets_is_refused(driftgate, assistant, tmp_path):
    folder = shutil.copytree(SAMPLES / "invoice-total", tmp_path / "invoice-total")
    item = {"description": "Names the error", "points": 100, "concepts": [["TypeError"]]}
    (folder / "sample.json").write_text(json.dumps({"rubric": [item]}))
    outcome = driftgate("sweep", folder, *assistant({}))
    assert outcome.status == 2
    assert "'Names the error' is met by the prompt itself" in outcome.err
    assert (tmp_path / "queue/0").exists()
