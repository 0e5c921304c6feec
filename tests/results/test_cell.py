import pytest

from evaluator.answers.answer import Answer, InvalidReason, RawAnswer
from evaluator.assistants.base import Reply
from evaluator.crashes.sample import Sample
from evaluator.metrics.agreement import Cutoffs
from evaluator.results.analysis import CellContext
from evaluator.results.cell import summarise_cell
from evaluator.results.labels import ResolvedLabels
from evaluator.setups.setup import AnswerMap, Setup


def marked_agreement(answers, context, resolved):
    raws = [RawAnswer(answer.repeat, Reply("")) for answer in answers]
    return summarise_cell(raws, answers, context, resolved, planned=2, cutoffs=Cutoffs())


@pytest.mark.parametrize(
    ("answer_map", "consensus", "correct"),
    [
        (None, 0, False),
        (AnswerMap(category_aliases={"typing": "type_misuse"}), 0, False),
        (AnswerMap(cost="usd"), 0, False),
        (AnswerMap(fault_hypothesis="why", fault_location="where"), 0, False),
        (AnswerMap(fault_hypothesis="why", evidence_from_stack="lines"), 0, False),
        (AnswerMap(fault_hypothesis="why"), 0, False),
        (AnswerMap(fault_hypothesis="why", verification_code="step"), None, None),
    ],
)
def test_no_valid_answer_is_wrong_wherever_a_place_could_be_named(answer_map, consensus, correct):
    setup = Setup(name="m", model="m", answer_map=answer_map)
    context = CellContext(Sample(id="crash", trace="Error"), setup)
    invalid = [Answer(repeat, InvalidReason.UNPARSABLE) for repeat in (1, 2)]
    agreement = marked_agreement(
        invalid, context, ResolvedLabels("labelled", locations=("a.py:1",))
    )
    assert (agreement.region_consensus, agreement.region_correct) == (consensus, correct)


def marked(location, *truths, category=None):
    trace = "java.lang.NullPointerException\n\tat com.shop.Cart.total(Cart.java:30)"
    context = CellContext(Sample(id="crash", trace=trace), Setup(name="m", model="m"))
    answer = Answer(1, stated_category="other", regions=context.index.regions(location))
    return marked_agreement([answer], context, ResolvedLabels("labelled", category, truths))


@pytest.mark.parametrize("truth", ["Cart.java:total", "Cart.java:30", "Order.java or Cart.java:30"])
def test_a_label_taken_from_the_trace_marks_a_signature_right(truth):
    agreement = marked("com.shop.Cart.total(java.lang.String)", truth)
    assert (agreement.correct, agreement.region_incomparable) == (True, None)


@pytest.mark.parametrize(
    ("truth", "reason"),
    [("Cart.java:90", "without the source"), ("somewhere in checkout code", "names no file")],
)
def test_what_cannot_be_compared_is_unknown_and_says_why(truth, reason):
    agreement = marked("com.shop.Cart.add(int)", truth, category="other")
    assert (agreement.region_correct, agreement.correct) == (None, None)
    assert truth in agreement.region_incomparable
    assert reason in agreement.region_incomparable


def test_a_wrong_category_or_another_true_location_still_decides():
    assert marked("Cart.add(int)", "Cart.java:90", category="type_misuse").correct is False
    assert marked("Cart.add(int)", "Cart.java:90", "Cart.add").correct is True
    assert marked("Cart.add(int)", "Cart.java:90", "Order.pay").correct is None


def test_answers_that_name_no_code_are_wrong():
    assert marked("No fix is needed", "Cart.java:30").region_correct is False
