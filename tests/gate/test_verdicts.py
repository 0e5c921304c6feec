"""What each verdict gives, what keeps a diagnosis back, and when a certificate holds."""

import json

import pytest

from evaluator import Gate
from evaluator.gate.binding import Conditions
from evaluator.gate.policy import Certificate
from evaluator.gate.rule import StoppingRule, StoryCheck
from evaluator.gate.score import Claim
from evaluator.reporting.decision_text import decision_text
from evaluator.setups.setup import Setup
from tests.support.gate import SCRIPTED, TRACE, policy_for, reply, rival, rung_for
from tests.support.stand_in_server import StandInServer

CERTIFICATE = Certificate(max_error=0.2, confidence=0.9)
PLACES = {"claim": Claim.REGION, "weights": {"place_votes": 1}, "places": 3}
TOTAL, CHECKOUT, MAIN = "cart.js:totalFor", "order.js:checkout", "app.js:main"
THIRD = rival(fault_location="app.js:3", category="other")


def decide(answers, **policy):
    return Gate(setup=SCRIPTED, policy=policy_for(**policy)).decide(TRACE, answers)


@pytest.mark.parametrize(
    ("threshold", "most", "places"),
    [
        (0.5, 3, (TOTAL,)),
        (0.8, 3, (TOTAL, CHECKOUT)),
        (0.9, 3, (TOTAL, CHECKOUT, MAIN)),
        (0.9, 2, ()),
    ],
)
def test_a_crash_gets_the_fewest_places_that_reach_the_threshold(threshold, most, places):
    answers = [THIRD] * 2 + [rival()] * 3 + [reply()] * 5
    decision = decide(answers, **PLACES | {"threshold": threshold, "places": most})
    assert (decision.verdict, decision.places) == ("locate" if places else "uncertain", places)
    assert (decision.diagnosis, decision.cause, decision.where_to_look) == (None, None, None)


def test_a_locate_lists_each_cause_in_a_line_as_unproven():
    note = "I investigated the test.\n\n## Root cause\nThe item\nhas no sku.\n\n## Fix\nAdd it."
    rows = [{"hypothesis": note, "locations": ["cart.js:14"], "cost": 0.25}] * 10
    decision = decide(rows, max_error=0.2, **PLACES)
    assert (decision.cost, decision.policy.claim) == (2.5, "region")
    assert decision_text(decision).startswith(
        f"Located: the fault is here. The cause is not established.\n  1. {TOTAL}\n\n"
        f"Candidate causes, all unproven\n  - The item has no sku. ({TOTAL}, 10 answers)\n\n"
        "Answers: 10 of at most 10, for $2.50;"
    )


@pytest.mark.parametrize(
    ("answers", "verdict", "claim", "used"),
    [
        ([reply()] * 10, "show", "category", 3),
        ([reply(), reply(category="other")] * 5, "locate", "region", 3),
        ([reply(), rival(), THIRD, "no"] * 3, "uncertain", "region", 2),
    ],
)
def test_places_are_tried_when_the_cause_is_withheld(answers, verdict, claim, used):
    shared = {"stopping": StoppingRule.early(10), "certificate": CERTIFICATE, "threshold": 0.75}
    rungs = (rung_for(**shared), rung_for(**shared | PLACES | {"places": 1}))
    decision = decide(answers, rungs=rungs)
    assert (decision.verdict, decision.policy.claim) == (verdict, claim)
    assert (decision.answers_used, decision.policy.status) == (used, "certified")


def tried(answer, passed):
    return {"response": json.dumps(answer), "patch": f"patch {passed}", "fix_passed": passed}


@pytest.mark.parametrize("claim", [None, Claim.CATEGORY, Claim.BOTH, Claim.HYPOTHESIS])
def test_no_rule_shows_a_diagnosis_whose_patch_failed(claim):
    gate = Gate(setup=SCRIPTED, policy=claim and policy_for(repeats=5, claim=claim))
    failing = [tried(reply(), False)] * 5
    withheld = gate.decide(TRACE, failing)
    assert withheld.verdict == "uncertain"
    assert withheld.reason.startswith("The answers were tried, and failed")
    shown = gate.decide(TRACE, [*failing[:4], tried(reply(fault_hypothesis="No price."), True)])
    assert (shown.cause, shown.diagnosis.patch) == ("No price.", "patch True")
    assert "passes the failing tests, which does not prove the cause" in decision_text(shown)


