"""Builds the one request that all the repeats of a cell send."""

from typing import Any

from evaluator.assistants.base import Assistant, Prompt
from evaluator.crashes.sample import Sample
from evaluator.digest import digest
from evaluator.sampler.prompts.crash_text import screenshot_urls
from evaluator.sampler.prompts.messages import text_messages, with_screenshots
from evaluator.sampler.prompts.schema import Choices, JsonSchema, reply_schema
from evaluator.sampler.prompts.template import check_template, enforced_fields
from evaluator.setups.setup import Setup

_SPECIMEN = Sample(
    id="specimen",
    trace="Error: e\n    at f (a.js:2:1)",
    sources={"a.js": "one\ntwo\nthree\n"},
    excerpts={"a.js": ((2, 3),)},
    question="Why?",
)


def build_prompt(sample: Sample, setup: Setup, assistant: Assistant) -> Prompt:
    check_template(setup)
    examples = [
        example
        for example in setup.examples
        if example.crash_key != sample.crash_key and example.trace.strip() != sample.trace.strip()
    ]
    return Prompt(
        messages=with_screenshots(text_messages(sample, setup, examples), sample),
        schema=_schema(setup, None),
        sample=_for_own_assistant(sample),
    )


def instructions_digest(setup: Setup) -> str:
    """Names the prompt apart from any sample: it changes when our wording or schema does."""
    check_template(setup)
    messages = text_messages(_SPECIMEN, setup, setup.examples)
    return digest(messages, _schema(setup, None), setup.prompt_arm.renames_identifiers)


def _schema(setup: Setup, choices: Choices | None) -> JsonSchema | None:
    fields = enforced_fields(setup)
    if not fields:
        return None
    return reply_schema(fields, setup.categories, setup.prompt_arm.answers_per_request, choices)


def _for_own_assistant(sample: Sample) -> dict[str, Any]:
    shown: dict[str, Any] = {
        "id": sample.id,
        "trace": sample.trace,
        "sources": sample.sources,
        "question": sample.question,
    }
    if sample.screenshots:
        shown["screenshots"] = screenshot_urls(sample)
    return shown
