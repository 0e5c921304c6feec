"""Early stopping is checked against every completion of the answers received."""

from dataclasses import replace
from itertools import combinations_with_replacement, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.answers.answer import Answer, Citation, InvalidReason
from evaluator.gate.hearing import open_hearing, stop_early
from evaluator.gate.rule import DefaultRule, ThresholdRule, Verdict, verdict_of
from evaluator.gate.score import SIGNALS, Claim, Score, measures_of
from evaluator.metrics.summary import CellSummary

INVALID = Answer(0, InvalidReason.UNPARSABLE)
SHOW, UNCERTAIN = Verdict.SHOW, Verdict.UNCERTAIN


def answer(category=None, regions=None, evidence=None):
    """Each letter of `evidence` is a line of the crash, and `?` a quote that is not in it."""
    quotes = evidence and [Citation(c) if c == "?" else Citation(c, c, (c,)) for c in evidence]
    return Answer(
        0,
        stated_category=category,
        regions=None if regions is None else tuple(regions.split()),
        evidence=None if evidence is None else tuple(quotes),
    )


def numbered(answers):
    return [replace(one, repeat=repeat) for repeat, one in enumerate(answers, start=1)]


def heard(answers, rule, **options):
    hearing = open_hearing(rule, **options)
    for one in answers:
        hearing.add(one)
    return hearing


def settled_verdict(answers, rule):
    return heard(answers, rule).verdict


def rule_on(component, threshold, repeats=10, claim=None):
    usual = Claim.REGION if component == "region_consensus" else Claim.CATEGORY
    return ThresholdRule(repeats, claim or usual, Score({component: 1}), threshold)


def assert_holds_for(completions, received, rule):
    early = settled_verdict(numbered(received), rule)
    if early is None:
        return
    claimed = rule.claim.content(CellSummary(numbered(received)))
    for rest in completions:
        # The missing answers may be the last, or time-outs that were asked first.
        for answers in ([*received, *rest], [*rest, *received]):
            final = CellSummary(numbered(answers))
            assert verdict_of(final, rule) is early
            assert early is UNCERTAIN or rule.claim.content(final) == claimed


# Lines 10, 14 and 18 are regrouped as others arrive.
REGIONS = [None, "", "f", "g", "f g", "a.py:10", "a.py:14", "a.py:18", "f a.py:10 a.py:18"]
EVIDENCE = [None, "", "x", "y", "xy", "xyz", "x?"]
any_answer = st.just(INVALID) | st.builds(
    answer, st.sampled_from([None, "a", "b"]), st.sampled_from(REGIONS), st.sampled_from(EVIDENCE)
)


@settings(max_examples=150)
@given(st.lists(any_answer, min_size=4, max_size=4), st.data())
def test_a_settled_verdict_and_claim_are_those_of_every_completion(kinds, data):
    received = data.draw(st.lists(st.sampled_from([kinds[0]] * 3 + kinds), max_size=5))
    remaining = data.draw(st.integers(1, 3))
    weights = data.draw(st.dictionaries(st.sampled_from([*SIGNALS]), st.integers(1, 3), min_size=1))
    claim = data.draw(st.sampled_from(Claim))
    completions = list(product([*kinds, INVALID], repeat=remaining))
    finals = (CellSummary(numbered([*received, *rest])) for rest in completions)
    scores = [Score(weights).combine(measures_of(final)) for final in finals]
    # Just above the lowest score and at the highest, a bound that is too tight would show.
    for threshold in (min(scores) + 1e-6, max(*scores, 0.01), max(min(scores) / 2, 0.01)):
        rule = ThresholdRule(len(received) + remaining, claim, Score(weights), threshold)
        assert_holds_for(completions, received, rule)


@pytest.mark.parametrize(
    ("component", "kinds"),
    [
        ("cause_certainty", [answer(category) for category in (None, "a", "b", "c")]),
        ("jaccard", [answer("a", evidence=evidence) for evidence in EVIDENCE]),
        ("region_consensus", [answer(regions=regions) for regions in REGIONS[1:]]),
    ],
)
@pytest.mark.parametrize(("count", "remaining"), [(1, 1), (2, 2), (3, 1)])
def test_each_bound_holds_for_every_small_case(component, kinds, count, remaining):
    completions = list(combinations_with_replacement([*kinds, INVALID], remaining))
    for received in combinations_with_replacement([*kinds, INVALID], count):
        finals = (CellSummary(numbered([*received, *rest])) for rest in completions)
        scores = [getattr(final, component) or 0 for final in finals]
        for threshold in (min(scores) + 1e-6, max(round(max(scores), 9), 0.01), 0.01):
            rule = rule_on(component, threshold, count + remaining)
            assert_holds_for(completions, received, rule)


