"""`decide`, and that calibration's replay gives its verdicts at every threshold."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.answer import Answer, Citation, InvalidReason
from evaluator.calibration.certify import THRESHOLDS
from evaluator.calibration.replay import Replay, looks_at
from evaluator.gate.decision import Verdict
from evaluator.gate.rule import DefaultRung, Rule, StoppingRule, ThresholdRung, decide
from evaluator.gate.score import Claim, Score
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


def prefixes(answers):
    numbered = [replace(one, repeat=repeat) for repeat, one in enumerate(answers, start=1)]
    return {count: CellSummary(numbered[:count], cost=None) for count in range(len(answers) + 1)}


def first_verdict(answers, rung):
    """As the live gate finds it, and as it is found with all the answers at hand."""
    first, rule = prefixes(answers), Rule((rung,))
    so_far = (decide({n: first[n] for n in range(count + 1)}, rule) for count in first)
    ruling = next(filter(None, so_far), None)
    assert ruling == decide(first, rule)
    return ruling and (ruling.verdict, ruling.answers_used)


def rule_on(threshold, stopping=None, claim=Claim.CATEGORY):
    score = Score({"cause_certainty": 1})
    return ThresholdRung(claim, score, threshold, stopping or StoppingRule.early(10))


A, B = (answer(name, name, name) for name in "ab")
READ_AS_B = replace(A, stated_category=None, text_category="b")


@pytest.mark.parametrize(
    ("rule", "answers", "expected"),
    [
        (DefaultRung(), [A] * 5, (SHOW, 5)),
        (DefaultRung(), [A] * 4, None),
        (DefaultRung(), [A, B, A, A, A], (UNCERTAIN, 2)),
        (DefaultRung(), [A, A, B, A, A], (UNCERTAIN, 5)),
        (DefaultRung(), [A, READ_AS_B, A, A, A], (UNCERTAIN, 5)),
        (DefaultRung(), [INVALID, A, A, A, A], (UNCERTAIN, 2)),
        (DefaultRung(), [answer("a", evidence=line) for line in "vwxyz"], (UNCERTAIN, 5)),
        (rule_on(None), [A] * 10, (UNCERTAIN, 0)),
        (rule_on(0.7), [A] * 10, (SHOW, 3)),
        (rule_on(0.7), [A, B] * 5, (UNCERTAIN, 2)),
        (rule_on(0.1), [A, B, answer("c"), *[A] * 7], (SHOW, 4)),
        (rule_on(0.7, StoppingRule.never(10)), [A] * 10, (SHOW, 10)),
        (rule_on(0.7, StoppingRule.never(10)), [A] * 9, None),
        (rule_on(0.7, StoppingRule.never(10)), [INVALID] * 10, (UNCERTAIN, 10)),
    ],
)
def test_the_verdict_and_the_answers_that_it_takes(rule, answers, expected):
    assert first_verdict(answers, rule) == expected


any_answer = st.just(INVALID) | st.builds(
    answer,
    st.sampled_from([None, "a", "a", "b"]),
    st.sampled_from([None, "", "f", "f", "g", "f g", "a.py:10", "a.py:14"]),
    st.sampled_from([None, "x", "xy", "x?"]),
)


@given(st.lists(any_answer, min_size=6, max_size=6), st.sampled_from(Claim))
def test_calibration_replays_the_verdict_of_decide_at_every_threshold(answers, claim):
    places = 3 if claim is Claim.REGION else 1
    score = Score({"cause_certainty": 1, "place_votes": 1})
    rule = ThresholdRung(claim, score, None, StoppingRule.early(6), places=places)
    replay = Replay([looks_at(prefixes(answers), rule)])
    for threshold in THRESHOLDS[::7]:
        verdict, used = first_verdict(answers, replace(rule, threshold=threshold))
        assert replay.shown(threshold) == [verdict is not UNCERTAIN]
        assert replay.at_stop("answers", threshold) == [used]
        assert (replay.max_show_thresholds[0] >= threshold) == (verdict is not UNCERTAIN)
