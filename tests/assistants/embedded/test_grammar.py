"""Random weights follow no instruction, so whatever holds here, the grammar made it hold."""

import asyncio
import json
import re

import jsonschema
import pytest

from evaluator.answers.answer import RawAnswer
from evaluator.answers.index import SampleIndex
from evaluator.answers.reading import read_answer
from evaluator.assistants.embedded.runtime import EmbeddedAssistant
from evaluator.crashes.sample import Sample
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

GO = [{"role": "user", "content": "Go"}]
SAMPLE = Sample(
    id="zero",
    trace='Traceback (most recent call last):\n  File "/srv/app/mean.py", line 2, in mean\n'
    "    return sum(xs) / len(xs)\nZeroDivisionError: division by zero\n",
    sources={"mean.py": "def mean(xs):\n    return sum(xs) / len(xs)\n"},
)


def replies_under(tiny_model, schema, count):
    assistant = EmbeddedAssistant(Setup(name="tiny", model=str(tiny_model), temperature=3))
    return [json.loads(r.text) for r in asyncio.run(assistant.ask(Prompt(GO, schema), count))]


@pytest.mark.parametrize(
    "line",
    [
        'File "/srv/app/shards.py", line 12, in write_event_to_the_shard',
        "C:\\app\\new\\x.cs\t/* %json {} | // */ #",
        "错误：找不到文件 ‘é’ 😀 \u2028",
        "bell \x07 delete \x7f null \x00 end",
    ],
)
def test_an_enum_value_comes_back_whole(tiny_model, line):
    assert replies_under(tiny_model, {"type": "string", "enum": [line]}, 1) == [line]


@pytest.mark.parametrize(
    ("bounds", "lengths"),
    [
        ({"maxItems": 1}, {0, 1}),
        ({"minItems": 1, "maxItems": 2}, {1, 2}),
        ({"minItems": 2, "maxItems": 2}, {2}),
    ],
)
def test_a_list_takes_every_length_within_its_bounds(tiny_model, bounds, lengths):
    schema = {"type": "array", "items": {"enum": [1, 2]}} | bounds
    assert {len(reply) for reply in replies_under(tiny_model, schema, 40)} == lengths


def test_other_kinds_of_value(tiny_model):
    properties = {
        'odd "key"': {"type": "boolean"},
        "maybe": {"type": ["string", "null"], "maxLength": 3},
        "some": {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 3}},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    validator = jsonschema.Draft202012Validator(schema)
    assert all(map(validator.is_valid, replies_under(tiny_model, schema, 10)))


@pytest.mark.parametrize("arm", ["skeleton", "no-counter", "renamed", "two-in-one"])
def test_every_answer_is_valid_and_grounded(tiny_model, arm):
    # With a token for each byte, a reply takes several times the usual number.
    setup = Setup(name="tiny", model=str(tiny_model), arm=arm, max_tokens=2000)
    assistant = EmbeddedAssistant(setup)
    prompt = build_prompt(SAMPLE, setup, assistant)
    for reply in asyncio.run(assistant.ask(prompt, 3)):
        answer = read_answer(RawAnswer(1, reply), setup, SampleIndex(SAMPLE), prompt.renaming)
        assert answer.valid, (answer.invalid_detail, reply.text)
        assert all(citation.span for citation in answer.evidence)
        assert answer.regions == ("mean.py:mean",)


def test_as_many_lines_as_a_full_context_holds(tiny_model):
    lines = [f'call_{n * 7919 % 10007}("argument {n}", {n**3}, "{"x" * 60}")' for n in range(2000)]
    schema = {"type": "array", "items": {"enum": lines}, "minItems": 1, "maxItems": 2}
    assert all(set(reply) <= set(lines) for reply in replies_under(tiny_model, schema, 3))


def test_guided_text_may_hold_quotes_but_no_control_character(tiny_model):
    setup = Setup(name="tiny", model=str(tiny_model))
    fields = build_prompt(SAMPLE, setup, EmbeddedAssistant(setup)).schema["properties"]
    steps = replies_under(tiny_model, fields["verification_code"], 100)
    hypotheses = replies_under(tiny_model, fields["fault_hypothesis"], 20)
    assert any('"' in step for step in steps)
    assert max(map(len, steps)) <= 70
    assert not re.search(r"[\x00-\x1f\x7f]", "".join(steps + hypotheses))
