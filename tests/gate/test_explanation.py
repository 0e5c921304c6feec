"""`Gate.decide`: what is shown, and what is said instead."""

import json
import re
import subprocess
import sys

import pytest

from evaluator import DriftgateError, Gate
from evaluator.crashes.sample import Sample
from evaluator.gate.decision import Agreement, Anomaly, Check, Diagnosis, Quote
from evaluator.gate.score import Claim
from evaluator.reporting.decision_text import decision_text
from evaluator.setups.setup import AnswerMap, Setup
from tests.support.gate import (
    CHECKOUT,
    ERROR,
    MAIN,
    SCRIPTED,
    TOTAL,
    TRACE,
    policy_for,
    reply,
    rival,
)

ASSERTION = "assert(totalFor(cart) > 0)"
SURFACE = "The agreement is only on the surface: the answers rest on different evidence."
BY_PLACE = {"weights": {"region_consensus": 1}, "claim": Claim.REGION}


def decide(answers, crash=TRACE, **policy):
    """Under a policy for as many answers as are given."""
    return Gate(policy=policy_for(**{"repeats": len(answers)} | policy)).decide(crash, answers)


def test_five_like_answers_are_shown_by_the_default_rule():
    decision = Gate().decide(TRACE, [json.dumps(reply())] * 5)
    document = decision.as_json()
    assert re.fullmatch("d-[0-9a-f]{16}", document.pop("id"))
    assert document.pop("decided_at").endswith("+00:00")
    assert document.pop("crash")["trace"].strip() == TRACE.strip()
    assert document == {
        "format": "driftgate-decision",
        "version": 1,
        "verdict": "show",
        "cause": "The item has no sku.",
        "places": ["cart.js:totalFor"],
        "cost": None,
        "answers_used": 5,
        "score": None,
        "signals": [],
        "model_versions": [],
        "diagnosis": {
            "hypothesis": "The item has no sku.",
            "category": "input_validation",
            "region": "cart.js:totalFor",
            "location": "cart.js:14",
            "evidence": [{"quote": TOTAL, "span": TOTAL}],
            "counter_evidence": [],
            "verification": "Look at the logs.",
            "confidence": 0.7,
            "patch": None,
            "fix_passed": None,
            "not_covered": None,
        },
        "reason": None,
        "cut_short": None,
        "where_to_look": None,
        "anomalies": [],
        "checks": [],
        "warnings": [],
        "agreement": {"valid": 5, "cause_certainty": 1, "jaccard": 1, "region_consensus": 1}
        | {"story_agreement": 1, "story_reader": "their identical wording"},
        "policy": {"status": "uncalibrated", "repeats": 5, "claim": "category", "model_labelled": 0}
        | dict.fromkeys(["id", "threshold", "max_error", "confidence"]),
        "setup": "own client",
    }


def test_the_typical_answer_speaks_with_the_strongest_step_of_those_that_agree():
    typical = reply(
        fault_hypothesis="Typical.",
        evidence_from_stack=[TOTAL, f"`{TOTAL}`", MAIN, "an invented line"],
        counter_evidence=[CHECKOUT, "It worked yesterday.", "It works here."],
    )
    answers = [
        rival(verification_code="assert(checkout.length === 1)"),
        reply(category="other", verification_code="assert(main.length === 1)"),
        reply(fault_location="app.js:3", verification_code="assert(main.length === 2)"),
        reply(evidence_from_stack=[ERROR], verification_code=ASSERTION),
        reply(evidence_from_stack=[MAIN, ERROR, CHECKOUT, "x1", "x2", "x3"]),
        typical,
    ]
    decision = decide(answers)
    assert decision.diagnosis == Diagnosis(
        hypothesis="Typical.",
        category="input_validation",
        region="cart.js:totalFor",
        location="cart.js:14",
        evidence=(Quote(quote=f"`{TOTAL}`", span=TOTAL), Quote(quote=MAIN, span=MAIN)),
        counter_evidence=(
            Quote(quote=CHECKOUT, span=CHECKOUT),
            Quote(quote="It worked yesterday.", span=None),
            Quote(quote="It works here.", span=None),
        ),
        verification=ASSERTION,
        confidence=0.7,
        not_covered="The wording of this hypothesis is not covered: the policy is about the "
        "category only, and the explanation may still be wrong.",
    )
    assert decision.warnings == (SURFACE,)


