import json
from dataclasses import replace

import pytest

from evaluator.answers.reasoning import without_reasoning
from tests.support.answer_reading import PERFECT, read

TEXT = json.dumps(PERFECT)
DRAFT = json.dumps(PERFECT | {"category": "other"})
PROSE = "The cart has no items."
ANALYSIS = "<|channel|>analysis<|message|>"
NEXT = "<|end|><|start|>assistant"

# What stands before the reasoning, between it and the answer, and after the answer.
TAGGED = [
    ("<think>", "</think>", ""),
    ("\ufeff\n<Thinking>\n", "\n</Thinking>\n\n", ""),
    ("<think>", "</think>\n<answer>\n", "\n</answer>"),
    ("<think>", "</think><response>", "</response>"),
    ("<|im_start|>assistant\n<think>", "</think>", "<|im_end|>\n"),
    ("<think></think> <think>", "</think>", ""),
    ("<think><reasoning>a</reasoning>", "</think>", ""),
    ('<think mode="long">', "</think>", ""),
    ("<thought>", "</thought>", ""),
    ("<scratchpad>", "</scratchpad>", ""),
    ('<details type="reasoning" done="true">\n<summary>Hm</summary>\n> ', "\n</details>\n", ""),
    ("<details open> <summary> Thinking... </summary>", "</details>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("[THINK]", "[/THINK]", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"),
    ("<|channel>thought\n", "<channel|>", ""),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|end|>"),
    (ANALYSIS, f"{NEXT}<|channel|>final<|message|>", "<|return|>"),
    (ANALYSIS, f"{NEXT}<|channel|>final <|constrain|>json<|message|>", ""),
    (ANALYSIS, f"{NEXT}<|channel|>commentary to=functions.a json<|message|>", "<|call|>"),
    (ANALYSIS, f"{NEXT} to=functions.a<|channel|>commentary json<|message|>", "<|call|>"),
    (ANALYSIS, "<|end|>", ""),
    (
        f"<|start|>assistant{ANALYSIS}",
        f"{NEXT}<|channel|>commentary<|message|>Wait.{NEXT}<|channel|>final<|message|>",
        "<|end|>",
    ),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]"),
]
IN_WORDS = [
    ("analysis", "assistantfinal", ""),
    ("Here is my thought process:\n", "\nHere is my response:\n", ""),
    ("Thinking...\n", "\n...done thinking.\n\n", ""),
    ("\x1b[90m\x1b[1mThinking...\r\n", "\r\n...done thinking.\r\n\x1b[0m", ""),
    ("Thinking: Hm.\n\n", "\nSignature: RXFR\n\nRedacted Thinking: QkNr\n\n", ""),
    ("Thinking: ", "\n\n", ""),
    ("\x1b[?25l⠙ \x1b[K⠹ Thinking...\n", "\n...done thinking.\n\n", ""),
    ("assistantanalysis", "assistantfinal", ""),
    ("analysis\n", "assistantfinal", ""),
    ("Thinking Process:\n", "\n</think>\n", ""),
    ("Draft: ", " Final: ", ""),
    ("Draft 1: ", " Final: ", ""),
    ("## Draft\n", "\n\n## Final answer\n", ""),
    ("*Thinking...*\n\n> ", "\n\n", ""),
    ("**Draft answer:**\n", "\n\n**Final answer:**\n", ""),
]
OPENINGS = [before for before, _, _ in TAGGED + IN_WORDS if before != "Thinking: Hm.\n\n"]
UNOPENED = [("", "</think>", ""), ("", "\n</seed:think>\n", ""), ("", "<channel|>", "")]


@pytest.mark.parametrize(("before", "between", "after"), TAGGED + IN_WORDS + UNOPENED)
def test_a_draft_is_never_the_answer(before, between, after):
    reasoning = f"{before}First try: {DRAFT} No.{between}"
    assert read(reasoning + TEXT + after) == replace(read(PERFECT), repairs=("reasoning_block",))
    assert read(reasoning + PROSE + after, arm="free-text").hypothesis == PROSE
    assert not read(reasoning + after).valid


@pytest.mark.parametrize("before", [*OPENINGS, "Sure.\n<think>"])
@pytest.mark.parametrize("arm", ["skeleton", "free-text"])
def test_a_reply_that_ends_in_its_reasoning_is_truncated(before, arm):
    answer = read(f"{before}First try: {DRAFT} But wait", arm=arm, finish_reason=None)
    assert answer.invalid_reason == "truncated"


@pytest.mark.parametrize(
    "mention",
    [
        "I end with `</think>` now.",
        "I use `<think>...</think>` here.",
        'I end with "</think>" now.',
        "I end with </think> and then answer.",
        "I end with </think>, then answer.",
        '{"quote": "a</think>b"}',
    ],
)
def test_a_mark_that_is_spoken_of_ends_nothing(mention):
    assert without_reasoning(f"<think>{mention} {DRAFT}</think>{PROSE}") == PROSE
    cut = read(f"<think>{mention} {DRAFT} But", finish_reason=None)
    assert cut.invalid_reason == "truncated"


