"""What users stored with a release opens, whole, in this one. The fixtures are never rewritten."""

import sqlite3
from contextlib import closing

import pytest

from evaluator import Gate, load_answers
from evaluator.loading.samples import load_samples
from evaluator.prompts.crash_text import crash_text
from tests.support.manual import CHECKOUT
from tests.support.records import cart_sample, skeleton


def figures(report):
    keys = ("answers", "valid", "cause_certainty", "jaccard", "falsifiability", "region")
    return {(c["setup"], c["sample_id"]): tuple(c[key] for key in keys) for c in report["cells"]}


EXPECTED = {
    (setup, f"cart-{number:02}"): (5, 5, certainty, 1, 1, "cart.js:totalFor")
    for setup, certainty in (("ours", 1), ("prose", None))
    for number in range(12)
} | {("ours", "cart-00"): (5, 4, 0.4, 1, 1, "cart.js:totalFor")}
LABELS = {"release-0.1.0": 13, "release-0.2.0": 12}
SECOND_RELEASE = CHECKOUT / "tests/fixtures/release-0.2.0"


def test_the_database_opens_with_its_answers_labels_and_outcomes(released, driftgate, tmp_path):
    assert figures(driftgate("report", "kept", "--json").json) == EXPECTED
    assert len(load_answers("kept")) == 120
    written = driftgate("labels", "export", tmp_path / "labels.csv").out
    assert f"{LABELS[released.name]} labels, 1 outcome" in written


def test_its_sweep_resumes_with_nothing_to_ask(released, inputs, driftgate, monkeypatch):
    monkeypatch.syspath_prepend(inputs)
    given = (inputs / "samples.jsonl", "--config", inputs / "setups.toml", "--setup", "ours")
    result = driftgate("sweep", *given, "-n", 5, "--name", "kept", "--json")
    assert (result.status, result.json["requests_sent"]) == (0, 0)


@pytest.mark.parametrize("name", ["answers.jsonl.gz", "answers.csv.gz", "answers.parquet"])
def test_an_export_imports(released, inputs, driftgate, name):
    samples = ("--samples", inputs / "samples.jsonl")
    report = driftgate("import", released / name, *samples, "--name", "again", "--json").json
    assert figures(report) == EXPECTED


def test_a_bundle_imports(driftgate):
    assert figures(driftgate("import", SECOND_RELEASE / "sweep.zip", "--json").json) == EXPECTED


def test_harvested_samples_load_with_no_repository():
    [sample] = load_samples([SECOND_RELEASE / "harvested.jsonl"])
    assert sample.truth.locations == ("src/shop/cart.py:total",)
    assert "return sum(prices[1:])" in crash_text(sample)
    assert "def tax" not in crash_text(sample)


def test_the_policy_still_decides(released, driftgate):
    decision = Gate(policy=released / "policy.json").decide(cart_sample(), [skeleton()] * 5)
    assert (decision.verdict, decision.policy.status) == ("show", "certified")
    cells = driftgate("report", "--policy", released / "policy.json", "--json").json["cells"]
    assert [cell["verdict"] for cell in cells] == ["show"] * 12 + [None] * 12


def test_the_label_sheet_and_the_decision_log_import(released, driftgate, tmp_path):
    elsewhere = ("--db", tmp_path / "colleague.db")
    log = driftgate("import", released / "decisions.jsonl", *elsewhere, "--json")
    assert log.json == {"decisions": 1}
    sheet = driftgate("labels", "import", released / "labels.csv", *elsewhere)
    assert f"Added {LABELS[released.name]} labels and 1 outcome" in sheet.out


@pytest.mark.parametrize("released", ["0.1.0"], indirect=True)
def test_its_summaries_are_corrected_with_no_request(released, driftgate, db_path):
    """Its assistants cannot be imported here, so any request would fail."""
    with closing(sqlite3.connect(db_path)) as database, database:
        # Replies that 0.1.0 could not read, under the summaries that it gave for such replies.
        database.execute("UPDATE answers SET text = '[THINK]' || text || '[/THINK]' || text")
        database.execute(
            "UPDATE cell_summaries SET jaccard = NULL,"
            " summary = json_set(summary, '$.valid', 0, '$.jaccard', NULL)"
        )
        record = database.execute("SELECT text, followups FROM answers").fetchall()
    assert figures(driftgate("report", "kept", "--json").json) == EXPECTED
    with closing(sqlite3.connect(db_path)) as database:
        assert database.execute("SELECT DISTINCT jaccard FROM cell_summaries").fetchall() == [(1,)]
        assert database.execute("SELECT text, followups FROM answers").fetchall() == record
