import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.answer import Answer
from evaluator.answers.invalid import InvalidAnswerError
from evaluator.answers.repair import repair_json
from tests.support.answer_reading import PERFECT, read

TEXT = json.dumps(PERFECT)
DRAFT = json.dumps(PERFECT | {"category": "other"})
WITH_COMMAS = TEXT.replace('"]', '", ]')[:-1] + ",\n}"


@pytest.mark.parametrize(
    ("text", "repairs"),
    [
        (f"\n {TEXT} \n", ()),
        (f"\ufeff{TEXT}", ()),
        (f"```json\n{TEXT}\n```", ("code_fence",)),
        (f"```\r\n{TEXT}\r\n```\n", ("code_fence",)),
        (f"```{TEXT}```", ("code_fence",)),
        (f"```json\n{TEXT}", ("code_fence",)),
        (f"Here it is: {TEXT}", ("prose",)),
        (f"{TEXT}\nI hope that helps }}", ("prose",)),
        (f"I'm sorry, I can't help much, but: {TEXT}", ("prose",)),
        (f'An empty {{}}, a block {{ a; }} and a lone " mark.\n{TEXT}', ("prose",)),
        (f'The body was {{"category": {{"id": 1}}}}, so {TEXT} or {{"a": 1}}', ("prose",)),
        (f'{TEXT}\nThe log ends with {{"sku": ', ("prose",)),
        (f"Sure:\n```json\n{TEXT}\n```\nDone.", ("code_fence", "prose")),
        (f"```js\nif (a) {{\n```\n```json\n{TEXT}\n```", ("code_fence", "prose")),
        (f"<think>Maybe {DRAFT}, or {{</think>{TEXT}", ("reasoning_block",)),
        (f" <Reasoning>hm</Reasoning>\n{TEXT}", ("reasoning_block",)),
        (f"Maybe {DRAFT}\n</think>\n\n{TEXT}", ("reasoning_block",)),
        (WITH_COMMAS, ("trailing_comma",)),
        (f"So: {WITH_COMMAS}", ("prose", "trailing_comma")),
        (
            f"<think>x</think>```json\n{WITH_COMMAS}```",
            ("reasoning_block", "code_fence", "trailing_comma"),
        ),
    ],
)
def test_wrapping_is_removed_and_logged(text, repairs):
    assert read(text) == replace(read(PERFECT), repairs=repairs)


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("", "the reply is empty"),
        (" \n", "the reply is empty"),
        ("The cart is empty.", "no JSON object in 'The cart is empty.'"),
        ("null", "no JSON object in 'null'"),
        ('"text"', "no JSON object in '\"text\"'"),
        ("{'a': 1}", "no JSON object in \"{'a': 1}\""),
        (f"[{TEXT}]", "an object was asked for, not this JSON"),
        (f"{TEXT}\n{DRAFT}", "2 JSON objects where one was asked for"),
        (f"{TEXT}{TEXT}", "2 JSON objects where one was asked for"),
        ('{"a": 1} {"b": 2} {"c": 3}', "3 JSON objects where one was asked for"),
        (TEXT[:-1] + ', "category": "other"}', "the key 'category' is given twice"),
        ('{"a": 1\n"b": 2}', "broken JSON on line 2: Expecting ',' delimiter"),
        ('{"a": [,]}', "broken JSON on line 1: Expecting value"),
        ('{"a": [1,,]}', "broken JSON on line 1: Expecting value"),
        (f'{{"answer" {TEXT}}}', "broken JSON on line 1: Expecting ':' delimiter"),
        (TEXT[:-1], "the reply ends inside its JSON object"),
        (f'{{"answer": {TEXT}', "the reply ends inside its JSON object"),
        (f"{TEXT} No: {DRAFT[:40]}", "2 JSON objects where one was asked for"),
        (f"<think>{TEXT}", "the reply ends inside its reasoning block"),
        pytest.param('{"a":' * 50_000, "the JSON is nested too deeply", id="deep objects"),
        pytest.param("[" * 50_000, "the JSON is nested too deeply", id="deep arrays"),
        pytest.param(
            f'{{"a": {"9" * 5000}}}', "the JSON holds too long a number", id="long number"
        ),
    ],
)
def test_content_is_never_supplied_or_chosen(text, detail):
    assert read(text) == Answer(3, "unparsable", detail)


