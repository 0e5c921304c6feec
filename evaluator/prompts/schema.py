"""The JSON schema of a reply.

The plain form keeps to what strict modes accept: every key required, no other key, no bounds.
The bounded form is for models that can neither quote nor stop, and becomes a decoding grammar.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.setups.arms import Arm

JsonSchema = dict[str, Any]

TEXT: JsonSchema = {"type": "string"}
# A small model tends to recite the instructions. Starting with a name keeps it on the crash.
# A full stop ends the sentence, unless it is inside a name such as `event.body`.
_ONE_SENTENCE = r'^The `[\w$.]{1,40}[`(]([^"\\\x00-\x1f\x7f.]|\.\w){16,150}\.?$'
# Without a first letter, a small model starts with the brackets that would have closed the object.
_ONE_LINE = r"^[A-Za-z][^\x00-\x1f\x7f]{7,69}$"


@dataclass(frozen=True, slots=True)
class Choices:
    """What a weak model may cite. Where a list is empty, it writes its own text."""

    lines: Sequence[str]
    locations: Sequence[str]


def reply_schema(
    fields: Sequence[str], categories: Iterable[str], arm: Arm, choices: Choices | None
) -> JsonSchema:
    known = _plain_fields(categories) | (_bounded_fields(choices) if choices else {})
    if choices and arm.requires_counter_evidence:
        known["counter_evidence"]["minItems"] = 1
    answer = closed_object({field: known[field] for field in fields})
    answers = arm.answers_per_request
    if answers == 1:
        return answer
    bounds = {"minItems": answers, "maxItems": answers} if choices else {}
    return closed_object({"hypotheses": array_of(answer, **bounds)})


def closed_object(properties: dict[str, JsonSchema]) -> JsonSchema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _plain_fields(categories: Iterable[str]) -> dict[str, JsonSchema]:
    return {
        "fault_hypothesis": TEXT,
        "category": one_of(list(categories)),
        "fault_location": TEXT,
        "evidence_from_stack": array_of(TEXT),
        "counter_evidence": array_of(TEXT),
        "verification_code": TEXT,
        "confidence": {"type": "number"},
    }


def _bounded_fields(choices: Choices) -> dict[str, JsonSchema]:
    line = one_of(choices.lines) if choices.lines else _text(1, 120)
    return {
        "fault_hypothesis": {"type": "string", "pattern": _ONE_SENTENCE},
        "fault_location": one_of(choices.locations) if choices.locations else _text(1, 60),
        "evidence_from_stack": array_of(line, minItems=1, maxItems=2),
        "counter_evidence": array_of(line, maxItems=1),
        "verification_code": {"type": "string", "pattern": _ONE_LINE},
        # A grammar cannot bound a fraction, but it can list some.
        "confidence": {"type": "number", "enum": [tenths / 10 for tenths in range(11)]},
    }


def array_of(items: JsonSchema, **bounds: int) -> JsonSchema:
    return {"type": "array", "items": items, **bounds}


def one_of(values: Sequence[str]) -> JsonSchema:
    return {"type": "string", "enum": list(values)}


def _text(shortest: int, longest: int) -> JsonSchema:
    return {"type": "string", "minLength": shortest, "maxLength": longest}
