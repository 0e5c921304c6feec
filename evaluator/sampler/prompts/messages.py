"""The chat messages of a request: instructions, confirmed examples, then the crash."""

import json
from collections.abc import Sequence
from typing import Any

from evaluator.crashes.sample import Sample
from evaluator.sampler.prompts import wording
from evaluator.sampler.prompts.crash_text import crash_text, screenshot_urls, sources_text
from evaluator.sampler.prompts.template import fill, placeholders
from evaluator.setups.arms import SKELETON_FIELDS, Arm
from evaluator.setups.setup import Example, Setup

Message = dict[str, Any]


def text_messages(sample: Sample, setup: Setup, examples: Sequence[Example]) -> list[Message]:
    request = _request(sample, setup)
    if examples:
        request = f"{_examples_text(examples, setup.prompt_arm)}\n\n{request}"
    if setup.prompt_arm.pleads_for_consistency:
        request = f"{request}\n{wording.CONSISTENCY_PLEA}"
    user = {"role": "user", "content": request}
    if setup.template is not None:
        return [user]
    answer_format = wording.answer_format(setup.prompt_arm, setup.categories)
    return [{"role": "system", "content": f"{wording.ROLE}\n{answer_format}"}, user]


def with_screenshots(messages: list[Message], sample: Sample) -> list[Message]:
    if not sample.screenshots:
        return messages
    *earlier, last = messages
    images = [{"type": "image_url", "image_url": {"url": url}} for url in screenshot_urls(sample)]
    return [*earlier, last | {"content": [{"type": "text", "text": last["content"]}, *images]}]


def as_shown(sample: Sample, setup: Setup) -> Sample:
    """The sample without the sources, if the user's prompt has no place for them."""
    if setup.template is None or placeholders(setup.template) & {"crash", "sources"}:
        return sample
    return sample.changed(sources={}, excerpts={})


def _request(sample: Sample, setup: Setup) -> str:
    if setup.template is None:
        return f"{crash_text(sample)}\n\n{wording.task(sample.trace)}"
    values = {
        "crash": crash_text(sample),
        "trace": sample.trace.rstrip(),
        "sources": sources_text(sample),
        "question": sample.question or "",
        "categories": wording.category_definitions(setup.categories),
        "instructions": wording.answer_format(setup.prompt_arm, setup.categories),
    }
    return fill(setup.template, values)


def _examples_text(examples: Sequence[Example], arm: Arm) -> str:
    shown = [
        f"An earlier crash:\n{example.trace.rstrip()}\n"
        f"Its confirmed diagnosis:\n{_example_answer(example, arm)}"
        for example in examples
    ]
    return "\n\n".join([*shown, "Now a different crash."])


def _example_answer(example: Example, arm: Arm) -> str:
    """An example must not bring back what the arm takes away."""
    if not arm.fields:
        words = (example.answer.get(key) for key in ("fault_hypothesis", "verification_code"))
        return "\n".join(str(text) for text in words if text)
    dropped = set(SKELETON_FIELDS) - set(arm.fields)
    kept = {key: value for key, value in example.answer.items() if key not in dropped}
    return json.dumps(kept, ensure_ascii=False)