def test_the_default_rule_holds_for_every_completion():
    kinds = [answer("a", evidence="x"), answer("a", evidence="xy"), answer("b", evidence="x")]
    kinds += [answer("a", evidence="z"), INVALID]
    for count in range(5):
        completions = list(combinations_with_replacement(kinds, 5 - count))
        for received in combinations_with_replacement(kinds, count):
            assert_holds_for(completions, received, DefaultRule())


A, B, C = (answer(name, name, name) for name in "abc")
LINE = answer(regions="a.py:10")


@pytest.mark.parametrize(
    ("rule", "answers", "expected"),
    [
        (DefaultRule(), [A] * 5, (SHOW, 5)),
        (DefaultRule(), [A, B, A, A, A], (UNCERTAIN, 2)),
        (DefaultRule(), [INVALID, A, A, A, A], (UNCERTAIN, 1)),
        (DefaultRule(), [answer("a", evidence=line) for line in "vwxyz"], (UNCERTAIN, 2)),
        (DefaultRule(), [A] * 4, (UNCERTAIN, 4)),
        (rule_on("cause_certainty", None), [A] * 10, (UNCERTAIN, 0)),
        (rule_on("cause_certainty", 0.7), [A] * 10, (SHOW, 7)),
        (rule_on("cause_certainty", 0.7), [A, B] * 5, (UNCERTAIN, 8)),
        (rule_on("cause_certainty", 0.7), [INVALID] * 10, (UNCERTAIN, 4)),
        (rule_on("cause_certainty", 0.1), [A] * 10, (SHOW, 6)),
        (rule_on("cause_certainty", 0.1), [A, B, C, *[A] * 7], (SHOW, 7)),
        (rule_on("cause_certainty", 0.1, claim=Claim.HYPOTHESIS), [A] * 10, (SHOW, 10)),
        (
            rule_on("cause_certainty", 0.1, claim=Claim.BOTH),
            [answer("a", "b"), *[A] * 9],
            (SHOW, 7),
        ),
        (rule_on("region_consensus", 0.7), [A] * 10, (SHOW, 7)),
        (rule_on("region_consensus", 0.7), [A, B] * 5, (UNCERTAIN, 8)),
        (rule_on("region_consensus", 0.7), [INVALID] * 10, (UNCERTAIN, 4)),
        (rule_on("region_consensus", 0.1), [answer(regions="f")] * 10, (SHOW, 6)),
        (rule_on("region_consensus", 0.7), [answer(regions="f g")] * 10, (UNCERTAIN, 7)),
        (rule_on("region_consensus", 0.1), [LINE] * 10, (SHOW, 10)),
        (rule_on("region_consensus", 0.7), [LINE, answer(regions="b.py:10")] * 5, (UNCERTAIN, 8)),
        (rule_on("jaccard", 0.6), [A] * 10, (SHOW, 8)),
        (rule_on("jaccard", 0.6, 3), [INVALID] * 3, (UNCERTAIN, 2)),
    ],
)
def test_it_stops_as_soon_as_it_can(rule, answers, expected):
    assert stop_early(numbered(answers), rule) == expected


def test_the_overlap_bound_is_reached_by_the_best_completion():
    apart = [answer("a", evidence=line) for line in "xy"]
    best = CellSummary(numbered([*apart, *[answer("a", evidence="x")] * 3])).jaccard
    assert settled_verdict(apart, rule_on("jaccard", best, 5)) is None
    assert settled_verdict(apart, rule_on("jaccard", best + 0.001, 5)) is UNCERTAIN


@pytest.mark.parametrize(
    ("component", "threshold", "answers", "expected"),
    [
        ("cause_certainty", 0.7, [A] * 10, (SHOW, 7)),
        ("region_consensus", 0.7, [A] * 10, (SHOW, 10)),
        ("jaccard", 1, [A, B] * 5, (UNCERTAIN, 10)),
    ],
)
def test_only_categories_are_relied_on_while_sources_may_grow(
    component, threshold, answers, expected
):
    rule = rule_on(component, threshold)
    assert stop_early(numbered(answers), rule, sources_may_grow=True) == expected


@pytest.mark.parametrize(
    ("rule", "answers", "together"),
    [
        (DefaultRule(), [], 1),
        (rule_on("cause_certainty", 0.6), [], 5),
        (rule_on("cause_certainty", 0.3), [], 6),
        (rule_on("region_consensus", 0.3), [], 6),
        (rule_on("cause_certainty", 0.6), [B, A, A, A], 3),
        (rule_on("jaccard", 0.9), [], 2),
        (rule_on("jaccard", 0.3), [A], 5),
        (rule_on("cause_certainty", 0.1, claim=Claim.HYPOTHESIS), [A], 9),
    ],
)
def test_answers_that_are_needed_anyway_are_asked_together(rule, answers, together):
    assert heard(numbered(answers), rule).wanted() == together


def test_all_are_asked_together_when_none_can_be_relied_on():
    assert heard([], rule_on("jaccard", 0.9), sources_may_grow=True).wanted() == 10
