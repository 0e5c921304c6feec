"""The request that all the repeats of a cell send."""

from dataclasses import dataclass, field
from typing import Any

from evaluator.prompts.schema import JsonSchema, closed_object


@dataclass(frozen=True, slots=True)
class Prompt:
    """One request, the same for every repeat. It holds nothing of a sample's truth."""

    messages: list[dict[str, Any]]
    """Chat messages in OpenAI's form."""
    schema: dict[str, Any] | None = None
    sample: dict[str, Any] | None = None
    """The sample as shown, for the user's own assistant: id, trace, sources and question."""
    trimmed: str | None = None
    """What was cut to fit the model's context, in words."""
    renaming: dict[str, str] = field(default_factory=dict)
    """Each identifier shown to the model, with the sample's own name for it."""
    citable_lines: int | None = None
    """How many distinct lines the prompt shows, or its schema offers, as evidence."""
    evidence_enumerated: bool = False
    """The schema allows only the sample's own lines, so every quote is grounded by construction."""


def judge_prompt(instructions: str, content: str, **properties: JsonSchema) -> Prompt:
    """Asks a judge for one JSON object with exactly these properties."""
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": content}]
    return Prompt(messages, closed_object(properties))
