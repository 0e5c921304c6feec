from itertools import count

import pytest

from evaluator import Gate
from evaluator.calibration.feedback import confirmed_examples, live_records, outcome_rows
from evaluator.common.errors import InputError
from evaluator.exchange.decisions import add_decision
from evaluator.gate.score import Claim
from evaluator.store.decisions import Outcome, add_outcome, shown_by_trace
from tests.support.gate import CHECKOUT, TOTAL, TRACE, policy_for, reply

CERTIFIED = Gate(policy=policy_for(repeats=2, max_error=0.1))
LOCATING = Gate(
    policy=policy_for(repeats=2, max_error=0.2, claim=Claim.REGION, weights={"place_votes": 1})
)
_clock = count(10_000)


def record(database, outcome, minutes=None, *, gate=CERTIFIED, answer=None, trace=TRACE):
    decision = gate.decide(trace, [answer or reply()] * 5)
    add_decision(database, decision)
    if outcome:
        add_outcome(database, Outcome(decision.id, outcome, "a", str(next(_clock)), minutes, "why"))
    return decision


def test_each_setup_and_rule_has_its_own_record(database):
    for outcome, minutes in [("confirmed", 2), ("confirmed", 30), ("confirmed", None)]:
        record(database, outcome, minutes)
    for outcome, minutes in [("refuted", 4), ("ignored", 0), (None, None)]:
        record(database, outcome, minutes)
    record(database, "refuted", 99, answer="never shown")
    record(database, None, gate=Gate())
    add_outcome(database, Outcome("d-elsewhere", "refuted", "a", "1"))
    default, certified = (one.as_json() for one in live_records(database))
    assert certified.pop("policy")["max_error"] == 0.1
    assert certified == {
        "setup": "scripted",
        "decisions": 7,
        "shown": 6,
        "confirmed": 3,
        "refuted": 1,
        "ignored": 1,
        "confirmation_rate": 0.75,
        "adoption_rate": 0.8,
        "live_error": 0.25,
        "median_minutes": 4,
        "warning": "scripted: the live error is 25% (1 of 4 refuted), above the 10% that was "
        "certified. So few outcomes could still be chance.",
    }
    unknown = ("confirmation_rate", "adoption_rate", "live_error", "median_minutes", "warning")
    assert [default[key] for key in unknown] == [None] * 5


def test_the_warning_comes_only_above_a_certified_error(database):
    record(database, "refuted", gate=Gate())
    for outcome in ["confirmed"] * 9 + ["refuted"]:
        record(database, outcome)
    assert [one.warning for one in live_records(database)] == [None, None]
    for _ in range(6):
        record(database, "refuted")
    assert "That is more than chance explains: label a fresh" in live_records(database)[1].warning


def test_a_locate_counts_as_shown_and_makes_no_example(database):
    for outcome in ("confirmed", "refuted"):
        assert record(database, outcome, 1, gate=LOCATING).verdict == "locate"
    [places] = live_records(database)
    assert (places.shown, places.confirmed, places.refuted) == (2, 1, 1)
    assert "live error of the places is 50% (1 of 2 refuted), above the 20%" in places.warning
    row = next(outcome_rows(database))
    assert (row["verdict"], row["region"], row["hypothesis"]) == (
        "locate",
        "cart.js:totalFor",
        None,
    )
    assert list(shown_by_trace(database).values()) == [True]
    with pytest.raises(InputError, match="a locate is no example"):
        confirmed_examples(database)


def test_a_rung_stored_with_fewer_keys_is_the_same_rung(database):
    record(database, "refuted")
    database.execute("UPDATE decisions SET policy = json_remove(policy, '$.model_labelled')")
    record(database, "confirmed")
    [both] = live_records(database)
    assert (both.decisions, both.confirmed, both.refuted) == (2, 1, 1)


def test_the_data_set_pairs_each_hypothesis_with_its_outcome(database):
    add_outcome(database, Outcome("d-elsewhere", "refuted", "a", "1"))
    decision = record(database, "refuted", 3)
    record(database, None)
    record(database, "ignored", answer="never shown")
    shown, uncertain = outcome_rows(database)
    assert shown == {
        "decision_id": decision.id,
        "decided_at": decision.decided_at,
        "setup": "scripted",
        "policy": "certified",
        "verdict": "show",
        "sample_id": decision.crash.id,
        "hypothesis": "The item has no sku.",
        "category": "input_validation",
        "region": "cart.js:totalFor",
        "verification": "Look at the logs.",
        **dict.fromkeys(["cause_certainty", "jaccard", "region_consensus"], 1),
        "outcome": "refuted",
        "minutes": 3,
        "real_cause": "why",
        "author": "a",
        "recorded_at": shown["recorded_at"],
        "trace": decision.crash.trace,
    }
    assert (uncertain["verdict"], uncertain["hypothesis"]) == ("uncertain", None)


def test_only_quickly_confirmed_diagnoses_are_examples(database):
    for outcome, minutes in [("refuted", 1), ("confirmed", None), ("confirmed", 16)]:
        record(database, outcome, minutes)
    record(database, "confirmed", 1, answer="never shown")
    record(database, "confirmed", 1, answer=reply(evidence_from_stack=["an invented line"]))
    with pytest.raises(
        InputError, match=r"^no diagnosis has been confirmed within 15 .* --minutes X`$"
    ):
        confirmed_examples(database)
    decision = record(database, "confirmed", 15, answer=reply(counter_evidence=[CHECKOUT, "prose"]))
    [example] = confirmed_examples(database)
    assert (example.crash_key, example.trace) == (decision.crash.key, decision.crash.trace)
    assert example.answer == reply(evidence_from_stack=[TOTAL], counter_evidence=[CHECKOUT])


def test_examples_are_the_quickest_of_each_category_and_one_a_crash(database):
    given = [
        (5, "a", "other"),
        (1, "b", "other"),
        (2, "b", "other"),
        (3, "c", "other"),
        (3, "e", "other"),
    ]
    for minutes, crash, category in [*given, (9, "d", "type_misuse")]:
        answer = reply(category=category, fault_hypothesis=f"{crash}{minutes}")
        record(database, "confirmed", minutes, answer=answer, trace=TRACE.replace("price", crash))
    chosen = [example.answer["fault_hypothesis"] for example in confirmed_examples(database)]
    assert chosen == ["b1", "d9", "c3"]
