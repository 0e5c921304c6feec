import pytest

from evaluator.analysis.context import CellContext
from evaluator.analysis.correctness import marked_agreement
from evaluator.analysis.labels import Knowledge
from evaluator.answers.answer import Answer, InvalidReason
from evaluator.crashes.sample import Sample
from evaluator.setups.setup import AnswerMap, Setup


@pytest.mark.parametrize(
    ("answer_map", "consensus", "correct"),
    [
        (None, 0, False),
        (AnswerMap(category_aliases={"typing": "type_misuse"}), 0, False),
        (AnswerMap(cost="usd"), 0, False),
        (AnswerMap(fault_hypothesis="why", fault_location="where"), 0, False),
        (AnswerMap(fault_hypothesis="why", evidence_from_stack="lines"), 0, False),
        (AnswerMap(fault_hypothesis="why"), None, None),
    ],
)
def test_no_valid_answer_is_wrong_wherever_a_place_could_be_named(answer_map, consensus, correct):
    setup = Setup(name="m", model="m", answer_map=answer_map)
    context = CellContext(Sample(id="crash", trace="Error"), setup)
    invalid = [Answer(repeat, InvalidReason.UNPARSABLE) for repeat in (1, 2)]
    agreement = marked_agreement(invalid, context, Knowledge("labelled", locations=("a.py:1",)))
    assert (agreement.region_consensus, agreement.region_correct) == (consensus, correct)
