import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.answer import Answer, InvalidAnswerError
from evaluator.answers.repair import repair_json, repair_prose
from evaluator.prompts.schema import reply_schema
from evaluator.setups.arms import ARMS
from tests.support.answer_reading import PERFECT, read

TEXT = json.dumps(PERFECT)
DRAFT = json.dumps(PERFECT | {"category": "other"})
WITH_COMMAS = TEXT.replace('"]', '", ]')[:-1] + ",\n}"
TWICE = json.dumps(TEXT)
SCHEMA = json.dumps(reply_schema(PERFECT, ["other"], ARMS["skeleton"], None))
TEMPLATE = json.dumps(dict.fromkeys(PERFECT, "...") | {"evidence_from_stack": ["<a line>"]})
CALL = {"type": "function", "function": {"name": "report", "arguments": TEXT}}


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
        (TWICE, ("encoded_twice",)),
        (json.dumps(TWICE), ("encoded_twice",)),
        (f"```json\n{TWICE}\n```", ("code_fence", "encoded_twice")),
        (f"<think>{DRAFT}</think>{TWICE}", ("reasoning_block", "encoded_twice")),
        (json.dumps(f"```json\n{TEXT}\n```"), ("encoded_twice", "code_fence")),
        (json.dumps(f"<think>{DRAFT}</think>{TEXT}"), ("encoded_twice", "reasoning_block")),
        (f'"{TEXT}"', ("prose",)),
        (f"[{TEXT}]", ("array_of_one",)),
        (f"```json\n[{TEXT}]\n```", ("code_fence", "array_of_one")),
        (json.dumps(f"[{TEXT}]"), ("encoded_twice", "array_of_one")),
        (json.dumps([TEXT]), ("array_of_one", "encoded_twice")),
        (f"{SCHEMA}\n{TEXT}", ("prose",)),
        (f"{TEXT}\nIt follows {SCHEMA}", ("prose",)),
        (f'{{"name": "reply", "schema": {SCHEMA}}} {TEXT}', ("prose",)),
        (f'{{"name": "reply", "parameters": {SCHEMA}}} {TEXT}', ("prose",)),
        (f"{json.dumps(json.loads(SCHEMA)['properties'])} {TEXT}", ("prose",)),
        (f"The shape is {TEMPLATE}, so: {TEXT}", ("prose",)),
        (f'The log has {{"missing": "fault_hypothesis"}}. {TEXT}', ("prose",)),
        (f'{{"type": "object", "properties": {TEXT}}}', ("filled_in_schema",)),
        (f'<tool_call>{{"name": "r", "arguments": {TEXT}}}</tool_call>', ("prose", "tool_call")),
        (f'[TOOL_CALLS][{{"name": "r", "arguments": {TWICE}}}]', ("prose", "tool_call")),
        (f'Given {{"a": 1}}: {json.dumps(CALL)}', ("prose", "tool_call")),
        (json.dumps([CALL]), ("array_of_one", "tool_call")),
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
        (f"[{TEXT}, {DRAFT}]", "an object was asked for, not this JSON"),
        (f"{TEXT}\n{DRAFT}", "2 JSON objects where one was asked for"),
        (f'{DRAFT} No: {{"final": {TEXT}}}', "2 JSON objects where one was asked for"),
        (f"{DRAFT} {json.dumps(CALL)}", "2 JSON objects where one was asked for"),
        (f"{SCHEMA} {DRAFT} {TEXT}", "2 JSON objects where one was asked for"),
        (f"{SCHEMA} {TEXT[:50]}", "the reply ends inside its JSON object"),
        (f"{DRAFT} Better: {TEXT[:11]}", "the reply ends inside its JSON object"),
        (f'{DRAFT} Better: {{"category": "ty', "the reply ends inside its JSON object"),
        (f"{DRAFT} Better: {{", "the reply ends inside its final answer, after a draft"),
        (f"{DRAFT} Better:\n```json\n", "the reply ends inside its final answer, after a draft"),
        (f"{DRAFT} **Corrected:**", "the reply ends inside its final answer, after a draft"),
        (f"{DRAFT} No, wrong.", "the reply takes its JSON object back: 'No, wrong.'"),
        (f"{DRAFT} Hmm, no.", "the reply takes its JSON object back: 'Hmm, no.'"),
        (f"{DRAFT} That is wrong.", "the reply takes its JSON object back: 'That is wrong.'"),
        (f"{DRAFT} Final: {{fault_h", "the reply ends inside its final answer, after a draft"),
        (f"{DRAFT} {PERFECT}", "the JSON object is followed by another answer, in single quotes"),
        (TWICE[:50], "the reply ends inside its JSON object"),
        (f"{TEXT}{TEXT}", "2 JSON objects where one was asked for"),
        ('{"a": 1} {"b": 2} {"c": 3}', "3 JSON objects where one was asked for"),
        (TEXT[:-1] + ', "category": "other"}', "the key 'category' is given twice"),
        ('{"a": 1\n"b": 2}', "broken JSON on line 2: Expecting ',' delimiter"),
        ('{"a": [,]}', "broken JSON on line 1: Expecting value"),
        ('{"a": [1,,]}', "broken JSON on line 1: Expecting value"),
        (f'{{"answer" {TEXT}}}', "broken JSON on line 1: Expecting ':' delimiter"),
        (TEXT[:-1], "the reply ends inside its JSON object"),
        (f'{{"answer": {TEXT}', "the reply ends inside its JSON object"),
        (f"{TEXT} No: {DRAFT[:40]}", "the reply ends inside its JSON object"),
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


