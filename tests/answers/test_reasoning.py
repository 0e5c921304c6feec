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
]
UNOPENED = [("", "</think>", ""), ("", "\n</seed:think>\n", ""), ("", "<channel|>", "")]


@pytest.mark.parametrize(("before", "between", "after"), TAGGED + IN_WORDS + UNOPENED)
def test_a_draft_is_never_the_answer(before, between, after):
    reasoning = f"{before}First try: {DRAFT} No.{between}"
    assert read(reasoning + TEXT + after) == replace(read(PERFECT), repairs=("reasoning_block",))
    assert read(reasoning + PROSE + after, arm="free-text").hypothesis == PROSE
    assert not read(reasoning + after).valid


@pytest.mark.parametrize("before", [before for before, _, _ in TAGGED] + ["Sure.\n<think>"])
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
        "Here is my thought process: the cart is empty.",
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