@pytest.mark.parametrize(
    "reasoning", ["```\n</think>\n```\nSo.", "```js\nan open fence\n", 'say, "an open quote', "`a"]
)
@pytest.mark.parametrize("answer", [PROSE, TEXT, f"```json\n{TEXT}\n```"])
def test_code_in_the_reasoning_does_not_hide_its_end(reasoning, answer):
    assert without_reasoning(f"<think>\n{reasoning}</think>\n{answer}").strip() == answer


@pytest.mark.parametrize(
    "answer",
    [
        "The parser never finds </think> in the reply.",
        "The reply lacks its closing </think>\nSo the index is -1.",
        "It splits on `</think>`\nand fails.",
        "The opening tag (<think>) is missing.",
        "The reply was <think>a</think>\nwhich is empty once stripped.",
        'The input is:\n```\n<think>\na\n</think>\n{"a": 1}\n```\nIt is not JSON.',
        "analysisResult is undefined.",
        "analysisQueue.pop() fails.",
        "Thinking that the cart has items, it reads the first.",
        "It is empty.\n<details>\n<summary>Trace</summary>\nIt fails.\n</details>\nLog it.",
        "analysis shows an empty cart.",
        "The cart is empty.<|end|>\nMore.",
        "So: " + json.dumps(PERFECT | {"fault_hypothesis": "It ends.</think>{ is left."}),
    ],
)
def test_an_answer_about_reasoning_marks_is_kept_whole(answer):
    assert without_reasoning(answer) == answer
    assert without_reasoning(f"<think>Hm.</think>{answer}") == answer


def test_a_mark_between_two_quotations_is_not_quoted():
    assert without_reasoning('<think>It reads "sku"</think>"sku" is absent.') == '"sku" is absent.'


def test_a_block_inside_the_answer_takes_only_itself():
    assert (
        without_reasoning("It is empty.\n<think>Or not?</think>Log it.") == "It is empty.\nLog it."
    )


@pytest.mark.parametrize("arm", ["skeleton", "free-text"])
def test_thinking_whose_end_is_not_marked_is_no_answer(arm):
    answer = read(f"Thinking: A race?\n\nNo.\n\n{PROSE}", arm=arm)
    assert (answer.valid, "showThinking" in answer.invalid_detail) == (False, True)


def test_the_json_that_ends_unmarked_thinking_is_the_answer():
    answer = read(f"Thinking: Maybe\n\n{DRAFT}\n\nNo.\n\n```json\n{TEXT}\n```")
    assert answer == replace(read(PERFECT), repairs=("reasoning_block", "code_fence"))


@pytest.mark.parametrize(
    "before",
    [
        [{"type": "thinking", "thinking": DRAFT}],
        [{"type": "reasoning", "text": DRAFT}],
        [{"text": DRAFT, "thought": True}],
        [{"type": "text", "text": DRAFT}, {"type": "tool_use", "name": "ls", "input": {}}],
    ],
)
def test_only_the_final_text_of_content_blocks_is_the_answer(before):
    for wrap in (list, lambda blocks: {"role": "assistant", "content": blocks}):
        answer = read(wrap([*before, {"type": "text", "text": TEXT}]))
        assert answer == replace(read(PERFECT), repairs=("content_blocks",))
        prose = read(wrap([*before, {"type": "text", "text": PROSE}]), arm="free-text")
        assert prose.hypothesis == PROSE
        assert not read(wrap(before)).valid
        assert not read(wrap(before), arm="free-text").valid


@pytest.mark.parametrize("schema", [{"description": "Why"}, {}, {"title": "A", "minLength": 1}])
def test_an_echo_of_a_schema_without_types_is_passed_over(schema):
    properties = dict.fromkeys(PERFECT, schema)
    for echo in (properties, {"type": "object", "properties": properties}):
        assert read(f"{TEXT}\nIt follows {json.dumps(echo)}").category == PERFECT["category"]


def test_a_map_reads_the_reply_in_an_envelope_as_any_other():
    paths = {"fault_hypothesis": "out.fault_hypothesis", "category": "out.category"}
    reply = f"<think>{DRAFT}</think>Here:\n```json\n{TEXT}\n```"
    assert read({"out": reply}, answer_map=paths).category == PERFECT["category"]
    assert not read({"out": f"<think>{DRAFT}"}, answer_map=paths).valid
    prose = read({"out": f"<think>Hm.</think>{PROSE}"}, answer_map={"fault_hypothesis": "out"})
    assert prose.hypothesis == PROSE
