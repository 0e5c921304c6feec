import csv
import json
from pathlib import Path

import numpy as np
import pytest

from evaluator import Gate
from evaluator.calibration.monitoring import watch, watch_all
from evaluator.calibration.sequential import find_rises
from evaluator.exchange.decisions import add_decision
from evaluator.gate.binding import Conditions
from evaluator.gate.decision import Decision
from evaluator.gate.policy import Certificate, Expected, Observed, load_policy
from evaluator.gate.score import Claim
from evaluator.loading.samples import load_samples
from evaluator.reporting.monitor_text import monitor_text, verdict_text
from evaluator.store.decisions import LiveDecision, Outcome, add_outcome
from tests.support.gate import (
    TRACE,
    TRUTH,
    cells,
    policy_for,
    reply,
    rival,
    rung_for,
    store_cells,
)

USUAL = (0.3, 0.5, 0.7, 0.8, 1.0)
EXPECTED = Expected(
    crashes=200,
    shown=120,
    scores=tuple((score, 40) for score in USUAL),
    answers=2000,
    invalid_answers=10,
)
SEEN = Observed(labelled=200, shown=120, wrong=5)
POLICY = policy_for(
    max_error=0.1, expected=EXPECTED, observed=SEEN, conditions=Conditions(model_versions=("v1",))
)


def stretch(count, scores=USUAL, **changes):
    rung = POLICY.summary().model_dump_json()
    usual = LiveDecision("", "", "show", False, 0, 10, 10, ["v1"], None, rung)
    cycle = (scores[n % len(scores)] for n in range(count))
    return [
        usual._replace(score=score, verdict="show" if score >= 0.6 else "uncertain")._replace(
            **changes
        )
        for score in cycle
    ]


def watched(decisions, policy=POLICY):
    timed = [d._replace(decided_at=f"{n:05}", crash_key=n) for n, d in enumerate(decisions)]
    return watch(timed, policy)


def test_false_alarms_stay_under_the_bound_though_every_outcome_is_read():
    random = np.random.default_rng(1)
    trials = [list(find_rises(random.random(1000) < 0.1, 0.1, 1000)) for _ in range(600)]
    assert 0 < sum(map(bool, trials)) <= 30


@pytest.mark.parametrize("past", [0, 241, 20_000])
def test_a_good_past_does_not_delay_an_alarm(past):
    [rise] = find_rises([0] * past + [1] * 15, 0.1, 1000)
    assert (rise.began, rise.noticed - past) == (past, 6)


@pytest.mark.parametrize(
    ("changed", "alarms"),
    [
        (stretch(300), set()),
        (stretch(300, [0.3]), {"coverage", "scores"}),
        (stretch(300, [1.0]), {"coverage", "scores"}),
        (stretch(300, [0.1, 0.1, 0.6, 0.6, 0.6]), {"scores"}),
        (stretch(300, valid=7), {"invalid_replies"}),
        (stretch(1, model_versions=["v2"]), {"model_version"}),
        (stretch(300, [0.1], cut_short=True), set()),
    ],
)
def test_with_no_outcome_it_says_what_departed_and_since_when(changed, alarms):
    found = watched(stretch(500) + changed).alarms
    assert found.keys() == alarms
    assert all(abs(int(since) - 500) <= 5 for since in found.values())


def test_what_a_policy_does_not_record_is_said_and_the_rest_is_watched():
    old = policy_for(observed=SEEN)
    rung = old.summary().model_dump_json()
    changed = stretch(99, [0.3], valid=1, model_versions=["v2"], rung=rung)
    result = watched(stretch(50, rung=rung) + changed, old)
    assert result.alarms == {"coverage": "00050", "model_version": "00050"}
    text = monitor_text(result)
    assert "Invalid replies: not checked, as the policy does not record it" in text
    assert "Refuted diagnoses: not checked, as no error was certified" in text


def test_an_alarm_that_has_passed_stands_and_says_when_it_ended():
    result = watched(stretch(50) + stretch(100, [0.3]) + stretch(2000))
    assert "Coverage: 0% in 102 decisions since 00050 (to 00151), against 60%" in monitor_text(
        result
    )
    periods = result.readings[1].periods()
    assert (len(periods), sum(one.count for one in periods)) == (40, 2150)


@pytest.mark.parametrize("limit", [0.1, 0.25])
def test_an_alarm_does_not_end_while_half_of_the_outcomes_are_refuted(limit):
    random = np.random.default_rng(2)
    for _ in range(200):
        [rise] = find_rises(random.random(400) < 0.5, limit, 1000)
        assert rise.until == 399


