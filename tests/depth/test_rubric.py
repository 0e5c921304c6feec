import json

import pytest

from evaluator.common.errors import InputError
from evaluator.crashes.sample import RubricItem, Sample
from evaluator.depth.rubric import check_rubric, grade, rubric_prompt
from evaluator.depth.terms import find_term, tokens

CAUSE = RubricItem(
    description="The rate is text", points=70, concepts=(("rate",), ("string", "text"))
)
CURE = RubricItem(description="Convert it", points=30, concepts=(("convert*", "getfloat"),))
SAMPLE = Sample(
    id="tax",
    trace="TypeError: unsupported operand\nin gross, where the rate is added to one",
    rubric=(CAUSE, CURE),
)
JUDGED = SAMPLE.changed(rubric=[item.model_copy(update={"concepts": ()}) for item in (CAUSE, CURE)])
ANSWER = "The rate arrives as a string, unconverted."


def with_cure(*concepts):
    return SAMPLE.changed(rubric=(CAUSE, CURE.model_copy(update={"concepts": concepts})))


def verdict(*met):
    return json.dumps({"met": [{"item": item, "quote": quote} for item, quote in met]})


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("back end", "The Back-End drops it", True),
        ("end", "the backend", False),
        ("drop*", "It was dropped", True),
        ("drops|throws_away it", "It throws away it", True),
        ("row ... exists", "The row for 812 exists", True),
        ("row ... exists", "The row no longer exists", False),
        ("row ... exists", "The row " + "word " * 11 + "exists", False),
        ("cache", "It isn't the cache", False),
        ("not cached", "It isn’t cached", True),
        ("its", "It's here", False),
        ("exact match", "an `exact` match", True),
        ("缓存", "是缓存的问题", True),
        ("缓存", "不是缓存的问题", False),
    ],
)
def test_a_term_matches_as_documented(term, text, found):
    assert any(find_term(term, tokens(text))) is found


def test_an_item_needs_every_concept_within_two_sentences():
    assert grade(SAMPLE, "Look at the rate. It came as a string.").items == (CAUSE.description,)
    assert grade(SAMPLE, "Look at the rate. Then rest. Names are a string.").score == 0


def test_a_veto_keeps_a_sentence_from_counting():
    sample = with_cure(("convert*", "!whether"))
    assert grade(sample, "Convert it.").score == 30
    assert grade(sample, "See whether it converts.").score == 0


def test_terms_met_only_by_copied_words_earn_nothing():
    sample = with_cure(("added",))
    assert grade(sample, "I see: in gross, where the rate is added to one").score == 0
    assert grade(sample, "Two unlike things get added").score == 30


def test_the_prompts_words_in_another_order_earn_nothing():
    assert grade(with_cure(("added",)), "one added operand").score == 0


def test_what_cannot_be_graded_is_unknown():
    assert grade(SAMPLE.changed(rubric=()), ANSWER) is None
    assert grade(JUDGED, ANSWER) is None


@pytest.mark.parametrize(
    ("sample", "prompt_text", "message"),
    [
        (SAMPLE.changed(rubric=(CAUSE,)), "", "sums to 70, not 100"),
        (with_cure(("unsupported operand",)), "", "'Convert it' is met by the prompt"),
        (SAMPLE, "Hint: try getfloat.", "'Convert it' is met by the prompt"),
        (JUDGED, "Note that the rate is text.", "'The rate is text' is met by the prompt"),
        (with_cure(()), "", "no terms"),
        (with_cure(("!never",)), "", "no terms"),
        (with_cure(("...",)), "", "holds no word"),
    ],
)
def test_an_unsound_rubric_is_rejected(sample, prompt_text, message):
    check_rubric(SAMPLE)
    with pytest.raises(InputError, match=message):
        check_rubric(sample, prompt_text)


def test_the_judge_sees_the_items_and_the_answer():
    asked = rubric_prompt(JUDGED, ANSWER).messages[-1]["content"]
    assert "1. The rate is text\n2. Convert it" in asked
    assert ANSWER in asked


def test_a_judge_earns_an_item_once_by_quoting_the_answer():
    reply = verdict((1, "arrives as a string"), (1, "a string"), (2, "call float on it"))
    result = grade(JUDGED, ANSWER, f"```json\n{reply}\n```")
    assert (result.score, result.level, result.items) == (70, 3, (CAUSE.description,))


@pytest.mark.parametrize("quote", ["unsupported operand", ""])
def test_a_judge_cannot_credit_an_echo(quote):
    assert grade(JUDGED, f"Sadly, {SAMPLE.trace}", verdict((1, quote))).score == 0


@pytest.mark.parametrize(
    "reply", ["", "Both.", "[]", '{"met": {}}', '{"met": [1]}', verdict((3, "rate"))]
)
def test_an_unreadable_verdict_is_unknown(reply):
    assert grade(SAMPLE, ANSWER, reply) is None
