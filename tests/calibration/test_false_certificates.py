"""Ways in which a certificate could be false, each simulated where the true error is known.

The answers are synthetic. They are imported once, and each trial calibrates on some of them.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from evaluator.calibration.bugs import load_bugs
from evaluator.calibration.calibrate import calibrate, certified_threshold
from evaluator.calibration.certify import Target
from evaluator.calibration.draws import DrawnBugs, calibrate_draw, new_draw, store_draw
from evaluator.calibration.labelled import (
    CalibrationData,
    RungData,
    load_calibration_data,
    rung_data,
)
from evaluator.calibration.replay import Look, Replay
from evaluator.crashes.sample import Sample, Truth
from evaluator.gate.gate import Gate
from evaluator.gate.rule import Forecast
from evaluator.gate.score import Claim
from evaluator.store.labels import Label, add_label
from evaluator.store.sweeps import sweep_setups
from tests.support.gate import (
    TRACE,
    TRUTH,
    cells,
    distinct_trace,
    policy_for,
    reply,
    rival,
    store_cells,
)

TARGET = Target(0.15)
RIGHT, WRONG = [reply()] * 2, [rival()] * 2
PLACE = Truth(locations=TRUTH.locations)


def most_misses(trials):
    """A method that misses in exactly 10% of trials stays within this 99 times in 100."""
    return binom.ppf(0.99, trials, 1 - TARGET.confidence)


def same_crash(bug, copy):
    trace = distinct_trace(bug).replace(")\n", f") at 0x7f3a{copy:08x}\n", 1)
    return Sample(id=f"{bug}-{copy}", trace=trace, truth=PLACE)


def same_fix(bug, copy):
    truth = Truth(locations=TRUTH.locations, fix_commit=f"{bug}" * (7 if copy % 2 else 40))
    return Sample(id=f"{bug}-{copy}", trace=distinct_trace(100 * bug + copy), truth=truth)


def same_group(bug, copy):
    trace = distinct_trace(100 * bug + copy)
    return Sample(id=f"{bug}-{copy}", trace=trace, truth=PLACE, group=str(bug))


@pytest.mark.parametrize("crash", [same_crash, same_fix, same_group])
def test_a_bug_counts_once_however_many_crashes_it_causes(database, crash):
    """Each bug is wrong 3 times in 10, so half of all pairs of bugs have none wrong."""
    missed = 0.0
    for wrong in (0, 1, 2):
        answers = [WRONG] * wrong + [RIGHT] * (2 - wrong)
        made = [(crash(bug, copy), answers[bug - 1]) for bug in (1, 2) for copy in range(8)]
        data = load_calibration_data(database, store_cells(database, made, name=f"s{wrong}"))
        missed += binom.pmf(wrong, 2, 0.3) * calibrate(data, TARGET).policy.certified
    assert missed <= 0.1
    assert (len(data.bugs.cells), data.bugs.left_out) == (2, {"duplicate": 14})


def test_commits_are_one_fix_only_if_one_abbreviates_the_other(database):
    commits = ["0" * 39 + "1", "0" * 39 + "2", "abc12", "ABC12" + "3" * 35]
    made = [
        (sample.changed(truth=Truth(locations=TRUTH.locations, fix_commit=commit)), answers)
        for (sample, answers), commit in zip(cells((4, RIGHT, None)), commits, strict=True)
    ]
    bugs = load_bugs(database, store_cells(database, made))
    assert [cell.cell.sample_id for cell in bugs.cells][:2] == ["s000", "s001"]
    assert bugs.left_out == {"duplicate": 1}


def test_what_would_be_shown_and_cannot_be_judged_counts_as_wrong(database):
    """Half of the answers are a bare line, which is wrong and cannot be compared with its label."""
    truth = Truth(locations=("pricing.js:discount",))
    judged, bare = ([{"locations": [place]}] * 2 for place in (*truth.locations, "pricing.js:90"))
    made = cells((20, judged, truth), (20, bare, truth))
    data = load_calibration_data(database, store_cells(database, made))
    by_hand = calibrate(data, TARGET, threshold=0.9)
    assert Gate(policy=by_hand.policy).decide(*made[-1]).verdict == "locate"
    assert len(by_hand.lead.unjudged_ids) == 20
    crashes, random = data.rungs[0].labelled, np.random.default_rng(0)
    draws = (crashes.among(random.choice(len(crashes), 60)) for _ in range(50))
    assert not any(certified_threshold(draw, TARGET) for draw in draws)


@pytest.mark.parametrize(
    ("has_code", "version", "fix", "reason"),
    [
        (True, "x-1", {"fix_passed": True}, None),
        (False, "x-1", {"fix_passed": True}, "calibrated with source code"),
        (True, "x-2", {"fix_passed": True}, "not calibrated on x-2"),
        (True, "x-1", {}, "calibrated with tried patches"),
    ],
)
def test_a_certificate_holds_only_for_what_the_assistant_was_given(
    database, driftgate, tmp_path, has_code, version, fix, reason
):
    """An assistant that is right under the conditions of calibration, and wrong under any other."""

    def store(name, count, answers, has_code, version, fix):
        sources = {"cart.js": "let total;\n" * 20} if has_code else {}
        made = [(one.changed(sources=sources), answers) for one, _ in cells((count, [], PLACE))]
        origin = {"provenance": {"model_version": version}}
        return store_cells(database, made, name=name, driftgate=origin, **fix)

    stored = store("s", 15, RIGHT, True, "x-1", {"fix_passed": True})
    policy = calibrate(load_calibration_data(database, stored), TARGET).policy
    (path := tmp_path / "policy.json").write_text(policy.to_json())
    store("live", 2, WRONG if reason else RIGHT, has_code, version, fix)
    report = driftgate("report", "live", "--policy", path, "--json", "--db", database.path).json
    outcome = report["policy"]["status"], report["replay"]["shown_error"]
    assert outcome == (("uncertified", 1) if reason else ("certified", 0))
    assert reason is None or reason in " ".join(report["warnings"])
    [(without_code, _)] = cells((1, [], None))
    live = Gate(policy=policy).decide(without_code, WRONG)
    assert (live.verdict, live.policy.status) == ("locate", "uncertified")


def test_a_version_that_answered_about_few_bugs_is_not_certified(database):
    def answers(version):
        origin = {"driftgate": {"provenance": {"model_version": version}}}
        return [{"locations": TRUTH.locations, **origin}] * 2

    made = cells((15, answers("x-1"), PLACE), (2, answers("x-2"), PLACE))
    data = load_calibration_data(database, store_cells(database, made))
    gate = Gate(policy=calibrate(data, TARGET).policy)
    assert data.bugs.left_out == {"other_version": 2}
    assert [gate.decide(*made[at]).policy.status for at in (0, -1)] == ["certified", "uncertified"]


def test_a_cause_that_nobody_could_label_is_never_shown():
    """An answer with no hypothesis gets no verdict, so calibration never counts it."""
    gate = Gate(policy=policy_for(repeats=2, claim=Claim.HYPOTHESIS, weights={"place_votes": 1}))
    bare = [{"locations": TRUTH.locations}] * 2
    assert [gate.decide(TRACE, given).verdict for given in (RIGHT, bare)] == ["show", "uncertain"]


def test_labels_that_were_drawn_for_one_setup_certify_no_other(database):
    made = cells((20, RIGHT, None))
    first, second = (store_cells(database, made, name=name) for name in "st")
    draw = new_draw(load_bugs(database, first), 18, 1, 0)
    for key in draw.crash_keys:
        add_label(database, Label(key, key, "a", "1", locations=TRUTH.locations))

    def risk_share():
        return load_calibration_data(database, second, record_look=True).rungs[0].risk_share

    assert risk_share() == 1 / 2
    store_draw(database, first, draw)
    assert risk_share() == 0


def test_testing_after_every_few_labels_until_it_passes_rarely_misses(database):
    """The true error is 16%. Without the looks counted, over a fifth of the trials certify."""
    stored = store_cells(database, cells((1, RIGHT, PLACE), (1, RIGHT, None)))
    bugs = load_bugs(database, stored)
    known, unknown = bugs.cells
    assert not load_calibration_data(database, stored).rungs[0].risk_share
    counts, targets = range(15, 200, 5), []
    for count in counts:
        [stored] = sweep_setups(database, stored.sweep)
        so_far = replace(bugs, stored=stored, cells=[known] * count + [unknown])
        rung = rung_data(database, so_far, bugs.new_rung(Claim.REGION), record_look=True)
        targets.append(replace(TARGET, risk_share=rung.risk_share))
    trials = np.random.default_rng(0).random((2000, counts[-1])) < 0.16
    wrong = trials.cumsum(axis=1)[:, [count - 1 for count in counts]]

    def misses(targets):
        allowed = [target.allows(count) for target, count in zip(targets, counts, strict=True)]
        return (wrong <= allowed).any(axis=1).sum()

    assert misses(targets) <= most_misses(2000) < misses([TARGET] * len(counts))
    assert [target.risk_share for target in targets[:2]] == [1 / 2, 1 / 4]


def test_a_labelled_sweep_that_grows_is_tested_more_strictly(database):
    made, shares = cells((3, RIGHT, PLACE)), []
    for new in (made[:2], made[2:]):
        stored = store_cells(database, new)
        for _ in range(2):
            [stored] = sweep_setups(database, stored.sweep)
            [rung] = load_calibration_data(database, stored, record_look=True).rungs
            shares.append(rung.risk_share)
    assert shares == [1, 1, 1 / 2, 1 / 2]


def one_look(score, wrong):
    return [Look(Forecast((score,), score), [score], [not wrong], 2, 0)]


@pytest.mark.parametrize("together", [True, False])
def test_two_rungs_each_keep_their_guarantee(database, together):
    """Places are never wrong where the cause is safe, and just over the target elsewhere.

    The cause's labels decide which bugs are left for places, so the two kinds of error are made
    to fall on the same bugs, and then on different ones.
    """
    data = load_calibration_data(database, store_cells(database, cells((1, RIGHT, TRUTH))))
    world = [(score, n) for score in (0.9, 0.7, 0.5, 0.3) for n in range(25)]
    causes = Replay([one_look(s, s < 0.9 and n < (5 if s == 0.7 else 15)) for s, n in world])
    places = Replay([one_look(1, s < 0.9 and (n < 4 if together else n > 20)) for s, n in world])
    random, trials, misses, shown = np.random.default_rng(0), 200, np.zeros(2), 0
    for _ in range(trials):
        drawn = random.choice(len(world), 160)
        rungs = [
            RungData(rung.rung, rung.cells * len(drawn), replay.among(drawn))
            for rung, replay in zip(data.rungs, (causes, places), strict=True)
        ]
        bugs = replace(data.bugs, cells=rungs[0].cells)
        cause, place = calibrate(CalibrationData(bugs, rungs), TARGET).rungs
        left = places.among(~causes.shown(cause.threshold))
        misses += [
            bool(rung.threshold) and truth.step(rung.threshold).error > TARGET.max_error
            for rung, truth in ((cause, causes), (place, left))
        ]
        shown += cause.certified
    assert max(misses) <= most_misses(trials)
    assert shown > 0.9 * trials


def test_the_bound_of_a_draw_is_rarely_under_the_true_error(database):
    doubtful = [reply(), rival()]
    made = cells((32, RIGHT, PLACE), (8, WRONG, PLACE), (10, doubtful, PLACE))
    bugs = load_bugs(database, store_cells(database, made))
    bounds = []
    for seed in range(100):
        draw = new_draw(bugs, 12, 0.8, seed)
        drawn = [cell for cell in bugs.cells if cell.cell.crash_key in draw.crash_keys]
        bounds.append(calibrate_draw(DrawnBugs(draw, bugs, drawn, Claim.REGION), 0.9)[1])
    assert (draw.shown, len(drawn)) == (40, 12)
    assert 0 < sum(bound < 8 / 40 for bound in bounds) <= 0.1 * len(bounds)
    assert np.mean(bounds) < 0.45
