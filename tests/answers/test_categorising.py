import pytest

from benchmarks.text_accuracy import load, read_categories
from evaluator.answers.categorising import categorise, category_prompt, judged_category
from evaluator.answers.embedding import is_english
from evaluator.setups.categories import DEFAULT_CATEGORIES

HELD_OUT = load("hypotheses", "held_out")
SHOP = {"payments": "charges, refunds or cards", "shipping": "parcels, couriers and delivery"}


@pytest.mark.parametrize(
    ("cases", "categories"),
    [
        (HELD_OUT["default"], DEFAULT_CATEGORIES),
        (HELD_OUT["custom"]["cases"], HELD_OUT["custom"]["categories"]),
    ],
    ids=["default", "custom"],
)
def test_held_out_hypotheses_are_80_percent_right(cases, categories):
    read = read_categories(cases, categories)
    assert sum(label == got for _, label, got in read) >= 0.8 * len(read)


@pytest.mark.parametrize("kind", ["other_languages", "gibberish"])
@pytest.mark.parametrize("categories", [DEFAULT_CATEGORIES, SHOP], ids=["default", "custom"])
def test_text_that_cannot_be_read_gets_no_category(kind, categories):
    assert set(categorise(HELD_OUT["unreadable"][kind], categories)) == {None}


@pytest.mark.parametrize("categories", [DEFAULT_CATEGORIES, SHOP | {"other": "the rest"}])
def test_text_that_states_no_cause_gets_no_category(categories):
    assert categorise(["An error occurred.", "The cause is unclear."], categories) == [None, None]


def test_text_far_from_every_description_is_other_if_the_list_has_it():
    texts = ["The card was declined.", "Two threads deadlock on a mutex."]
    assert categorise(texts, SHOP) == ["payments", None]
    assert categorise(texts, SHOP | {"other": "the rest"}) == ["payments", "other"]
    assert categorise(texts, {"other": "everything"}) == ["other", "other"]


def test_a_list_that_extends_the_default_one_keeps_what_was_learnt():
    texts = ["The card was declined, so the charge fails.", "An off-by-one in the loop's index."]
    assert categorise(texts, DEFAULT_CATEGORIES | SHOP) == ["payments", "other"]


@pytest.mark.parametrize(
    ("text", "legible"),
    [
        ("Missing await.", True),
        ("cfg.db_url isn't set, so pgConnect(cfg) throws", True),
        ("The key '用户名' is missing from the form", True),
        ('The server fails with "Die Datei ist nicht da und der Pfad ist falsch"', True),
        ("La variable es null", False),
        ("await 缺失导致的问题", False),
        ("event.body", False),
        ("error " * 40, False),
    ],
)
def test_only_the_words_around_code_and_quotations_must_be_english(text, legible):
    assert is_english(text) is legible


def test_a_judge_is_given_the_descriptions_and_may_decline():
    prompt = category_prompt('请求体为空 "x"', SHOP)
    assert "- shipping: parcels, couriers and delivery" in prompt.messages[0]["content"]
    assert prompt.messages[1]["content"] == '"请求体为空 \\"x\\""'
    assert prompt.schema["properties"]["category"]["enum"] == [*SHOP, "no_cause_stated"]


@pytest.mark.parametrize(
    ("reply", "category"),
    [
        ('{"category": "type_misuse"}', "type_misuse"),
        ('```json\n{"category": "Type Misuse", "why": "other"}\n```', "type_misuse"),
        ('<think>{"category": "other"}?</think>{"category": "type_misuse"}', "type_misuse"),
        ("Type misuse.", "type_misuse"),
        ("**`type_misuse`**\n", "type_misuse"),
        ("It is not type_misuse", None),
        ('{"category": "no_cause_stated"}', None),
        ('{"category": "invented"}', None),
        ('{"category": ["other"]}', None),
        ('["other"]', None),
        ("", None),
    ],
)
def test_a_judges_reply_is_read_without_guessing(reply, category):
    assert judged_category(reply, DEFAULT_CATEGORIES) == category


def test_a_judges_choice_keeps_the_marks_that_tell_categories_apart():
    categories = {"C++": "native code", "C#": "managed code"}
    assert judged_category('{"category": "c++"}', categories) == "C++"
    assert judged_category("C", categories) is None