def test_each_claim_is_made_of_the_votes_that_decide_it():
    here = [reply(category=name, fault_hypothesis=name) for name in ("other", "type_misuse")]
    answers = [rival(), rival(fault_location="app.js:3"), *here]
    by_place = decide(answers, threshold=0.5, **BY_PLACE)
    assert (by_place.diagnosis, by_place.places) == (None, ("cart.js:totalFor",))
    by_cause = decide(answers, threshold=0.5).diagnosis
    assert (by_cause.category, by_cause.region) == ("async_handling", "order.js:checkout")
    assert by_cause.location == "order.js:8"
    both = decide(answers, threshold=0.5, claim=Claim.BOTH).diagnosis
    assert (both.category, both.region, both.location) == (
        "async_handling",
        "cart.js:totalFor",
        "cart.js:totalFor",
    )


def test_plain_answers_show_the_place_that_they_agree_on():
    answers = [{"locations": ["a.B.g", "a.B.f"]}, {"locations": ["a.B.f"]}]
    decision = decide(answers, **BY_PLACE | {"claim": Claim.REGION})
    assert (decision.verdict, decision.places) == ("locate", ("a.B.f",))
    assert (decision.cause, decision.warnings) == (None, ())


def test_evidence_that_is_not_in_the_crash_is_never_shown():
    nowhere = {key: value for key, value in reply().items() if key != "fault_location"}
    invented = nowhere | {"evidence_from_stack": ["an invented line"]}
    decision = decide([invented, invented | {"verification_code": ASSERTION}])
    assert (decision.diagnosis.evidence, decision.diagnosis.region) == ((), None)
    assert decision.diagnosis.verification == ASSERTION
    assert decision.warnings == (
        SURFACE,
        "None of the evidence quoted for this diagnosis is in the crash.",
    )


def test_an_overlap_at_the_cut_off_is_on_the_surface():
    assert decide([reply()] * 4 + [reply(evidence_from_stack=[MAIN])]).warnings == (SURFACE,)


def test_uncertain_lists_what_was_seen_and_the_strongest_checks_first():
    lone = reply(category="other", fault_hypothesis="Lone.", evidence_from_stack=[MAIN, "invented"])
    tested = rival(fault_hypothesis="Tested.", verification_code=ASSERTION)
    decision = decide([lone, reply(), rival(), tested, reply()])
    assert (decision.verdict, decision.diagnosis, decision.cut_short) == ("uncertain", None, None)
    assert (decision.reason, decision.where_to_look) == ("The answers do not agree enough.", None)
    assert [(one.span, one.cited_by) for one in decision.anomalies] == [
        (ERROR, 0),
        (TOTAL, 2),
        (CHECKOUT, 2),
        (MAIN, 1),
    ]
    assert decision.checks[0] == Check(
        cause="Tested.",
        hypothesis="Tested.",
        category="async_handling",
        region="order.js:checkout",
        answers=2,
        verification=ASSERTION,
        falsifiability=1,
    )
    others = [(check.hypothesis, check.answers) for check in decision.checks[1:]]
    assert others == [("The item has no sku.", 2), ("Lone.", 1)]
    assert decision.agreement == Agreement(
        valid=5, cause_certainty=0.4, jaccard=0.2, region_consensus=0.6
    )


def test_only_the_commonest_anomalies_are_listed():
    lines = [f"line number {number}" for number in range(12)]
    decision = Gate().decide("\n".join(lines), [reply(evidence_from_stack=lines)])
    assert [anomaly.span for anomaly in decision.anomalies] == lines[:8]


def test_a_quoted_part_of_the_error_is_not_listed_twice():
    part = "Cannot read properties of undefined"
    spans = [
        one.span for one in Gate().decide(TRACE, [reply(evidence_from_stack=[part])]).anomalies
    ]
    assert len(spans) == 2
    assert spans[0] == TOTAL
    assert part in spans[1]


def test_the_error_and_its_origin_are_observed_with_no_answer_at_all():
    try:
        {}["sku"]
    except KeyError as error:
        decision = Gate().decide(error, [])
    said, placed = decision.anomalies
    assert said == Anomaly(span="KeyError: 'sku'", cited_by=0)
    assert placed.span.startswith(f'File "{__file__}", line ')


def test_rivals_without_words_are_their_places():
    answers = [{"locations": ["f"]}, {"locations": []}, {"locations": ["g"]}, {"locations": ["g"]}]
    checks = decide(answers, **BY_PLACE).checks
    assert [(check.region, check.answers) for check in checks] == [("g", 2), ("f", 1)]