@pytest.mark.parametrize(
    "call",
    [
        CALL,
        {"name": "report", "arguments": PERFECT},
        {"name": "report", "parameters": PERFECT},
        {"arguments": TEXT},
        {"function_call": CALL["function"]},
        {"choices": [{"message": {"content": None, "tool_calls": [CALL]}}]},
        {"content": [{"text": DRAFT}, {"type": "tool_use", "name": "report", "input": PERFECT}]},
        {"parts": [{"functionCall": {"name": "report", "args": PERFECT}}]},
    ],
)
def test_the_answer_may_be_a_tool_calls_arguments(call):
    assert read(call) == replace(read(PERFECT), repairs=("tool_call",))


@pytest.mark.parametrize(
    "reply",
    [{"tool_calls": [CALL, CALL]}, {"name": "grep", "arguments": {"a": 1}}, {"input": PERFECT}],
)
def test_no_other_call_or_key_is_taken_for_the_answer(reply):
    assert read(reply).invalid_reason == "missing_field"


@pytest.mark.parametrize("text", [SCHEMA, TEMPLATE])
def test_the_shape_alone_is_no_answer(text):
    assert not read(text).valid


def test_a_result_with_a_type_is_not_a_schema():
    reply = 'Given {"a": 1}: {"result": {"type": "null-deref", "description": "No body."}}'
    assert read(reply, answer_map={"fault_hypothesis": "result.description"}).valid


@pytest.mark.parametrize("path", ["why", "[0].arguments.why", "0.arguments.why"])
def test_a_map_may_name_the_wrapping_or_not(path):
    reply = [{"name": "report", "arguments": '{"why": "No body."}'}]
    assert read(reply, answer_map={"fault_hypothesis": path}).hypothesis == "No body."


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\n\t", "\n</think>\n"])
@pytest.mark.parametrize("wrapper", ["%s", "```json\n%s\n```"])
def test_raw_line_breaks_in_a_string_are_kept(gap, wrapper):
    answer = read(wrapper % TEXT.replace("assert(", f"log(1);{gap}assert("))
    assert answer.verification == f"log(1);{gap}{PERFECT['verification_code']}"
    assert answer.repairs[-1] == "raw_line_break"


@pytest.mark.parametrize("write", [json.dumps, repr, lambda items: json.dumps(items, indent=1)])
@pytest.mark.parametrize("answer_map", [None, {"cost": "usd"}])
@pytest.mark.parametrize("field", ["evidence_from_stack", "counter_evidence"])
def test_a_list_sent_as_a_string(write, answer_map, field):
    answer = read(PERFECT | {field: write(PERFECT[field])}, answer_map=answer_map)
    assert answer == replace(read(PERFECT), repairs=("list_as_string",))


def test_an_empty_list_sent_as_a_string():
    assert read(PERFECT | {"counter_evidence": "[]"}).counter_evidence == ()
    assert read(PERFECT | {"evidence_from_stack": " [ ] "}).invalid_reason == "no_evidence"


@pytest.mark.parametrize("quote", ["[0]", "[ERROR] no sku", "['a' 'b']", '["a"] = 1'])
def test_a_quote_in_brackets_is_no_list(quote):
    [citation] = read(PERFECT | {"evidence_from_stack": quote}).evidence
    assert citation.quote == quote


def test_a_maps_lists_may_be_strings():
    reply = {"found": '[{"why": "No body."}]', "at": '["cart.js:14", "cart.js:9"]', "do": '["a"]'}
    paths = {"fault_hypothesis": "found[0].why", "fault_location": "at", "verification_code": "do"}
    answer = read(reply, answer_map=paths)
    assert (answer.hypothesis, len(answer.regions), answer.verification) == ("No body.", 2, "a")
    assert answer.repairs == ("list_as_string",)


@pytest.mark.parametrize("text", ['"sku" is missing.', '"sku" or "id"', "{}", '""'])
def test_prose_that_opens_with_a_quote_is_not_encoded(text):
    assert repair_prose(text) == (text, ())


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


def test_two_hypotheses_sent_as_a_string():
    answer = read({"hypotheses": f"[{DRAFT}, {TEXT}]"}, arm="two-in-one", part=1)
    assert answer == replace(read(PERFECT), repairs=("list_as_string",))
