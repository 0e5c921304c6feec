"""A test that `go test` reports as failed without a panic, with or without testify."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Hit, Lines, indent_of

FAILED = re.compile(r"\s*+(?:--- FAIL:|=== FAIL: \S++) (\S++)")  # The second is gotestsum's.
LOGGED = re.compile(r"\s*+([\w./-]++(?<=\.go)):(\d++):(?: (.*)|$)")
_TESTIFY_FIELD = re.compile(r"\s*+(Error Trace|Error|Test|Messages):\s*+(.*)")
_PLACE = re.compile(r"(.+\.go):(\d++)$")
_STACK_TITLE = re.compile(r".*?goroutine \d++ \[")
TRIGGER = r"(?:---|===) FAIL: |Error Trace:\s"


def read(lines: Lines, row: int) -> Found | None:
    title = FAILED.match(lines[row])
    entries, end = _log_entries(lines, row + 1) if title else ([], _fields_end(lines, row))
    # A stack says more than the line that logged it, so leave it to the reader of panics.
    if lines.at(end).startswith("panic: ") or any(map(_STACK_TITLE.match, lines[row:end])):
        return None
    if assertions := _testify_assertions(lines, range(row, end)):
        first, *others = assertions
    elif title and entries and not _has_failed_subtest(lines, title[1], row, end):
        # `t.Log` and `t.Error` print alike. A test's last words are the likeliest to be its error.
        *others, first = entries
    else:
        return None
    return assemble("go", range(row, end), [first], [f for other in others for f in other.frames])


def _log_entries(lines: Lines, row: int) -> tuple[list[Raised], int]:
    entries = []
    while logged := LOGGED.match(lines.at(row)):
        end = _past_indented(lines, row + 1, indent_of(lines[row]))
        message = "\n".join([logged[3] or "", *map(str.strip, lines[row + 1 : end])])
        if logged[1] != "testing.go":  # It only notes a data race, which has its own report.
            entries.append(
                Raised(None, message, [make_frame("go", logged[1], logged[2], None, row)])
            )
        row = end
    return entries, row


def _past_indented(lines: Lines, row: int, indent: int) -> int:
    """Past the lines that are indented further, and blank lines among them."""
    while (below := lines.next_filled(row)) < len(lines) and indent_of(lines[below]) > indent:
        if FAILED.match(lines[below]):
            break
        row = below + 1
    return row


def _fields_end(lines: Lines, row: int) -> int:
    """The end of one assertion of testify's, pasted without its test's title."""
    indent = indent_of(lines[row])
    end = _past_indented(lines, row + 1, indent)
    while (field := _TESTIFY_FIELD.match(lines.at(end))) and field[1] != "Error Trace":
        end = _past_indented(lines, end + 1, indent)
    return end


def _testify_assertions(lines: Lines, rows: range) -> list[Raised]:
    assertions: list[tuple[list[Hit], list[str]]] = []
    label = None
    for row in rows:
        text = lines[row].strip()
        if field := _TESTIFY_FIELD.match(text):
            label, text = field.groups()
            if label == "Error Trace":
                assertions.append(([], []))
        elif LOGGED.match(text):
            label = None
        if label == "Error Trace" and (place := _PLACE.match(text)):
            assertions[-1][0].append(Hit(row, place))
        elif label in ("Error", "Messages") and assertions:
            assertions[-1][1].append(text)
    return [
        Raised(
            None, "\n".join(message), [make_frame("go", p[1], p[2], None, p.row) for p in places]
        )
        for places, message in assertions
        if places
    ]


def _has_failed_subtest(lines: Lines, name: str, row: int, end: int) -> bool:
    """A test fails with its subtests. They follow it, except under `-json`."""
    neighbours = lines.below(end, FAILED, 1), lines.above(row, FAILED, 200, floor=0)
    return any(test and test[1].startswith(f"{name}/") for test in neighbours)