def test_identical_answers_with_several_places_are_not_said_to_differ():
    answers = [reply(fault_location="cart.js:14, a.js:first or b.js:second")] * 3
    decision = decide(answers, threshold=0.9, **BY_PLACE)
    assert decision.reason.startswith("Every answer names the leading place, but others")
    assert "votes for the leading place 33%" in " ".join(decision_text(decision).split())


def test_prose_is_pointed_to_its_arm_and_then_shown_by_its_cause():
    code = "```js\nif (ready) {\n    sum += rates[zone];\n}\n```"
    prose = [f"The bug is that `zoneRate` is never checked for missing input.\n\n{code}"] * 5
    [advice] = Gate().decide(TRACE, prose).warnings
    assert "--arm free-text" in advice
    decision = Gate(setup=Setup(name="p", model="p", arm="free-text")).decide(TRACE, prose)
    assert (decision.verdict, decision.warnings) == ("show", ())
    assert decision.diagnosis.hypothesis == prose[0]
    assert decision_text(decision).startswith(f"Diagnosis: {prose[0].splitlines()[0]}\n  Category:")


def test_agreement_on_the_place_alone_says_where_to_look():
    causes = [reply(category=name) for name in ("other", "type_misuse")]
    answers = [*causes, *causes, rival()]
    assert decide(answers).where_to_look == "cart.js:totalFor"
    assert decide(causes).where_to_look == "cart.js:totalFor"
    assert Gate().decide(TRACE, [reply()]).where_to_look is None
    assert decide(answers, threshold=0.9, **BY_PLACE).where_to_look is None


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        (
            ["no", {}, reply()],
            "Too few answers were valid: 2 of 2 could not be used (missing_field, unparsable).",
        ),
        (
            [*[reply()] * 4, "no"],
            "Too few answers agree, as 1 of 5 could not be used (unparsable).",
        ),
        (
            [{"locations": ["f"]}] * 5,
            "The answers give no category or evidence, which the rule needs.",
        ),
        (
            [reply(), reply(evidence_from_stack=[MAIN])] * 3,
            "The answers name the same kind of cause, but differ on the evidence or the place.",
        ),
    ],
)
def test_uncertain_says_why(answers, reason):
    decision = Gate().decide(TRACE, answers)
    assert (decision.verdict, decision.reason, decision.cut_short) == ("uncertain", reason, None)


def test_a_policy_without_a_threshold_shows_nothing():
    decision = decide([reply()] * 5, threshold=None)
    assert decision.reason == "The policy certified no threshold, so it shows nothing."
    assert decision.policy.status == "uncertified"


def test_missing_answers_settle_nothing():
    decision = decide([None] * 5 + [reply()] * 5)
    assert (decision.verdict, decision.answers_used) == ("uncertain", 5)
    assert decision.cut_short == "missing_answers"
    assert decision.reason == "Only 5 of the 10 answers came, which settles nothing."


def test_answers_beyond_the_certified_number_are_not_read():
    decision = Gate().decide(TRACE, [reply()] * 5 + [rival()] * 5)
    assert (decision.verdict, decision.answers_used) == ("show", 5)


def test_a_row_can_say_that_its_reply_was_cut():
    rows = [{"response": reply(), "finish_reason": reason} for reason in ("stop", "length")]
    assert "1 of 2 could not be used (truncated)" in Gate().decide(TRACE, rows).reason


def test_cached_copies_are_pointed_out():
    def warnings(ids):
        rows = [{"response": reply(), "response_id": name} for name in ids]
        return Gate().decide(TRACE, rows).warnings

    assert warnings("abcde") == ()
    copies = ("Some replies are copies from a cache, so their agreement is no evidence.",)
    assert warnings("aacde") == warnings("aa") == copies


def test_the_policy_brings_its_answer_map():
    answer_map = AnswerMap(fault_hypothesis="hypothesis", category="kind")
    setup = Setup(name="ours", model="ours", imported=True, answer_map=answer_map)
    decision = decide([{"hypothesis": "Ours.", "kind": "other"}] * 2, setup=setup)
    assert (decision.setup, decision.diagnosis.category) == ("ours", "other")


def test_a_category_is_read_from_the_text_only_when_none_is_stated(monkeypatch):
    read = []
    monkeypatch.setattr("evaluator.results.analysis.can_embed", lambda: True)
    monkeypatch.setattr(
        "evaluator.results.analysis.categorise",
        lambda texts, _: read.extend(texts) or ["other"] * len(texts),
    )
    Gate().decide(TRACE, [reply(), "no", {"locations": ["f"]}])
    assert not read
    unstated = {key: value for key, value in reply().items() if key != "category"}
    assert Gate().decide(TRACE, [unstated] * 5).diagnosis.category == "other"


