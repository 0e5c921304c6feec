"""A line of Maven Surefire's summary: `CartTest.total:19->check:30 » Arithmetic`."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Lines

_CALL = r"(?:([\w$]++)\.)?([\w$<>]+?)(?::(\d++)|$)(?:->)?"
_START = r"(?:\[(?:ERROR|WARNING)\] ++)?(?:Run \d++: )?"
_PACKAGE = r"(?:[a-z]\w*+\.)*+"
# A test that fails before it starts, as when its context cannot load, has no line.
TRIGGER = rf"{_START}(?:[\w$]++>)?{_PACKAGE}[A-Z][\w$]*+\.[\w$<>]++(?::\d| »)"
SUMMARY = re.compile(
    rf"\s*+{_START}(?:(?P<heir>[\w$]++)>)?{_PACKAGE}"
    r"(?P<calls>(?P<owner>[A-Z][\w$]*+)\.(?!java:|kt:)(?:(?P<method>[\w$]++)|<\w++>)"
    r"(?::\d++(?:->[\w$.]++:\d++)*+|(?= »)))"
    r"(?: [»?] (?P<type>[A-Z][\w$]*+))?(?: (?P<message>.*)|$)"
)


def read(lines: Lines, row: int) -> Found | None:
    summary = SUMMARY.match(lines[row])
    if not summary:
        return None
    is_test = re.search(r"Test|IT$", summary["heir"] or summary["owner"])
    if not (summary["type"] or (is_test and lines[row].lstrip().startswith("[ERROR]  "))):
        return None
    owner, frames = "", []
    for named, method, line in re.findall(_CALL, summary["calls"]):
        owner = named or owner
        file = f"{owner.partition('$')[0]}.java"
        frames.append(make_frame("java", file, line, f"{owner}.{method}", row))
    raised = Raised(summary["type"], summary["message"], frames[::-1])
    return assemble("java", range(row, row + 1), [raised])
