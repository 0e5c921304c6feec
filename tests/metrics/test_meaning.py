import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage

from benchmarks.text_accuracy import load
from evaluator.answers.embedding import embed
from evaluator.metrics.entropy import (
    SAME_MEANING,
    cluster_sizes,
    hypothesis_entropy,
    meaning_entropy,
)
from tests.support.answers import cell

UNSET = ["The API_KEY environment variable is not set.", "API_KEY is missing from the environment."]
OLD_RUNTIME = "The Node version is too old for this syntax."
TEXTS = [
    text
    for crash in load("hypotheses", "tuning")["crash"][:3]
    for cause in crash["causes"]
    for text in cause
]


def test_paraphrases_have_no_entropy():
    assert meaning_entropy(UNSET) == 0


def test_two_causes_in_one_category_are_told_apart():
    assert meaning_entropy([*UNSET, OLD_RUNTIME, OLD_RUNTIME]) == 1
    assert meaning_entropy([*UNSET, OLD_RUNTIME]) == pytest.approx(0.9183, abs=1e-4)


@pytest.mark.parametrize("texts", [[], UNSET[:1], ["请求体为空"] * 3, [*UNSET, "请求体为空"]])
def test_it_is_unknown_without_two_hypotheses_or_with_an_illegible_one(texts):
    assert meaning_entropy(texts) is None


def test_a_cell_s_entropy_is_of_the_causes_and_is_unknown_if_a_hypothesis_states_none():
    stated = [{"hypothesis": "A long answer.", "cause": one} for one in (UNSET[0], OLD_RUNTIME)]
    assert hypothesis_entropy(cell(*stated, {})) == 1
    assert hypothesis_entropy(cell(*stated, {"hypothesis": "A long answer."})) is None


@given(st.lists(st.sampled_from(TEXTS), min_size=2, max_size=20))
def test_clusters_are_scipys_average_linkage_in_any_order(texts):
    tree = linkage(embed(texts), "average", "cosine").clip(0)
    labels = fcluster(tree, 1 - SAME_MEANING, "distance").tolist()
    assert cluster_sizes(texts) == sorted(map(labels.count, set(labels)))
    assert cluster_sizes(texts[::-1]) == cluster_sizes(texts)
