"""What users stored with a release opens, whole, in this one. The fixtures are never rewritten."""

import json
import shlex
import sqlite3
from contextlib import closing

import pytest

from evaluator import Gate, load_answers
from evaluator.gate.policy import load_policy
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
LABELS = {"release-0.1.0": 13, "release-0.2.0": 12, "release-0.3.0": 12}
POLICY_IDS = {"release-0.1.0": "249333456221", "release-0.2.0": "c487b3ae0e34"}
REGION_POLICIES = {
    "release-0.1.0": ("78911960484017e84690a70b", "88fc472617e4"),
    "release-0.2.0": ("59b78436be80b306da7e9655", "6bf1ff49f957"),
}
"""The seal and the id that 0.2.0's code gives each policy when its claim is the region."""
SECOND_RELEASE = CHECKOUT / "tests/fixtures/release-0.2.0"
with_one_claim = pytest.mark.parametrize("released", ["0.1.0", "0.2.0"], indirect=True)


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


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_a_bundle_imports(driftgate, release):
    bundle = CHECKOUT / f"tests/fixtures/release-{release}/sweep.zip"
    assert figures(driftgate("import", bundle, "--json").json) == EXPECTED


@pytest.mark.parametrize("released", ["0.3.0"], indirect=True)
def test_a_policy_of_rungs_still_decides_under_its_id(released):
    decision = Gate(policy=released / "policy.json").decide(cart_sample(), [skeleton()] * 5)
    assert (decision.verdict, decision.places) == ("locate", ("cart.js:totalFor",))
    assert decision.policy.id == "7da3f9bfcede"


def test_harvested_samples_load_with_no_repository():
    [sample] = load_samples([SECOND_RELEASE / "harvested.jsonl"])
    assert sample.truth.locations == ("src/shop/cart.py:total",)
    assert "return sum(prices[1:])" in crash_text(sample)
    assert "def tax" not in crash_text(sample)


@with_one_claim
def test_the_policy_still_decides_under_its_id_but_is_not_certified(released, driftgate):
    decision = Gate(policy=released / "policy.json").decide(cart_sample(), [skeleton()] * 5)
    assert (decision.verdict, decision.policy.status) == ("show", "uncertified")
    assert (decision.policy.id, decision.policy.max_error) == (POLICY_IDS[released.name], None)
    cells = driftgate("report", "--policy", released / "policy.json", "--json").json["cells"]
    assert [cell["verdict"] for cell in cells] == ["show"] * 12 + [None] * 12


@with_one_claim
def test_the_warning_gives_the_command_that_certifies_the_policy_again(
    released, driftgate, tmp_path, caplog
):
    (path := tmp_path / "policy.json").write_bytes((released / "policy.json").read_bytes())
    load_policy(path)
    [warning] = caplog.messages
    assert "its error may differ, so it is not certified" in warning
    command = warning.partition("no request: driftgate ")[2]
    assert driftgate(*shlex.split(command)).status == 0
    assert json.loads(path.read_text())["version"] == 3


@with_one_claim
def test_a_policy_about_the_region_gives_a_place_and_no_diagnosis(released, driftgate, tmp_path):
    old = json.loads((released / "policy.json").read_text())
    old["certificate"]["seal"], its_id = REGION_POLICIES[released.name]
    old |= {"claim": "region", "weights": {"region_consensus": 1}}
    (path := tmp_path / "policy.json").write_text(json.dumps(old))
    decision = Gate(policy=path).decide(cart_sample(), [skeleton()] * 5)
    assert (decision.verdict, decision.places) == ("locate", ("cart.js:totalFor",))
    assert (decision.diagnosis, decision.cause) == (None, None)
    assert (decision.policy.id, decision.policy.status) == (its_id, "uncertified")
    cells = driftgate("report", "--policy", path, "--json").json["cells"]
    # The first crash has an invalid answer, on which a policy that stops early withholds.
    first = "uncertain" if old.get("stopping") else "locate"
    assert [cell["verdict"] for cell in cells] == [first] + ["locate"] * 11 + [None] * 12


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
