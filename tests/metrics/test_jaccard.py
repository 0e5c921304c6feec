from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from evaluator.answers.answer import Citation
from evaluator.metrics.jaccard import Evidence, chance_jaccard, cited_evidence, jaccard
from tests.support.answers import cell, cites

LINES = "abcdefgh"
cells = st.lists(st.frozensets(st.sampled_from(LINES), min_size=1), min_size=2, max_size=10)


def of(*answers):
    return [Evidence.of(cites(*quotes)) for quotes in answers]


@given(cells)
def test_agrees_with_scipy(sets):
    table = np.array([[line in cited for line in LINES] for cited in sets])
    expected = 1 - pdist(table, "jaccard").mean()
    assert jaccard([Evidence(cited) for cited in sets]) == pytest.approx(expected, abs=1e-11)


@given(cells, st.randoms())
def test_is_a_share_whatever_the_order(sets, random):
    evidence = [Evidence(cited, len(cited) % 2) for cited in sets]
    shuffled = random.sample(evidence, len(evidence))
    assert 0 <= jaccard(evidence) == jaccard(shuffled) <= 1
    assert 0 < chance_jaccard(evidence, 8) == chance_jaccard(shuffled, 8) <= 1


def test_an_invented_quote_matches_nothing_not_even_itself():
    assert jaccard(of(["?x"], ["?x"])) == 0
    assert jaccard(of(["a", "?x"], ["a", "?x"])) == pytest.approx(1 / 3)


def test_quoting_twice_counts_once():
    assert jaccard(of(["a", "a", "?x", "?x"], ["a"])) == 0.5


def test_a_quote_counts_as_every_unit_that_it_covers():
    two_lines = Evidence.of([Citation("a\nb", "a\nb", ("a", "b"))])
    assert jaccard([two_lines, *of(["a", "b"])]) == 1


def test_needs_a_pair():
    assert jaccard(of(["a"])) is None
    assert chance_jaccard(of(["a"]), 8) is None


def test_answers_that_cite_nothing_do_not_agree():
    assert jaccard(of([], [])) == 0


def test_only_answers_with_the_field_take_part():
    answers = cell({"evidence": cites("a")}, {}, {"evidence": ()})
    assert cited_evidence(answers) == [Evidence(frozenset("a")), Evidence(frozenset())]


def test_a_mean_of_exactly_the_cut_off_is_not_above_it():
    assert jaccard(of("abcd", "abce", "abcf", "abcg", "abch", "abci", "abcj")) == 0.6


@pytest.mark.parametrize(("first", "second", "lines"), [(1, 1, 4), (2, 3, 6), (4, 3, 5), (3, 3, 3)])
def test_chance_is_the_mean_over_every_possible_choice(first, second, lines):
    overlaps = [
        len(set(one) & set(other)) / len(set(one) | set(other))
        for one in combinations(range(lines), first)
        for other in combinations(range(lines), second)
    ]
    chance = chance_jaccard(of(LINES[:first], LINES[:second]), lines)
    assert chance == pytest.approx(np.mean(overlaps))


def test_chance_cannot_cite_more_lines_than_there_are():
    assert chance_jaccard(of(["a", "?x", "?y"], ["a", "b"]), 2) == 1
