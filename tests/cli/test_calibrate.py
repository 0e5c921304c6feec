import json

import pytest

from benchmarks import gate_guarantee
from benchmarks.recorded_runs import vote_runs
from evaluator.calibration.calibrate import calibrate
from evaluator.calibration.certify import Target, auroc
from evaluator.calibration.labelled import load_calibration_data
from evaluator.store.database import open_database
from tests.support.gate import TRUTH, cells, reply, rival, store_cells

STEADY = [reply()] * 5
ASTRAY = [rival()] * 3 + [reply()] * 2


@pytest.fixture
def sweep(db_path):
    def store(*groups, **row):
        with open_database(db_path, create=True) as database:
            return store_cells(database, cells(*groups), **row)

    return store


@pytest.fixture
def out(tmp_path):
    return tmp_path / "policies" / "p.json"


def words(text):
    return " ".join(text.split())


def test_a_certified_policy_is_written_and_replayed(driftgate, sweep, out, db_path):
    stored = sweep((12, STEADY, TRUTH), (8, ASTRAY, TRUTH), (1, STEADY, None))
    options = ("--setup", "m", "--max-error", 0.2, "--ask-all", "--out", out)
    done = driftgate("calibrate", "s", *options)
    assert (done.status, done.err) == (0, f"Wrote the policy to {out}.\n")
    for sentence in (
        "Certified: at the threshold 1, at most 20% of the diagnoses shown are wrong, with 90%",
        "20 labelled crashes, 5 answers each. Left out: 1 unlabelled.",
        "Score: (3 x cause_certainty + jaccard + 3 x region_consensus) / 7.",
        "Assumed: New crashes resemble the labelled ones",
        "this policy 12 60% 5.0 unknown 0 0.0% 1.000 no gate 20 100% 5.0 unknown 8 40.0%",
        "12 60% 5.0 unknown 4.8 40.0% 0.500",
        "default rule (uncalibrated) 12 60% 5.0 unknown 0 0.0%",
        "3 answers none 0 0% n/a unknown 0 n/a 0.500 5 answers 1 12 60% 5.0 unknown 0 0.0% 1.000",
        "1.00 < 12 60% 0 0.0% 17.5%",
    ):
        assert sentence in words(done.out)
    with open_database(db_path) as database:
        same = calibrate(load_calibration_data(database, stored, ask_all=True), Target(0.2))
    assert out.read_bytes() == same.policy.to_json().encode()
    replayed = driftgate("report", "--policy", out, "--json").json["cells"]
    assert [cell["verdict"] for cell in replayed] == ["show"] * 12 + ["uncertain"] * 8 + ["show"]
    assert (
        "it shows 13 of 21 cells (62%), and uses 5.0 of 5 answers on average. "
        "Wrong among the 12 shown that are labelled: 0 (0%)."
    ) in words(driftgate("report", "--policy", out).out)


def test_nothing_certified_is_a_result(driftgate, sweep, out):
    sweep((10, STEADY, TRUTH))
    done = driftgate("calibrate", "--out", out)
    assert done.status == 0
    assert words(done.out).startswith(
        "No threshold can be certified at 10% error with 90% confidence. The policy shows nothing. "
        "The lowest error that these labels certify is 21%. About 12 more labels"
    )
    shown = driftgate("report", "--policy", out, "--json").json["cells"]
    assert {cell["verdict"] for cell in shown} == {"uncertain"}
    as_json = driftgate("calibrate", "--json")
    keys = ("labelled", "certified", "threshold", "coverage", "error", "auroc")
    assert [as_json.json[key] for key in keys] == [10, False, None, 0, None, None]
    assert "Warning: No threshold can be certified" in as_json.err
    assert driftgate("calibrate", "--confidence", 0.6, "--json").json["certified"]


@pytest.mark.parametrize(
    ("groups", "sentence"),
    [
        ([(2, ASTRAY, TRUTH)], "too few to tell whether the target can be reached. It takes at"),
        ([(2, STEADY, TRUTH)], "20 more labels like these would reach the target. So far they are"),
        ([(22, ASTRAY, TRUTH)], "no target, however loose. More labels like these would not"),
        ([(3, STEADY, None)], "No crash is labelled. It takes at least 22"),
        (
            [(22, STEADY, TRUTH), (8, ASTRAY, None)],
            "look chosen by their verdict: they score 1.00 on average, against 0.57 for the 8",
        ),
    ],
)
def test_it_says_what_stands_in_the_way(driftgate, sweep, groups, sentence):
    sweep(*groups)
    assert sentence in words(driftgate("calibrate").out)


def test_a_threshold_by_hand_is_marked_wherever_it_appears(driftgate, sweep, out):
    sweep((2, STEADY, None), (1, ASTRAY, None))
    done = driftgate("calibrate", "--threshold", 0.8, "--ask-all", "--out", out)
    assert done.out.startswith("UNCERTIFIED: the threshold 0.8 was chosen by hand")
    assert "It would show 2 of 3 crashes, for 5.0 answers a verdict." in done.out
    assert json.loads(out.read_text())["certified"] is False
    assert "Uncertified policy" in driftgate("report", "--policy", out).out


def test_repeats_and_claim_change_what_is_certified(driftgate, sweep):
    sweep((22, [reply(fault_location="app.js:3")] * 5, TRUTH))
    assert not driftgate("calibrate", "--json").json["certified"]
    result = driftgate("calibrate", "--claim", "category", "--repeats", 4, "--json").json
    assert (result["certified"], result["repeats"], result["claim"]) == (True, 4, "category")


def test_wrong_usage_writes_nothing(driftgate, sweep, out, db_path):
    sweep((1, STEADY, TRUTH))
    sweep((1, STEADY, TRUTH), model="n")
    for arguments, message in (
        (["--out", out], "has several setups"),
        (["--out", out, "--max-error", 10], "between 0 and 1"),
        (["--out", out, "--max-error", 0.1, "--threshold", 0.5], "not both"),
        (["--setup", "m", "--out", db_path], "is an input of this command"),
    ):
        done = driftgate("calibrate", *arguments)
        assert (done.status, message in done.err, out.exists()) == (2, True, False)


@pytest.mark.usefixtures("shared")
def test_the_targets_on_recorded_gpt_4o_votes(database):
    crashes = load_calibration_data(database, vote_runs(database)["gpt-4o"]).labelled
    figures = gate_guarantee.measure(crashes, Target(0.15), splits=400)
    assert figures.missed <= 0.1 < figures.missed_by_eye
    assert figures.coverage >= 0.55
    assert figures.answers_used <= 5
    assert auroc(crashes.scored) >= 0.84


def test_an_estimate_from_one_lucky_crash_says_so(driftgate, sweep):
    sweep((1, STEADY, TRUTH), (19, ASTRAY, TRUTH))
    text = words(driftgate("calibrate", "--ask-all").out)
    assert "Do not count on that: it rests on the 1 with the highest score alone." in text