def test_an_alarm_that_came_back_has_not_ended():
    result = watched(stretch(100, [0.3]) + stretch(1000) + stretch(40, [0.3]))
    assert "Coverage: 0% in 40 decisions since 01100, against 60%" in monitor_text(result)


@pytest.mark.parametrize(
    ("decisions", "policy"),
    [([], POLICY), (stretch(9, cut_short=True), POLICY), (stretch(9), None)],
)
def test_there_is_no_all_clear_unless_coverage_was_checked(decisions, policy):
    assert watched(decisions, policy).status == "unchecked"
    assert verdict_text(watched(decisions, policy)).startswith("Could not be checked")
    assert watched(stretch(9)).status == "ok"


@pytest.mark.parametrize(
    ("failing", "alarms"), [("show", {"error"}), ("locate", set())], ids=["cause", "places"]
)
def test_each_rung_is_held_to_its_own_certificate(failing, alarms):
    places = rung_for(claim=Claim.REGION, certificate=Certificate(max_error=0.4, confidence=0.9))
    policy = policy_for(rungs=(*POLICY.rungs, places), expected=EXPECTED)

    def outcomes(third, others="confirmed"):
        return [
            decision._replace(
                verdict=claim.verdict,
                rung=policy.summary(claim).model_dump_json(),
                outcome=outcome if claim.verdict == failing else "confirmed",
            )
            if decision.shown
            else decision
            for outcome in [third, others, others] * 10
            for claim in (Claim.CATEGORY, Claim.REGION)
            for decision in stretch(5)
        ]

    result = watched(outcomes("refuted"), policy)
    assert result.alarms.keys() == alarms
    assert [reading.calibrated for reading in result.readings[:3]] == [0.1, 0.4, 0.6]
    assert result.readings[2].live == 0.6
    key = "error" if failing == "show" else "place_error"
    assert watched(outcomes("refuted", "refuted"), policy).alarms.keys() == {key}


def test_good_uncertified_decisions_do_not_hide_bad_certified_ones():
    outside = POLICY.summary(holds=False).model_dump_json()
    good = stretch(50, outcome="confirmed", rung=outside)
    result = watched([*stretch(1, [1], outcome="refuted"), *good] * 8)
    assert result.alarms.keys() == {"error"}
    assert "Shown without a certificate: 240 decisions" in monitor_text(result)


def test_a_released_policy_is_held_to_the_error_that_it_recorded(database, driftgate):
    folder = Path(__file__).parents[1] / "fixtures" / "release-0.2.0"
    policy = load_policy(folder / "policy.json")
    logged = map(
        Decision.model_validate_json, (folder / "decisions.jsonl").read_text().splitlines()
    )
    shown = next(one for one in logged if one.diagnosis and one.policy.id == policy.id)
    for number in range(20):
        add_decision(database, shown.model_copy(update={"id": f"d{number}"}))
        add_outcome(database, Outcome(f"d{number}", "refuted", "a", "1"))
    result = driftgate("monitor", "--policy", folder / "policy.json", "--json").json
    assert result["checks"]["error"]["calibrated"] == shown.policy.max_error
    assert (result["status"], result["alarms"][0]["check"]) == ("alarm", "error")


def test_a_policy_is_watched_whole_under_any_setup_name(database, driftgate, policy_file):
    decided(database, policy_file, ["refuted"] * 10 + ["confirmed"] * 2)
    database.execute("UPDATE decisions SET setup = 'name ' || (rowid % 3)")
    add_decision(database, Gate().decide(TRACE, [reply()] * 5))
    assert [one.status for one in watch_all(database, None).values()] == ["alarm", "unchecked"]
    assert driftgate("monitor", "--policy", policy_file).status == 1
    database.execute("DELETE FROM outcomes")
    database.execute("UPDATE decisions SET body = json_set(body, '$.cut_short', 'provider')")
    outage = driftgate("monitor", "--policy", policy_file)
    assert (outage.status, outage.out.startswith("Could not be checked")) == (2, True)


@pytest.fixture
def policy_file(tmp_path):
    policy = policy_for(repeats=2, max_error=0.1, observed=Observed(labelled=9, shown=9, wrong=0))
    (path := tmp_path / "policy.json").write_text(policy.to_json())
    return path