def test_an_array_is_not_taken_for_prose_round_an_object():
    assert repair_json('```json\n[{"a": 1},]\n```') == (
        [{"a": 1}],
        ("code_fence", "trailing_comma"),
    )
    assert repair_json(" [1]") == ([1], ())
    assert repair_json('[1] {"a": 1}') == ({"a": 1}, ("prose",))


@pytest.mark.parametrize(
    "reason",
    ["length", "max_tokens", "MAX_TOKENS", "max_output_tokens", "model_length", "ERROR_LIMIT"],
)
@pytest.mark.parametrize("text", [TEXT, TEXT[:50], ""])
def test_a_provider_says_that_it_cut_the_reply(reason, text):
    detail = f"cut off at the token limit (finish reason {reason})"
    assert read(text, finish_reason=reason) == Answer(3, "truncated", detail)


@pytest.mark.parametrize(
    "reason",
    ["refusal", "content_filter", "SAFETY", "RECITATION", "guardrail_intervened", "ERROR_TOXIC"],
)
def test_a_provider_says_that_it_refused(reason):
    detail = f"refused or filtered (finish reason {reason})"
    assert read(TEXT, finish_reason=reason) == Answer(3, "refused", detail)


@pytest.mark.parametrize(
    "reason", [None, "stop", "STOP", "end_turn", "stop_sequence", "tool_calls", "tool_use", "eos"]
)
def test_other_finish_reasons_are_ordinary(reason):
    assert read(TEXT, finish_reason=reason) == read(PERFECT)


@pytest.mark.parametrize("text", [TEXT[:-1], TEXT[:50], f"```json\n{TEXT[:30]}\\", "<think>The"])
def test_with_no_finish_reason_the_text_tells_that_it_was_cut(text):
    assert read(text, finish_reason=None).invalid_reason == "truncated"
    assert read("No idea.", finish_reason=None).invalid_reason == "unparsable"


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but I can't help with that.",
        "I cannot assist with this request.",
        "Sorry, I’m unable to comply.",
        "抱歉，我无法回答这个问题。",
    ],
)
@pytest.mark.parametrize("arm", ["skeleton", "free-text"])
def test_a_refusal_in_words(text, arm):
    assert read(text, arm=arm) == Answer(3, "refused", f"declined to answer: {text!r}")


@pytest.mark.parametrize(
    "text",
    [
        "I can't be sure, but the cart is empty.",
        "I can't help but notice that the cart is empty.",
        "The log says: I cannot help.",
        "I can't help with the deployment. " + "The cart is empty. " * 30,
    ],
)
def test_doubt_is_not_a_refusal(text):
    assert read(text, arm="free-text").valid


AWKWARD = st.lists(
    st.sampled_from([",}", ",]", "{", "}", '"', "\\", "```", "<think>", "</think>\n", "é", '{"a"'])
).map("".join)
WRAPPERS = st.sampled_from(["%s", "```json\n%s\n```", "See:\n%s\nBye", "<think>{</think>\n%s"])


@given(st.dictionaries(AWKWARD, AWKWARD | st.lists(AWKWARD), min_size=1), WRAPPERS, st.booleans())
def test_repair_is_lossless(value, wrapper, trailing_comma):
    text = json.dumps(value)[:-1] + ("," * trailing_comma) + "}"
    assert repair_json(wrapper % text).value == value


@given(AWKWARD | st.text())
def test_any_text_gives_json_or_a_reason(text):
    try:
        outcome = type(repair_json(text).value)
    except InvalidAnswerError as error:
        outcome = error.reason
    assert outcome in (dict, list, "unparsable", "refused")
