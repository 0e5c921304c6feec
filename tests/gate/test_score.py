from dataclasses import replace

import pytest

from evaluator.answers.answer import Answer
from evaluator.gate.decision import Verdict
from evaluator.gate.rule import DefaultRung, Rule, StoppingRule, ThresholdRung, decide
from evaluator.gate.score import SIGNALS, WEIGHTS, Claim, Score, Signal, supported_signals
from evaluator.metrics.summary import CellSummary

ALL_TEN = StoppingRule.never(10)
CELL = CellSummary(
    answers=10,
    valid=10,
    category="a",
    cause_certainty=1.0,
    jaccard=0.5,
    region="f",
    region_consensus=0.8,
    place_votes=0.9,
    place_focus=0.5,
    directness=0.6,
    outside_tests=1.0,
    story_agreement=0.9,
    stories_uncompared=None,
    confidence=None,
    representative_has_hypothesis=True,
    fix_share=None,
    category_refuted=False,
)
AGREEMENT = [name for name in SIGNALS if name != "fix_share"]


def verdict_of(cell, rung):
    return decide({cell.answers: cell}, Rule((rung,))).verdict


@pytest.mark.parametrize(
    ("claim", "score"),
    [
        (Claim.CATEGORY, (3 + 0.5 + 0.8) / 5),
        (Claim.REGION, (2 * 0.9 + 0.5 + 0.6 + 1) / 5),
        (Claim.BOTH, (3 + 0.5 + 2.4) / 7),
        (Claim.HYPOTHESIS, (1 + 0.5 + 0.8) / 3),
    ],
)
def test_each_claim_has_its_score(claim, score):
    assert Score.for_claim(claim, AGREEMENT).of(CELL, claim) == pytest.approx(score)


def test_tried_fixes_count_for_more_than_all_agreement_on_a_hypothesis():
    score, claim = Score.for_claim(Claim.HYPOTHESIS, SIGNALS), Claim.HYPOTHESIS
    agreeing = CELL.changed(fix_share=0.5, jaccard=1, region_consensus=1)
    passing = CELL.changed(fix_share=1, cause_certainty=0.2, jaccard=0, region_consensus=0.2)
    assert score.of(agreeing, claim) < score.of(passing, claim)


def test_weights_are_whole_and_in_lowest_terms():
    assert (
        repr(Score.for_claim(Claim.BOTH, ["region_consensus"]).weights) == "{'region_consensus': 1}"
    )


def test_a_score_meets_its_threshold_without_rounding_error():
    cell = CELL.changed(cause_certainty=0.7, jaccard=0.1)
    rule = ThresholdRung(Claim.CATEGORY, Score({"cause_certainty": 1, "jaccard": 1}), 0.4, ALL_TEN)
    assert (0.7 + 0.1) / 2 < 0.4
    assert verdict_of(cell, rule) is Verdict.SHOW
    assert verdict_of(cell, replace(rule, threshold=0.400001)) is Verdict.UNCERTAIN


@pytest.mark.parametrize("missing", ["cause_certainty", "jaccard", "region_consensus", "category"])
def test_a_missing_measure_or_claim_fails_closed(missing):
    cell, score = CELL.changed(**{missing: None}), Score(dict.fromkeys(AGREEMENT, 1))
    assert score.of(cell, Claim.CATEGORY) == 0
    assert (
        verdict_of(cell, ThresholdRung(Claim.CATEGORY, score, 0.01, ALL_TEN)) is Verdict.UNCERTAIN
    )


@pytest.mark.parametrize(
    ("certainty", "jaccard", "verdict"),
    [(1, 0.61, "show"), (1, 0.6, "uncertain"), (0.8, 1, "uncertain"), (1, None, "uncertain")],
)
def test_the_default_rule(certainty, jaccard, verdict):
    cell = CELL.changed(answers=5, cause_certainty=certainty, jaccard=jaccard)
    assert verdict_of(cell, DefaultRung()) == verdict


def test_a_signal_is_used_when_most_telling_cells_have_it():
    places_only = CELL.changed(valid=2, **dict.fromkeys(SIGNALS) | {"region_consensus": 1})
    one_valid = CELL.changed(valid=1)
    assert supported_signals([CELL, places_only, one_valid]) == ("region_consensus",)
    assert supported_signals([CELL, CELL, places_only]) == (*AGREEMENT,)
    assert supported_signals([one_valid]) == ()


def test_each_claim_has_its_own_marks():
    cell = CELL.changed(category_correct=True, region_correct=False)
    assert [claim.is_right(cell) for claim in Claim] == [None, False, True, False]
    assert Claim.BOTH.is_right(cell.changed(category_correct=None)) is None
    assert Claim.HYPOTHESIS.is_right(cell.changed(cause_correct=True)) is True


def test_a_declared_signal_is_weighed_named_and_stopped_on(monkeypatch):
    monkeypatch.setitem(SIGNALS, "confidence", Signal("own confidence", "confidence"))
    monkeypatch.setitem(WEIGHTS, Claim.REGION, {"region_consensus": 3, "confidence": 1})
    cell = CELL.changed(cause_certainty=None, jaccard=None, confidence=0.4)
    score = Score.for_claim(Claim.REGION, supported_signals([cell]))
    assert score.text == "(3 x region_consensus + confidence) / 4"
    assert score.of(cell, Claim.REGION) == 0.7
    rule = ThresholdRung(Claim.REGION, score, 0.4, StoppingRule.early(10))
    answers = [Answer(repeat, regions=("f",), confidence=0.4) for repeat in (1, 2, 3)]
    assert verdict_of(CellSummary(answers), rule) is Verdict.LOCATE
