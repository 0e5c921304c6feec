import pytest

from evaluator.answers.answer import Citation
from evaluator.metrics import shares
from tests.support.answers import cell, cites


@pytest.mark.parametrize(
    "share",
    [
        shares.grounded_share,
        shares.weak_share,
        shares.counter_empty_share,
        shares.counter_repeats_share,
        shares.label_disagreement,
        shares.discriminating_share,
        shares.run_agreement,
    ],
)
def test_a_share_of_nothing_is_unknown(share):
    assert share(cell({}, {})) is None


def test_grounded_share_pools_the_evidence_quotes():
    answers = cell(
        {"evidence": cites("a", "b", "?x"), "counter_evidence": cites("?y")},
        {"evidence": cites("a")},
    )
    assert shares.grounded_share(answers) == 0.75


def test_weak_means_under_a_half():
    answers = cell(*({"falsifiability": score} for score in (0, 1 / 3, 0.5, 2 / 3, 1)), {})
    assert shares.weak_share(answers) == 0.4


def test_counter_evidence_that_is_empty_or_only_repeats():
    evidence = cites("a", "b", "?x")
    same_line_reworded = (Citation("`a`", "a", ("a",)),)
    counters = [(), same_line_reworded, evidence, cites("a", "c"), cites("?y"), None]
    answers = cell(*({"evidence": evidence, "counter_evidence": one} for one in counters))
    assert shares.counter_empty_share(answers) == 0.2
    assert shares.counter_repeats_share(answers) == 0.4
    assert shares.counter_repeats_share(cell({"counter_evidence": evidence})) is None


def test_label_disagreement_needs_both_categories():
    pairs = [("a", "a"), ("a", "a"), ("a", "a"), ("a", "b"), ("a", None), (None, "b")]
    answers = cell(*({"stated_category": own, "text_category": read} for own, read in pairs))
    assert shares.label_disagreement(answers) == 0.25


def test_runs_against_the_static_score():
    runs = [(0.5, "discriminates"), (1, "same"), (0, "error"), (1 / 3, "same"), (1, None)]
    answers = cell(*({"falsifiability": score, "run_outcome": run} for score, run in runs))
    assert shares.discriminating_share(answers) == 0.25
    assert shares.run_agreement(answers) == 0.75
