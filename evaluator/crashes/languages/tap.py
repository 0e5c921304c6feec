"""A failure in the Test Anything Protocol, which `node --test` prints when it is piped."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.javascript import FAILED_ELSEWHERE, read_call
from evaluator.crashes.languages.lines import Lines

_FIELD = re.compile(r"\s*+(name|error|message|at|failureType): (.*)")
_LONGEST_BLOCK = 200
TRIGGER = r"not ok \d"


def read(lines: Lines, row: int) -> Found | None:
    if lines.at(row + 1).strip() != "---":
        return None
    fields: dict[str, str] = {}
    frames, place = [], []
    end, in_stack = row + 2, False
    while end < min(len(lines), row + _LONGEST_BLOCK):
        text = lines[end].strip()
        if text == "..." or text.startswith("not ok "):
            break
        if in_stack and (call := read_call("at " + text.removeprefix("at "))):
            frames.append(make_frame("javascript", *call, end))
        elif field := _FIELD.match(text):
            value = lines.at(end + 1) if field[2] == "|-" else field[2]
            fields.setdefault(field[1], value.strip(" '\""))
            if field[1] == "at" and (call := read_call(f"at {fields['at']}")):
                place = [make_frame("javascript", *call, end)]  # Vitest prints no stack.
        in_stack = in_stack or text.startswith("stack: ")
        end += 1
    raised = Raised(
        fields.get("name"), fields.get("error") or fields.get("message"), frames or place
    )
    if FAILED_ELSEWHERE.match(raised.message or "") or not (
        raised.frames or "failureType" in fields
    ):
        return None
    return assemble("javascript", range(row, end), [raised])
