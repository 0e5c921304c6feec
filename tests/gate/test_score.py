from dataclasses import replace

import pytest

from evaluator.gate.rule import DefaultRule, ThresholdRule, Verdict, verdict_of
from evaluator.gate.score import COMPONENTS, Claim, score_of, supported_components, weights_for
from evaluator.metrics.agreement import Agreement

CELL = Agreement(10, 10, "a", 1.0, 0.5, "f", 0.8, None, 3)


@pytest.mark.parametrize(
    ("claim", "score"),
    [
        (Claim.CATEGORY, (3 + 0.5 + 0.8) / 5),
        (Claim.REGION, (1 + 0.5 + 2.4) / 5),
        (Claim.BOTH, (3 + 0.5 + 2.4) / 7),
        (Claim.HYPOTHESIS, (1 + 0.5 + 0.8) / 3),
    ],
)
def test_agreement_on_the_claim_counts_three_times(claim, score):
    assert score_of(CELL, claim, weights_for(claim, COMPONENTS)) == pytest.approx(score)


def test_weights_are_whole_and_in_lowest_terms():
    assert repr(weights_for(Claim.REGION, ["region_consensus"])) == "{'region_consensus': 1}"


def test_a_score_meets_its_threshold_without_rounding_error():
    cell = replace(CELL, cause_certainty=0.7, jaccard=0.1)
    rule = ThresholdRule(10, Claim.CATEGORY, {"cause_certainty": 1, "jaccard": 1}, 0.4)
    assert (0.7 + 0.1) / 2 < 0.4
    assert verdict_of(cell, rule) is Verdict.SHOW
    assert verdict_of(cell, replace(rule, threshold=0.400001)) is Verdict.UNCERTAIN


@pytest.mark.parametrize("missing", ["cause_certainty", "jaccard", "region_consensus", "category"])
def test_a_missing_measure_or_claim_fails_closed(missing):
    cell, weights = replace(CELL, **{missing: None}), dict.fromkeys(COMPONENTS, 1)
    assert score_of(cell, Claim.CATEGORY, weights) == 0
    assert verdict_of(cell, ThresholdRule(10, Claim.CATEGORY, weights, 0.01)) is Verdict.UNCERTAIN


@pytest.mark.parametrize(
    ("certainty", "jaccard", "verdict"),
    [(1, 0.61, "show"), (1, 0.6, "uncertain"), (0.8, 1, "uncertain"), (1, None, "uncertain")],
)
def test_the_default_rule(certainty, jaccard, verdict):
    cell = replace(CELL, cause_certainty=certainty, jaccard=jaccard)
    assert verdict_of(cell, DefaultRule()) == verdict


def test_a_component_is_used_when_most_telling_cells_have_it():
    places_only = replace(CELL, valid=2, cause_certainty=None, jaccard=None)
    one_valid = replace(CELL, valid=1)
    assert supported_components([CELL, places_only, one_valid]) == ("region_consensus",)
    assert supported_components([CELL, CELL, places_only]) == COMPONENTS
    assert supported_components([one_valid]) == ()


def test_each_claim_has_its_own_content_and_marks():
    cell = replace(CELL, category_correct=True, region_correct=False)
    assert [claim.content(cell) for claim in Claim] == [(3,), ("a", "f"), ("a",), ("f",)]
    assert [claim.is_right(cell) for claim in Claim] == [None, False, True, False]
    assert Claim.BOTH.is_right(replace(cell, category_correct=None)) is None
    assert Claim.HYPOTHESIS.is_right(replace(cell, verdict_correct=True)) is True