def decided(database, policy_file, outcomes):
    first = Gate(policy=policy_file).decide(TRACE, [reply()] * 2)
    for number, outcome in enumerate(outcomes):
        time = f"2026-03-{1 + number // 24:02}T{number % 24:02}:00:00.000000+00:00"
        add_decision(database, first.model_copy(update={"id": f"d{number}", "decided_at": time}))
        add_outcome(database, Outcome(f"d{number}", outcome, "a", "1"))


def test_a_run_of_refutations_fails_monitor_and_warns_in_feedback(
    database, driftgate, policy_file, tmp_path
):
    monitor = ("monitor", "--policy", policy_file)
    nothing = driftgate(*monitor)
    assert (nothing.status, "holds no decision of this policy" in nothing.err) == (2, True)
    decided(database, policy_file, ["confirmed"] * 241)
    assert driftgate(*monitor).status == 0
    decided(database, policy_file, ["confirmed"] * 241 + ["refuted"] * 15 + ["confirmed"] * 9)
    failed = driftgate(*monitor, "--summary", tmp_path / "summary.md")
    assert failed.status == 1
    assert "62% in 24 outcomes since 2026-03-11 01:00:00 UTC, against" in failed.out
    assert (tmp_path / "summary.md").read_text().startswith("### driftgate monitor: FAILED")
    [alarm] = json.loads(driftgate(*monitor, "--json").out)["alarms"]
    assert alarm == {"check": "error", "since": "2026-03-11T01:00:00.000000+00:00"}
    assert "62% (15 of 24 refuted) since 2026-03-11" in driftgate("feedback").err
    assert driftgate(*monitor, "--since", "2026-03-11T17:00+01:00").status == 0
    assert "is not like 2026-03-04" in driftgate(*monitor, "--since", "3/4/26").err


def test_a_report_warns_of_a_broken_certificate_and_can_fail_on_it(database, driftgate, tmp_path):
    stored = store_cells(
        database, cells((12, [rival()] * 2, TRUTH), (4, [reply(), rival()], TRUTH))
    )
    policy = policy_for(stored.setup, repeats=2, max_error=0.1)
    (path := tmp_path / "policy.json").write_text(policy.to_json())
    required = ("--require", "shown_error<=0.1", "--require", "coverage>=0.75")
    report = driftgate("report", *required, "--policy", path, "--html", tmp_path / "r.html")
    assert report.status == 1
    assert report.out.index("Warning: 12 of the 12") < report.out.index("Certified policy")
    assert report.out.count("FAILED") == report.out.count("shown_error<=0.1: the policy has 1") == 1
    assert "12 of the 12" in (tmp_path / "r.html").read_text()
    document = json.loads(driftgate("report", "--policy", path, "--json").out)
    assert (document["replay"]["shown_error"], document["replay"]["coverage"]) == (1, 0.75)
    assert "does not hold for these crashes" in document["warnings"][-1]
    for command in ("report", "sweep"):
        refused = driftgate(command, *required)
        assert (refused.status, "is of a policy" in refused.err) == (2, True)


def test_live_crashes_are_drawn_whatever_their_verdict_and_can_be_labelled(
    database, driftgate, tmp_path
):
    gate = Gate(policy=policy_for(repeats=2), log=tmp_path / "log.jsonl")
    for number in [*range(30), *[0] * 30]:
        crash = {"trace": TRACE.replace("totalFor", f"total{'x' * number}"), "question": "Why?"}
        gate.decide(crash, [reply(), rival() if number % 2 else reply()])
    assert driftgate("import", tmp_path / "log.jsonl").status == 0
    sheet = tmp_path / "labels.csv"
    assert "driftgate draw" in driftgate("labels", "export", sheet).out
    assert "Drew 12 of 30 distinct" in driftgate("draw", 12, "--out", tmp_path / "a.jsonl").out
    drawn = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert {tuple(sample) for sample in drawn} == {("id", "trace", "question")}
    assert {sample["trace"].split(" (cart")[0].count("x") % 2 for sample in drawn} == {0, 1}
    driftgate("labels", "export", sheet)
    with sheet.open(encoding="utf-8-sig") as rows:
        assert {row["sample_id"] for row in csv.DictReader(rows)} == {one["id"] for one in drawn}
    assert "exists already" in driftgate("draw", 1, "--out", tmp_path / "a.jsonl").err
    driftgate("draw", 12, "--seed", 1, "--out", tmp_path / "b.jsonl")
    assert (tmp_path / "b.jsonl").read_text() != (tmp_path / "a.jsonl").read_text()
    for source, count in (("a.jsonl", 12), ("log.jsonl", 30)):
        assert len(load_samples([tmp_path / source])) == count
