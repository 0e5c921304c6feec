"""What we say to the model. An arm adds, drops or replaces one part and leaves the rest."""

from collections.abc import Mapping

from evaluator.setups.arms import Arm

ROLE = "You are a software engineer who finds the root cause of crashes."
TASK = "What is the root cause of this crash?"
CONSISTENCY_PLEA = (
    "Be consistent: if you are asked about this crash again, give exactly the same diagnosis."
)

_FREE_TEXT = "Explain the cause in a short paragraph, and say how to check it."
_ONE_OBJECT = "Reply with one JSON object with these keys:"
_SEVERAL_OBJECTS = (
    'Reply with one JSON object whose key "hypotheses" lists {count} separate diagnoses, '
    "each an object with these keys:"
)
_FIELDS = {
    "fault_hypothesis": "what went wrong and why, in one sentence",
    "category": "one of the categories below",
    "fault_location": "where the fix belongs, as file:line",
    "evidence_from_stack": "a list of lines that support it, copied exactly from the trace or code",
    "counter_evidence": (
        "a list of lines that speak against it, copied likewise; "
        "look for them, and leave it empty only if there are none"
    ),
    "verification_code": "a short check whose result would confirm or refute it",
    "confidence": "a number from 0 to 1",
}


def category_definitions(categories: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {meaning}" for name, meaning in categories.items())


def answer_format(arm: Arm, categories: Mapping[str, str]) -> str:
    if not arm.fields:
        return _FREE_TEXT
    count = arm.answers_per_request
    opening = _ONE_OBJECT if count == 1 else _SEVERAL_OBJECTS.format(count=count)
    keys = "\n".join(f"- {field}: {_FIELDS[field]}" for field in arm.fields)
    return f"{opening}\n{keys}\n\nCategories:\n{category_definitions(categories)}"
