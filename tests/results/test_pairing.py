import pytest

from evaluator.answers.answer import Followup
from evaluator.crashes.sample import Truth
from evaluator.results import compare
from evaluator.results.compare import compare_setups
from evaluator.setups.categories import DEFAULT_CATEGORIES
from evaluator.setups.setup import AnswerMap, Setup
from evaluator.store.database import open_database
from tests.support.paired_sweeps import NO_AWAIT, SPLIT, STEADY, answer, crashes, store_sweep

UNLABELLED = [answer(None)] * 4


@pytest.fixture
def database():
    with open_database(create=True) as opened:
        yield opened


def means(comparison, key):
    metric = comparison.findings.metrics[key]
    return metric.a, metric.b


def judged(name, category, judge):
    return store_sweep(
        name,
        UNLABELLED,
        crashes(2, truth=Truth(category="other")),
        categoriser="judge",
        judge=Setup(name=judge, model=judge),
        followups={Followup.CATEGORY: f'{{"category": "{category}"}}'},
    )


def test_own_labels_are_used_when_both_have_them(database):
    a, b = store_sweep("a", STEADY, crashes(2)), store_sweep("b", SPLIT, crashes(2))
    comparison = compare_setups(database, a, b)
    assert (comparison.categories_from, means(comparison, "entropy")) == ("own", (0, 1))


@pytest.mark.parametrize("categoriser", ["embedding", "none"])
def test_both_are_read_from_text_when_one_has_no_labels(database, categoriser):
    a = store_sweep("a", SPLIT, crashes(2), categoriser=categoriser)
    b = store_sweep("b", [answer(None), answer(None, fault_hypothesis=NO_AWAIT)] * 2, crashes(2))
    comparison = compare_setups(database, a, b)
    assert (comparison.categories_from, means(comparison, "entropy")) == ("embedding", (0, 1))


def test_one_missing_label_in_twenty_does_not_discard_the_others(database):
    a = store_sweep("a", SPLIT * 5, crashes(1))
    b = store_sweep("b", [answer(None), *(SPLIT * 5)[1:]], crashes(1))
    assert compare_setups(database, a, b).categories_from == "own"


def test_a_shared_judge_categorises_both(database):
    comparison = compare_setups(
        database, judged("a", "other", "j"), judged("b", "type_misuse", "j")
    )
    assert (comparison.categories_from, means(comparison, "correct")) == ("judge", (1, 0))


def test_different_judges_give_way_to_the_embedding_model(database):
    comparison = compare_setups(
        database, judged("a", "other", "j"), judged("b", "type_misuse", "k")
    )
    assert (comparison.categories_from, means(comparison, "correct")) == ("embedding", (0, 0))


@pytest.mark.parametrize(
    ("replies", "a_fields", "b_fields", "reason"),
    [
        (STEADY, {}, {"categories": DEFAULT_CATEGORIES | {"x": "y"}}, "different category lists"),
        (UNLABELLED, {"categoriser": "none"}, {"categoriser": "none"}, "neither setup has"),
    ],
)
def test_unlike_categories_are_not_compared_but_the_rest_is(
    database, replies, a_fields, b_fields, reason
):
    a = store_sweep("a", SPLIT, crashes(2), **a_fields)
    comparison = compare_setups(database, a, store_sweep("b", replies, crashes(2), **b_fields))
    assert (means(comparison, "entropy"), means(comparison, "jaccard")) == ((None, None), (1, 1))
    assert "category" not in comparison.findings.shifts
    assert reason in comparison.warnings[0]


def test_reworded_descriptions_can_be_compared(database):
    reworded = DEFAULT_CATEGORIES | {"other": "anything else"}
    a, b = (
        store_sweep("a", STEADY, crashes(2)),
        store_sweep("b", SPLIT, crashes(2), categories=reworded),
    )
    comparison = compare_setups(database, a, b)
    assert means(comparison, "entropy") == (0, 1)
    assert means(comparison, "label_disagreement") == (None, None)


def test_accuracy_on_two_counts_is_not_compared_with_accuracy_on_one(database):
    samples = crashes(2, truth=Truth(category="input_validation", locations=("cart.py:5",)))
    no_place = AnswerMap(fault_hypothesis="fault_hypothesis", category="category")
    a, b = store_sweep("a", STEADY, samples), store_sweep("b", STEADY, samples, answer_map=no_place)
    comparison = compare_setups(database, a, b)
    assert means(comparison, "category_correct") == (1, 1)
    assert means(comparison, "correct") == (None, None)


def test_the_renamed_arm_is_measured_against_its_twin(database):
    store_sweep("s", SPLIT, crashes(6), setup="hot", temperature=2)
    plain = store_sweep("s", STEADY, crashes(6), setup="plain")
    renamed = store_sweep("s", [answer("other")] * 4, crashes(6), setup="renamed", arm="renamed")
    assert compare.unrenamed_twin(database, plain) is None
    assert compare.unrenamed_twin(database, renamed).name == "plain"
    moved = compare.diagnosis_shift(database, plain, renamed)
    assert (moved["category"].distance, moved["category"].p_value) == (1, 0.001)
    assert (moved["region"].distance, moved["region"].p_value) == (0, 1)


def test_nearby_lines_are_one_region_on_both_sides(database):
    samples = crashes(1, sources={}, trace="KeyError: 'sku'")
    a = store_sweep("a", [answer(fault_location="job.py:40")] * 4, samples)
    b = store_sweep("b", [answer(fault_location="job.py:42")] * 4, samples)
    assert compare.diagnosis_shift(database, a, b)["region"].distance == 0


def test_a_large_sweep_gives_a_subset_for_its_shift(database, monkeypatch):
    monkeypatch.setattr(compare, "MOST_SAMPLES", 3)
    a, b = store_sweep("a", STEADY, crashes(8)), store_sweep("b", SPLIT, crashes(8))
    comparison = compare_setups(database, a, b)
    assert (comparison.samples, comparison.findings.shifts["region"].samples) == (8, 3)


AGAINST = answer(counter_evidence=["def load(path):"])


@pytest.mark.parametrize(
    ("arm", "replies", "warns"),
    [
        ("skeleton", [*STEADY[:3], AGAINST], True),
        ("skeleton", [*STEADY[:2], AGAINST, AGAINST], False),
        ("counter-required", [AGAINST] * 4, False),
    ],
)
def test_arms_that_differ_in_a_field_left_empty_are_warned_of(database, arm, replies, warns):
    a = store_sweep("a", [answer(counter_evidence=None)] * 4, crashes(2), arm="no-counter")
    b = store_sweep("b", replies, crashes(2), arm=arm)
    assert ("which B left empty in 75%" in str(compare_setups(database, a, b).warnings)) == warns
    assert "left empty" not in str(compare_setups(database, b, b).warnings)


@pytest.mark.parametrize("empty", [[], [" "], ""])
def test_empty_counter_evidence_is_invalid_where_it_is_required(database, empty):
    replies = [answer(counter_evidence=empty), AGAINST]
    stored = store_sweep("a", replies, crashes(1), arm="counter-required")
    assert compare_setups(database, stored, stored).a.invalid == {"no_evidence": 1}
