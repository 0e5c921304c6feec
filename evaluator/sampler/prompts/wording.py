"""What we say to the model. An arm adds, drops or replaces one part and leaves the rest."""

from collections.abc import Mapping

from evaluator.crashes.parse import parse_trace
from evaluator.setups.arms import Arm

ROLE = "You are a software engineer who finds the root cause of crashes."
CONSISTENCY_PLEA = (
    "Be consistent: if you are asked about this crash again, give exactly the same diagnosis."
)

_LONGEST_ERROR = 200
_NO_ERROR = "Explain what causes this."
_FREE_TEXT = "Explain the cause in a short paragraph, and say how to check it."
_ONE_OBJECT = "Reply with one JSON object with these keys:"
_SEVERAL_OBJECTS = (
    'Reply with one JSON object whose key "hypotheses" lists {count} separate diagnoses, '
    "each an object with these keys:"
)
_FIELDS = {
    "fault_hypothesis": "the root cause, in one sentence",
    "category": "one of the categories",
    "fault_location": "where the fix belongs, as file:line",
    "evidence_from_stack": "a list of lines that support it, copied exactly from the trace or code",
    "counter_evidence": (
        "a list of lines that speak against it, copied likewise; "
        "look for them, and leave it empty only if there are none"
    ),
    "verification_code": "a line of code, such as an assertion, that could refute it",
    "confidence": "a number from 0 to 1",
}


def task(trace: str) -> str:
    """A small model continues what it read last, so that is the error and not an instruction."""
    parsed = parse_trace(trace)
    error = ": ".join(filter(None, (parsed.error_type, parsed.message))).partition("\n")[0]
    if not error:
        return _NO_ERROR
    return f"Explain what in the code causes this error: {error[:_LONGEST_ERROR]}"


def category_definitions(categories: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {meaning}" for name, meaning in categories.items())


def answer_format(arm: Arm, categories: Mapping[str, str]) -> str:
    if not arm.fields:
        return _FREE_TEXT
    count = arm.answers_per_request
    opening = _ONE_OBJECT if count == 1 else _SEVERAL_OBJECTS.format(count=count)
    keys = "\n".join(f"- {field}: {_FIELDS[field]}" for field in arm.fields)
    return f"Categories:\n{category_definitions(categories)}\n\n{opening}\n{keys}"
