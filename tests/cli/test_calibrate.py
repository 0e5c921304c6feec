import json
import shlex

import pytest

from benchmarks import gate_guarantee
from benchmarks.recorded_runs import vote_runs
from evaluator.calibration.bugs import load_bugs
from evaluator.calibration.calibrate import calibrate
from evaluator.calibration.certify import Target, auroc
from evaluator.calibration.draws import new_draw, store_draw
from evaluator.calibration.labelled import load_calibration_data
from evaluator.crashes.sample import Truth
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


def suggested(done):
    """The arguments of the first command that the output offers."""
    return next(shlex.split(line)[1:] for line in done.out.splitlines() if line[:3] == "  d")


def draw(db_path, stored, count, seed=0):
    with open_database(db_path) as database:
        store_draw(database, stored, new_draw(load_bugs(database, stored), count, 0.3, seed))


def test_a_certified_policy_is_written_and_replayed(driftgate, sweep, out, db_path):
    stored = sweep((12, STEADY, TRUTH), (8, ASTRAY, TRUTH))
    options = ("--setup", "m", "--max-error", 0.2, "--ask-all", "--out", out)
    done = driftgate("calibrate", "s", *options)
    assert (done.status, done.err) == (0, f"Wrote the policy to {out}.\n")
    assert words(done.out) == (
        "Certified (show): with 90% confidence, at most 20% of the diagnoses shown are wrong about "
        "the category or the place. At the threshold 1, it gives `show` for 12 of 20 bugs (60%). "
        "Wrong among the 12 that are labelled: 0. "
        "Nothing is certified about the place of the other bugs at 20%, on 8 labels. "
        "m in s: 20 bugs. A verdict takes 5.0 of 5 answers. "
        "It assumes: New bugs resemble the labelled ones, which were labelled whatever their "
        "verdict. A bug counts once, however many crashes it causes."
    )
    with open_database(db_path) as database:
        same = calibrate(load_calibration_data(database, stored, ask_all=True), Target(0.2))
    assert out.read_bytes() == same.policy.to_json().encode()
    replayed = driftgate("report", "--policy", out, "--json").json["cells"]
    assert [cell["verdict"] for cell in replayed] == ["show"] * 12 + ["uncertain"] * 8
    assert [cell["verdict_correct"] for cell in replayed] == [True] * 12 + [None] * 8
    assert (
        "Wrong among the 12 shown that are labelled: 0 (0%)."
        in driftgate("report", "--policy", out).out
    )


def test_the_tables_come_on_request_with_no_unknown_values(driftgate, sweep):
    sweep((12, STEADY, TRUTH), (8, ASTRAY, TRUTH))
    text = words(driftgate("calibrate", "--max-error", 0.2, "--ask-all", "--details").out)
    for passage in (
        "Score: (3 x cause_certainty + jaccard + 3 x region_consensus) / 7.",
        "This policy 12 60% 5.0 0 0% 1.00 No gate 20 100% 5.0 8 40%",
        "12 60% 5.0 4.8 40% 0.50",
        "Default rule (uncalibrated) 12 60% 5.0 0 0%",
        "3, with no threshold 0 0% 0 0.50 5, with the threshold 1 12 60% 5.0 0 0% 1.00",
        "1.00 < 12 60% 0 0% 17%",
    ):
        assert passage in text
    assert not {"n/a", "unknown", "Dollars"} & {*text.split()}


def test_nothing_certified_is_a_result(driftgate, sweep, out):
    sweep((10, STEADY, TRUTH))
    done = driftgate("calibrate", "--out", out)
    assert done.status == 0
    assert words(done.out).startswith(
        "These labels certify 21% error about the category or the place, showing 100% of the "
        "bugs, but not 10%. To get that: driftgate calibrate s"
    )
    assert "As it stands, the policy shows nothing." in done.out
    shown = driftgate("report", "--policy", out, "--json").json["cells"]
    assert {(cell["verdict"], cell["score"]) for cell in shown} == {("uncertain", 1)}
    as_json = driftgate("calibrate", "--json")
    keys = ("labelled", "certified", "threshold", "coverage", "error", "auroc")
    assert [as_json.json[key] for key in keys] == [10, False, None, 0, None, None]
    assert "Warning: These labels certify 21%" in as_json.err
    assert driftgate("calibrate", "--confidence", 0.6, "--json").json["certified"]