def test_a_passing_patch_of_another_category_does_not_rescue_the_commonest():
    answers = [*[tried(reply(), False)] * 9, tried(rival(), True)]
    assert decide(answers).verdict == "uncertain"


def test_no_rule_shows_a_diagnosis_whose_check_was_run_and_refuted_it():
    ran = {
        "response": json.dumps(reply()),
        "driftgate": {"followups": {"run": '{"outcome": "same"}'}},
    }
    assert Gate(setup=SCRIPTED).decide(TRACE, [ran] * 5).verdict == "uncertain"


WITH_CODE = {"trace": TRACE, "sources": {"cart.js": "let a = 1;\n"}}


@pytest.mark.parametrize(
    ("calibrated", "crash", "answer", "warning"),
    [
        ({}, TRACE, reply(), None),
        ({"code": True}, WITH_CODE, reply(), None),
        ({"code": True}, TRACE, reply(), "give --repo"),
        ({}, WITH_CODE, reply(), "calibrated without source code"),
        ({"tried_patches": True}, TRACE, reply(), "give --test"),
        ({}, TRACE, tried(reply(), True), "without trying patches"),
    ],
)
def test_a_certificate_holds_only_under_the_conditions_of_calibration(
    calibrated, crash, answer, warning
):
    policy = policy_for(max_error=0.2, conditions=Conditions(**calibrated))
    decision = Gate(setup=SCRIPTED, policy=policy).decide(crash, [answer] * 10)
    expected = ("uncertified", None) if warning else ("certified", 0.2)
    assert (decision.policy.status, decision.policy.max_error) == expected
    assert not warning or warning in " ".join(decision.warnings)


def test_a_chat_model_that_gets_no_code_from_the_repository_is_not_certified(tmp_path):
    with StandInServer(lambda _: reply()) as server:
        setup = Setup(name="m", model="openai/stand-in", api_base=server.url, categoriser="none")
        policy = policy_for(setup, 2, max_error=0.2, conditions=Conditions(code=True))
        gate = Gate(setup=setup, policy=policy, repo=tmp_path)
        assert gate.diagnose(TRACE).policy.status == "uncertified"
        (tmp_path / "cart.js").write_text("function totalFor() {\n" + "  a();\n" * 20 + "}\n")
        assert gate.diagnose(TRACE).policy.status == "certified"


@pytest.mark.parametrize(
    ("model", "status"),
    [("openai/x", "certified"), ("x", "certified"), ("openai/y", "uncertified")],
)
def test_rows_that_name_another_model_are_not_certified(model, status):
    policy = policy_for(Setup(name="n", model="openai/x", categoriser="none"), max_error=0.2)
    rows = [{"model": model, "response": json.dumps(reply())}] * 10
    assert Gate(policy=policy).decide(TRACE, rows).policy.status == status


def test_a_repository_that_the_assistant_may_have_read_counts_as_code(tmp_path):
    policy = policy_for(max_error=0.2, conditions=Conditions(code=True))
    decision = Gate(policy=policy, repo=tmp_path).decide(TRACE, [reply()] * 10)
    assert decision.policy.status == "certified"


def test_replies_from_a_cache_are_not_certified():
    played_back = [{"response": json.dumps(reply()), "response_id": "one"}] * 2
    decision = decide([*played_back, *[reply()] * 8], max_error=0.2)
    assert (decision.verdict, decision.policy.status) == ("show", "uncertified")


def test_stories_that_another_reader_compared_are_not_certified():
    setup = SCRIPTED.model_copy(update={"categoriser": "embedding"})
    policy = policy_for(setup, 2, max_error=0.2, stories=StoryCheck(0.01, "the judge"))
    answers = [reply(), reply(fault_hypothesis="The item lacks a sku.")]
    decision = Gate(setup=setup, policy=policy).decide(TRACE, answers)
    assert (decision.verdict, decision.policy.status) == ("show", "uncertified")
    assert "in calibration by the judge" in decision.warnings[0]