def test_a_crash_may_be_bytes_a_dict_or_a_sample():
    sample = Sample(id="mine", trace=TRACE)
    for crash, name in (
        (sample, "mine"),
        (sample.model_dump(), "mine"),
        ({"trace": TRACE}, "crash"),
    ):
        note = Gate().decide(crash, []).crash
        assert (note.id, note.key) == (name, Sample(id=name, trace=note.trace).crash_key)
    assert Gate().decide(TRACE.encode("utf-16"), [reply()] * 5).verdict == "show"


def test_of_several_crashes_it_takes_the_last_and_says_so(caplog):
    caplog.set_level("INFO", "evaluator")
    Gate().decide(TRACE, [])
    assert not caplog.messages
    later = "RangeError: too deep\n    at walk (tree.js:2:1)\n    at main (app.js:9:1)\n"
    assert Gate().decide(f"{TRACE}\n{later}", []).crash.trace.startswith("RangeError")
    assert caplog.messages == ["There are 2 crashes in the input. This is about the last."]


def test_secrets_are_masked_unless_asked_otherwise():
    crash = TRACE.replace("'price'", "'ann@corp.io'")
    assert "ann@corp.io" not in Gate().decide(crash, []).crash.trace
    assert "ann@corp.io" in Gate(redact=False).decide(crash, []).crash.trace


def test_a_checkout_grounds_its_own_lines_and_files_that_answers_cite(tmp_path):
    (tmp_path / "cart.js").write_text("\n" * 13 + "sum += item.product.price;\n")
    (tmp_path / "catalogue.js").write_text("const owner = 'ann@corp.io';\nreturn products[sku];\n")
    quotes = ["sum += item.product.price;", "catalogue.js:2", "catalogue.js:1"]
    answers = [reply(evidence_from_stack=quotes)] * 5
    spans = [one.span for one in Gate(repo=tmp_path).decide(TRACE, answers).diagnosis.evidence]
    assert spans[:2] == ["sum += item.product.price;", "return products[sku];"]
    assert "ann@corp.io" not in spans[2]
    unmasked = Gate(repo=tmp_path, redact=False).decide(TRACE, answers)
    assert "ann@corp.io" in unmasked.diagnosis.evidence[2].span
    # A missing answer could cite a file that changes how these are read.
    by_place = Gate(policy=policy_for(**BY_PLACE), repo=tmp_path)
    assert by_place.decide(TRACE, [reply()] * 9).cut_short == "missing_answers"


@pytest.mark.parametrize(
    ("crash", "answers", "message"),
    [
        (7, [], "a crash is text, bytes, an exception or a dict, not int"),
        (TRACE, "one reply", "the answers are a list, with one reply for each request"),
        (TRACE, [reply(), 7], "answer 2 has the type int; give its text, or a dict"),
        (
            TRACE,
            [{"locations": [1, None]}],
            "answer 1: expected a list of texts, not [1, None]",
        ),
    ],
)
def test_wrong_arguments_are_named(crash, answers, message):
    with pytest.raises(DriftgateError) as raised:
        Gate().decide(crash, answers)
    assert str(raised.value) == message


def test_deciding_needs_no_database_client_library_or_model(tmp_path, db_path):
    program = f"""
import sys
from evaluator import Gate
assert Gate().decide({TRACE!r}, [{reply()!r}] * 5).verdict == "show"
print(sorted({{"streamlit", "litellm", "onnxruntime", "scipy", "pandas"}} & set(sys.modules)))
sweep_code = ("evaluator.sampler", "evaluator.store.sweeps", "evaluator.results.cache")
assert not set(sweep_code) & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("[]\n", "")
    assert not list(tmp_path.iterdir())


def test_a_missing_category_is_not_called_disagreement():
    setup = Setup(name="ours", model="ours", categoriser="none")
    answer = {key: value for key, value in reply().items() if key != "category"}
    decision = Gate(setup=setup).decide(TRACE, [answer] * 5)
    assert decision.reason == "The answers give no category, which the rule needs."


def test_the_locations_beside_a_prose_response_are_its_places():
    setup = SCRIPTED.model_copy(update={"arm": "free-text"})
    row = {"response": "The total in `cart.js:14` is wrong.", "locations": ["order.js:8"]}
    decision = decide([row] * 2, setup=setup, **BY_PLACE)
    assert list(decision.places) == ["order.js:checkout"]