@pytest.mark.parametrize(
    ("is_drawn", "options"),
    [
        (False, ()),
        (False, ("--confidence", 0.95, "--repeats", 3, "--ask-all")),
        (False, ("--claim", "region", "--places", 1)),
        (True, ("--no-draw",)),
        (True, ("--max-error", 0.1, "--confidence", 0.95)),
    ],
)
def test_the_suggested_command_gets_what_was_offered(
    driftgate, sweep, out, db_path, monkeypatch, is_drawn, options
):
    stored = sweep((12, STEADY, TRUTH), (3, ASTRAY, TRUTH))
    if is_drawn:
        draw(db_path, stored, 9)
    monkeypatch.setenv("DRIFTGATE_DB", str(db_path.with_name("another.db")))
    offer = driftgate("calibrate", *options, "--db", db_path, "--out", out)
    error = offer.out.removeprefix("These labels certify ").split()[0]
    confidence = "95%" if 0.95 in options else "90%"
    done = driftgate(*suggested(offer))
    assert f"with {confidence} confidence, at most {error} of" in words(done.out)
    assert json.loads(out.read_text())["certified"]


@pytest.mark.parametrize(
    ("groups", "sentence"),
    [
        ([(2, STEADY, TRUTH)], "Every bug is labelled, and they are too few for 10%: harvest"),
        (
            [(22, [rival()] * 2, TRUTH)],
            "certify nothing about the category or the place, at 10% or any",
        ),
        ([(3, STEADY, None)], "No bug has a category as its label. Label a draw of 30: driftgate"),
        ([(9, STEADY, TRUTH), (9, STEADY, None)], "For a lower error, label a draw of the bugs"),
        (
            [(2, [{"locations": ["a.js:9"]}] * 2, Truth(locations=("a.js:f",)))],
            "their labels cannot judge what would be shown: 2 bugs (s000, s001). To mend that,",
        ),
        (
            [(22, STEADY, TRUTH), (8, ASTRAY, None)],
            "look chosen by their verdict: they score 1.00 on average, against 0.57 for the 8",
        ),
    ],
)
def test_it_says_what_stands_in_the_way(driftgate, sweep, groups, sentence):
    sweep(*groups)
    assert sentence in words(driftgate("calibrate").out)


def test_a_draw_certifies_its_exact_bound_and_gives_the_coverage_of_all_bugs(
    driftgate, sweep, db_path
):
    place = Truth(locations=TRUTH.locations)
    stored = sweep((12, STEADY, place), (28, ASTRAY, place))
    draw(db_path, stored, 10)
    result = driftgate("calibrate", "--json").json
    assert result["max_error"] == pytest.approx(1 - 0.1 ** (1 / 10))
    assert (result["certified"], result["verdict"], result["coverage"]) == (True, "locate", 0.3)
    assert not any(result["alternatives"].values())
    assert "`locate` for 12 of 40 bugs (30%)" in words(driftgate("calibrate", "--details").out)
    strict = driftgate("calibrate", "--max-error", 0.2, "--json").json
    assert (strict["certified"], strict["bound"]) == (False, result["max_error"])
    assert "add --no-draw" in driftgate("calibrate", "--repeats", 2).err
    assert driftgate("calibrate", "--places", 1, "--repeats", 5, "--json").json == result
    draw(db_path, stored, 11)
    assert driftgate("calibrate", "--json").json["max_error"] == pytest.approx(1 - 0.05 ** (1 / 11))
    assert "This is look 2 at the labels" in words(driftgate("calibrate").out)


def test_the_labels_of_a_draw_certify_no_other_rule(driftgate, sweep, db_path):
    draw(db_path, sweep((30, STEADY, TRUTH), (1, STEADY, None)), 31)
    assert "Nothing is certified yet: 1 of the 31 drawn bugs" in driftgate("calibrate").out
    assert "needs labels on the other 1 bug" in words(driftgate("calibrate", "--no-draw").out)


def test_a_threshold_by_hand_is_marked_wherever_it_appears(driftgate, sweep, out):
    sweep((2, STEADY, None), (1, ASTRAY, None))
    done = driftgate("calibrate", "--threshold", 0.8, "--ask-all", "--out", out)
    assert done.out.startswith("UNCERTIFIED: the threshold 0.8 was set by hand")
    assert "it gives `show` for 2 of 3 bugs (67%)." in done.out
    assert "A verdict takes 5.0 of 5 answers." in done.out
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
    crashes = load_calibration_data(database, vote_runs(database)["gpt-4o"]).rungs[0].labelled
    figures = gate_guarantee.measure(crashes, Target(0.15), splits=400)
    assert figures.missed <= 0.1 < figures.missed_by_eye
    assert figures.coverage >= 0.55
    assert figures.answers_used <= 5
    assert auroc(crashes.scored) >= 0.84
