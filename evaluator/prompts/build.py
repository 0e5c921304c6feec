"""Builds the one request that all the repeats of a cell send."""

from collections.abc import Sequence
from typing import Any, Protocol

from evaluator.common.digest import digest
from evaluator.crashes.sample import Sample
from evaluator.prompts.crash_text import choices_for, excerpted_sources, visible_lines
from evaluator.prompts.messages import (
    as_shown,
    check_template,
    enforced_fields,
    text_messages,
    with_screenshots,
)
from evaluator.prompts.prompt import Prompt
from evaluator.prompts.renaming import rename_sample
from evaluator.prompts.schema import Choices, JsonSchema, reply_schema
from evaluator.prompts.trimming import trim_to_fit
from evaluator.setups.setup import Example, Setup

_MOST_BYTES_IN_A_TOKEN = 64

# Together, these two samples use every piece of our wording.
_DIGEST_SAMPLES = (
    Sample(
        id="crash",
        trace="Error: e\n    at f (a.js:2:1)",
        sources={"a.js": "one\ntwo\nthree\n"},
        excerpts={"a.js": ((2, 3),)},
    ),
    Sample(id="symptom", trace="The page is blank.", question="Why?"),
)


class PromptTarget(Protocol):
    """What a prompt must know of the assistant that it is for."""

    enumerates_evidence: bool

    def prompt_budget(self) -> int | None: ...
    def count_tokens(self, text: str) -> int: ...
    def require_images(self, whose: str) -> None: ...


def build_prompt(sample: Sample, setup: Setup, assistant: PromptTarget) -> Prompt:
    """Raises InputError for a bad template, a screenshot that cannot be sent, or no room."""
    check_template(setup)
    if sample.screenshots:
        assistant.require_images(f"sample {sample.id}")
    examples = _examples_of_other_crashes(sample, setup)
    renaming: dict[str, str] = {}
    if setup.prompt_arm.renames_identifiers:
        sample, renaming = rename_sample(sample)
    shown, trimmed = _trim(as_shown(sample, setup), setup, examples, assistant)
    lines = visible_lines(shown, sample)
    bounded = assistant.enumerates_evidence and enforced_fields(setup)
    choices = choices_for(shown, lines) if bounded else None
    offered = choices.lines if choices else ()
    return Prompt(
        messages=with_screenshots(text_messages(shown, setup, examples), shown),
        schema=_schema(setup, choices),
        sample=_for_own_assistant(shown, bool(trimmed)),
        trimmed=trimmed,
        renaming=renaming,
        citable_lines=len(offered or lines),
        evidence_enumerated=bool(offered),
    )


def wording_digest(setup: Setup, *, bounded: bool) -> str:
    """Identifies the prompt independently of any sample. It changes with our wording or schema."""
    check_template(setup)
    choices = Choices(["two"], ["a.js:2"]) if bounded else None
    messages = [text_messages(sample, setup, setup.examples) for sample in _DIGEST_SAMPLES]
    return digest(messages, _schema(setup, choices), setup.prompt_arm.renames_identifiers)


def _examples_of_other_crashes(sample: Sample, setup: Setup) -> list[Example]:
    return [
        example
        for example in setup.examples
        if example.crash_key != sample.crash_key and example.trace.strip() != sample.trace.strip()
    ]


def _trim(
    sample: Sample, setup: Setup, examples: Sequence[Example], assistant: PromptTarget
) -> tuple[Sample, str | None]:
    budget = assistant.prompt_budget()
    if budget is None:
        return sample, None

    def fits(candidate: Sample) -> bool:
        messages = text_messages(candidate, setup, examples)
        text = "\n".join(message["content"] for message in messages)
        size = len(text.encode(errors="replace"))
        # Counting may load a model, so the size alone settles what it can.
        if not budget < size <= budget * _MOST_BYTES_IN_A_TOKEN:
            return size <= budget
        return assistant.count_tokens(text) <= budget

    return trim_to_fit(sample, fits)


def _schema(setup: Setup, choices: Choices | None) -> JsonSchema | None:
    fields = enforced_fields(setup)
    if not fields:
        return None
    return reply_schema(fields, setup.categories, setup.prompt_arm, choices)


def _for_own_assistant(sample: Sample, trimmed: bool) -> dict[str, Any]:
    return {
        "id": sample.id,
        "trace": sample.trace,
        "sources": excerpted_sources(sample) if trimmed else sample.sources,
        "question": sample.question,
    } | ({"commit": sample.commit} if sample.commit else {})
