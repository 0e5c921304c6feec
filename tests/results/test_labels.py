import pytest

from evaluator.answers.index import SampleIndex
from evaluator.crashes.sample import Sample
from evaluator.results.labels import ResolvedLabels, resolve_labels
from evaluator.store.labels import SAMPLE_FILE, Label
from tests.support.records import cart_sample

INDEX = SampleIndex(Sample(**cart_sample()))
EVERYTHING = ("cause", "category", "place")
CONFIRMED = {"hypothesis": "h", "confirmed": True}


def resolve(**by_author):
    labels = [Label("key", "cart", author, "2026", **said) for author, said in by_author.items()]
    return resolve_labels(labels, INDEX)


def test_no_label_is_unlabelled():
    assert resolve() == ResolvedLabels("unlabelled")


def test_a_person_replaces_the_sample_file():
    resolved = resolve(**{SAMPLE_FILE: {"category": "other"}, "a": {"category": "type_misuse"}})
    assert (resolved.status, resolved.category) == ("labelled", "type_misuse")


def test_two_people_may_each_know_a_part():
    resolved = resolve(a={"category": "other"}, b={"locations": ("cart.js:2",)})
    assert resolved == ResolvedLabels(
        "labelled", "other", ("cart.js:2",), labelled_on=("category", "place")
    )


@pytest.mark.parametrize("other", ["cart.js:totalFor", "cart.js:3", "cart.js"])
def test_two_spellings_of_one_place_agree(other):
    assert resolve(a={"locations": ("cart.js:2",)}, b={"locations": (other,)}).status == "labelled"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"category": "other"}, {"category": "type_misuse"}),
        ({"locations": ("cart.js:2",)}, {"locations": ("cart.js:checkout",)}),
        ({"category": "other"}, {"cannot_tell": True}),
    ],
)
def test_a_dispute_leaves_nothing_known(first, second):
    assert resolve(a=first, b=second) == ResolvedLabels("disputed", labelled_on=EVERYTHING)


def test_a_dispute_on_one_hypothesis_leaves_the_rest_known():
    known = resolve(
        a={"hypothesis": "a  b", "confirmed": True},
        b={"hypothesis": "a b", "confirmed": False},
        c={"category": "other"},
    )
    assert known == ResolvedLabels(
        "labelled", "other", disputed=frozenset({"a b"}), labelled_on=("cause", "category")
    )


def test_cannot_tell_is_not_a_truth():
    assert resolve(a={"cannot_tell": True}) == ResolvedLabels("cannot_tell", labelled_on=EVERYTHING)


def test_a_second_persons_cannot_tell_disputes_a_verdict():
    resolved = resolve(a=CONFIRMED, b={"cannot_tell": True})
    assert (resolved.status, resolved.verdicts) == ("disputed", {})


def test_whoever_cannot_tell_the_truth_may_still_judge_a_hypothesis():
    said = [("a", CONFIRMED), ("b", CONFIRMED), ("b", {"cannot_tell": True})]
    labels = [Label("key", "cart", author, "2026", **values) for author, values in said]
    assert resolve_labels(labels, INDEX).verdicts == {"h": True}


@pytest.mark.parametrize(
    ("person", "verdicts", "by_model"),
    [
        ({"category": "other"}, {"h": True}, {"h"}),
        (CONFIRMED, {"h": True}, set()),
        (CONFIRMED | {"confirmed": False}, {"h": False}, set()),
        ({"hypothesis": "h", "cannot_tell": True}, {}, set()),
        ({"cannot_tell": True}, {}, set()),
    ],
)
def test_a_persons_verdict_replaces_a_models(person, verdicts, by_model):
    resolved = resolve(**{"model-labelled: m": CONFIRMED, "a": person})
    assert (resolved.verdicts, {*resolved.by_model}, resolved.disputed) == (
        verdicts,
        by_model,
        set(),
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("shop.Order.pay(int)", "Order.java:pay"),
        ("app.js:3 or cart.js:2", "cart.js:totalFor"),
        ("order.js:12", "order.js:pay"),
    ],
)
def test_labels_that_may_name_one_place_dispute_nothing(first, second):
    assert resolve(a={"locations": (first,)}, b={"locations": (second,)}).status == "labelled"
