"""The score of an answer's check, which also depends on what the assistant could read."""

import json

import pytest

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Reply
from evaluator.crashes.sample import Sample
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import CellContext, analyse_answers
from evaluator.setups.setup import Setup

TRACE = "TypeError: undefined\n    at totalFor (cart.js:2:5)"
BARE = Sample(id="cart", trace=TRACE)
WITH_SOURCE = BARE.changed(sources={"cart.js": "function totalFor(cart) {\n  return cart.sum;\n}"})
CAUSE = "The root cause is that `loadRates()` in lib/rates.js:40 leaves `table` empty."
PROMPT = Prompt(messages=[], schema=None)


def score(check, sample, model="cmd:./agent", prompt=PROMPT):
    reply = {
        "fault_hypothesis": CAUSE,
        "category": "other",
        "evidence_from_stack": ["at totalFor (cart.js:2:5)", "if (stale) region = null;"],
        "counter_evidence": [],
        "verification_code": check,
        "confidence": 0.7,
    }
    context = CellContext(sample, Setup(name="s", model=model, categoriser="none"), prompt)
    [answer] = analyse_answers([RawAnswer(1, Reply(json.dumps(reply)))], context)
    assert answer.valid
    return answer.falsifiability


@pytest.mark.parametrize("sample", [BARE, WITH_SOURCE])
@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("assert(loadRates().size > 0)", 1),
        ("assert table", 1),
        ("assert region is None", 1),
        ("Print `table` after the call; it should be empty.", 1),
        ("Call loadRates(). It should throw.", 1),
        ("console.log(table)", 2 / 3),
        ("Set a breakpoint at lib/rates.js:40.", 2 / 3),
        ("grep -n loadRates lib/rates.js", 2 / 3),
        ("Check loadRates. It should pass.", 1 / 3),
        ("Look at lib/rates.js:40. It should be fine.", 1 / 3),
        ("assert table == table", 1 / 3),
        ("assert empty", 1 / 3),
    ],
)
def test_code_that_an_agents_answer_names_counts_as_the_crashs(sample, check, expected):
    assert score(check, sample) == expected


def test_a_recorded_answer_may_have_read_more_but_a_hosted_model_has_not():
    check = "assert(loadRates().size > 0)"
    assert score(check, WITH_SOURCE, "gpt-4o", prompt=None) == 1
    assert score(check, WITH_SOURCE, "gpt-4o") == 1 / 3
    assert score(check, BARE, "gpt-4o") == 1 / 3


def test_a_name_that_nothing_else_mentions_is_unknown_without_sources():
    assert score("assert coupon_code", BARE) is None
    assert score("assert coupon_code", WITH_SOURCE) == 1 / 3


def test_a_check_in_prose_does_not_vouch_for_its_own_names():
    setup = Setup(name="s", model="cmd:./agent", arm="free-text", categoriser="none")
    replies = [
        RawAnswer(repeat, Reply(f"{CAUSE}\n\nTo verify, run `assert {name}`."))
        for repeat, name in enumerate(["table", "coupon_code"], start=1)
    ]
    answers = analyse_answers(replies, CellContext(WITH_SOURCE, setup))
    assert [answer.falsifiability for answer in answers] == [1, 1 / 3]


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("Imprime el carrito antes de la llamada.", None),
        ("Выведите корзину перед вызовом.", None),
        ("呼び出しの前にカートを表示する。", None),
        ("assert cart.sum  # la suma de un carrito", 1),
        ("可能是版本问题", 0),
        ("print(y)", 1 / 3),
    ],
)
def test_prose_in_a_language_that_is_not_read_has_no_score(check, expected):
    assert score(check, WITH_SOURCE, "gpt-4o") == expected
